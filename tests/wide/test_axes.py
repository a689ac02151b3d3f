"""Which axes a table gets, and the groups that are found on them."""

import numpy as np
import pytest
from scipy.linalg import subspace_angles
from sklearn.metrics import adjusted_rand_score

import bayesmix as bm
from bayesmix.data.axes.choice import choose_axes, find_projection
from bayesmix.data.axes.modes import multimodal_columns
from bayesmix.families.tables import as_table
from tests.wide.examples import fit_on_axes, three_groups, with_holes

FRAME, LABELS, _ = three_groups()
NOISE = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "rounded": lambda rng, shape: rng.normal(size=shape).round(),
    "uniform": lambda rng, shape: rng.random(shape),
    "log-normal": lambda rng, shape: rng.lognormal(size=shape),
    "zeros": lambda rng, shape: rng.normal(6, 1, shape) * (rng.random(shape) > 0.2),
}


def scores(data, **options):
    projection = find_projection(as_table(data, **options), "auto")
    return projection.scores(np.asarray(data))[0]


def assert_finds(data, labels, least=0.95):
    fit = fit_on_axes(data)
    assert fit.n_clusters == len(set(labels))
    assert adjusted_rand_score(labels, fit.labels) >= least
    return fit


@pytest.mark.parametrize(
    ("shape", "is_wide"),
    [((10, 12), False), ((30, 13), True), ((90, 30), False), ((900, 40), False), ((900, 41), True)],
)
def test_a_table_is_wide_by_its_columns_and_rows(shape, is_wide):
    table = as_table(np.random.default_rng(0).normal(size=shape))
    assert (choose_axes(table).n_axes is not None) == is_wide
    assert ("loadings" in bm.sparse_mixture(table, axes="auto")) == is_wide


@pytest.mark.parametrize("n_rows", [2, 3, 5])
def test_a_handful_of_rows_has_axes(n_rows):
    assert fit_on_axes(FRAME.head(n_rows)).labels.shape == (n_rows,)


def test_the_axes_ignore_units_and_the_order_of_rows():
    rng = np.random.default_rng(0)
    other = FRAME * 10.0 ** rng.integers(-8, 9, 300)
    other = (other + 100 * other.std()).iloc[::-1]
    np.testing.assert_allclose(scores(other)[::-1], scores(FRAME), atol=1e-6)


def test_weights_give_the_axes_of_repeats():
    weights, frame = np.arange(90) % 4, with_holes(FRAME)
    repeated = scores(frame.loc[frame.index.repeat(weights)])
    np.testing.assert_allclose(scores(frame, weights=weights).repeat(weights, 0), repeated, 1e-6)


@pytest.mark.parametrize(
    ("n_noise", "noise"),
    [(40, "normal"), (1500, "normal"), (200, "uniform"), (200, "log-normal"), (200, "rounded")],
)
def test_two_telling_columns_are_found_among_noise(n_noise, noise):
    rng, labels = np.random.default_rng(0), np.arange(300) % 3
    telling = np.array([[0, 0], [6, 0], [0, 6]])[labels] + rng.normal(size=(300, 2))
    telling = telling.round() if noise == "rounded" else telling
    fit = assert_finds(np.c_[telling, NOISE[noise](rng, (300, n_noise))], labels)
    assert set(fit.relevance.index[:2]) == {"x0", "x1"}
    assert "'x0'" in choose_axes(fit.table).reason


@pytest.mark.parametrize("noise", NOISE)
@pytest.mark.parametrize("n_rows", [60, 400])
def test_no_column_of_noise_is_multimodal(noise, n_rows):
    assert not list(multimodal_columns(NOISE[noise](np.random.default_rng(0), (n_rows, 1000))))


def test_two_groups_in_thirty_rows_of_fifty_columns():
    labels = np.arange(30) % 2
    assert_finds(np.random.default_rng(0).normal(size=(30, 50)) + 3 * labels[:, None], labels)


@pytest.mark.parametrize("has_gap", [False, True])
def test_one_correlated_group_stays_one(has_gap):
    rng = np.random.default_rng(0)
    cells = rng.normal(size=(120, 400)) + rng.normal(size=(120, 3)) @ rng.normal(size=(3, 400))
    cells[: 60 * has_gap, :200] = np.nan
    assert fit_on_axes(cells).n_clusters == 1


def test_outliers_and_typos_take_no_axis():
    cells = FRAME.to_numpy(copy=True)
    cells[0, 200], cells[1, 201], cells[2], cells[3] = 1e6, 25, 50 * cells[2], 4 * cells[3]
    clean, spoilt = scores(FRAME)[4:, :2], scores(cells)[4:, :2]
    assert subspace_angles(clean - clean.mean(axis=0), spoilt - spoilt.mean(axis=0)).max() < 0.1
    assert adjusted_rand_score(LABELS[4:], fit_on_axes(cells).labels[4:]) == 1


def test_rows_with_missing_cells_are_kept():
    frame = with_holes(FRAME, 0.4)
    frame.iloc[0] = np.nan
    fit = assert_finds(frame, LABELS)
    np.testing.assert_allclose(fit.membership.iloc[0], fit.weights, atol=0.03)


@pytest.mark.parametrize(
    ("axes", "message"),
    [
        (0, "axes"),
        (2.5, "axes"),
        (True, "number of axes"),
        ("all", "'auto'"),
        (300, "fewer than"),
        (95, "only 89 directions"),
    ],
)
def test_impossible_axes_are_refused(axes, message):
    with pytest.raises((ValueError, TypeError), match=message):
        bm.sparse_mixture(FRAME, axes=axes)
