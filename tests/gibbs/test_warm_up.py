"""The warm-up finds the right region from any start."""

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

import bayesmix as bm
from bayesmix.gibbs.warm_up.dips import dip_weights


def counts(model, **options):
    options = {"draws": 60, "tune": 40, "chains": 2, "random_seed": 0} | options
    return bm.sample(model, progressbar=False, **options)["sample_stats"]["n_clusters"].values


def modes(model, **options):
    return {np.bincount(chain).argmax() for chain in counts(model, **options)}


def blobs(weights, n_rows, r, spread):
    rng = np.random.default_rng(0)
    centres = spread * rng.normal(size=(len(weights), r))
    return centres[rng.choice(len(weights), n_rows, p=weights)] + rng.normal(size=(n_rows, r))


def test_crabs_from_one_cluster():
    model = bm.sparse_mixture(bm.datasets.crabs().drop(columns="label"))
    assert modes(model, initial_clusters=1, chains=4, tune=300) == {4}


@pytest.mark.parametrize("start", [1, 15])
def test_many_rows_from_either_end(start):
    data = bm.datasets.slides_simulation(100_000, random_seed=0).drop(columns="label")
    assert modes(bm.sparse_mixture(data), initial_clusters=start) == {4}


def test_a_group_too_rare_for_the_first_sample():
    assert modes(bm.sparse_mixture(blobs([0.6, 0.3995, 0.0005], 60_000, 5, 4))) == {3}


def test_many_clusters():
    data = blobs(np.full(40, 1 / 40), 4_000, 5, 10)
    assert modes(bm.sparse_mixture(data, max_clusters=60), initial_clusters=1) == {40}


def test_missing_cells_survive_the_growth_of_the_sample():
    """Three groups in every draw, and three clusters in most. Not in all, nor in every short chain.

    One row here keeps a single cell, 4.7 deviations from the nearest group. As a cluster of its own
    it has the prior weight (K - 3) e0 = 12 x 0.0075 and the prior predictive density 0.028; in that
    group, 2,400 rows and the density 5.5e-6. Those are odds of 0.19, and a few rows may join it.
    """
    data = blobs([0.5, 0.3, 0.2], 12_000, 4, 4)
    data[np.random.default_rng(1).random(data.shape) < 0.2] = np.nan
    raw = bm.sample(bm.sparse_mixture(data), draws=1000, tune=40, random_seed=0, progressbar=False)
    sizes = np.sort(raw["sample_stats"]["sizes"].values, axis=-1)
    assert np.abs(sizes[..., -3:] / 12_000 - [0.2, 0.3, 0.5]).max() < 0.02
    assert sizes[..., :-3].sum(axis=-1).max() < 0.005 * 12_000
    assert np.bincount(np.count_nonzero(sizes, axis=-1).ravel()).argmax() == 3


@pytest.mark.parametrize(
    "kind",
    ["rounded", *(pytest.param(k, marks=pytest.mark.slow) for k in ("plain", "missing", "size"))],
)
def test_a_row_of_groups_among_idle_columns(kind):
    """From fewer groups, pooled spreads stretch along the row, and then no one split pays."""
    rng = np.random.default_rng(0)
    groups, data = rng.integers(5, size=1000), rng.normal(size=(1000, 10))
    data[:, 0] += 6 * groups
    if kind == "rounded":
        data = np.round(2 * data) / 2
    if kind == "missing":
        data[:, 1] += 6 * groups
        data[rng.random(data.shape) < 0.05] = np.nan
    if kind == "size":
        data += 5 * rng.normal(size=(1000, 1))
    fit = bm.fit(data, random_seed=0, progressbar=False)
    assert fit.n_clusters == 5 and fit.diagnostics.healthy
    assert adjusted_rand_score(groups, fit.labels) > 0.95


def test_only_a_dip_weighs_a_column():
    rng, n = np.random.default_rng(0), 1000
    one_peak = [
        rng.normal(size=n),
        rng.lognormal(size=n),
        np.round(rng.normal(size=n)),
        rng.random(n) < 0.3,
        np.sqrt(rng.poisson(2, n)),
        np.ones(n),
    ]
    two_peaks = rng.normal(size=n) + 6 * (rng.random(n) < 0.3)
    assert dip_weights(np.column_stack(one_peak)).max() < 0.3
    assert dip_weights(np.column_stack([two_peaks, np.round(two_peaks)])).tolist() == [1, 1]
