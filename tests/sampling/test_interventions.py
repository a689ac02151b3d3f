"""`pm.set_data` and `pm.do` change what is sampled."""

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import bayesmix as bm
from bayesmix.model.sampling import reader
from bayesmix.support import arviz_api
from tests.sampling.examples import agree, blobs, posterior, run, run_pymc, statistics

X = blobs()
CENTRES = np.array([[0.0, 0], [8, 0], [0, 8]])
SAMPLERS = pytest.mark.parametrize("sample", [run, run_pymc])


@SAMPLERS
def test_new_rows_of_another_number_with_missing_cells(sample):
    model = bm.sparse_mixture(X, max_clusters=5)
    before = model["mean_variance"].get_value()
    rows = blobs([(0, 0), (8, 8)], n_each=45)
    rows[::9, 0] = np.nan
    pm.set_data({"data": rows}, model=model)
    fit = bm.identify(sample(model))
    assert fit.n_clusters == 2 and len(fit.labels) == 90
    np.testing.assert_array_equal(arviz_api.group(fit.raw, "observed_data")["y"], rows)
    np.testing.assert_array_equal(model["mean_variance"].get_value(), before)


def test_do_replaces_the_rows():
    model = pm.do(bm.sparse_mixture(X), {"data": blobs([(0, 0), (8, 8)], n_each=45)})
    fit = bm.identify(run(model))
    assert fit.n_clusters == 2 and len(fit.labels) == 90


def follows_its_hyperparameters(sample):
    model = bm.sparse_mixture(X, max_clusters=5)
    pm.set_data({"mean_centre": [3.0, -3.0], "mean_variance": [1e-8, 1e-8]}, model=model)
    return np.allclose(posterior(sample(model, 10))["means"], [3, -3], atol=1e-2)


@SAMPLERS
def test_new_hyperparameters(sample):
    assert follows_its_hyperparameters(sample)


def test_a_reader_that_ignores_the_graph_is_caught(monkeypatch):
    true_value = reader.constant_value
    monkeypatch.setattr(
        reader,
        "constant_value",
        lambda v: np.full(2, 100.0) if v.name == "mean_variance" else true_value(v),
    )
    assert not follows_its_hyperparameters(run)


def test_a_step_built_earlier_sees_new_data():
    model = bm.sparse_mixture(X, max_clusters=5)
    step = bm.MixtureGibbs(model=model)
    pm.set_data({"data": X[:30]}, model=model)
    assert statistics(run_pymc(model, 5, step=step))["sizes"].values[0, 0].sum() == 30


def test_do_on_the_concentration():
    model = bm.sparse_mixture(X, max_clusters=6)
    crowded = run(pm.do(model, {"concentration": 50.0}))
    assert "concentration" not in posterior(crowded)
    assert (
        statistics(crowded)["n_clusters"].mean() > 5 > statistics(run(model))["n_clusters"].mean()
    )


@SAMPLERS
def test_fixed_components_leave_the_weights_their_dirichlet_posterior(sample):
    model = bm.sparse_mixture(X[:60], max_clusters=3, concentration=2)
    fixed = {"means": CENTRES, "precisions": np.tile(np.eye(2), (3, 1, 1))}
    idata = sample(pm.do(model, fixed), 300)
    weights = posterior(idata)["weights"]
    assert agree(weights[..., 2], 12 / 66) and not agree(weights[..., 2], 10 / 60)
    # Cut off from the rows, the precisions' rate follows its prior.
    prior_mean = 1.0 / model["precision_hyperrate"].get_value()[0, 0]
    assert agree(posterior(idata)["precision_rate"][..., 0, 0], prior_mean)
    assert bm.identify(idata).n_clusters == 3


@pytest.mark.parametrize(("name", "form"), [("weights", np.array), ("log_weights", np.log)])
def test_do_on_either_form_of_the_weights(name, form):
    # Two equal components leave the weights alone to decide the allocations.
    model = bm.sparse_mixture(X, max_clusters=2, concentration=pm.Gamma.dist(10, 20))
    same = {"means": np.zeros((2, 2)), name: form([0.9, 0.1])}
    model = pm.do(model, same | {"precisions": np.tile(np.eye(2), (2, 1, 1))})
    idata = run(model, 300)
    assert agree(statistics(idata)["sizes"][..., 0], 0.9 * len(X))
    assert agree(posterior(idata)["concentration"], 10 / 20)


def test_a_zero_weight_keeps_its_component_empty():
    model = pm.do(bm.sparse_mixture(X, max_clusters=3), {"weights": np.array([0.5, 0, 0.5])})
    assert (statistics(run(model))["sizes"][..., 1] == 0).all()


def test_fixed_precisions_give_the_normal_posterior_of_a_mean():
    model = bm.sparse_mixture(X[:25, 0], max_clusters=1, mean_centre=5, mean_variance=0.1)
    means = posterior(run(pm.do(model, {"precisions": np.full((1, 1, 1), 4.0)}), 500))["means"]
    exact = stats.norm((50 + 4 * X[:25, 0].sum()) / 110, 110**-0.5)
    assert stats.kstest(means.values.ravel(), exact.cdf).pvalue > 1e-4


def test_do_on_the_number_of_components():
    idata = run(pm.do(bm.mixture_of_finite_mixtures(X, max_clusters=6), {"n_components": 2}))
    assert (statistics(idata)["n_clusters"] <= 2).all()
    assert (posterior(idata)["weights"][..., 2:] == 0).all()


def test_a_pruned_model_keeps_what_identification_needs():
    model = bm.mixture_of_finite_mixtures(X, max_clusters=6)
    pruned = pm.do(model, {"precision_rate": np.eye(2)}, prune_vars=True)
    assert "precision_hyperrate" not in pruned and "mixture_manifest" in pruned
    assert len(bm.identify(run(pruned)).labels) == len(X)


def test_do_on_the_subweights():
    model = bm.mixture_of_mixtures(X, max_clusters=4, subcomponents=2)
    idata = run(pm.do(model, {"subweights": np.tile([1.0, 0.0], (4, 1))}), 200)
    assert "subweights" not in posterior(idata)
    # The second subcomponents get no rows, so their means scatter as their prior says.
    draws = posterior(idata)
    variance = draws["shrinkage"] * model["mean_variance"].get_value()
    squares = (draws["means"].isel(subcomponent=1) - draws["mean_centre"]) ** 2 / variance
    assert agree(squares.mean(("component", "feature")), 1)
