"""A run with no length given goes on until it has converged, within a bound on the work."""

import json
from concurrent.futures import ThreadPoolExecutor

import arviz as az
import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import bayesmix as bm
from bayesmix.gibbs import schedule
from bayesmix.gibbs.chain import Chain
from bayesmix.gibbs.schedule import lengthen
from bayesmix.model.sampling.sampler import start_sampling
from bayesmix.support import arviz_api

QUIET = {"random_seed": 1, "progressbar": False}


def settings_of(raw):
    return json.loads(raw["posterior"].attrs["settings"])


def overlapping():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(400, 2))
    values[:150, 0] += 3.2
    return bm.sparse_mixture(values, max_clusters=4, concentration=0.001)


@pytest.fixture
def short_first_round(monkeypatch):
    monkeypatch.setattr(schedule, "_FLAT_SWEEPS", (250,) * 5)


def test_a_run_goes_on_until_arviz_agrees_that_it_has_converged(short_first_round):
    fit = bm.fit(overlapping(), **QUIET)
    assert settings_of(fit.raw)["rounds"] > 1 and fit.diagnostics.healthy
    assert "a shorter run had not converged" in set(fit.decisions["why"])
    summary = az.summary(fit.idata, var_names=["weights", "means"], round_to="none")
    assert summary["r_hat"].astype(float).max() <= 1.01
    assert summary["ess_bulk"].astype(float).min() >= 400


@pytest.mark.slow
def test_the_seed_alone_fixes_every_round(short_first_round):
    with ThreadPoolExecutor(2) as pool:
        ways = [{"cores": 1}, {"cores": 3}, {"executor": pool}]
        runs = [bm.sample(overlapping(), **QUIET, **way) for way in ways]
    assert settings_of(runs[0])["rounds"] > 1
    for other in runs[1:]:
        xr.testing.assert_equal(*(arviz_api.group(raw, "posterior") for raw in (runs[0], other)))


def test_a_lengthened_run_is_the_run_of_that_length(monkeypatch):
    monkeypatch.setattr(schedule, "_MARGIN", 1)
    monkeypatch.setattr(schedule, "_FLAT_SWEEPS", (1000,) * 5)
    plain = QUIET | {"chains": 1, "split_merge": False}  # With moves, a new round has new guides.
    chains = start_sampling(overlapping(), **plain)._chains
    assert chains.lengthen(2)
    whole = bm.sample(overlapping(), 1000, thin=2, **plain)
    np.testing.assert_array_equal(chains.trace().draws["means"], whole["posterior"]["means"])


def test_a_far_longer_round_takes_the_earlier_ones_as_tuning(monkeypatch):
    monkeypatch.setattr(schedule, "_FLAT_SWEEPS", (1000,) * 5)
    plain = QUIET | {"chains": 1, "split_merge": False}
    chains = start_sampling(overlapping(), **plain)._chains
    assert chains.lengthen(100)
    whole = bm.sample(overlapping(), 1000, tune=1500, thin=6, **plain)
    assert (chains.trace().settings["tune"], chains.trace().settings["thin"]) == (1500, 6)
    np.testing.assert_array_equal(chains.trace().draws["means"], whole["posterior"]["means"])


@pytest.mark.parametrize("length", [{"draws": 60}, {"thin": 1}])
def test_a_given_length_is_kept(short_first_round, length):
    assert settings_of(bm.sample(overlapping(), **QUIET, **length))["rounds"] == 1


def test_an_interrupt_in_a_later_round_keeps_the_earlier_ones(short_first_round, monkeypatch):
    run = start_sampling(overlapping(), **QUIET)
    before = run.raw["posterior"]["means"].values.copy()

    def interrupted(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Chain, "record", interrupted)
    fit = run.until_healthy(bm.identify)
    np.testing.assert_array_equal(fit.raw["posterior"]["means"], before)
    assert "interrupted" in fit.diagnostics.problems[0]


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.integers(20, 5000), st.floats(10, 1e6), st.lists(st.floats(0.5, 40), min_size=1))
def test_rounds_grow_and_their_work_is_bounded(n_sweeps, cost, shortfalls):
    first = so_far = schedule._spread(500, 10, n_sweeps)
    for shortfall in shortfalls:
        if whole := lengthen(so_far, shortfall, cost, 1000, is_first=so_far is first):
            assert shortfall > 1 and whole.kept_sweeps > so_far.kept_sweeps
            assert whole.kept_sweeps * cost <= 2 * schedule._MOST_COST
            so_far = whole


@pytest.mark.parametrize("n_sweeps", [300, 4000])
def test_a_run_that_falls_just_short_gets_the_same_work_whatever_its_first_round(n_sweeps):
    first = so_far = schedule._spread(500, 10, n_sweeps)
    while whole := lengthen(so_far, 1.2, 100, 1000, is_first=so_far is first):
        so_far = whole
    assert 0.6 < 100 * so_far.kept_sweeps / schedule._MOST_COST < 1.05


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.integers(1, 20), st.integers(150, 5000), st.floats(1.01, 8))
def test_the_recorded_length_is_the_one_that_was_run(n_fifties, n_sweeps, shortfall):
    first = schedule._spread(50 * n_fifties, 10, n_sweeps)
    whole = lengthen(first, shortfall, 10, 1000, is_first=True)
    n_run = sum(each.tune + each.kept_sweeps for each in (first, schedule.remainder(whole, first)))
    assert n_run == pytest.approx(whole.tune + whole.kept_sweeps, rel=0.05)


def test_several_draws_to_a_sweep_all_differ(short_first_round):
    raw = start_sampling(overlapping(), **QUIET).raw
    assert settings_of(raw)["draws_per_sweep"] == 4
    assert len(np.unique(raw["sample_stats"]["data_log_likelihood"][0])) == 250
    assert len(np.unique(raw["posterior"]["means"][0, :, 0, 0])) == 1000


def test_means_mix_in_columns_that_share_a_size():
    """Shifted one column at a time, they had an effective sample size near a hundredth of this."""
    rng = np.random.default_rng(0)
    data = rng.normal(size=(500, 10)) + 5 * rng.normal(size=(500, 1))
    data[:250, 0] += 8
    fit = bm.fit(data, draws=500, thin=2, tune=200, random_seed=0, progressbar=False)
    table = fit.diagnostics.table
    assert fit.n_clusters == 2
    assert table.loc[table.index.str.startswith("mean"), "ess"].item() > 400
