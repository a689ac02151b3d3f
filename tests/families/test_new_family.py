"""The family in `exponential/` does all that the package's own do, once it is in the list."""

import itertools
import math

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import stats
from scipy.special import gammaln, logsumexp, softmax
from sklearn.metrics import adjusted_rand_score

import bayesmix as bm
from bayesmix.families import FAMILIES
from bayesmix.gibbs.chain import Chain
from bayesmix.gibbs.steps.split_merge import attempt
from bayesmix.gibbs.warm_up.placing import start_from_labels
from bayesmix.model.sampling.graph import find_roles
from bayesmix.model.sampling.reader import read_problem
from tests.declare.examples import model_terms, random_point
from tests.families.exponential.spec import Exponential

NAMES = ["a", "b", "c", "d"]
MEANS = np.array([[1, 1, 100, 100], [100, 100, 1, 1], [100, 1, 100, 1.0]])
GROUPS = np.repeat([0, 1, 2], [150, 100, 50])
TIMES = pd.DataFrame(np.random.default_rng(0).exponential(MEANS[GROUPS]), columns=NAMES)
QUIET = {"random_seed": 0, "progressbar": False}


@pytest.fixture(autouse=True, scope="module")
def registered():
    FAMILIES.append(Exponential)
    yield
    FAMILIES.remove(Exponential)


@pytest.fixture(scope="module", params=[bm.fit, bm.fit_em])
def fit(request):
    counts = [3] if request.param is bm.fit_em else []
    return request.param(TIMES, *counts, durations=NAMES, **QUIET)


def started(labels, split_merge):
    """Without the warm-up, and under a prior that gives an empty component no weight."""
    model = bm.sparse_mixture(TIMES, durations=NAMES, concentration=1e-12)
    chain = Chain(read_problem(model, find_roles(model)), np.random.SeedSequence(0), split_merge)
    start_from_labels(chain, labels)
    return chain


@pytest.mark.parametrize("declare", [bm.sparse_mixture, bm.mixture_of_finite_mixtures])
def test_its_columns_priors_and_density_reach_the_model(declare):
    data = TIMES[["a"]][:12]
    model = declare(data, durations=["a"], max_clusters=3, hazard_shape=2, exposure=2)
    point = random_point(model, np.random.default_rng(0))
    terms, hazards = model_terms(model)(point), point["hazards"][:, 0]
    densities = stats.expon.pdf(data, scale=1 / hazards) @ np.exp(point["log_weights"])
    np.testing.assert_allclose(terms["y"], np.log(densities))
    assert terms["hazards"] == pytest.approx(stats.gamma.logpdf(hazards, 2, scale=0.5).sum())
    with pytest.raises(ValueError, match="exposure must be positive"):
        declare(data, durations=["a"], exposure=-1)
    with pytest.raises(ValueError, match=r"'a' has .* never negative"):
        declare(-data, durations=["a"])


@pytest.mark.parametrize(("split_merge", "n_clusters"), [(True, 3), (False, 1)])
def test_only_the_move_gets_from_one_cluster_to_three(split_merge, n_clusters):
    chain = started(np.zeros_like(GROUPS), split_merge)
    chain.sweep(300)
    assert chain.statistics()["n_clusters"] == n_clusters


def test_the_move_alone_merges_the_halves_of_a_group():
    labels = np.where(np.arange(300) % 2 * (GROUPS == 2), 3, GROUPS)
    chain, rng = started(labels, True), np.random.default_rng(0)
    assert chain.statistics()["n_clusters"] == 4
    for _ in range(3000):
        attempt(chain.launch, *rng.choice(300, 2, replace=False), rng.integers(1, 6))
    assert adjusted_rand_score(GROUPS, chain.allocation.rows.labels[:300]) == 1


@pytest.mark.parametrize("split_merge", [True, False])
def test_the_number_of_clusters_has_its_exact_posterior(split_merge):
    times, cap, e0 = np.array([0.01, 0.05, 0.4, 3.0, 20.0, 60.0]), 3, 0.1
    logs = np.full(cap, -np.inf)
    for labels in itertools.product(range(cap), repeat=len(times)):
        n, total = np.bincount(labels, minlength=cap), np.bincount(labels, times, cap)
        evidence = gammaln(0.5 + n) - (0.5 + n) * np.log(0.2 + total) + gammaln(e0 + n)
        at = np.count_nonzero(n) - 1
        logs[at] = np.logaddexp(logs[at], evidence.sum())
    prior = {"concentration": e0, "hazard_shape": 0.5, "exposure": 0.2}
    model = bm.sparse_mixture(times, durations=[0], max_clusters=cap, **prior)
    raw = bm.sample(model, 10_000, thin=5, split_merge=split_merge, **QUIET)
    found = np.bincount(raw["sample_stats"]["n_clusters"].values.ravel())[1:]
    np.testing.assert_allclose(found / found.sum(), softmax(logs), atol=0.015)


def test_it_finds_the_groups_and_their_means(fit):
    assert fit.n_clusters == 3
    assert adjusted_rand_score(GROUPS, fit.labels) > 0.95
    means = fit.summary().xs("mean", level="parameter").iloc[:, 0].to_numpy().reshape(3, 4)
    np.testing.assert_allclose(means, TIMES.groupby(GROUPS).mean(), rtol=0.1)


def test_it_predicts_imputes_and_simulates(fit):
    new = pd.DataFrame(MEANS, columns=NAMES).assign(d=np.nan)
    assert fit.predict(new[NAMES[::-1]]).tolist() == [0, 1, 2]
    np.testing.assert_allclose(fit.impute(new)["d"], MEANS[:, 3], rtol=0.5)
    truth = logsumexp(
        stats.expon.logpdf(MEANS[:, None, :3], scale=MEANS[:, :3]).sum(axis=2),
        b=np.bincount(GROUPS) / 300,
        axis=1,
    )
    np.testing.assert_allclose(fit.log_density(new), truth, atol=0.2)
    simulated = fit.simulate(5000, random_seed=0)
    assert all(stats.ks_2samp(simulated[name], TIMES[name]).pvalue > 0.05 for name in NAMES)


def test_it_is_saved_and_loaded(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    loaded = bm.load(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(loaded.summary(), fit.summary())
    pd.testing.assert_frame_equal(loaded.predict_proba(TIMES), fit.membership)
    FAMILIES.remove(Exponential)
    try:
        with pytest.raises(ValueError, match=r"No family .* 'durations'"):
            bm.load(tmp_path / "fit.nc")
    finally:
        FAMILIES.append(Exponential)


def test_it_is_printed_plotted_and_reported(fit, tmp_path):
    assert "3 c" in repr(fit)
    assert fit.relevance["score"].between(0.2, 0.6).all()
    bm.report(fit, tmp_path / "fit.html")
    assert (tmp_path / "fit.html").read_text().count("<img") >= 2


def test_maximum_likelihood_of_one_component_is_the_mean():
    fit = bm.fit_em(TIMES, 1, durations=NAMES, prior=None)
    assert fit.log_likelihood == pytest.approx(-300 * (np.log(TIMES.mean()) + 1).sum())
    assert fit.bic == pytest.approx(-2 * fit.log_likelihood + 4 * math.log(300))


def test_it_shares_a_table_with_the_other_families():
    rng = np.random.default_rng(1)
    mixed = TIMES.mask(rng.random(TIMES.shape) < 0.1)
    mixed = mixed.assign(x=rng.normal(4 * GROUPS), n=rng.poisson(1 + 4 * GROUPS))
    options = {"durations": NAMES, "counts": ["n"], **QUIET}
    for fit in (bm.fit(mixed, **options), bm.select(mixed, range(1, 6), **options).best()):
        assert adjusted_rand_score(GROUPS, fit.labels) > 0.95


def test_pymc_samples_it_and_predicts_from_it():
    with bm.sparse_mixture(TIMES, durations=NAMES):
        raw = pm.sample(100, tune=20, chains=2, cores=1, compute_convergence_checks=False, **QUIET)
        fit = bm.identify(raw)
        rows = pm.sample_posterior_predictive(fit.idata, **QUIET)["posterior_predictive"]["y"]
    assert fit.n_clusters == 3
    np.testing.assert_allclose(rows.mean(["chain", "draw", "row"]), TIMES.mean(), rtol=0.1)


def test_dask_sweeps_it_and_runs_its_em():
    lazy = dd.from_pandas(TIMES, npartitions=3)
    with dask.config.set({"bayesmix.sample-rows": 150}):
        sampled = bm.fit(lazy, durations=NAMES, draws=500, tune=20, chains=2, **QUIET)
        for fit in (sampled, bm.fit_em(lazy, 3, durations=NAMES, **QUIET)):
            assert adjusted_rand_score(GROUPS, fit.labels.compute()) > 0.95


def test_a_role_of_another_family_is_refused(monkeypatch):
    monkeypatch.setattr(Exponential, "roles", lambda *_: {"rates": ("component", "duration")})
    with pytest.raises(ValueError, match="'rates' of durations columns is taken"):
        bm.sparse_mixture(TIMES.assign(n=GROUPS), durations=NAMES, counts=["n"])
