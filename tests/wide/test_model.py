"""A mixture on axes is a PyMC model of the rows."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import stats
from scipy.special import logsumexp

import bayesmix as bm
from bayesmix.data.axes.projection import Projection
from bayesmix.model.declare.evaluation import INTERPRETED
from tests.wide.examples import QUICK, three_groups, with_holes

FRAME = three_groups(45, 20, 10)[0] * np.arange(1, 21)
BRIEF = QUICK | {"draws": 3, "tune": 10, "chains": 1}


def drawn(data, **options):
    """A model, one draw of it, and the logp of each row at that draw."""
    model = bm.sparse_mixture(data, axes=3, max_clusters=4, **options)
    raw = bm.sample(model, **BRIEF | {"draws": 1})
    point = {name: array.values[0, 0] for name, array in raw["posterior"].data_vars.items()}
    logp = model.compile_fn(
        model.logp(model["y"], sum=False)[0],
        inputs=model.value_vars,
        mode=INTERPRETED,
        on_unused_input="ignore",
    )
    return raw, point, logp({rv.name: point[rv.name] for rv in model.free_RVs})


def arrays(raw):
    return (raw["constant_data"][n].values for n in ("column_centres", "column_scales", "loadings"))


def test_the_logp_is_that_of_gaussians_in_all_the_columns():
    raw, point, found = drawn(FRAME)
    centres, scales, basis = arrays(raw)
    terms = []
    for mean, precision in zip(point["means"], point["precisions"], strict=True):
        covariance = basis @ (np.linalg.inv(precision) - np.eye(3)) @ basis.T + np.eye(20)
        normal = stats.multivariate_normal(basis @ mean, covariance)
        terms.append(normal.logpdf((FRAME - centres) / scales) - np.log(scales).sum())
    np.testing.assert_allclose(found, logsumexp(terms + point["log_weights"][:, None], axis=0))


def test_the_logp_of_student_scores_and_gaussian_noise():
    raw, point, found = drawn(FRAME, covariance="pooled", tails="student")
    centres, scales, basis = arrays(raw)
    scaled, nu = (FRAME.to_numpy() - centres) / scales, point["degrees_of_freedom"]
    terms = [
        stats.multivariate_t(mean, np.linalg.inv(precision), nu).logpdf(scaled @ basis)
        for mean, precision in zip(point["means"], point["precisions"], strict=True)
    ]
    noise = stats.norm.logpdf(scaled @ np.linalg.svd(basis)[0][:, 3:]).sum(axis=1)
    mixed = logsumexp(terms + point["log_weights"][:, None], axis=0)
    np.testing.assert_allclose(found, mixed + noise - np.log(scales).sum())


@pytest.mark.parametrize("n_missing", [0, 1, 4, 8, 11, 12])
def test_an_incomplete_row_has_the_density_of_its_cells_given_its_scores(n_missing):
    rng, variances = np.random.default_rng(0), np.array([40.0, 6.0, 1.2])
    basis, scales = np.linalg.qr(rng.normal(size=(12, 3)))[0], rng.uniform(1, 3, 12)
    row, seen = 3 * rng.normal(size=12), np.arange(12) >= n_missing
    projection = Projection(np.zeros(12), scales, basis, variances, np.zeros(3))
    (scores,), (found,) = projection.scores(np.where(seen, row * scales, np.nan)[None])

    covariance = (basis * (variances - 1) @ basis.T + np.eye(12))[seen][:, seen]
    known = ~np.isnan(scores)
    slopes = np.linalg.solve(covariance, (basis * variances)[seen][:, known])
    np.testing.assert_allclose(scores[known], row[seen] @ slopes)
    expected = -np.log(scales[seen]).sum()
    if seen.any():
        expected += stats.multivariate_normal(cov=covariance).logpdf(row[seen])
    if known.any():
        expected -= stats.multivariate_normal(cov=slopes.T @ covariance @ slopes).logpdf(
            scores[known]
        )
    assert found == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("covariance", ["full", "pooled", "tied", "diagonal", "spherical"])
def test_prediction_has_the_models_density(covariance):
    frame = with_holes(FRAME).assign(kind=np.arange(45) % 2, visits=np.arange(45) % 5)
    frame.iloc[0, 1:20] = np.nan
    raw, _, found = drawn(frame, covariance=covariance, categorical=["kind"], counts=["visits"])
    fit = bm.identify(raw)
    np.testing.assert_allclose(fit.log_density(frame), found)
    assert fit.impute().notna().all(axis=None)
    assert set(fit.summary().index.unique("variable")) >= set(FRAME)


def test_pymc_samples_it_and_draws_rows_from_it():
    with bm.sparse_mixture(FRAME, axes=3, max_clusters=5) as model:
        fit = bm.identify(pm.sample(60, tune=30, chains=1, random_seed=1, progressbar=False))
    rows = pm.sample_posterior_predictive(fit.idata, model, random_seed=1, progressbar=False)
    spreads = rows["posterior_predictive"]["y"].values.reshape(-1, 20).std(axis=0)
    np.testing.assert_allclose(spreads, FRAME.std(), rtol=0.25)
    assert fit.idata["posterior"]["means"].dims == ("chain", "draw", "cluster", "axis")


def test_new_data_keep_the_axes():
    model = bm.sparse_mixture(FRAME, axes=3)
    pm.set_data({"data": FRAME.iloc[::3, ::-1]}, model)
    fit = bm.fit(model, **QUICK)
    assert fit.n_clusters == 1
    pd.testing.assert_frame_equal(fit.data, FRAME.iloc[::3], check_index_type=False)


def test_the_axes_must_be_fixed_and_orthonormal():
    with pytest.raises(ValueError, match="loadings cannot be random"):
        bm.sparse_mixture(FRAME, axes=3, loadings=pm.Normal.dist())
    with pytest.raises(ValueError, match="loadings must have orthonormal columns"):
        bm.sparse_mixture(FRAME, axes=3, loadings=1.0)
