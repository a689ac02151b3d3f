"""`pm.observe` on a role conditions on it, and informs the role's own parents."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import stats

import bayesmix as bm
from tests.declare.examples import MODELS, random_point
from tests.sampling.examples import agree, blobs, posterior, run, run_pymc, statistics

X = blobs()


@pytest.mark.parametrize("sample", [run, run_pymc])
def test_observing_a_hyperparameter_fixes_it(sample):
    model = bm.sparse_mixture(X)
    observed, fixed = (sample(f(model, {"concentration": 0.001}), 30) for f in (pm.observe, pm.do))
    np.testing.assert_array_equal(posterior(observed)["means"], posterior(fixed)["means"])
    fit = bm.identify(observed)
    assert fit.n_clusters == 3
    assert fit.n_clusters_prior.equals(bm.identify(fixed).n_clusters_prior)


@pytest.mark.filterwarnings("ignore::bayesmix.data.table.DataWarning", "ignore:The model takes")
@pytest.mark.parametrize("name", ["mixed", "shrinkage", "nested", "dynamic"])
def test_every_role_can_be_observed(name):
    model = MODELS[name]()
    for role, value in random_point(model, np.random.default_rng(0)).items():
        idata = run(pm.observe(model, {role: value}), 5, tune=5, chains=1)
        assert role not in posterior(idata)
        np.testing.assert_array_equal(idata["observed_data"][role], value)
        assert len(bm.identify(idata).labels) == 12


def test_observed_rates_give_their_own_rate_its_gamma_posterior():
    data = pd.DataFrame({"visits": np.random.default_rng(0).poisson([2, 20] * 30)})
    model = bm.sparse_mixture(data, counts=["visits"], max_clusters=3, count_shape=2)
    idata = run(pm.observe(model, {"rates": np.array([[2.0], [20], [500]])}), 500)
    exact = stats.gamma(0.5 + 3 * 2, scale=1 / (model["count_hyperrate"].get_value()[0] + 522))
    assert stats.kstest(posterior(idata)["count_rate"].values.ravel(), exact.cdf).pvalue > 1e-4


@pytest.mark.parametrize(("name", "form"), [("weights", np.array), ("log_weights", np.log)])
def test_observed_weights_inform_the_concentration(name, form):
    weights = np.array([0.98, 0.01, 0.01])
    model = bm.sparse_mixture(X, max_clusters=3, concentration=pm.Gamma.dist(2, 2))
    idata = run(pm.observe(model, {name: form(weights)}), 2000)
    grid = np.linspace(0.001, 5, 1000)
    density = stats.gamma.pdf(grid, 2, scale=1 / 2)
    density *= [stats.dirichlet.pdf(weights, [e0] * 3) for e0 in grid]
    assert agree(posterior(idata)["concentration"], np.average(grid, weights=density))
    assert not agree(posterior(idata)["concentration"], 1)


def test_observed_weights_settle_the_number_of_components():
    model = bm.mixture_of_finite_mixtures(X, max_clusters=5)
    idata = run(pm.observe(model, {"weights": np.array([0.4, 0.3, 0.3, 0, 0])}), 20)
    assert (posterior(idata)["n_components"] == 3).all()
    assert (statistics(idata)["sizes"][..., 3:] == 0).all()


def test_observing_a_variable_of_the_users_inside_an_expression():
    with pm.Model() as model:
        bm.sparse_mixture(X, mean_centre=pm.Normal("half") * 2, mean_variance=1e-8)
    idata = run(pm.observe(model, {"half": 1.5}), 5)
    np.testing.assert_allclose(posterior(idata)["means"], 3, atol=0.01)
