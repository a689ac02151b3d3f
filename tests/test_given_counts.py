"""`n_clusters` and the caps of the default fit, on small and odd tables."""

import numpy as np
import pandas as pd
import pytest

import bayesmix as bm

CLASSES = np.repeat([0, 1, 2], 100)
ROWS = np.array([[0, 0], [6, 0], [0, 6.0]])[CLASSES] + np.random.default_rng(0).normal(
    size=(300, 2)
)

pytestmark = pytest.mark.filterwarnings("ignore::bayesmix.FitWarning")  # Tests read the problems.


def fit(data, **options):
    return bm.fit(data, draws=100, tune=150, chains=2, random_seed=1, progressbar=False, **options)


def test_a_count_that_was_asked_for_is_no_binding_cap(tmp_path):
    answers = pd.DataFrame({name: np.array(list("xyz"))[CLASSES] for name in "abc"})
    classes = fit(answers, categorical=list("abc"), n_clusters=3)
    classes.save(tmp_path / "fit.nc")
    for result in (classes, bm.load(tmp_path / "fit.nc"), fit(ROWS, n_clusters=3, join=False)):
        assert str(result).startswith("3 clusters (as asked for)")
        assert not result.cap_binds
        assert "max_clusters" not in " ".join(result.diagnostics.problems)


def test_many_clusters_on_few_rows():
    result = fit(ROWS[::15], n_clusters=10)
    assert result.n_clusters == result.membership.shape[1] == 10


def test_a_count_that_the_rows_cannot_fill_is_refused_by_name():
    with pytest.raises(ValueError, match="8 rows do not fill 8 clusters"):
        fit(ROWS[::40], n_clusters=8, max_components=10)


def test_chains_that_disagree_on_too_many_clusters_say_why():
    assert "may not hold exactly 8 clusters" in " ".join(
        fit(ROWS, n_clusters=8).diagnostics.problems
    )


def test_clusters_of_two_rows_are_not_strays_when_all_are_so_small():
    assert fit(ROWS[::50], n_clusters=3).strays.empty


@pytest.mark.parametrize("cap", ["max_clusters", "max_components"])
def test_advice_names_the_cap_that_binds(cap):
    assert f"Try `{cap}=" in fit(ROWS, **{cap: 2}).diagnostics.problems[0]


@pytest.mark.parametrize("distance", [30, 1e4])
def test_strays_take_none_of_the_clusters_asked_for(distance):
    pair = ROWS[:200] - [3.5, 0] * CLASSES[:200, None]
    result = fit(np.vstack([pair, [distance, distance], [-distance, 0]]), n_clusters=2)
    assert result.labels.value_counts().min() > 50
    assert list(result.strays) == [200, 201]


def test_strays_take_no_cluster_even_if_only_one_chain_gives_them_a_component():
    rows = np.vstack([ROWS[:200] - [3.5, 0] * CLASSES[:200, None], [30, 30], [-30, 0]])
    for seed in range(2, 8):
        short = {"draws": 60, "tune": 100, "chains": 2, "progressbar": False}
        assert (
            bm.fit(rows, n_clusters=2, random_seed=seed, **short).labels.value_counts().min() > 50
        )


def test_a_cap_binds_when_a_stray_takes_the_last_component():
    assert fit(np.vstack([ROWS, [1e4, 1e4]]), max_components=3).cap_binds


@pytest.mark.parametrize("name", ["n_clusters", "max_clusters", "max_components"])
def test_counts_may_be_numpy_integers(name):
    assert fit(ROWS, **{name: np.int64(3)}).n_clusters == 3


def test_more_initial_clusters_than_were_asked_for():
    assert fit(ROWS[:100], n_clusters=2, initial_clusters=5).n_clusters == 2


@pytest.mark.slow
@pytest.mark.parametrize("oddity", ["a column that is nearly blank", "weights that are mostly 0"])
def test_the_trial_of_the_cap_takes_any_table_that_the_fit_takes(oddity):
    rows, weights = np.tile(ROWS, (200, 1)), None
    rows += np.random.default_rng(1).normal(size=rows.shape) / 2
    if "blank" in oddity:
        rows = np.column_stack([rows, np.append([1.5, 2.25, 4.0], np.full(len(rows) - 3, np.nan))])
    else:
        weights = np.append([9000, 9000, 9000], np.zeros(len(rows) - 3, dtype=int))
    short = {"draws": 10, "tune": 2, "chains": 1, "random_seed": 1, "progressbar": False}
    result = bm.fit(rows, weights=weights, continuous=list(range(rows.shape[1])), **short)
    assert len(result.labels) == len(rows) and "max_components=20" in set(result.decisions["what"])
