"""The hard pass and the tallies, against slow and obvious twins."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import special

from bayesmix.compiled.row_pass import share_rows
from bayesmix.compiled.rows import new_block, new_mixture, new_rows
from bayesmix.compiled.sweep import run_sweeps
from bayesmix.families.gaussian.gibbs.fixed import moved_fit
from tests.gibbs import insides
from tests.gibbs.generative import Story
from tests.gibbs.stories import BOTH, MIXED, STORIES
from tests.gibbs.twins import check_hard_pass, check_tally, slow_scores, slow_tally, started_chain


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 10**6),
    covariance=st.sampled_from(["full", "tied", "diagonal", "spherical"]),
    r=st.integers(1, 11),
    n_rows=st.integers(2, 200),
    max_clusters=st.integers(2, 12),
    concentration=st.sampled_from([0.001, 0.1, 5.0]),
    outliers=st.sampled_from([0, 0.05]),
    base=st.sampled_from([Story(), MIXED, Story(prior_on_k=True), Story(n_subcomponents=2)]),
)
def test_the_hard_pass_labels_as_if_it_scored_everything(
    seed, concentration, outliers, base, **sizes
):
    story = replace(base, **sizes, fixed={"concentration": concentration})
    chain = started_chain(story, seed, outliers)
    for _ in range(3):
        check_hard_pass(story, chain)
        check_tally(chain)
        chain.sweep()


@pytest.mark.parametrize(("r", "n_rows"), [(1, 5), (4, 256), (11, 900)])
def test_student_rows_are_labelled_and_tallied_through_moves_and_batches(r, n_rows):
    story = replace(BOTH, r=r, n_rows=n_rows, n_counts=1, resolution=(0.5,) * r, max_clusters=6)
    chain = started_chain(story, 0, 0.05, n_filled=1)
    for _ in range(10):
        check_hard_pass(story, chain)
        check_tally(chain)
        chain.sweep(3)
        check_tally(chain)


@pytest.mark.parametrize("scale", [1e-4, 1.0, 1e8], ids=["wide", "ordinary", "narrow"])
def test_rows_reach_empty_slots_however_loose_the_bound(scale):
    """Narrow slots have high peaks and bounds far too large; wide ones attract the outliers."""
    story = Story(r=3, n_rows=5000, max_clusters=9, fixed={"concentration": 2.0})
    chain = started_chain(story, 0, outliers=0.02, n_filled=1)
    means, precisions = chain.get("means"), chain.get("precisions")
    means[1:] = chain.problem.rows[:8]
    precisions[1:] = scale * precisions[0]
    chain.update({"means": means, "precisions": precisions, "log_weights": -np.log(9)})
    assert check_hard_pass(story, chain) >= 8


@pytest.mark.parametrize("name", STORIES)
def test_tallies_follow_rows_through_every_step(name):
    chain = started_chain(replace(STORIES[name], n_rows=70), 0)
    for n_sweeps in (1, 1, 5, 40, 200, 20):
        chain.sweep(n_sweeps)
        check_tally(chain)


@pytest.mark.parametrize("covariance", ["full", "tied", "diagonal"])
def test_tallies_follow_splits_and_merges_of_several_batches(covariance):
    story = replace(MIXED, covariance=covariance, r=5, n_rows=1500, max_clusters=6, missing=0.05)
    chain = started_chain(replace(story, fixed={"concentration": 5.0}), 0, n_filled=1)
    run_sweeps(insides.without_row_pass(chain), 100)
    assert np.count_nonzero(chain.get("sizes")) > 1
    check_tally(chain)


@pytest.mark.parametrize("base", [Story(), BOTH], ids=["Gaussian", "pooled Student"])
def test_blocks_give_one_result_on_any_number_of_threads(base):
    story = replace(base, n_rows=40_001, missing=0.05, resolution=(0, 0.5))
    alone, shared = (started_chain(story, 0) for _ in range(2))
    assert len(alone.allocation.blocks) > 2
    alone.sweep(10)
    with ThreadPoolExecutor(2) as pool:
        shared.sweep(10, pool, 3)
    assert (alone.get("means") == shared.get("means")).all()
    assert (insides.labels_of(alone) == insides.labels_of(shared)).all()
    check_tally(shared)


def test_the_hard_pass_numbers_rows_across_blocks():
    story = Story(n_rows=40_001)
    check_hard_pass(story, started_chain(story, 0))


@settings(max_examples=30, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 10**6),
    covariance=st.sampled_from(["full", "diagonal"]),
    r=st.integers(1, 11),
    n_rows=st.sampled_from([1, 15, 33, 255, 256, 257, 2100]),
    weighted=st.booleans(),
)
def test_the_soft_pass_sums_weighted_responsibilities(seed, weighted, **sizes):
    story = replace(MIXED, **sizes, missing=0.1)
    chain, n_rows = started_chain(story, seed), story.n_rows
    weights = np.random.default_rng(seed).gamma(1, size=n_rows) if weighted else np.ones(n_rows)
    mixture = new_mixture(chain.allocation.mixture.densities, story.max_clusters)
    mixture.log_weights[:] = chain.get("log_weights")
    rows = new_rows(chain.allocation.rows.values, n_rows, weights if weighted else None)
    block = new_block(rows, mixture, np.zeros_like(chain.allocation.tally))
    share_rows(block, 1)
    scores = slow_scores(story, chain)
    expected = slow_tally(chain, weights * special.softmax(scores, axis=0))
    assert_allclose(insides.folded(chain.problem, block.tally), expected, rtol=1e-7, atol=1e-7)
    assert block.log_likelihood == pytest.approx(weights @ special.logsumexp(scores, axis=0))


@pytest.mark.parametrize("tails", ["gaussian", "student"])
def test_an_exchange_weighs_blurred_rows_under_another_precision(tails):
    blur = np.array([0.7, 0.4])
    story = Story(n_rows=40, tails=tails, fixed={"blur": blur}, held=("precisions",))
    chain = started_chain(story, 0)
    chain.allocate()
    prior, source = chain.parts[0].prior, insides.labels_of(chain)[0]
    members = insides.labels_of(chain) == source
    d = (chain.current_rows() + chain.packed.origin - chain.get("means")[source])[members]
    u = insides.scales_of(chain)[members, 0] if tails == "student" else np.ones(len(d))
    scatter, precisions = u * d.T @ d + u.sum() * np.diag(blur**2), chain.get("precisions")
    expected = len(d) * np.linalg.slogdet(precisions)[1] - (precisions * scatter).sum(axis=(1, 2))
    found = [2 * moved_fit(prior, int(source), target) for target in range(story.max_clusters)]
    assert_allclose(np.diff(found), np.diff(expected), rtol=1e-9)
