"""Survey weights, from the argument to every kind of result."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import bayesmix as bm
from bayesmix.cli import main
from bayesmix.data.table import DataWarning
from bayesmix.data.weights import kish_powers
from bayesmix.estimator import BayesianMixture
from bayesmix.families.tables import as_table
from bayesmix.posterior.diagnose.loo import leave_rows_out
from bayesmix.posterior.diagnose.psis import leave_one_out
from bayesmix.posterior.mixtures import all_components

# A fifth of the population is in the second group, which is half of the sample.
_rng = np.random.default_rng(0)
GROUPS = np.repeat([0, 1], 150)
FRAME = pd.DataFrame(_rng.normal(size=(300, 2)) + 8 * GROUPS[:, None], columns=["a", "b"])
FRAME["w"] = np.where(GROUPS, 250, 1000) * _rng.lognormal(0, 0.3, 300)
W, ROWS = FRAME["w"].to_numpy(), FRAME[["a", "b"]]
KISH = W.sum() ** 2 / (W**2).sum()
SHARE = W[GROUPS == 0].sum() / W.sum()
MEANS = np.array([np.average(ROWS[k == GROUPS], 0, W[k == GROUPS]) for k in (0, 1)])
SHORT = {"chains": 2, "draws": 400, "random_seed": 0, "progressbar": False}


@pytest.fixture(scope="module")
def fit():
    return bm.fit(FRAME, survey_weights="w", **SHORT)


def test_the_fit_is_of_the_population_and_as_sure_as_the_effective_size(fit):
    weight = fit.summary().loc[(0, "weight", "")]
    spread = np.sqrt(SHARE * (1 - SHARE) / KISH)
    assert fit.n_clusters == 2 and fit.schema.columns == ("a", "b")
    assert weight["mean"] == pytest.approx(SHARE, abs=0.3 * spread)
    assert weight["sd"] == pytest.approx(spread, rel=0.12)
    assert_allclose(fit.means, MEANS, atol=0.04)


def test_it_is_said_and_saved(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    loaded = bm.load(tmp_path / "fit.nc")
    assert_array_equal(loaded.table.survey_weights, W)
    [decision] = loaded.decisions.query("override == 'survey_weights'").itertuples()
    assert decision.column == "w" and f"{KISH:.0f}" in decision.what
    assert f"300 rows (worth {KISH:.0f} " in str(loaded)
    total = (W * KISH / W.sum()) @ fit.log_density(ROWS)
    left_out = leave_rows_out(all_components(loaded._clusters.draws), loaded.table)
    assert total - 15 < left_out.totals["elpd"] < total - 3  # About 11 parameters.


@pytest.mark.slow
def test_the_log_density_has_them_as_powers():
    repeats = np.resize([1, 3, 0], 300)
    plain, weighted = (
        bm.sparse_mixture(ROWS, max_clusters=2, **options)
        for options in ({}, {"survey_weights": W, "weights": repeats})
    )
    point = plain.initial_point()

    def terms(model):
        logp = model.logp([model["y"]], sum=False)[0]
        return model.compile_fn(
            logp, inputs=model.value_vars, on_unused_input="ignore", mode="FAST_COMPILE"
        )(point)

    size = (repeats @ W) ** 2 / (repeats @ W**2)
    assert_allclose(terms(weighted), terms(plain) * repeats * W * size / (repeats @ W))
    pm.set_data({"survey_weights": -W}, model=weighted)
    with pytest.raises(ValueError, match=r"survey_weights must be positive.*row 0"):
        bm.sample(weighted, **SHORT)


def test_em_maximises_the_weighted_likelihood(tmp_path):
    bm.fit_em(ROWS, 2, survey_weights=FRAME["w"][::-1], prior=None).save(tmp_path / "em.nc")
    result = bm.load(tmp_path / "em.nc")
    assert result.weights[0] == pytest.approx(SHARE)
    assert_allclose(result.means, MEANS, atol=1e-6)
    log_likelihood = (W * KISH / W.sum()) @ result.log_density(ROWS)
    assert result.criteria["bic"] == pytest.approx(11 * np.log(KISH) - 2 * log_likelihood)


def test_leaving_out_a_power_of_a_likelihood():
    """Rows N(m, 1) under a flat prior, where the left-out density is known."""
    y, powers = np.linspace(-2, 2, 30), np.resize([0.05, 1, 2], 30)
    total, levels = powers.sum(), (np.arange(4000) + 0.5) / 4000
    draws = stats.norm.ppf(levels, powers @ y / total, total**-0.5)
    found = leave_one_out(stats.norm.logpdf(y[:, None], draws), 1.0, powers)[0]
    rest = total - powers
    exact = stats.norm.logpdf(y, (powers @ y - powers * y) / rest, np.sqrt(1 + 1 / rest))
    assert_allclose(found, exact, atol=0.005)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.lists(st.floats(1e-3, 1e3), min_size=1, max_size=9), st.sampled_from([1e-200, 1, 1e200]))
def test_the_powers_ignore_the_scale_and_are_their_own_effective_size(weights, scale):
    powers = kish_powers(np.array(weights) * scale)
    assert_allclose(powers, kish_powers(np.array(weights)))
    assert powers.sum() == pytest.approx(powers @ powers)


@pytest.mark.parametrize(
    ("weights", "cause"),
    [
        *((np.r_[W[:7], bad, W[8:]], "positive numbers, but row 7") for bad in (0, -1, np.nan)),
        (W[:5], "survey_weights has 5 entries"),
        ("v", "survey_weights.*'v'"),
        (FRAME["w"].set_axis(range(1, 301)), "index of survey_weights"),
    ],
)
def test_bad_weights_are_named(weights, cause):
    with pytest.raises(ValueError, match=cause):
        as_table(ROWS, survey_weights=weights)


def test_one_row_that_outweighs_the_rest_is_warned_of():
    with pytest.warns(DataWarning, match="300 rows are worth 1"):
        as_table(ROWS, survey_weights=np.r_[1e9, W[1:]])


def test_dask_refuses_them():
    frame = pytest.importorskip("dask.dataframe").from_pandas(FRAME, npartitions=2)
    with pytest.raises(ValueError, match="survey_weights= cannot be used with a Dask"):
        bm.fit(frame, survey_weights="w")


@pytest.mark.slow
def test_the_front_ends_take_them(tmp_path):
    estimator = BayesianMixture(chains=2, draws=400, random_state=0)
    assert estimator.fit(FRAME, survey_weights="w").weights_[0] == pytest.approx(SHARE, abs=0.01)
    assert len(estimator.predict(FRAME)) == 300
    FRAME.to_csv(data := tmp_path / "rows.csv", index=False)
    saved, page = tmp_path / "fit.nc", tmp_path / "report.html"
    flags = f"--survey-weights w --chains 2 --draws 400 --seed 0 --save {saved} --report {page}"
    main(["fit", str(data), *flags.split()])
    assert bm.load(saved).weights[0] == pytest.approx(SHARE, abs=0.01)
    assert "under their survey weights" in page.read_text()
