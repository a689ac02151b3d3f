"""The default fit answers "what groups are here?", whatever their shape."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import bayesmix as bm
from bayesmix.families.gaussian.pymc.blur import curvature
from bayesmix.fitting import FitWarning

SHORT = {"draws": 150, "tune": 200, "thin": 4, "chains": 2}


def fit(data, **options):
    return bm.fit(data, **{"random_seed": 1, "progressbar": False} | SHORT | options)


def corners(rng, sizes, n_columns=3, gap=6.0):
    classes = np.repeat(np.arange(len(sizes)), sizes)
    centres = np.eye(len(sizes), n_columns) * gap / np.sqrt(2)
    return centres[classes] + rng.normal(size=(len(classes), n_columns)), classes


def body_mass(rng, n_rows):
    height, weight = rng.normal(1.75, 0.1, n_rows), rng.normal(80, 12, n_rows)
    return np.c_[height, weight, weight / height**2]


ONE_GROUP = {
    "correlated": lambda rng: rng.normal(size=(200, 15)) + 1.3 * rng.normal(size=(200, 1)),
    "log-normal": lambda rng: rng.lognormal(0, 0.5, (1500, 3)),
    "heavy-tailed": lambda rng: rng.normal(size=(800, 4)) / rng.gamma(2, 0.5, (800, 1)) ** 0.5,
    "derived column": lambda rng: body_mass(rng, 800),
}


@pytest.mark.parametrize("kind", ONE_GROUP)
def test_one_group_is_one_whatever_its_shape(kind):
    assert fit(ONE_GROUP[kind](np.random.default_rng(0))).n_clusters == 1


@pytest.mark.parametrize("shape", [(20, 10), (50, 10), (60, 18), (100, 30)])
def test_a_common_factor_on_few_rows_is_no_pair_of_groups(shape):
    rng = np.random.default_rng(0)
    assert fit(rng.normal(size=shape) + 1.2 * rng.normal(size=(shape[0], 1))).n_clusters == 1


@pytest.mark.parametrize("n_rows", [400, 4000, pytest.param(40_000, marks=pytest.mark.slow)])
def test_the_count_settles_as_rows_grow(n_rows):
    rng = np.random.default_rng(0)
    classes = rng.choice(2, n_rows)
    values = rng.gamma(2, size=(n_rows, 2)) + 14 * classes[:, None]
    result = fit(values)
    assert result.n_clusters == 2
    assert adjusted_rand_score(classes, result.labels) > 0.98
    # The mean of a whole group, and not of its densest component.
    assert np.sort(result.means["x0"]) == pytest.approx([2, 16], abs=4 * np.sqrt(4 / n_rows))


@pytest.mark.parametrize("seed", range(3))
def test_the_dense_corner_of_a_skewed_group_is_no_group_of_its_own(seed):
    classes = np.repeat([0, 1], 200)
    values = np.random.default_rng(seed).exponential(size=(400, 2)) + 10 * classes[:, None]
    assert adjusted_rand_score(classes, fit(values).labels) == 1


def test_without_joining_a_skewed_group_is_several_components():
    values = np.random.default_rng(0).lognormal(0, 0.5, (1500, 2))
    result = fit(values, join=False)
    assert result.n_clusters > 2
    assert bm.identify(result.raw, join=True).n_clusters == 1


def test_a_rare_group_and_a_close_pair_stay_apart():
    values, classes = corners(np.random.default_rng(0), [3000, 2000, 20], gap=3.6)
    values[classes == 2, 2] += 5
    result = fit(values)
    assert result.n_clusters == 3
    assert (result.labels[classes == 2] == 2).mean() >= 0.9


def test_the_count_does_not_jump_with_one_more_row():
    rng = np.random.default_rng(0)
    values = rng.permutation(corners(rng, [260, 160, 100], n_columns=10, gap=4.5)[0])
    assert [fit(values[:n_rows]).n_clusters for n_rows in (519, 520)] == [3, 3]


@pytest.mark.parametrize("n_clusters", [1, 2, 3, 5])
@pytest.mark.parametrize("join", [True, False])
def test_n_clusters_is_the_count_of_every_draw(n_clusters, join):
    values, classes = corners(np.random.default_rng(0), [120, 100, 80])
    result = fit(values, n_clusters=n_clusters, join=join)
    assert result.n_clusters == n_clusters == result.membership.shape[1]
    assert result.n_clusters_probs[n_clusters] > 0.99
    assert result.non_permutation_rate < 0.05 or n_clusters != 3
    assert adjusted_rand_score(classes, result.labels) > 0.95 or n_clusters != 3


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"n_clusters": 4, "max_clusters": 3}, "max_clusters is only 3"),
        ({"n_clusters": 4, "max_components": 3}, "max_components is only 3"),
        ({"n_clusters": 31}, "rows is only 30"),
        ({"n_clusters": 0}, "n_clusters must be a whole number"),
        ({"covariance": "diagonal", "tails": "student"}, "tails needs"),
    ],
)
def test_counts_and_options_that_contradict_each_other(options, cause):
    with pytest.raises(ValueError, match=cause):
        fit(np.random.default_rng(0).normal(size=(30, 2)), **options)


def test_max_clusters_caps_groups_and_not_components():
    values = np.exp(0.5 * corners(np.random.default_rng(0), [300, 300, 300], gap=8)[0])
    with pytest.warns(FitWarning, match="max_clusters"):
        result = fit(values, max_clusters=2)
    assert result.n_clusters == 2 and result.cap_binds
    assert result.raw["sample_stats"]["n_clusters"].min() > 2


def test_the_decisions_declare_the_same_model():
    values = corners(np.random.default_rng(0), [60, 40])[0]
    result = fit(values)
    chosen = result.decisions.set_index("override")["what"]
    assert {"covariance", "tails", "blur", "shrinkage", "join", "max_components"} <= {*chosen.index}
    model = bm.sparse_mixture(
        values, covariance="pooled", tails="student", blur=True, shrinkage=True, max_clusters=20
    )
    same = fit(model, join=True)
    pd.testing.assert_frame_equal(same.membership, result.membership)


def test_what_the_user_chose_is_no_decision():
    result = fit(corners(np.random.default_rng(0), [60, 40])[0], covariance="tied", blur=False)
    assert {"covariance", "blur", "draws"}.isdisjoint(result.decisions["override"])
    assert result.covariance == "tied" and "blur" not in result.raw["constant_data"]


def test_derived_columns_are_blurred_by_name():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(body_mass(rng, 400), columns=["height", "weight", "bmi"])
    decisions = fit(frame.assign(other=rng.normal(size=400))).decisions
    blurred = set(decisions.loc[decisions["what"].str.startswith("blurred"), "column"])
    assert "bmi" in blurred and "other" not in blurred


@pytest.mark.parametrize("seed", range(5))
def test_a_thin_direction_that_is_not_curved_is_hardly_blurred(seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(300, 1)) + 0.03 * rng.normal(size=(300, 5))
    assert curvature(values / values.std(axis=0)).max() < 0.02


def test_tight_groups_far_apart_keep_their_spread():
    values, classes = corners(np.random.default_rng(0), [200, 150, 100], gap=3000)
    result = fit(values)
    assert adjusted_rand_score(classes, result.labels) == 1
    spreads = result.summary().xs("spread", level="parameter")["mean"]
    assert spreads.to_numpy() == pytest.approx(1, abs=0.25)
