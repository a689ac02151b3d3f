"""The same questions, of draws from the real sampler."""

import arviz as az
import numpy as np
import pymc as pm
import pytest

import bayesmix as bm
from tests.posterior.oracle import loo_field
from tests.posterior.synthetic import blobs

pytestmark = pytest.mark.filterwarnings("ignore:.*Pareto")
QUICK = {"draws": 300, "tune": 300, "chains": 2, "random_seed": 0, "progressbar": False}


def sampled(model):
    return bm.identify(bm.sample(model, **QUICK))


def assert_finds(fit, labels):
    assert fit.identified
    assert fit.n_clusters == labels.max() + 1
    assert np.mean(fit.labels == labels) > 0.97
    assert fit.diagnostics.chains_agree


def test_crabs_need_the_mahalanobis_distance():
    crabs = bm.datasets.crabs().drop(columns="label")
    fit = bm.identify(bm.sample(bm.sparse_mixture(crabs), random_seed=0, progressbar=False))
    assert (fit.n_clusters, fit.diagnostics.problems) == (4, ())
    assert fit.non_permutation_rate < 0.01
    assert bm.identify(fit.raw, distance="euclidean").non_permutation_rate > 0.15
    thinned = bm.identify(fit.raw.isel(draw=slice(None, None, 10)))
    np.testing.assert_allclose(thinned.means.sum(), fit.means.sum(), rtol=0.01)


@pytest.mark.parametrize("covariance", ["full", "tied", "diagonal", "spherical"])
def test_as_many_components_as_variables(covariance):
    data, labels = blobs((90, 60), r=4)
    fit = sampled(
        bm.sparse_mixture(data, max_clusters=4, covariance=covariance, concentration=0.01)
    )
    assert_finds(fit, labels)
    assert fit.covariance == covariance
    np.testing.assert_allclose(fit.covariances, np.broadcast_to(np.eye(4), (2, 4, 4)), atol=0.6)


def test_shrinkage_stands_beside_the_relevance_score():
    data, _ = blobs(r=4)
    relevance = sampled(bm.sparse_mixture(data, shrinkage=True)).relevance
    assert set(relevance.index[:2]) == {"x0", "x3"}
    assert relevance["shrinkage"][:2].min() > 10 * relevance["shrinkage"][2:].max()


def test_a_prior_on_the_number_of_components():
    data, labels = blobs()
    prior, k = [0.1, 0.2, 0.3, 0.2, 0.2], np.arange(1, 6)
    fit = sampled(bm.mixture_of_finite_mixtures(data, n_components=prior, concentration=0.5))
    assert_finds(fit, labels)
    assert fit.n_components_probs.index.min() == 3
    assert fit.n_components_probs[3] < fit.n_clusters_probs[3]
    assert fit.n_clusters_prior.index.tolist() == [1, 2, 3, 4, 5]
    rows = np.arange(len(data))[:, None]
    all_together = prior @ (k * np.prod((0.5 / k + rows) / (0.5 + rows), axis=0))
    assert abs(fit.n_clusters_prior[1] - all_together) < 4 * np.sqrt(0.25 / 20_000)
    assert np.isfinite(loo_field(fit.loo(), "elpd"))


def test_nested_clusters_have_the_moments_of_their_densities():
    data = bm.datasets.four_shapes(random_seed=0).drop(columns="label")
    options = QUICK | {"chains": 1, "draws": 200, "initial_clusters": 6}
    fit = bm.identify(bm.sample(bm.mixture_of_mixtures(data), **options))
    assert fit.n_clusters > 1
    grid = np.linspace(-300, 300, 3001)
    masses = 0.2 * np.exp(fit.cluster_log_density(np.c_[grid, grid * np.nan]).to_numpy())
    posterior = fit.idata["posterior"]
    means, variances = posterior["means"][0, ..., 0], posterior["covariances"][0, ..., 0, 0]
    np.testing.assert_allclose(grid @ masses, means.mean("draw"), rtol=1e-5)
    np.testing.assert_allclose(grid**2 @ masses, (variances + means**2).mean("draw"), rtol=1e-5)


def test_fixed_roles_in_a_named_model():
    data, labels = blobs((150, 100))
    with pm.Model("m") as model:
        bm.sparse_mixture(data, max_clusters=2, covariance="tied")
    fit = sampled(pm.do(model, {"m::weights": np.array([0.7, 0.3]), "m::precisions": np.eye(2)}))
    assert fit.covariance == "tied"
    assert max(np.mean(fit.labels == labels), np.mean(fit.labels != labels)) > 0.97
    np.testing.assert_allclose(fit.covariances, [np.eye(2)] * 2)
    np.testing.assert_allclose(fit.weights.sum(), 1)


@pytest.mark.slow
def test_draws_from_pm_sample_are_identified_and_saved(tmp_path):
    data, labels = blobs()
    with bm.sparse_mixture(data.set_axis(data.index * 2), concentration=0.01):
        fit = bm.identify(pm.sample(cores=1, compute_convergence_checks=False, **QUICK))
    assert_finds(fit, labels)
    fit.save(tmp_path / "fit.nc")
    assert bm.load(tmp_path / "fit.nc").membership.equals(fit.membership)
    assert fit.labels.index.equals(data.index * 2)


@pytest.mark.slow
def test_loo_agrees_with_pymc_and_arviz():
    data, labels = blobs((60, 40), gap=4.0)
    data["x1"] = np.round(data["x1"])
    data["n"] = np.random.default_rng(0).poisson(1 + 3 * labels)
    data.iloc[::7, 0] = np.nan
    model = bm.sparse_mixture(data, max_clusters=5, counts=["n"])
    fit = bm.identify(bm.sample(model, **QUICK | {"draws": 50, "thin": 5}))
    idata = pm.compute_log_likelihood(
        fit.raw.copy(), model=model, progressbar=False, compile_kwargs={"mode": "FAST_COMPILE"}
    )
    ours, theirs = fit.loo(), az.loo(idata, pointwise=True)
    for name in ("elpd", "se", "p", "elpd_i"):
        np.testing.assert_allclose(loo_field(ours, name), loo_field(theirs, name), atol=1e-6)
