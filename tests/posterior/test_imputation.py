"""`impute` changes no cell that was given, and what it fills in agrees with those."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bayesmix as bm
from bayesmix.families.tables import as_table, conform, to_frame

pytestmark = pytest.mark.filterwarnings(
    "ignore::bayesmix.DataWarning", "ignore::bayesmix.FitWarning"
)

N = 400
SHORT = {"draws": 10, "tune": 30, "chains": 1, "random_seed": 0, "progressbar": False}
# Every row has one of the first, and some have none of the second.
ONE_OF, AT_MOST_ONE_OF = ["is_a", "is_a ", "is_b"], ["has_u", "has_v"]
DUMMIES = [*ONE_OF, *AT_MOST_ONE_OF]


def survey(seed):
    rng = np.random.default_rng(seed)
    side = rng.integers(2, size=N)
    first = np.where(rng.random(N) < 0.8, side, rng.integers(3, size=N))
    second = np.where(rng.random(N) < 0.7, 2 * side, rng.integers(3, size=N))
    flags = np.hstack([np.eye(3)[first], np.eye(3)[second, :2]])
    return pd.DataFrame(flags, columns=DUMMIES).assign(
        x=rng.normal(6 * side),
        lead=rng.normal(2, 1, N).clip(1.25),
        spend=rng.gamma(8, 10, N) * (rng.random(N) < 0.6),
        q=rng.integers(1, 6, N),
    )


def blanked(frame, seed, share=0.15):
    # The sign of a NaN must not matter.
    return frame.mask(np.random.default_rng(seed).random(frame.shape) < share, -np.nan)


def check(filled, frame):
    pd.testing.assert_frame_equal(
        filled.astype(float).mask(frame.isna()), frame.astype(float), check_exact=True
    )
    assert filled.notna().all(axis=None)
    # Only the given cells can break a set's rule.
    for names, fewest in ((ONE_OF, 1), (AT_MOST_ONE_OF, 0)):
        ones, given_ones = filled[names].sum(axis=1), frame[names].sum(axis=1)
        assert (ones <= given_ones.clip(1)).all()
        assert (ones[frame[names].isna().any(axis=1)] >= fewest).all()


@pytest.fixture(scope="module")
def fit():
    model = bm.sparse_mixture(as_table(blanked(survey(0), 0), True), max_clusters=3)
    fit = bm.fit(model, **SHORT)
    assert list(fit.schema.categorical) == ["spend = 0", "is", "has"]
    assert fit.schema.recordings["lead"].is_limited and fit.schema.recordings["q"].levels
    return fit


def test_the_fitted_cells_are_kept_and_saved(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    for each in (fit, bm.load(tmp_path / "fit.nc")):
        check(each.impute(), blanked(survey(0), 0))


@settings(derandomize=True, max_examples=10, deadline=None)
@given(st.integers(1, 10**6), st.floats(0, 0.9))
def test_new_cells_are_kept_even_if_the_fit_could_not_hold_them(fit, seed, share):
    frame, rng = survey(seed)[:60], np.random.default_rng(seed)
    frame.loc[:19, DUMMIES] = rng.integers(2, size=(20, len(DUMMIES)))
    frame = frame.assign(lead=rng.normal(2, 1, 60), q=rng.integers(14, size=60) / 2)
    frame = blanked(frame, seed, share)
    check(fit.impute(frame), frame)


def test_a_zero_is_evidence_on_the_level_and_on_the_other_cells():
    fit = bm.fit_em(as_table(survey(1)[[*ONE_OF, "x"]], True), 2, random_seed=0)
    rows = pd.DataFrame(np.eye(3), columns=ONE_OF).assign(x=np.nan)
    chances, means = np.exp(fit.log_density(rows)), fit.impute(rows)["x"]
    rows[ONE_OF] = np.where(np.eye(3), 0, np.nan)
    filled, chances = fit.impute(rows), chances.to_numpy() * (1 - np.eye(3))
    np.testing.assert_allclose(filled["x"], chances @ means / chances.sum(axis=1))
    np.testing.assert_array_equal(filled[ONE_OF], np.eye(3)[chances.argmax(axis=1)])


@pytest.mark.parametrize(
    ("start", "unit"),
    [("2020", "us"), ("1850", "us"), ("2100", "us"), ("1700", "s"), (None, "us"), (None, "ns")],
)
def test_dates_and_durations_come_back_to_the_last_digit(start, unit):
    rng = np.random.default_rng(0)
    cells = rng.integers(10 ** (8 if unit == "s" else 13), size=50).astype(f"m8[{unit}]")
    frame = pd.DataFrame({"when": cells + np.datetime64(start, "us") if start else cells})
    assert (to_frame(as_table(frame, continuous=["when"])) == frame).all(axis=None)


def test_a_recoded_column_that_is_then_set_aside_is_not_asked_for():
    frame = pd.DataFrame({"x": survey(0)["x"], "when": pd.Timestamp("2020")})
    schema = as_table(frame, continuous=["when"]).schema
    assert to_frame(conform(frame[["x"]], schema)).equals(frame[["x"]])


@pytest.mark.slow
def test_the_cells_pass_through_a_model_and_through_dask(tmp_path):
    frame = blanked(survey(2), 2)
    known = pd.Series({frame["x"].idxmin(): "low"})
    fit = bm.fit(frame, known_labels=known, **SHORT)
    fit.save(tmp_path / "fit.nc")
    check(bm.load(tmp_path / "fit.nc").impute(), frame)
    with dask.config.set(scheduler="synchronous"):
        check(fit.impute(dd.from_pandas(frame, 3)).compute(), frame)

    model, other = bm.sparse_mixture(as_table(frame, True)), blanked(survey(3), 3)[:300]
    pm.set_data({"data": other}, model)
    check(bm.fit(model, **SHORT).impute(), other)
    pm.set_data({"data": model["data"].get_value()[::-1]}, model)
    assert not bm.fit(model, **SHORT).table.unheld
