"""A joint-distribution test (Geweke 2004), for any model and any list of steps.

Each replicate draws parameters, labels and rows exactly from the model, loads them into a chain and
runs a few sweeps. A correct sweep leaves that joint distribution as it is, so every function of the
state has one mean before and after. Replicates are independent, which makes the standard errors
exact, however badly the chain mixes.

To check a new move, pass `steps=lambda chain: Sweep(steps=(move, *parameter_steps))`, or
`insides.without_row_pass` once the move is part of the sweep. In place of a `Sweep`, `steps` may
give a function of the number of sweeps.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import stats

from bayesmix.compiled.sweep import run_sweeps
from bayesmix.gibbs.chain import Chain
from tests.gibbs import generative, insides
from tests.gibbs.scores import Scores


@dataclass(frozen=True)
class State:
    parameters: dict
    labels: np.ndarray
    rows: np.ndarray


@dataclass(frozen=True)
class Outcome:
    """`changed` is the share of replicates in which each part of the state moved."""

    scores: Scores
    changed: dict
    recorded: np.ndarray
    before: State
    after: State


def geweke(story, steps=insides.whole_sweep, split_merge=True, n=6000, n_sweeps=6, seed=0):
    rng = np.random.default_rng(seed)
    parameters = generative.draw_parameters(story, rng, n)
    before = State(parameters, *generative.draw_rows(story, rng, parameters))
    recorded = generative.record(story, rng, before.rows)
    chain = Chain(story.problem(recorded[0]), np.random.SeedSequence(seed), split_merge)
    after = _advance(chain, steps(chain), n_sweeps, before, recorded, story)
    old, new = (features(story, state, recorded) for state in (before, after))
    changed = {role: _share_changed(parameters[role], v) for role, v in after.parameters.items()}
    changed["partition"] = _share_changed(_pairs(before.labels), _pairs(after.labels))
    changed["n_clusters"] = _share_changed(old["n_clusters"], new["n_clusters"])
    return Outcome(_compare(old, new), changed, recorded, before, after)


def _advance(chain, sweep, n_sweeps, state, recorded, story):
    intervals = generative.intervals(story, recorded)
    inputs = insides.row_state(chain, state.labels, state.rows, recorded, intervals)
    sources = {role: chain.roles[role].storage for role in state.parameters}
    sources |= {"labels": insides.labels_of(chain), "strips": chain.allocation.rows.values}
    traces = {name: np.empty((len(recorded), *a.shape), a.dtype) for name, a in sources.items()}
    run = sweep if callable(sweep) else partial(run_sweeps, sweep)
    for i in range(len(recorded)):
        for target, values in inputs:
            target[...] = values[i]
        insides.retake_census(chain)
        chain.update({role: values[i] for role, values in state.parameters.items()})
        run(n_sweeps)
        for name, source in sources.items():
            traces[name][i] = source
    parameters = {role: chain.roles[role].to_model(traces[role]) for role in state.parameters}
    return State(parameters, traces["labels"], insides.rows_from_strips(chain, traces["strips"]))


def _pairs(labels):
    return labels[:, :8, None] == labels[:, None, :8]


def _share_changed(old, new):
    return 1 - np.isclose(old, new, atol=0).reshape(len(old), -1).all(axis=1).mean()


def features(story, state, recorded):
    """Functions of a state. They ignore how slots are numbered, unless the model fixes that."""
    slots = generative.by_slot(story, state.parameters)
    labels, (n, n_slots) = state.labels, slots["log_weights"].shape
    clusters, index = labels // (story.n_subcomponents or 1), np.arange(n)[:, None]
    sizes = (clusters[..., None] == np.arange(story.max_clusters)).sum(axis=1)
    is_empty = ~(labels[..., None] == np.arange(n_slots)).any(axis=1)
    own = {role: values[index, labels] for role, values in slots.items()}
    result = {
        "n_clusters": np.count_nonzero(sizes, axis=1),
        "n_empty_slots": is_empty.sum(axis=1),
        "largest": sizes.max(axis=1),
        "first_row_size": sizes[index[:, 0], clusters[:, 0]],
        "last_row_size": sizes[index[:, 0], clusters[:, -1]],
        "first_two_together": labels[:, 0] == labels[:, 1],
        "empty_weight": (np.exp(slots["log_weights"]) * is_empty).sum(axis=1),
    }
    scalars = {"concentration", "n_components", "degrees_of_freedom"} & story.free
    result |= {role: state.parameters[role] for role in sorted(scalars)}
    if story.tells_slots_apart:
        result["first_label"] = labels[:, 0]
    for role in sorted({"log_weights", "log_subweights"} & own.keys()):
        result[role] = own[role].mean(axis=1)
    for name, values in _slot_features(story, slots).items():
        result[f"{name} of rows"] = values[index, labels].mean(axis=1)
        result[f"{name} of empty"] = (values * is_empty).sum(axis=1) / is_empty.sum(axis=1).clip(1)
    if story.r and story.missing > 0.5:
        result |= _rare_cell_features(story, own, state, recorded)
    return result | _row_features(story, own, state.rows, recorded)


def _rare_cell_features(story, own, state, recorded):
    """The misfit of observed cells whose slot has few others, which all cells would drown."""
    is_seen = ~np.isnan(recorded[..., : story.r])
    together = (state.labels[:, :, None] == state.labels[:, None]).astype(float)
    is_rare = is_seen & (together @ is_seen < together.sum(axis=2, keepdims=True) / 4)
    residuals = state.rows[..., : story.r] - own["means"]
    pulls = np.einsum("nijk,nik->nij", own["precisions"], residuals)
    misfits = pulls**2 / np.einsum("nijj->nij", own["precisions"])
    return {"rare misfit": (misfits * is_rare).sum(axis=(1, 2))}


def _slot_features(story, slots):
    result = {}
    if story.r:
        if story.covariance == "pooled":
            result |= _pooled_features(story, slots)
            slots = slots | {"precision_rate": slots["pooled_covariance"]}
        precisions, rates = slots["precisions"], slots["precision_rate"]
        shrinkage = slots.get("shrinkage", 1.0)
        gaps = slots["means"] - slots["mean_centre"]
        result["mean distance"] = (gaps**2 / shrinkage / story.given["mean_variance"]).sum(axis=-1)
        result["trace"] = (precisions * rates).sum(axis=(-1, -2))
        for role in generative.MATRIX_ROLES:
            result[f"det {role}"] = np.linalg.slogdet(slots[role])[1]
            result[f"{role}[0, -1]"] = slots[role][..., 0, -1]
            result[f"{role}[-1, -1]"] = slots[role][..., -1, -1]
    if story.pools:
        result |= _pooling_features(story, slots)
    elif story.n_counts:
        result["scaled rates"] = (slots["rates"] * slots["count_rate"]).sum(axis=-1)
    vectors = {"means", "mean_centre", "shrinkage", "probabilities", "rates", "count_rate"}
    vectors |= {"pooled_precisions", "variations"}
    for role in sorted(vectors & story.free):
        result[f"{role}[0]"], result[f"{role}[-1]"] = slots[role][..., 0], slots[role][..., -1]
    return result


def _pooling_features(story, slots):
    result = {}
    for role in sorted(generative.SHARED_BY_POOLING & story.free):
        values = slots[role].reshape(*slots[role].shape[:2], -1)
        result |= {f"{role}[0]": values[..., 0], f"{role}[-1]": values[..., -1]}
    for role in ("probabilities", "rates"):
        if f"common_{role}" in slots:
            offsets = np.sqrt(slots[role]) - np.sqrt(slots[f"common_{role}"])
            result[f"offset of {role}"] = np.abs(offsets[..., 0])
    return result


def _pooled_features(story, slots):
    """How far each level lies from the one above it, which is what a variation governs."""
    volumes, pooled = slots["volumes"], slots["pooled_covariance"]
    ratios = {"shape": volumes[..., None, None] * pooled @ slots["precisions"]}
    ratios["volume"] = volumes[..., None, None]
    if "pooled_precisions" in slots:
        ratios["correlation"] = pooled * slots["pooled_precisions"][..., None]
    result = {"volume variation": slots["variations"][..., 1]}
    for name, ratio in ratios.items():
        result[f"{name} ratio"] = trace = np.einsum("...ii", ratio)
        result[f"{name} divergence"] = trace - np.linalg.slogdet(ratio)[1]
    return result


def _row_features(story, own, rows, recorded):
    result, r = {}, story.r
    if r:
        residuals = rows[..., :r] - own["means"]
        distances = np.einsum("nij,nijk,nik->ni", residuals, own["precisions"], residuals)
        result |= {"distance": distances.mean(axis=1), "last distance": distances[:, -1]}
        result |= {"residual": residuals.mean(axis=(1, 2)), "last cell": rows[:, -1, r - 1]}
        if story.tails == "student":
            result |= {"largest distance": distances.max(axis=1), "least": distances.min(axis=1)}
        result["first cell"] = rows[:, 0, 0]
        result["rounding"] = np.nansum(np.abs(rows - recorded)[..., :r], axis=(1, 2))
    starts = np.cumsum((0, *story.n_levels))
    for j, start in enumerate(starts[:-1]):
        is_level = recorded[..., [r + j]] == np.arange(story.n_levels[j])
        probabilities = own["probabilities"][..., start : starts[j + 1]]
        result[f"fit of category {j}"] = (probabilities * is_level).sum(axis=(1, 2))
    if story.n_counts:
        counts = recorded[..., -story.n_counts :]
        errors = np.sqrt(counts) - np.sqrt(own["rates"])
        result["count error"] = np.nansum(errors, axis=(1, 2))
        result["count misfit"] = np.nansum(errors**2, axis=(1, 2))
    return result


def _compare(old, new):
    """The paired change in each feature's rank, and in each product of two ranks.

    Ranks have no heavy tails, and their products expose a wrong spread or a wrong dependence.
    """
    names = ["1", *old]
    pooled = np.array([np.concatenate([old[name], new[name]]) for name in old], dtype=float)
    assert np.isfinite(pooled).all()
    # Rounding error must not set apart what the sweep left alone.
    ranks = stats.rankdata(pooled.round(8), axis=1) / (pooled.shape[1] + 1) - 0.5
    a, b = np.split(np.vstack([np.ones(pooled.shape[1]), ranks]), 2, axis=1)
    total = b @ b.T - a @ a.T
    squares = b**2 @ (b**2).T - 2 * (a * b) @ (a * b).T + a**2 @ (a**2).T
    z = total / np.sqrt(np.maximum(squares, 1e-6))
    pairs = zip(*np.triu_indices(len(names)), strict=True)
    return Scores({f"{names[i]} x {names[j]}": z[i, j] for i, j in pairs})
