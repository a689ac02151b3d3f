"""Under sparse subweights, the moves between a nested model's counts are exact."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy import special, stats

from bayesmix.compiled.sweep import Sweep
from bayesmix.gibbs.chain import Chain
from bayesmix.gibbs.steps.nested import budding, deal, regroup
from bayesmix.gibbs.steps.split_merge import split_or_merge
from bayesmix.gibbs.warm_up.stages import warm_up
from tests.gibbs import generative, insides
from tests.gibbs.enumeration import log_partition_prior, partitions
from tests.gibbs.generative import Story
from tests.gibbs.geweke import geweke
from tests.gibbs.planting import plant
from tests.gibbs.scores import LIMIT

# Clusters that overlap, so that moves are often accepted, and whose centres hold the means tight.
FIXED = {
    "concentration": 0.3,
    "subconcentration": 0.9,
    "precision_floor": [0.6, 0.2],
    "mean_variance": [0.08, 0.12],
    "centre_covariance": [[0.6, 0.3], [0.3, 0.9]],
    "shrinkage_shape": [3.0, 4.0],
    "shrinkage_rate": [2.5, 4.5],
}
SPARSE = Story(n_rows=10, max_clusters=6, n_subcomponents=5, fixed=FIXED)
STORIES = {
    "sparse": SPARSE,
    "two clusters": Story(
        n_rows=14, max_clusters=2, n_subcomponents=12, fixed=FIXED | {"concentration": 1.5}
    ),
    "diffuse": Story(max_clusters=3, n_subcomponents=4, fixed={"subconcentration": 0.6}),
    "caps that bind": replace(SPARSE, max_clusters=2, n_subcomponents=2),
    "few subcomponents": replace(SPARSE, n_rows=8, fixed=FIXED | {"subconcentration": 0.1}),
    "one subcomponent": replace(SPARSE, n_subcomponents=1),
    "missing and coarse": replace(SPARSE, missing=0.2, resolution=(0, 1.5)),
}
CALLERS = ["_attempt", "regroup"]
BUDDING = ["_is_accepted", "_attempt", "bud_or_absorb"]
# Name: the arguments of `plant`.
BUGS = {
    "empty clusters": ("nested.regroup._attempt", "log(n_empty + 1)", "log(1.0)", CALLERS[1:]),
    "transfer's odds": ("nested.regroup._attempt", "(n_leaving - 1) / n_joined", "1", CALLERS[1:]),
    "division": ("nested.regroup._divide", "+= math.log(", "+= 0 * math.log(", CALLERS),
    "floor": ("nested.deal._log_floor", "2.0 * count", "0.0 * count", ["redraw_clusters"]),
    "centre": ("nested.deal._draw_centre", "+= normal", "+= 0 * normal", ["redraw_clusters"]),
    "bud's places": ("nested.budding._is_accepted", "log(n_empty) >", "log(1.0) >", BUDDING[1:]),
    "bud's proposal": (
        "nested.budding._log_weight", "+= trace_of", "+= 0.0 * trace_of", ["_log_state", *BUDDING]
    ),
    "empty subcomponents": (
        "split_merge.count_vacant", "return count", "return min(count, 1.0)",
        ["log_merge_bound", "_finish_split", "attempt"],
    ),
}  # fmt: skip


def without(chain, *moves):
    return Sweep(
        steps=tuple(s for s in insides.without_row_pass(chain).steps if s.run not in moves)
    )


def regrouping_alone(chain):
    return without(chain, split_or_merge, budding.bud_or_absorb)


def budding_alone(chain):
    return without(chain, split_or_merge, regroup.regroup)


def check(name, steps):
    """Splits and merges mask much of an error in the transfers, so their story gets more draws."""
    n = 18_000 if name == "two clusters" else 6000
    return geweke(STORIES[name], steps=steps, n=n, n_sweeps=15 if steps is budding_alone else 6)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "steps"),
    [
        *product([name for name in STORIES if "subcomponent" not in name], [regrouping_alone]),
        *product(["few subcomponents", "one subcomponent"], [budding_alone]),
        *product(
            ["sparse", "diffuse", "caps that bind", "missing and coarse"],
            [insides.without_row_pass],
        ),
    ],
)
def test_the_moves_keep_the_joint_distribution(name, steps):
    outcome = check(name, steps)
    assert outcome.scores.worst < LIMIT, outcome.scores
    assert outcome.changed["n_clusters"] > 0.02


@pytest.mark.parametrize(
    "name", ["sparse", pytest.param("missing and coarse", marks=pytest.mark.slow)]
)
def test_the_whole_sweep_keeps_it(name):
    assert geweke(STORIES[name]).scores.worst < LIMIT


@pytest.mark.slow
@pytest.mark.parametrize("name", BUGS)
def test_that_check_catches(name, monkeypatch):
    target, *change = BUGS[name]
    plant(monkeypatch, f"gibbs.steps.{target}", *change)
    if ".deal." in target:
        monkeypatch.setattr(regroup, "redraw_clusters", deal.redraw_clusters)
        plant(monkeypatch, "gibbs.steps.nested.regroup._attempt", "def ", "def ", CALLERS[1:])
    steps = budding_alone if "budding" in target else regrouping_alone
    steps = steps if "nested" in target else insides.without_row_pass
    story = "two clusters" if name == "transfer's odds" else "sparse"
    story = "few subcomponents" if "budding" in target else story
    assert check(story, steps).scores.worst > LIMIT


@pytest.mark.parametrize("held", ["shrinkage", "mean_centre", "precisions", "log_subweights"])
def test_there_are_no_moves_when_what_they_redraw_is_given(held):
    problem = replace(SPARSE, held=(held,)).problem(np.eye(2))
    assert not Chain(problem, np.random.SeedSequence(0)).uses_split_merge


def enumerated_counts(story, rows):
    """P(K+) over all partitions. A cluster's evidence is its likelihood's mean under the prior."""
    drawn = generative.draw_parameters(story, np.random.default_rng(0), 40_000)
    spreads = drawn["precisions"][..., 0] ** -0.5
    terms = drawn["log_subweights"][..., None] + stats.norm.logpdf(rows, drawn["means"], spreads)
    by_row = special.logsumexp(terms, axis=2).reshape(-1, len(rows))
    subsets = np.array(list(product([0, 1], repeat=len(rows))))[:, ::-1]
    evidence = np.log([np.exp(by_row @ subset).mean() for subset in subsets])
    labels = partitions(len(rows))
    blocks = labels[:, None, :] == np.arange(len(rows))[:, None]
    logs = evidence[blocks @ 2 ** np.arange(len(rows))].sum(axis=1)
    posterior = special.softmax(logs + log_partition_prior(story, blocks.sum(axis=2)))
    return np.bincount(labels.max(axis=1) + 1, posterior)


@pytest.mark.slow
@pytest.mark.parametrize(("start", "copies"), [(1, None), (6, None), (1, [1, 3, 1, 1])])
def test_the_count_agrees_with_enumeration(start, copies):
    fixed = {"concentration": 0.1, "subconcentration": 0.1}
    story = Story(r=1, max_clusters=6, n_subcomponents=4, fixed=fixed)
    rows = np.array([-4.2, -3.5, -1.0, -0.4, 1.8, 2.6])
    problem = story.problem(rows[:, None])
    if copies:
        problem = story.problem(rows[2:, None], row_weights=np.array(copies))
        rows = rows[2:].repeat(copies)
    chain, sizes = Chain(problem, np.random.SeedSequence(0)), np.empty((40_000, 6))
    warm_up(chain, start)
    chain.record_into({"sizes": sizes})
    chain.record(range(len(sizes)), 1)
    sampled = np.bincount(np.count_nonzero(sizes, axis=1), minlength=7) / len(sizes)
    exact = enumerated_counts(story, rows)
    assert exact.max() < 0.6
    assert sampled == pytest.approx(exact, abs=0.015)
