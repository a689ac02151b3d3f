"""What `fit.idata` keeps of a user's variables and groups, and what PyMC and ArviZ make of it."""

import subprocess
import sys

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest

import bayesmix as bm
from bayesmix.support import arviz_api
from tests.posterior.oracle import loo_field
from tests.sampling.examples import blobs, posterior, run, run_pymc

CENTRES = np.array([[0.0, 0], [8, 0], [0, 8]])
X = np.vstack([blobs([centre], n, seed=n) for centre, n in zip(CENTRES, (50, 30, 20), strict=True)])
SAMPLERS = pytest.mark.parametrize("sample", [run, run_pymc])


@SAMPLERS
def test_variables_named_like_roles_are_only_the_users(sample):
    with pm.Model() as model:
        for name in ("rates", "probabilities", "row_weights", "n_components", "log_subweights"):
            pm.Data(name, np.arange(7.0))
        bm.sparse_mixture(X, max_clusters=5)
        pm.Deterministic("shrinkage", model["concentration"] * 2)
    fit, plain = (bm.identify(sample(m, 20)) for m in (model, bm.sparse_mixture(X, max_clusters=5)))
    for result in ("means", "membership", "relevance", "n_clusters_prior"):
        assert getattr(fit, result).equals(getattr(plain, result))


@pytest.mark.filterwarnings("ignore::bayesmix.fitting.FitWarning")
def test_unrelated_variables_come_back():
    with bm.sparse_mixture(X, max_clusters=5) as model:
        other = pm.Normal("other", 0, 10)
        pm.Normal("readings", other, 0.1, observed=np.full(4, 5.0))
        model.add_coord("cluster", ["north", "south"])
        pm.Bernoulli("coin", 0.5, dims="cluster")
    fit = bm.fit(model, draws=100, tune=100, chains=1, random_seed=1, progressbar=False)
    assert fit.n_clusters == 3
    assert abs(posterior(fit.idata)["other"].mean() - 5) < 0.05
    assert set(np.unique(posterior(fit.idata)["coin"])) == {0, 1}
    assert list(posterior(fit.idata)["coin"]["model_cluster"]) == ["north", "south"]


@SAMPLERS
def test_deterministics_are_relabelled_or_named(sample):
    with bm.sparse_mixture(X, max_clusters=5) as model:
        weights, means = model["weights"], model["means"]
        pm.Deterministic("across", means.T, dims=("feature", "component"))
        pm.Deterministic("bare", means[:, 0])
        pm.Deterministic("gaps", means[:, None, 0] - means[:, 0])
        pm.Deterministic("overall", weights @ means)
        pm.Deterministic("first", means[0, 0])
        pm.Deterministic("far", means[0, 0] > 1e3)
    fit = bm.identify(sample(model, 20))
    with pytest.warns(UserWarning, match="leaves out 'f...?.?', 'f...?.?', which"):
        draws = posterior(fit.idata)
    assert not {"first", "far"} & set(draws)
    assert draws["across"].transpose(*draws["means"].dims).equals(draws["means"])
    along = draws["means"].isel(feature=0, drop=True)
    assert draws["bare"].equals(along)
    np.testing.assert_allclose(draws["gaps"], along - along.rename(cluster="cluster_bis"))
    np.testing.assert_allclose(draws["overall"].mean(("chain", "draw")), X.mean(axis=0), atol=0.5)


def test_groups_with_a_value_per_draw_follow_the_kept_draws():
    with bm.sparse_mixture(X, max_clusters=5, concentration=0.05) as model:
        raw = run(model, 100)
        pm.compute_log_likelihood(raw, progressbar=False)
    fit = bm.identify(raw, n_clusters=3)
    kept, every = (arviz_api.group(idata, "log_likelihood")["y"] for idata in (fit.idata, raw))
    assert kept.sizes["draw"] == posterior(fit.idata).sizes["draw"] < 100
    marks, all_marks = (
        idata["sample_stats"]["data_log_likelihood"][0] for idata in (fit.idata, raw)
    )
    np.testing.assert_array_equal(kept[0], every[0][np.isin(all_marks, marks)])
    assert (fit.idata["sample_stats"]["sizes"].median(("chain", "draw")) == [50, 30, 20]).all()
    elpd = (loo_field(result, "elpd") for result in (az.loo(fit.idata), fit.loo()))
    assert next(elpd) == pytest.approx(next(elpd), abs=3)


def predicted(model, fit):
    with model:
        idata = pm.sample_posterior_predictive(fit.idata, random_seed=1, progressbar=False)
    rows = arviz_api.group(idata, "posterior_predictive")
    return next(iter(rows.values())).values.reshape(-1, rows.sizes["column"])


def named():
    with pm.Model("flowers") as model:
        bm.sparse_mixture(X)
    return model


PREDICTIVE = {
    "full": lambda: bm.sparse_mixture(X),
    "tied": lambda: bm.sparse_mixture(X, covariance="tied"),
    "spherical": lambda: bm.sparse_mixture(X, covariance="spherical", shrinkage=True),
    "prior on K": lambda: bm.mixture_of_finite_mixtures(X, max_clusters=6),
    "nested": lambda: bm.mixture_of_mixtures(X, max_clusters=5),
    "nested copy": lambda: pm.do(
        bm.mixture_of_mixtures(X, max_clusters=5), {"concentration": 1e-8}
    ),
    "named": named,
    "fixed precisions": lambda: bm.sparse_mixture(X, precisions=1.0),
}


def assert_like_the_data(rows):
    near = np.linalg.norm(rows[:, None, :2] - CENTRES, axis=-1) < 3.5
    np.testing.assert_allclose(near.mean(axis=0), [0.5, 0.3, 0.2], atol=0.05)
    np.testing.assert_allclose(rows[:, :2].std(axis=0), X.std(axis=0), rtol=0.1)


@pytest.mark.parametrize("name", PREDICTIVE)
def test_the_posterior_predictive_of_the_relabelled_draws(name):
    model = PREDICTIVE[name]()
    assert_like_the_data(predicted(model, bm.identify(run(model, 40))))


def test_predicted_categories_and_counts_stay_with_their_cluster():
    group = np.repeat([0, 1, 2], [50, 30, 20])
    frame = pd.DataFrame(X).assign(kind=group, n=np.random.default_rng(0).poisson(10**group))
    model = bm.sparse_mixture(frame, categorical=["kind"], counts=["n"])
    rows = predicted(model, bm.identify(run(model, 40)))
    assert_like_the_data(rows)
    top = rows[rows[:, 1] > 4]
    assert (top[:, 2] == 2).mean() > 0.85 and top[:, 3].mean() == pytest.approx(100, rel=0.1)


def test_fixed_components_in_another_order_than_the_clusters_are_refused():
    model = bm.sparse_mixture(X, max_clusters=3, precisions=1.0)
    in_order, reversed_order = (pm.do(model, {"means": CENTRES[::step]}) for step in (1, -1))
    assert_like_the_data(predicted(in_order, bm.identify(run(in_order, 40))))
    with pytest.raises(ValueError, match=r"Pass `fit\.raw`"):
        predicted(reversed_order, bm.identify(run(reversed_order, 40)))


def test_clusters_that_are_not_identified_are_refused():
    model = bm.sparse_mixture(blobs([(0, 0)], 30), max_clusters=6, concentration=50, precisions=1.0)
    fit = bm.identify(run(model, 100))
    assert not fit.identified and "n_clusters" in az.summary(fit.idata).index
    assert all(posterior(fit.idata).sizes.values())  # ArviZ cannot plot an empty variable.
    with pytest.raises(ValueError, match=r"Pass `fit\.raw`"):
        predicted(model, fit)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["full", "nested"])
def test_the_posterior_predictive_in_the_default_backend(name):
    test_the_posterior_predictive_of_the_relabelled_draws(name)


@pytest.mark.slow
def test_arviz_summarises_a_bare_pymc_run_in_a_fresh_process():
    script = """
import arviz as az, pymc as pm, bayesmix as bm
with bm.sparse_mixture(bm.datasets.faithful(), max_clusters=3):
    idata = pm.sample(20, tune=5, chains=2, cores=1, random_seed=1, progressbar=False)
print(*az.summary(idata).index)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "means[2, waiting]" in done.stdout, done.stderr
