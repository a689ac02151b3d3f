"""The default fit on categorical and count columns, and what its results say of them."""

from functools import cache

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats
from sklearn.metrics import adjusted_rand_score

import bayesmix as bm
from bayesmix.compiled.jit import entry
from bayesmix.compiled.records import Matrix
from bayesmix.families.base.rows import Components
from bayesmix.families.categorical import risings
from bayesmix.families.counts.gibbs import CountPart
from benchmarks.mixed import SIMULATED, counts
from tests.gibbs.generative import Story
from tests.posterior.oracle import loo_field
from tests.posterior.synthetic import run_of
from tests.sampling.examples import agree, posterior, run, run_pymc

pytestmark = pytest.mark.filterwarnings("ignore::bayesmix.FitWarning")  # The runs are short.
SHORT = {"draws": 60, "tune": 100, "thin": 1, "chains": 2, "cores": 1, "progressbar": False}
# With the least adjusted Rand index. The true parameters give 0.05 to 0.1 more.
QUICK = {
    "classes, 30 idle columns": 0.72,
    "two weak classes": 0.52,
    "a trait, 30 items": 1,
    "copied items alone": 1,
    "skewed classes, three categories": 0.5,
    "overdispersed, low and high": 0.92,
    "a size factor, large counts": 0.95,
    "cells lost to zero, one group": 1,
}
SLOW = {
    "weak classes": 0.5,
    "two classes, three items": 0.4,
    "closer ones, two categories": 0.7,
    "a skewed group, copied items": 1,
    "a skewed group, a filter question": 1,
    "a marker each": 0.95,
    "ordered classes": 0.85,
    "classes, 3 of 50 levels": 0.72,
    "classes and a trait": 0.9,
    "idle columns alone": 1,
    "measurements, 30 idle columns": 0.9,
    "Poisson, one column": 0.95,
    "overdispersed, one group": 1,
    "large counts": 0.95,
    "mostly zeros": 1,
    "cells lost to zero": 0.9,
    "a size factor, one group": 1,
}


@cache
def simulated(name):
    make, *arguments = SIMULATED[name]
    frame, classes, options = make(np.random.default_rng(0), *arguments)
    return frame, classes, bm.fit(frame, random_seed=0, **options, **SHORT)


@pytest.mark.parametrize("name", [*QUICK, *(pytest.param(n, marks=pytest.mark.slow) for n in SLOW)])
def test_the_groups_are_found_and_no_others(name):
    _, classes, fit = simulated(name)
    assert fit.n_clusters == len(set(classes))
    assert adjusted_rand_score(classes, fit.labels) >= (QUICK | SLOW)[name]


def test_the_choices_are_recorded_and_the_constructor_keeps_the_published_model():
    frame, _, fit = simulated("overdispersed, low and high")
    assert "overdispersed=True" in set(fit.decisions["what"])
    assert "pooled_categories=True" in set(simulated("two weak classes")[2].decisions["what"])
    model = bm.sparse_mixture(frame.assign(c=frame["n0"] > 9), counts=list(frame), categorical="c")
    assert not {"dispersions", "category_pooling"} & model.named_vars.keys()
    for option in ({"overdispersed": False}, {"count_shape": 0.2}):
        poisson = bm.fit(frame[:60], counts=list(frame), random_seed=0, **option, **SHORT)
        assert "dispersions" not in posterior(poisson.raw)


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"overdispersed": "yes"}, "True or False"), ({"dispersions": 1}, "needs overdispersed=True")],
)
def test_a_wrong_option_is_named(options, cause):
    with pytest.raises(TypeError, match=cause):
        bm.sparse_mixture(pd.DataFrame({"n": [0, 3, 5]}), counts=["n"], **options)


def test_a_printed_fit_shows_likeliest_categories_and_mean_counts():
    rng, is_big = np.random.default_rng(0), np.arange(300) < 200
    frame = pd.DataFrame({"x": rng.normal(9 * is_big), "n": rng.poisson(np.where(is_big, 30, 5))})
    frame["kind"] = np.where(is_big, "big", "small")
    fit = bm.fit(frame, counts=["n"], categorical=["kind"], random_seed=0, **SHORT)
    shown = fit._panel().tables["Clusters and their means or likeliest categories"]
    assert shown["kind"].str.extract(r"(\w+) \((?:9\d|100)%\)")[0].tolist() == ["big", "small"]
    expected = [frame["n"][is_big].mean(), frame["n"][~is_big].mean()]
    np.testing.assert_allclose(shown["n"].astype(float), expected, rtol=0.05)


def test_a_word_among_numbers_gets_advice_that_works():
    frame = pd.DataFrame({"x": np.linspace(0, 1, 41), "n": ["rotary", *["4", "6"] * 20]})
    with pytest.raises(ValueError, match=r"'rotary'.*`missing`.*`categorical`"):
        bm.fit(frame)
    for advice in ({"missing": ["rotary"]}, {"categorical": ["n"]}):
        assert "n" in bm.fit(frame, random_seed=0, **advice, **SHORT).schema.inputs


def test_an_idle_columns_interval_is_that_of_its_overall_share():
    frame, _, fit = simulated("classes, 30 idle columns")
    found = fit.summary().loc[0, "probability"].loc[[f"idle{j}=1" for j in range(0, 30, 3)]]
    shares = frame.iloc[:, 9::3].mean().to_numpy()
    ratios = found["sd"] / np.sqrt(shares * (1 - shares) / len(frame))
    assert 0.8 < ratios.median() < 1.25
    assert fit.relevance["score"].filter(like="idle").max() < 0.03


@pytest.mark.filterwarnings("ignore:Pareto k")  # Its limit is low for so few draws.
def test_overdispersed_counts_read_as_counts(tmp_path):
    frame, classes, fitted = simulated("overdispersed, low and high")
    fitted.save(tmp_path / "fit.nc")
    fit = bm.load(tmp_path / "fit.nc")
    found, groups = fit.summary()["mean"].unstack(), frame.groupby(fit.labels)
    np.testing.assert_allclose(found.xs("rate", level=1)[list(frame)], groups.mean(), rtol=0.05)
    np.testing.assert_allclose(found.xs("spread", level=1)[list(frame)], groups.std(), rtol=0.15)
    new = fit.simulate(4000, random_seed=0)
    assert stats.ks_2samp(new["n0"], frame["n0"]).pvalue > 0.01
    truth = [stats.nbinom.logpmf(frame, 3, 3 / (3 + mean)).sum(axis=1) for mean in (4, 30)]
    exact = special.logsumexp(truth, axis=0, b=np.bincount(classes)[:, None] / len(frame))
    assert abs(fit.log_density(frame).sum() - exact.sum()) < 15
    assert abs(loo_field(fit.loo(), "elpd") - exact.sum()) < 20
    assert fit.impute(frame.mask(frame == 7)).dtypes.eq("int64").all()


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.floats(-6, 2), st.floats(-4, 7), st.integers(0, 2**32 - 1))
def test_the_row_pass_scores_as_scipy_does(log_dispersion, log_rate, seed):
    dispersion, rate = 10**log_dispersion, 10**log_rate
    r = 1 / (dispersion + 1e-8)
    exact = stats.nbinom(r, r / (r + rate))
    cells = np.r_[0, 1, 7, exact.rvs(40, random_state=seed), np.nan]
    families = Story(r=0, n_counts=1, pools=True).layout.families
    parameters = {"rates": np.full((1, 1, 1), rate), "dispersions": np.full((1, 1, 1), dispersion)}
    evaluator = Components(families, np.zeros((1, 1)), parameters).evaluator()
    [(_, [found])] = evaluator.log_densities(cells[:, None])
    np.testing.assert_allclose(found, np.nan_to_num(exact.logpmf(cells)), rtol=1e-6, atol=1e-5)
    draws = families[0].part("draws").DRAWS(families[0])
    shown = draws.densities(parameters, 0, cells[:-1])[0, 0]
    np.testing.assert_allclose(shown, exact.pmf(cells[:-1]), rtol=1e-5, atol=1e-300)


@entry
def sum_risings(terms: risings.Risings, listed: Matrix) -> float:
    for k in range(len(listed)):
        risings.add_rising(terms, listed[k, 0], listed[k, 1], listed[k, 2])
    return risings.take_sum(terms)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.floats(-30, 6), st.integers(0, 100), st.integers(0, 2**32))
def test_rising_factorials_add_up_as_their_factors_do(log_start, n_terms, seed):
    rng, terms = np.random.default_rng(seed), risings.new_risings()
    starts, signs = 10**log_start * rng.uniform(1, 9, n_terms), rng.choice([-1, 1], n_terms)
    listed = np.column_stack([starts, rng.geometric(0.1, n_terms) - 1, signs])
    exact = sum(sign * np.log(x + np.arange(n)).sum() for x, n, sign in listed)
    for _ in range(2):  # The second sum starts from nothing.
        assert sum_risings(terms, listed) == pytest.approx(exact, abs=1e-6)


def test_columns_that_part_the_groups_equally_well_are_equally_relevant():
    rng, groups = np.random.default_rng(0), np.arange(3000) % 2
    x = rng.normal(2.0 * groups, 1, (4, 3000))
    five = np.digitize(x[1], [-0.5, 0.5, 1.5, 2.5])
    frame = pd.DataFrame({"x": x[0], "five": five, "two": x[2] > 1})
    frame["count"] = rng.poisson((3 + groups) ** 2)
    raw = run_of(frame, groups, draws=20, categorical=["five", "two"], counts=["count"])
    # Exactly, the measurement has 0.5 and the yes or no 0.466. Each estimate errs by 0.013.
    np.testing.assert_allclose(bm.identify(raw).relevance["score"], 0.485, atol=0.06)


def dispersions(data, sample=run):
    model = bm.sparse_mixture(data, max_clusters=2, counts=["n0"], overdispersed=True)
    return posterior(sample(model, 300))["dispersions"][..., 0]


@pytest.mark.slow
def test_dask_and_pm_sample_draw_the_dispersion_from_all_rows(monkeypatch):
    frame = counts(np.random.default_rng(0), [[3], [900]], 0.2, n_rows=3000)[0]
    here, lazy = dispersions(frame), dd.from_pandas(frame, npartitions=3)
    assert agree(here, dispersions(frame, run_pymc))
    with dask.config.set({"bayesmix.sample-rows": 1000}):
        assert agree(here, dispersions(lazy))
        take = CountPart.take_census
        monkeypatch.setattr(CountPart, "take_census", lambda part, pieces: take(part, pieces[:1]))
        assert not agree(here, dispersions(lazy))


@pytest.mark.slow
@pytest.mark.parametrize("fixed", [{"rates": [[4.0], [30.0]]}, {"dispersions": [0.3]}])
def test_a_role_fixed_by_do_leaves_the_rest_to_be_learned(fixed):
    frame = counts(np.random.default_rng(0), [[4], [30]], 0.3)[0]
    model = bm.sparse_mixture(frame, max_clusters=2, counts=["n0"], overdispersed=True)
    drawn = posterior(run(pm.do(model, {role: np.array(x) for role, x in fixed.items()})))
    if "rates" in fixed:
        assert drawn["dispersions"].mean() == pytest.approx(0.3, abs=0.08)
    else:
        np.testing.assert_allclose(np.sort(drawn["rates"][..., 0]).mean((0, 1)), [4, 30], 0.15)
