"""A stray row so far out that any scatter holding it is singular to rounding error."""

import numpy as np
import pytest

import bayesmix as bm
from bayesmix.gibbs.chain import Chain
from bayesmix.gibbs.warm_up.stages import warm_up
from tests.gibbs import insides
from tests.gibbs.generative import Story
from tests.sampling.examples import agree, posterior, run, statistics


def published_prior(rows):
    r, squared_ranges = rows.shape[1], np.ptp(rows, axis=0) ** 2
    shape, hypershape = 2.5 + (r - 1) / 2, 0.5 + (r - 1) / 2
    return {
        "concentration": 0.01,
        "mean_centre": np.median(rows, axis=0),
        "mean_variance": squared_ranges,
        "precision_shape": shape,
        "precision_hypershape": hypershape,
        "precision_hyperrate": np.diag(100 * hypershape / shape / squared_ranges),
    }


@pytest.mark.parametrize("distance", [1e3, 1e8, 1e10, 1e15])
def test_the_groups_stay_intact_in_twenty_variables(distance):
    groups = np.repeat([0, 1, 2], 150)
    rows = 10 * np.eye(3, 20)[groups] + np.random.default_rng(0).normal(size=(450, 20))
    story = Story(r=20, max_clusters=10, fixed=published_prior(rows))
    problem = story.problem(np.vstack([rows, np.full(20, distance)]))
    chain = Chain(problem, np.random.SeedSequence(0))
    warm_up(chain)
    chain.sweep(300)
    assert all(np.isfinite(chain.get(role)).all() for role in chain.free)
    labels = insides.labels_of(chain)
    assert len(set(zip(labels, [*groups, 3], strict=True))) == len(set(labels)) == 4


@pytest.mark.parametrize("distance", [1e8, 1e13, 1e20])
@pytest.mark.parametrize("second_cell", [1, np.nan])
def test_the_strays_precision_can_always_be_factorised(distance, second_cell):
    rows = np.random.default_rng(0).normal(size=(200, 6))
    story = Story(r=6, fixed=published_prior(rows))
    stray = distance * np.array([1, second_cell, 1, 1, 1, 1])
    chain = Chain(story.problem(np.vstack([rows, stray])), np.random.SeedSequence(0))
    warm_up(chain)
    for _ in range(500):
        chain.sweep()
        assert np.isfinite(np.linalg.cholesky(chain.get("precisions"))).all()
    assert (chain.get("sizes") == 1).any()


def three_groups(stray=0.0, missing=0.0):
    rng, groups = np.random.default_rng(0), np.arange(150) % 3
    rows = rng.normal(size=(150, 12)) + 5 * groups[:, None] * rng.choice([-1, 1], 12)
    rows[0] += stray
    return np.where(rng.random(rows.shape) < missing, np.nan, rows), groups


@pytest.mark.filterwarnings("ignore::bayesmix.data.table.DataWarning")
@pytest.mark.parametrize("distance", [1e8, 1e12, 1e20])
@pytest.mark.parametrize("covariance", ["tied", "pooled"])
def test_shared_covariances_survive_a_stray_among_missing_cells(covariance, distance):
    """A sound state costs each cell no more than the stray's log distance, or so."""
    rows, _ = three_groups(distance, missing=0.5)
    idata = run(bm.sparse_mixture(rows, covariance=covariance), 100, chains=4)
    assert statistics(idata)["data_log_likelihood"].min() > -rows.size * np.log(distance)


@pytest.mark.filterwarnings("ignore::bayesmix.data.table.DataWarning")
@pytest.mark.parametrize(
    ("covariance", "shrinkage", "missing"),
    [
        ("pooled", True, 0),
        ("pooled", True, 0.5),
        ("tied", False, 0),
    ],
)
@pytest.mark.parametrize("distance", [1e6, 1e8, 1e12])
def test_student_tails_keep_the_groups_beside_a_stray(distance, covariance, shrinkage, missing):
    options = {"covariance": covariance, "tails": "student", "shrinkage": shrinkage}
    rows, groups = three_groups(distance, missing)
    labels = np.asarray(bm.identify(run(bm.sparse_mixture(rows, blur=True, **options), 30)).labels)
    assert len(set(zip(labels[1:], groups[1:], strict=True))) == len(set(labels[1:])) == 3


def test_units_do_not_change_the_pooled_student_posterior():
    rows, units = three_groups()[0][:, :4], np.array([1e-30, 1, 1e8, 1e30])
    options = {"covariance": "pooled", "tails": "student", "blur": True, "shrinkage": True}
    one, other = (
        posterior(run(bm.sparse_mixture(x, **options), 1000)) for x in (rows, (rows + 1e6) * units)
    )
    assert agree(*(np.log(each["degrees_of_freedom"]) for each in (one, other)))
    for j in range(3):
        assert agree(*(np.log(each["variations"][..., j]) for each in (one, other)))
        variances = [each["pooled_covariance"].values[..., j, j] for each in (one, other)]
        assert agree(np.log(variances[0]), np.log(variances[1] / units[j] ** 2))
