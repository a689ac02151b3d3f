"""Inputs that break other mixture software, through a default `bm.fit`."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr
from sklearn.metrics import adjusted_rand_score

import bayesmix as bm
from bayesmix.data.table import DataWarning
from bayesmix.families.tables import as_table
from bayesmix.fitting import FitWarning

_rng = np.random.default_rng(0)
GROUPS = np.repeat([0, 1, 2], 100)
X = np.array([[0, 0], [6, 0], [0, 6.0]])[GROUPS] + _rng.normal(size=(300, 2))


def fit(data, **options):
    return bm.fit(data, random_seed=1, progressbar=False, **options)


def agreement(result, groups=GROUPS):
    return adjusted_rand_score(groups, result.labels.to_numpy()[: len(groups)])


def assert_as_clean(result):
    assert result.n_clusters == 3
    assert agreement(result) >= 0.95
    assert result.diagnostics.healthy


@pytest.fixture(scope="module")
def clean():
    return fit(X)


@pytest.mark.parametrize(
    ("scale", "shift"), [([1, 1e4], 0), (1e-8, 0), ([1e-8, 1e8], 0), (1, 1e9), (-3, [5, -1e3])]
)
def test_units_change_only_the_units(clean, scale, shift):
    result = fit(X * scale + shift)
    assert_as_clean(result)
    same = pd.crosstab(clean.labels, result.labels).to_numpy().argmax(axis=1)
    means = (result.means.to_numpy()[same] - shift) / scale
    # The posterior's standard deviation is 0.1, and there are over 1,000 effective draws.
    assert means == pytest.approx(clean.means.to_numpy(), abs=0.02)
    scales = np.broadcast_to(scale, 2)
    covariances = result.covariances[same] / np.outer(scales, scales)
    assert covariances == pytest.approx(clean.covariances, abs=0.04)


def read_only(values):
    values = values.copy()
    values.flags.writeable = False
    return values


@pytest.mark.parametrize(
    "data",
    [
        (X + 3e4).astype("float32"),
        np.asfortranarray(X),
        read_only(X),
        pd.DataFrame(X).astype("Float64"),
    ],
    ids=["float32", "fortran", "read-only", "nullable"],
)
def test_storage_does_not_matter(data):
    assert_as_clean(fit(data))


@pytest.mark.parametrize(
    "column",
    [7.0, X.sum(axis=1), np.arange(300), pd.date_range("2020", periods=300), ["a", "b"] * 150],
    ids=["constant", "sum", "identifier", "date", "text"],
)
def test_odd_columns_are_set_aside_by_name(column):
    with pytest.warns(DataWarning, match="odd"):
        result = fit(pd.DataFrame(X, columns=["a", "b"]).assign(odd=column))
    assert_as_clean(result)
    assert list(result.schema.set_aside) == ["odd"]


@pytest.mark.parametrize("distance", [1e3, 1e6, 1e12])
def test_one_far_row_is_a_stray_and_no_cluster(distance):
    result = fit(np.vstack([X, [distance, distance]]))
    assert agreement(result) >= 0.95
    assert result.n_clusters == 3 and list(result.strays) == [300]
    assert np.abs(result.means.to_numpy()).max() < 7
    assert np.sqrt(np.einsum("kjj->kj", result.covariances)) == pytest.approx(1, abs=0.2)


def test_several_rows_far_beyond_rounding_error_leave_the_groups_intact():
    result = fit(np.vstack([X, np.random.default_rng(1).normal(size=(6, 2)) * 1e12]), draws=200)
    assert result.n_clusters == 3 and agreement(result) >= 0.95


def test_scattered_rows_leave_the_groups_intact():
    assert (
        agreement(fit(np.vstack([X, np.random.default_rng(1).uniform(-60, 60, (15, 2))]))) >= 0.95
    )


def test_rounding_makes_no_spikes():
    result = fit(rounded := np.round(X / 2))
    assert result.n_clusters == 3
    assert agreement(result) >= 0.9
    assert np.sqrt(np.einsum("kjj->kj", result.covariances)) == pytest.approx(0.5, abs=0.15)
    assert (result.membership.groupby(list(rounded.T)).nunique() == 1).all(axis=None)


@pytest.mark.parametrize("row", [X[0], [3.1, 3.2]], ids=["inside", "between"])
def test_a_repeated_row_is_named(row):
    with pytest.warns(DataWarning, match="20[01]"):
        result = fit(np.vstack([X, np.tile(row, (200, 1))]))
    assert agreement(result) >= 0.95


def test_missing_cells_drop_no_row():
    holed = np.where(np.random.default_rng(2).random(X.shape) < 0.15, np.nan, X)
    holed[:3] = np.nan
    result = fit(holed)
    complete = ~np.isnan(holed).any(axis=1)
    assert result.n_clusters == 3 and result.diagnostics.healthy
    assert adjusted_rand_score(GROUPS[complete], result.labels[complete]) >= 0.95
    assert result.membership.iloc[0].to_numpy() == pytest.approx(result.weights, abs=0.02)
    assert np.isfinite(result.impute()).all(axis=None)


def test_noise_columns_do_not_hide_the_groups():
    result = fit(np.hstack([X, np.random.default_rng(3).normal(size=(300, 20))]))
    assert_as_clean(result)
    assert set(result.relevance.index[:2]) == {"x0", "x1"}


def groups_among_noise(seed):
    values = np.random.default_rng(seed).normal(size=(300, 22))
    values[:, :2] += np.array([[0, 0], [6, 0], [0, 6.0]])[GROUPS]
    return values


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_noise_columns_on_other_samples(seed):
    assert_as_clean(fit(groups_among_noise(seed)))


def test_a_far_row_does_not_hide_groups_among_noise():
    result = fit(np.vstack([groups_among_noise(3), np.full(22, 1e6)]))
    assert result.n_clusters == 3 and agreement(result) >= 0.95


@pytest.mark.parametrize("shape", [(100, 40), (80, 12), (120, 20), (150, 30)])
def test_correlated_columns_on_few_rows(shape):
    rng, groups = np.random.default_rng(11), np.repeat([0, 1], shape[0] // 2)
    values = rng.normal(size=shape) + 1.5 * rng.normal(size=(shape[0], 1))
    values[:, : shape[1] // 2] += 4 * groups[:, None]
    result = fit(values, draws=300)
    assert result.n_clusters == 2
    assert agreement(result, groups) >= 0.95


@pytest.mark.parametrize("seed", range(2))
def test_a_handful_of_normal_rows_is_one_cluster(seed):
    assert fit(np.random.default_rng(seed).normal(size=(16, 4)), draws=500).n_clusters == 1


def test_crowded_cells_of_a_grid_are_not_called_repeats():
    assert as_table(np.round(np.tile(X, (3, 1)) / 3)).schema.notes == ()


def test_logs_of_rounded_values_make_no_spikes():
    result = fit(np.log(np.round(X + 40)))
    assert result.n_clusters == 3 and agreement(result) >= 0.95


def test_rows_in_triplicate_are_not_a_cluster_each():
    values = np.column_stack([X, np.random.default_rng(10).normal(size=300)])[::3]
    result = fit(values, weights=np.full(100, 3))
    assert result.n_clusters < 10  # Copies overstate the evidence, so there may be more than 3.
    assert any("Each copy counts" in note for note in result.diagnostics.notes)


def test_more_columns_than_rows():
    groups = np.repeat([0, 1], 15)
    result = fit(np.random.default_rng(4).normal(size=(30, 50)) + 3 * groups[:, None])
    assert (result.n_clusters, agreement(result, groups)) == (2, 1)


def test_one_normal_variable_is_one_cluster():
    result = fit(np.random.default_rng(5).normal(size=200))
    assert result.n_clusters == 1
    assert len(result.summary()) == 3


@pytest.mark.slow
def test_the_cap_grows_unless_it_was_given():
    groups = np.repeat(np.arange(25), 40)
    values = 12.0 * np.column_stack(np.divmod(groups, 5))
    values += np.random.default_rng(6).normal(size=values.shape)
    result = fit(values)
    assert (result.n_clusters, agreement(result, groups)) == (25, 1)
    with pytest.warns(FitWarning, match="max_clusters"):
        fit(values, max_clusters=10)


def test_groups_with_one_mean_are_identified_by_spread():
    result = fit(np.random.default_rng(7).normal(size=(400, 2)) * np.repeat([1, 6], 200)[:, None])
    assert result.n_clusters == 2 and result.identified
    assert np.sort(np.sqrt(result.covariances[:, 0, 0])) == pytest.approx([1, 6], rel=0.2)


def test_weights_are_repeated_rows():
    weights = np.random.default_rng(8).integers(0, 4, size=300)
    weighted, repeated = fit(X, weights=weights), fit(np.repeat(X, weights, axis=0))
    assert weighted.n_clusters == repeated.n_clusters == 3
    one, other = weighted.summary(), repeated.summary()
    errors = other["sd"] * np.sqrt(2 / 1000)  # Groups this far apart give near independent draws.
    assert ((one["mean"] - other["mean"]).abs() < 4 * errors).all()
    assert ((one["sd"] - other["sd"]).abs() < 4 * errors).all()
    assert len(weighted.labels) == 300


@pytest.mark.parametrize(
    ("edges", "total", "is_blurred"),
    [
        (np.linspace(0, 30, 101), 10**12, True),
        (np.linspace(0, 30, 1001), 10**6, False),
        (np.geomspace(4, 30, 60), 10**6, False),
    ],
    ids=["empty bins", "fine bins", "widening bins"],
)
def test_a_histogram_of_any_size(edges, total, is_blurred):
    shares = [0.6, 0.4] @ np.diff(ndtr((edges - [[10], [16]]) / [[1], [1.5]]))
    counts = np.random.default_rng(0).multinomial(total, shares / shares.sum())
    result = fit((edges[1:] + edges[:-1]) / 2, weights=counts, chains=2, draws=300)
    assert result.weights.to_numpy() == pytest.approx([0.6, 0.4], abs=0.01)
    assert result.means["x0"].to_numpy() == pytest.approx([10, 16], abs=0.05)
    assert ("resolution" in result.decisions["override"].tolist()) == is_blurred


@pytest.mark.filterwarnings("ignore::bayesmix.fitting.FitWarning")  # It names the copies.
@pytest.mark.parametrize(
    ("n_idle", "decimals"), [pytest.param(6, 9, marks=pytest.mark.slow), (1, 1)]
)
def test_heavy_rows_keep_their_groups(n_idle, decimals):
    rng = np.random.default_rng(0)
    values, weights = (
        np.c_[X, rng.normal(size=(300, n_idle))].round(decimals),
        rng.integers(1, 2000, size=300),
    )
    result = fit(values, weights=weights, chains=2, draws=200)
    assert result.n_clusters == 3 and agreement(result) >= 0.95


def test_as_many_clusters_as_variables():
    result = fit(np.column_stack([X, np.random.default_rng(9).normal(size=300)]))
    assert_as_clean(result)
    assert np.sort(result.means["x0"]) == pytest.approx([0, 0, 6], abs=0.4)
    assert result.means["x2"].to_numpy() == pytest.approx(0, abs=0.4)


def test_prediction_of_odd_rows(clean):
    assert clean.predict_proba([1e6, 1e6]).sum(axis=1).item() == pytest.approx(1)
    swapped = pd.DataFrame({"x1": X[:, 1], "x0": X[:, 0]})
    pd.testing.assert_series_equal(clean.predict(swapped), clean.labels)
    with pytest.raises(ValueError, match="x1"):
        clean.predict(swapped[["x0"]])


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (X[:0], "no rows"),
        (X[:1], "one row"),
        (np.vstack([X, [np.inf, 0]]), "x0.*inf|inf.*x0"),
        (pd.DataFrame(X).assign(blank=np.nan), "blank"),
        (pd.DataFrame(X, columns=["twin", "twin"]), "twin"),
        (pd.DataFrame({"word": list("abcd")}), "numeric.*word"),
    ],
)
def test_unusable_input_is_refused_by_name(data, cause):
    with pytest.raises(ValueError, match=cause):
        fit(data)
