"""Rows that are exactly zero or missing together make no group, and move no group's mean."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

import bayesmix as bm
from bayesmix.posterior.identify.placing import placed
from bayesmix.present.plots.regions import members, moments

N_ROWS = 600


def plain(n_groups):
    """With the groups in a and b, and a uniform number for each row."""
    rng = np.random.default_rng(0)
    groups = rng.integers(n_groups, size=N_ROWS)
    table = pd.DataFrame(10 + rng.normal(size=(N_ROWS, 5)), columns=list("abcde"))
    table[["a", "b"]] += 5 * groups[:, None]
    return table, groups, rng.random(N_ROWS)


def fitted(table, **options):
    return bm.fit(table, random_seed=1, progressbar=False, **options)


@cache
def with_zeros(n_groups, share_of_d):
    table, groups, chance = plain(n_groups)
    table.loc[chance < share_of_d, "d"] = 0
    table.loc[chance < 0.3, "e"] = 0
    return table, groups, fitted(table)


@pytest.mark.parametrize(
    ("n_groups", "share_of_d"),
    [
        (2, 0.45),
        *(pytest.param(*case, marks=pytest.mark.slow) for case in [(1, 0.3), (1, 0.45), (2, 0.3)]),
    ],
)
def test_zeros_that_go_together_make_no_group(n_groups, share_of_d):
    _, groups, fit = with_zeros(n_groups, share_of_d)
    assert fit.n_clusters == n_groups
    assert adjusted_rand_score(groups, fit.labels) > 0.95
    assert fit.diagnostics.healthy


def test_a_group_is_summarised_by_its_other_cells():
    table, _, fit = with_zeros(2, 0.3)
    summary = fit.summary()
    for cluster, cells in table["d"][table["d"] != 0].groupby(fit.labels):
        mean, spread = (summary.loc[cluster, name, "d"] for name in ("mean", "spread"))
        assert mean["mean"] == pytest.approx(cells.mean(), abs=cells.sem())
        assert mean["sd"] < 1.5 * cells.sem()
        assert spread["mean"] == pytest.approx(cells.std(), rel=0.1)
        assert np.sqrt(fit.covariances[cluster, 3, 3]) == pytest.approx(cells.std(), rel=0.1)
    assert fit.relevance.loc[["d", "e"], "score"].max() < 0.02


def test_blank_rows_move_no_outline():
    *_, fit = with_zeros(2, 0.3)
    _, covariances = moments(*members(fit._clusters, fit._clusters.draws.gaussian, [0, 3]))
    assert np.sqrt(covariances[:, 1, 1]) == pytest.approx(1, abs=0.2)


@pytest.mark.slow
def test_a_correlation_comes_from_the_rows_that_have_both_columns():
    table, _, chance = plain(1)
    table["e"] = 10 + 0.9 * (table["d"] - 10) + 0.19**0.5 * (table["e"] - 10)
    table.loc[chance < 0.45, "d"] = table.loc[chance < 0.3, "e"] = 0
    block = fitted(table).covariances[0, 3:, 3:]
    assert block[0, 1] / np.sqrt(np.diag(block).prod()) == pytest.approx(0.9, abs=0.04)


@pytest.mark.parametrize(
    ("blank", "weighted"),
    [(0, False), (np.nan, False), pytest.param(np.nan, True, marks=pytest.mark.slow)],
)
def test_a_run_converges_although_a_group_never_has_a_column(blank, weighted):
    table, groups, chance = plain(2)
    table.loc[groups == 0, "d"] = blank
    fit = fitted(table, survey_weights=1 + chance if weighted else None)
    assert adjusted_rand_score(groups, fit.labels) > 0.95
    assert fit.diagnostics.healthy
    errors = fit.summary().xs(("mean", "d"), level=("parameter", "variable"))["sd"]
    assert errors.min() < 0.1 < 1 < errors.max()
    assert fit.relevance.loc["d", "score"] < 0.02


@pytest.mark.parametrize("blank", [pytest.param(0, marks=pytest.mark.slow), np.nan])
def test_a_mostly_blank_column_can_still_part_groups(blank):
    table, _, chance = plain(1)
    groups = np.arange(N_ROWS) % 2
    table["d"] += 8 * groups
    is_blank = chance < np.where(groups, 0.8, 0.1)
    table.loc[is_blank, "d"] = blank
    labels = fitted(table).labels
    assert adjusted_rand_score(groups[~is_blank], labels[~is_blank]) > 0.95


@given(st.integers(0, 2**32 - 1), st.integers(2, 6))
def test_a_blank_centre_goes_where_a_large_near_component_expects_it(seed, r):
    rng = np.random.default_rng(seed)
    roots = rng.normal(size=(1, 3, r, 2 * r))
    scales, centres = roots @ roots.mT, rng.normal(size=(1, 3, r))
    centres[0, 2] += 100
    lacks = np.zeros((1, 3, r), bool)
    wanted = lacks[0, 0] = rng.permutation(r) < rng.integers(1, r)
    centres[0, 0, wanted] = centres[0, 2, wanted]  # which must not draw it to the far one
    found = placed(centres, scales, np.array([[50.0, 100, 400]]), lacks, np.zeros((1, 3, 0)))
    slopes = scales[0, 1][wanted][:, ~wanted] @ np.linalg.inv(scales[0, 1][~wanted][:, ~wanted])
    expected = centres.copy()
    expected[0, 0, wanted] = (
        centres[0, 1, wanted] + slopes @ (centres[0, 0] - centres[0, 1])[~wanted]
    )
    np.testing.assert_allclose(found, expected, atol=1e-8)
