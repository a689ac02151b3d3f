"""Draws that look like a sampler's, made from known groups so that the right answer is known."""

import numpy as np
import pandas as pd
import xarray as xr

from bayesmix.data.constant_data import pack
from bayesmix.families import families_of
from bayesmix.families.base.spec import Layout
from bayesmix.families.gaussian.structures import STRUCTURES
from bayesmix.families.manifest import Manifest
from bayesmix.families.tables import as_table
from bayesmix.support import arviz_api


def blobs(sizes=(150, 100, 50), r=2, gap=6.0, seed=0):
    """Unit Gaussians along a zigzag, largest first, and their labels."""
    rng = np.random.default_rng(seed)
    labels = np.repeat(np.arange(len(sizes)), sizes)
    values = rng.normal(size=(len(labels), r))
    values[:, 0] += gap * labels
    values[:, -1] += gap * (labels % 2) * (r > 1)
    return pd.DataFrame(values, columns=[f"x{j}" for j in range(r)]), labels


def groups_of(data, labels, structure="full", chains=2, draws=100, slots=6, seed=0, **columns):
    """The four groups of a run. Every draw puts its clusters in slots of its own choosing."""
    rng, table = np.random.default_rng(seed), as_table(data, **columns)
    schema, structure, n = table.schema, STRUCTURES[structure], chains * draws
    r, first_count = len(schema.continuous), len(schema.columns) - len(schema.counts)
    members = [table.values[labels == k] for k in range(labels.max() + 1)]
    sizes = np.zeros(slots, dtype=int)
    sizes[: len(members)] = [len(rows) for rows in members]
    members += [table.values] * (slots - len(members))

    weights = rng.dirichlet(sizes + 0.2, n)
    found = {"weights": ((), weights), "log_weights": ((), np.log(weights))}
    if r:
        pairs = [_gaussian(rng, rows[:, :r], structure, n) for rows in members]
        means, precisions = (np.stack(part, axis=1) for part in zip(*pairs, strict=True))
        found["means"] = (("feature",), means)
        axes = ("feature", "feature_bis")[: len(structure.matrix_shape(r))]
        found["precisions"] = (axes, precisions)
    if schema.categorical:
        columns = [
            np.stack([rng.dirichlet(1 + (m[:, [j]] == range(size)).sum(0), n) for m in members], 1)
            for j, size in enumerate(map(len, schema.categorical.values()), r)
        ]
        found["probabilities"] = (("level",), np.concatenate(columns, axis=2))
    if schema.counts:
        totals = np.array([np.nansum(rows[:, first_count:], axis=0) for rows in members])
        exposure = np.array([len(rows) for rows in members])[:, None]
        found["rates"] = (("count_feature",), rng.gamma(0.1 + totals, size=(n, *totals.shape)))
        found["rates"][1][:] /= exposure

    order = rng.permuted(np.tile(np.arange(slots), (n, 1)), axis=1)
    coords = {"chain": np.arange(chains), "draw": np.arange(draws)}

    def shuffled(axes, values):
        values = values[np.arange(n)[:, None], order]
        return ("chain", "draw", "component", *axes), values.reshape(
            chains, draws, *values.shape[1:]
        )

    posterior = xr.Dataset({name: shuffled(*entry) for name, entry in found.items()}, coords)
    if r and structure.shared:
        shared = found["precisions"][1][:, 0].reshape(chains, draws, r, r)
        posterior["precisions"] = (("chain", "draw", "feature", "feature_bis"), shared)
    stats = {
        "sizes": shuffled((), np.tile(sizes, (n, 1))),
        "data_log_likelihood": (("chain", "draw"), rng.normal(size=(chains, draws))),
    }
    layout = Layout(families_of(schema, covariance=structure.name), int(slots))
    names = {role: role for role in (*layout.roles, "row_weights", "y")}
    axes = {role: [0] * ("component" in dims) for role, dims in layout.roles.items()}
    texts = pack(table) | Manifest(layout, names, axes).pack()
    constants = xr.Dataset(
        {name: xr.DataArray(values, c, dims) for name, (values, dims, c) in texts.items()}
    )
    if table.weights is not None:
        constants["row_weights"] = ("row", table.weights)
    return {
        "posterior": posterior,
        "sample_stats": xr.Dataset(stats, coords),
        "observed_data": xr.Dataset({"y": (("row", "column"), table.values)}),
        "constant_data": constants,
    }


def run_of(data, labels, **options):
    return arviz_api.container(groups_of(data, labels, **options))


def _gaussian(rng, rows, structure, n_draws):
    """Means and precisions that scatter about the rows' own as a posterior would."""
    centre = np.nanmean(rows, axis=0)
    centred, (n, r) = np.nan_to_num(rows - centre), rows.shape
    variances = np.square(centred).mean(axis=0) if n > 1 else np.ones(r)
    if not structure.dense:
        variances = variances.mean(keepdims=True) if structure.isotropic else variances
        precisions = rng.gamma(n / 2 + 2, 1 / (n / 2 + 2), (n_draws, len(variances))) / variances
        means = centre + rng.normal(size=(n_draws, r)) * np.sqrt(variances / n)
        return means, precisions[:, 0] if structure.isotropic else precisions
    root = np.linalg.cholesky(
        (centred.T @ centred + 1e-3 * np.diag(variances)) / n if n > r else np.diag(variances)
    )
    bartlett = np.tril(rng.normal(size=(n_draws, r, r)), -1)
    bartlett[:, range(r), range(r)] = np.sqrt(rng.chisquare(n + r + 3 - np.arange(r), (n_draws, r)))
    factor = np.linalg.inv(root).T @ bartlett / np.sqrt(n + r + 3)
    means = centre + rng.normal(size=(n_draws, r)) @ root.T / np.sqrt(n)
    return means, factor @ factor.swapaxes(1, 2)
