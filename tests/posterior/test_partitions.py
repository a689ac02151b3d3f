import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import entropy
from sklearn.metrics import mutual_info_score

import bayesmix as bm
from bayesmix.posterior.identify.variation import Allocations
from bayesmix.support import arviz_api
from tests.posterior.oracle import joint, mixed_groups
from tests.posterior.synthetic import blobs, run_of


def every_partition(n):
    if n == 1:
        return [[0]]
    return [[*rest, k] for rest in every_partition(n - 1) for k in range(max(rest) + 2)]


def as_allocations(sampled, weights):
    n_draws, n_rows = sampled.shape
    cells = (sampled + 3 * np.arange(n_draws)[:, None]).ravel()
    rows = np.tile(np.arange(n_rows), n_draws)
    return Allocations(rows, cells, weights[rows], weights, n_draws, 3 * n_draws)


def variation(a, b):
    return entropy(np.bincount(a)) + entropy(np.bincount(b)) - 2 * mutual_info_score(a, b)


def test_the_loss_is_the_expected_variation_of_the_repeated_rows():
    rng = np.random.default_rng(0)
    sampled, (a, b), copies = (
        rng.integers(3, size=(6, 9)),
        rng.integers(3, size=(2, 9)),
        1 + np.arange(9) % 3,
    )
    allocations = as_allocations(sampled, copies.astype(float))
    a_loss, b_loss = (
        np.mean([variation(labels.repeat(copies), draw.repeat(copies)) for draw in sampled])
        for labels in (a, b)
    )
    difference = (allocations.loss(a) - allocations.loss(b)) / copies.sum()
    assert difference == pytest.approx(a_loss - b_loss)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(seed=st.integers(0, 10_000))
def test_the_search_finds_the_minimum_that_enumeration_does(seed):
    rng = np.random.default_rng(seed)
    noise = rng.integers(3, size=(40, 6))
    sampled = np.where(rng.random((40, 6)) < 0.3, noise, rng.integers(3, size=6))
    allocations = as_allocations(sampled, np.ones(6))
    least = min(allocations.loss(np.array(labels)) for labels in every_partition(6))
    found = allocations.improve(min(sampled[:10], key=allocations.loss))
    assert allocations.loss(found) == pytest.approx(least)


def test_the_search_repairs_a_poor_start():
    truth = np.repeat([0, 1, 2], [9, 7, 5])
    allocations = as_allocations(np.tile(truth, (3, 1)), np.ones(21))
    start = np.where(np.arange(21) < 4, 3, truth)
    start[[8, 20]] = 1
    assert variation(allocations.improve(start), truth) == pytest.approx(0, abs=1e-12)


def test_the_partition_numbers_groups_by_size_and_keeps_equal_rows_together():
    data, labels = blobs((50, 150, 100), gap=8.0)
    data.iloc[:6] = 4.0
    partition = bm.identify(run_of(data, labels)).partition
    assert partition[6:].tolist() == np.array([2, 0, 1])[labels][6:].tolist()
    assert partition[:6].nunique() == 1


def test_co_clustering_agrees_with_scipy():
    _, groups = mixed_groups(draws=3)
    fit = bm.identify(arviz_api.container(groups))
    mass = joint(groups["posterior"], fit.table)[0]
    mass *= groups["sample_stats"]["sizes"].values.reshape(6, 1, -1) > 0
    shares = mass / mass.sum(axis=2, keepdims=True)
    expected = np.einsum("dik,djk->ij", shares, shares) / 6
    np.fill_diagonal(expected, 1)
    np.testing.assert_allclose(fit.co_clustering(), expected, atol=1e-7)
    some = fit.co_clustering(max_rows=10)
    np.testing.assert_allclose(some, expected[np.ix_(some.index, some.columns)], atol=1e-7)
    with pytest.raises(ValueError, match="max_rows"):
        fit.co_clustering(0)
