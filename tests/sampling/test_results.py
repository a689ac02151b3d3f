"""What `bm.sample` returns, and what PyMC can do with it."""

import json

import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr
from scipy.special import logsumexp

import bayesmix as bm
from bayesmix.support import arviz_api
from tests.declare.examples import MODELS, constants, layout_of, scores
from tests.sampling.examples import blobs, posterior, run, statistics

pytestmark = pytest.mark.filterwarnings(
    "ignore::bayesmix.data.table.DataWarning", "ignore:The model takes"
)
X = blobs()


def test_groups_names_and_settings_survive_netcdf(tmp_path):
    data = pd.DataFrame(X, columns=["a", "b"], index=[f"row {i}" for i in range(len(X))])
    idata = run(bm.sparse_mixture(data), 7, thin=2)
    assert posterior(idata)["precisions"].shape == (2, 7, 15, 2, 2)
    assert list(posterior(idata)["feature_bis"]) == ["a", "b"]
    assert (statistics(idata)["sizes"].sum("component") == len(X)).all()
    assert bm.identify(idata).labels.index.equals(data.index)
    idata.to_netcdf(str(tmp_path / "raw.nc"), engine="h5netcdf")
    with xr.open_dataset(tmp_path / "raw.nc", group="posterior", engine="h5netcdf") as stored:
        settings = json.loads(stored.attrs["settings"])
    assert {"draws": 7, "thin": 2, "random_seed": 1}.items() <= settings.items()


def test_the_result_does_not_share_the_models_arrays():
    model = bm.sparse_mixture(X)
    arviz_api.group(run(model, 2), "observed_data")["y"].values[:] = 0
    np.testing.assert_array_equal(model["data"].get_value(), X)


def test_one_seed_gives_one_result_whatever_the_cores():
    model = pm.do(bm.sparse_mixture(X, max_clusters=3), {"weights": np.full(3, 1 / 3)})
    first, second = (posterior(run(model, 20, cores=cores)) for cores in (1, 2))
    assert first.equals(second)
    assert not first.equals(posterior(run(model, 20, random_seed=2)))


def test_a_users_deterministics_are_computed():
    with bm.sparse_mixture(X, max_clusters=4) as model:
        pm.Deterministic("overall", model["weights"] @ model["means"], dims="feature")
        pm.Deterministic("gap", model["y"][0] - model["means"][0])
        draws = posterior(bm.sample(draws=10, chains=1, progressbar=False))
    np.testing.assert_allclose(
        draws["overall"], xr.dot(draws["weights"], draws["means"], dim="component")
    )
    np.testing.assert_allclose(draws["gap"], X[0] - draws["means"][:, :, 0])


def test_a_named_model():
    with pm.Model("flowers") as model:
        bm.sparse_mixture(X)
    idata = run(model)
    assert "flowers::means" in posterior(idata)
    assert bm.identify(idata).n_clusters == 3


@pytest.mark.parametrize("name", ["mixed", "nested, rough", "dynamic", "tied, rough"])
def test_pointwise_log_likelihood_and_posterior_predictive(name):
    model = MODELS[name]()
    idata = run(model, 3)
    with model:
        pm.compute_log_likelihood(idata, progressbar=False)
        predicted = pm.sample_posterior_predictive(idata, progressbar=False, random_seed=1)
    pointwise = arviz_api.group(idata, "log_likelihood")["y"]
    v = constants(model) | {role: x.values[1, 2] for role, x in posterior(idata).items()}
    expected = logsumexp(scores(v, layout_of(model)), axis=1) * v.get("row_weights", 1)
    assert pointwise.dims == ("chain", "draw", "row")
    np.testing.assert_allclose(pointwise[1, 2], expected, atol=1e-7)
    rows = arviz_api.group(predicted, "posterior_predictive")["y"]
    assert rows.shape == (2, 3, *v["data"].shape) and np.isfinite(rows).all()


def near_the_clusters(predicted):
    rows = arviz_api.group(predicted, "posterior_predictive")["y"].values.reshape(-1, 1, 2)
    distances = np.linalg.norm(rows - [[0, 0], [8, 0], [0, 8]], axis=-1)
    return (distances < 3).mean(axis=0)


def test_posterior_predictive_rows_resemble_the_data_in_any_number():
    model = bm.sparse_mixture(X)
    idata = run(model, 20)
    with model:
        pm.set_data({"data": np.zeros((200, 2))})
        predicted = pm.sample_posterior_predictive(idata, progressbar=False, random_seed=1)
    assert arviz_api.group(predicted, "posterior_predictive").sizes["row"] == 200
    np.testing.assert_allclose(near_the_clusters(predicted), 1 / 3, atol=0.07)


def test_posterior_predictive_follows_do():
    model = bm.sparse_mixture(X, max_clusters=3)
    fixed = pm.do(model, {"means": np.array([[0.0, 0], [8, 0], [0, 8]])})
    idata = run(fixed, 20)
    with pm.do(fixed, {"weights": np.array([0.0, 1, 0])}):
        predicted = pm.sample_posterior_predictive(idata, progressbar=False, random_seed=1)
    assert near_the_clusters(predicted)[1] > 0.9


@pytest.mark.slow
def test_predictive_sampling_in_the_default_backend():
    model = bm.sparse_mixture(X)
    with model:
        prior = pm.sample_prior_predictive(300, random_seed=1)
        predicted = pm.sample_posterior_predictive(run(model, 50), progressbar=False, random_seed=1)
    assert np.isfinite(arviz_api.group(prior, "prior_predictive")["y"]).all()
    np.testing.assert_allclose(near_the_clusters(predicted), 1 / 3, atol=0.07)
