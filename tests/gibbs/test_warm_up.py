"""The warm-up finds the right region from any start."""

import numpy as np
import pytest

import bayesmix as bm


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
    data = blobs([0.5, 0.3, 0.2], 12_000, 4, 4)
    data[np.random.default_rng(1).random(data.shape) < 0.2] = np.nan
    raw = bm.sample(bm.sparse_mixture(data), draws=60, tune=40, random_seed=0, progressbar=False)
    # The posterior rightly gives an outlying row or two a cluster of their own, so count the rest.
    assert ((raw["sample_stats"]["sizes"].values > 5).sum(axis=-1) == 3).mean() > 0.95
