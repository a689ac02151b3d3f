"""Inputs that break other mixture software, through a default `select`."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import multivariate_normal
from sklearn.metrics import adjusted_rand_score

import bayesmix as bm
from bayesmix.data.table import DataWarning
from bayesmix.families.gaussian.em.forms import FORMS

TRUTH = np.repeat([0, 1, 2], 100)
CENTRES = np.array([[0, 0], [6, 0], [0, 6.0]])
X = CENTRES[TRUTH] + np.random.default_rng(0).normal(size=(300, 2))
NUMBERS = ["aic", "aicc", "bic", "icl", "mml", "laplace", "log_likelihood"]


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def select(data, **options):
    return bm.select(data, random_seed=0, progressbar=False, **options)


def assert_groups(fit, n_components=3, truth=TRUTH):
    assert fit.n_components == n_components
    assert adjusted_rand_score(truth, fit.labels[: len(truth)]) >= 0.95


@pytest.mark.parametrize(
    ("scale", "shift"), [([1, 1e4], 0), (1e-8, 0), ([1e-8, 1e8], 0), (1, 1e9), (1e60, 0)]
)
def test_units_do_not_matter(scale, shift):
    fit = select(X * scale + shift).best()
    assert_groups(fit)
    means = ((fit.means - shift) / scale).to_numpy()
    np.testing.assert_allclose(means[fit.labels[[0, 100, 200]]], CENTRES, atol=0.3)


@pytest.mark.parametrize(
    "data",
    [
        (X + 3e4).astype("float32"),
        np.asfortranarray(X),
        np.broadcast_to(X, X.shape),
        pd.DataFrame(X).astype("Float64"),
    ],
    ids=["float32", "fortran", "read-only", "nullable"],
)
def test_storage_does_not_matter(data):
    assert_groups(select(data).best())


@pytest.mark.parametrize(
    "extra",
    [1.0, X.sum(axis=1), np.arange(300), pd.date_range("2020", periods=300), list("abc") * 100],
    ids=["constant", "sum", "identifier", "date", "text"],
)
def test_an_odd_column_is_set_aside_by_name(extra):
    with pytest.warns(DataWarning, match="extra"):
        selection = select(pd.DataFrame(X, columns=["x", "y"]).assign(extra=extra))
    assert_groups(selection.best())
    assert "extra" in repr(selection)


@pytest.mark.parametrize("stray", [[1e6, 1e6], [1e6, 0], [-1e12, 1e12]])
@pytest.mark.parametrize("n_each", [100, 4000])
def test_a_stray_row_stands_apart(stray, n_each, rng):
    truth = np.repeat([0, 1, 2], n_each)
    fit = select(np.r_[CENTRES[truth] + rng.normal(size=(len(truth), 2)), [stray]]).best()
    assert_groups(fit, 4, truth)
    assert (fit.labels == fit.labels.iloc[-1]).sum() == 1


def test_a_rare_group_in_a_large_table_is_found(rng):
    truth = np.repeat([0, 1, 2, 3], [15_000, 15_000, 15_000, 8])
    values = np.r_[CENTRES, [[20, 20]]][truth] + rng.normal(size=(len(truth), 2))
    fit = select(values).best()
    assert_groups(fit, 4, truth)
    assert (fit.labels == 3).to_numpy().tolist() == (truth == 3).tolist()


def test_scattered_outliers_leave_the_groups_intact(rng):
    assert_groups(select(np.r_[X, rng.uniform(-60, 60, (15, 2))]).best(), 4)


def test_a_distant_group_does_not_blur_the_near_ones(rng):
    fit = select(np.r_[X, 1000 + rng.normal(size=(100, 2))]).best()
    assert_groups(fit, 4)
    assert fit.covariances.max() < 1.5


def test_coarse_rounding_makes_no_spikes():
    selection = select(np.round(X / 2))
    assert_groups(selection.best())
    assert_groups(selection.best("bic"))
    for fit in selection.fits.values():
        assert np.linalg.eigvalsh(fit.covariances).min() > 1 / 24


def test_a_repeated_row_is_named_and_leaves_the_groups_intact():
    with pytest.warns(DataWarning, match="201"):
        fit = select(np.r_[X, np.tile(X[0], (200, 1))]).best()
    assert_groups(fit, 4)


def test_rows_with_missing_cells_are_all_labelled(rng):
    values = np.where(rng.random(X.shape) < 0.15, np.nan, X)
    values[:3] = np.nan
    fit, complete = select(values).best(), ~np.isnan(values).any(axis=1)
    assert (fit.n_components, len(fit.labels)) == (3, 300)
    assert adjusted_rand_score(TRUTH[complete], fit.labels[complete]) >= 0.95
    np.testing.assert_allclose(fit.membership.iloc[0], fit.weights)


def test_noise_columns(rng):
    assert_groups(select(np.c_[X, rng.normal(size=(300, 20))]).best())


def test_more_columns_than_rows(rng):
    truth = np.repeat([0, 1], 15)
    values = rng.normal(size=(30, 50)) + 3 * truth[:, None]
    assert_groups(select(values).best(), 2, truth)
    assert_groups(bm.fit_em(values, 2, random_seed=0), 2, truth)


def test_faint_groups_in_hundreds_of_columns(rng):
    truth = np.repeat([0, 1, 2], 30)
    values = 0.5 * rng.normal(size=(3, 400))[truth] + rng.normal(size=(90, 400))
    assert_groups(select(values).best(), 3, truth)


def test_one_cluster_in_a_flat_array(rng):
    fit = select(rng.normal(size=200)).best()
    assert fit.n_components == 1
    assert fit.summary().shape == (3, 1)


def test_twenty_five_groups(rng):
    truth = np.repeat(np.arange(25), 40)
    values = 10 * np.c_[truth // 5, truth % 5] + rng.normal(size=(1000, 2))
    selection = select(values)
    assert_groups(selection.best(), 25, truth)
    assert not selection.at_edge
    with pytest.warns(UserWarning, match="edge"):
        assert select(values, n_components=range(18, 22), covariance="tied").at_edge


@pytest.mark.parametrize("spreads", [[1, 6], [1, 300]])
def test_two_groups_with_one_mean(spreads, rng):
    fit = select(rng.normal(size=(400, 2)) * np.repeat(spreads, 200)[:, None]).best()
    np.testing.assert_allclose(np.sort(fit.covariances[:, 0, 0] ** 0.5), spreads, rtol=0.2)


def select_and_listen(values, **options):
    """Many copies of each row support more than four components, which `select` warns of."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        selection = select(values, n_components=range(1, 5), **options)
    others = [str(each.message) for each in caught if each.category is not DataWarning]
    assert ["at the edge" in message for message in others] == [True] * selection.at_edge
    return selection, others


@pytest.mark.parametrize("most", [4, 30])
def test_weights_are_repeated_rows_in_any_order(most, rng):
    values = np.where(rng.random(X.shape) < 0.05, np.nan, X)
    weights = rng.integers(most, size=300)
    weighted, said = select_and_listen(values, weights=weights)
    repeated, said_too = select_and_listen(rng.permutation(values.repeat(weights, axis=0)))
    assert said == said_too
    np.testing.assert_allclose(weighted.table[NUMBERS], repeated.table[NUMBERS], rtol=1e-9)
    np.testing.assert_allclose(weighted.best().covariances, repeated.best().covariances)


def test_prediction_matches_columns_by_name():
    frame = pd.DataFrame(X, index=np.arange(300) + 7, columns=["x", "y"])
    fit = select(frame).best()
    pd.testing.assert_series_equal(fit.predict(frame[["y", "x"]]), fit.labels)
    assert fit.labels.index.equals(frame.index)
    assert fit.predict(frame[:1]).tolist() == fit.labels[:1].tolist()
    assert fit.predict_proba([[1e6, 1e6]]).sum(axis=1).item() == pytest.approx(1)
    with pytest.raises(ValueError, match="'y'"):
        fit.predict(frame[["x"]])


@pytest.mark.parametrize("covariance", ["full", "tied", "diagonal", "spherical"])
@pytest.mark.parametrize("n_rows", [3, 40])
def test_as_many_clusters_or_rows_as_variables(covariance, n_rows, rng):
    values = rng.normal(size=(n_rows, 3))
    fit = bm.fit_em(values, 3, covariance=covariance, random_seed=0)
    parts = zip(fit.weights, fit.means.to_numpy(), fit.covariances, strict=True)
    density = sum(weight * multivariate_normal(*part).pdf(values) for weight, *part in parts)
    np.testing.assert_allclose(fit.log_density(values), np.log(density))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (X[:0], "no rows"),
        (X[:1], "one row"),
        (pd.DataFrame({"x": [1, 2, np.inf, 4]}), "'x'"),
        (pd.DataFrame({"x": X[:, 0], "y": np.nan}), "'y'"),
        (pd.DataFrame(X, columns=["x", "x"]), "'x'"),
    ],
)
def test_unusable_data_are_named(data, message):
    with pytest.raises(ValueError, match=message):
        select(data)


# Such tables do have odd columns and a best count of three; any other warning is a fault.
@pytest.mark.filterwarnings(
    "error", "ignore::bayesmix.data.table.DataWarning", "ignore:The best number"
)
@settings(max_examples=50, deadline=None, derandomize=True)
@given(
    n_rows=st.integers(2, 60),
    n_variables=st.integers(1, 7),
    exponent=st.integers(0, 30),
    step=st.sampled_from([0, 0.1, 1]),
    missing=st.sampled_from([0, 0.1, 0.6]),
    tail=st.sampled_from([0.3, 30]),
    prior=st.sampled_from(["default", None]),
    covariance=st.sampled_from([None, "all"]),
)
@pytest.mark.slow
def test_any_table_gives_finite_results_or_a_clear_error(
    n_rows, n_variables, exponent, step, missing, tail, prior, covariance
):
    rng = np.random.default_rng([n_rows, n_variables])
    values = rng.standard_t(tail, size=(n_rows, n_variables))
    values = np.round(values / step) if step else values
    values *= 10 ** rng.uniform(-exponent, exponent, n_variables)
    values[rng.random(values.shape) < missing] = np.nan
    try:
        options = {"covariance": covariance, "prior": prior, "max_iter": 50}
        selection = select(values, n_components=range(1, 4), **options)
    except ValueError as error:
        assert not isinstance(error, np.linalg.LinAlgError)
        assert any(words in str(error) for words in ("olumn", "No model could be fitted"))
        return
    assert repr(selection)
    for fit in selection.fits.values():
        lacking = [] if FORMS[fit.covariance].is_conjugate else ["mml", "laplace"]
        assert fit.criteria.index[fit.criteria.isna()].tolist() == lacking
        assert np.isfinite([fit.bic, fit.icl, *fit.log_density(values)]).all()
        np.testing.assert_allclose(fit.membership.sum(axis=1), 1)
