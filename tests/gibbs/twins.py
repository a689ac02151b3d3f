"""Slow and obvious twins of the hard pass and of the tallies."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from bayesmix.gibbs.chain import Chain
from bayesmix.gibbs.warm_up.placing import start_from_labels
from tests.gibbs import generative, insides


def started_chain(story, seed, outliers=0.0, n_filled=2):
    rng = np.random.default_rng(seed)
    parameters = generative.draw_parameters(story, rng, 1)
    _, rows = generative.draw_rows(story, rng, parameters)
    recorded = generative.record(story, rng, rows)[0]
    recorded[rng.random(story.n_rows) < outliers, : story.r] *= 30
    chain = Chain(story.problem(recorded), np.random.SeedSequence(seed))
    chain.update({role: parameters[role][0] for role in story.held})
    start_from_labels(chain, rng.integers(n_filled, size=story.n_rows))
    return chain


def splitmix_uniforms(key, n_rows):
    z = np.uint64(key % 2**64) + np.arange(n_rows, dtype=np.uint64) * 0x9E3779B97F4A7C15
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9
    z = (z ^ z >> 27) * 0x94D049BB133111EB
    return ((z ^ z >> 31) >> 12) / 2**52


def slow_scores(story, chain):
    """Log weight plus log density, (slot, row), with the latent cells as they stand."""
    slots = generative.by_slot(story, {role: chain.get(role)[None] for role in chain.free})
    rows, r = chain.current_rows() + chain.packed.origin, story.r
    log_weights = (slots["log_weights"] + slots.get("log_subweights", 0))[0]
    scores = np.repeat(log_weights[:, None], len(rows), axis=1)
    for k, score in enumerate(scores):
        if story.tails == "student":
            scale, nu = np.linalg.inv(slots["precisions"][0, k]), slots["degrees_of_freedom"][0, k]
            score += stats.multivariate_t.logpdf(rows[:, :r], slots["means"][0, k], scale, nu)
        elif r:
            covariance = stats.Covariance.from_precision(slots["precisions"][0, k])
            score += stats.multivariate_normal.logpdf(rows[:, :r], slots["means"][0, k], covariance)
        for j, start in enumerate(np.cumsum((0, *story.n_levels))[:-1]):
            seen = ~np.isnan(rows[:, r + j])
            score[seen] += np.log(
                slots["probabilities"][0, k, start + rows[seen, r + j].astype(int)]
            )
        if story.n_counts:
            terms = stats.poisson.logpmf(rows[:, -story.n_counts :], slots["rates"][0, k])
            score += np.nansum(terms, axis=1)
    return scores


def check_hard_pass(story, chain):
    """Return how many rows went to a slot that the pass would not otherwise have scored."""
    scores, mixture = slow_scores(story, chain), chain.allocation.mixture
    chain.allocate()
    order, labels = mixture.order[: mixture.n_active], insides.labels_of(chain)
    assert sorted(order) == np.flatnonzero(np.isfinite(scores[:, 0])).tolist()
    cumulative = special.softmax(scores[order], axis=0).cumsum(axis=0)
    positions = (cumulative <= splitmix_uniforms(mixture.key, len(labels))).sum(axis=0)
    assert (labels == order[positions]).all(), "labels differ"
    eager = order[: mixture.n_eager]
    expected = special.logsumexp(scores[eager], axis=0).sum()
    assert chain.get("data_log_likelihood") == pytest.approx(expected, rel=1e-8)
    return np.count_nonzero(~np.isin(labels, eager))


def slow_tally(chain, shares):
    problem, rows = chain.problem, chain.current_rows()
    pairs = zip(shares, insides.anchors_of(chain), strict=True)
    u = insides.scales_of(chain)
    return np.array([share @ insides.row_statistics(problem, rows, at, u) for share, at in pairs])


def check_tally(chain):
    problem, labels = chain.problem, insides.labels_of(chain)
    expected = slow_tally(chain, labels == np.arange(problem.layout.n_slots)[:, None])
    tally = insides.folded(problem, chain.allocation.tally)
    assert_allclose(tally, expected, rtol=1e-9, atol=1e-7)
    sizes = np.bincount(
        labels // (problem.layout.n_subcomponents or 1), minlength=problem.layout.max_clusters
    )
    assert (chain.get("sizes") == sizes).all()
