"""When `pm.do` fixes something of each component, every chain puts each group where it belongs."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest

import bayesmix as bm

SIZES = np.array([50, 500, 150, 300])
GROUPS = np.repeat(np.arange(4), SIZES)
CENTRES, SCALES = 20 * np.eye(4, 6), np.array([1, 0.5, 2, 0.25])
RATES, CHANCES = np.array([2.0, 16, 4, 8]), np.array([0.1, 0.9, 0.35, 0.65])


def table():
    rng = np.random.default_rng(0)
    points = CENTRES[GROUPS] + SCALES[GROUPS, None] * rng.normal(size=(len(GROUPS), 6))
    discrete = {"n": rng.poisson(RATES[GROUPS]), "c": rng.random(len(GROUPS)) < CHANCES[GROUPS]}
    return pd.DataFrame(points).add_prefix("x").assign(**discrete)


def sizes_by_chain(model, fixed):
    options = {"chains": 6, "draws": 30, "tune": 30, "random_seed": 0, "progressbar": False}
    return np.median(bm.sample(pm.do(model, fixed), **options)["sample_stats"]["sizes"], axis=1)


def two_groups(r):
    return np.random.default_rng(0).normal(size=(300, r)) + 8 * (np.arange(300) >= 270)[:, None]


@pytest.mark.parametrize("r", [2, 10])
def test_the_larger_weight_goes_to_the_larger_group(r):
    model = bm.sparse_mixture(two_groups(r), max_clusters=2)
    assert (sizes_by_chain(model, {"weights": np.array([0.9, 0.1])}) == [270, 30]).all()


@pytest.mark.parametrize(
    ("covariance", "role", "values"),
    [
        ("tied", "weights", SIZES / SIZES.sum()),
        ("full", "means", CENTRES),
        ("full", "precisions", np.eye(6) / SCALES[:, None, None] ** 2),
        ("spherical", "precisions", SCALES**-2),
        ("diagonal", "rates", RATES[:, None]),
        ("diagonal", "probabilities", np.column_stack([1 - CHANCES, CHANCES])),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_fixed_quantity_gets_its_own_group(covariance, role, values):
    declared = {"counts": ["n"], "categorical": ["c"], "covariance": covariance}
    model = bm.sparse_mixture(table(), max_clusters=4, **declared)
    assert (sizes_by_chain(model, {role: values}) == SIZES).all()


@pytest.mark.parametrize(
    "fixed",
    [{"weights": np.array([0.1, 0.9])}, {"mean_centre": np.array([[8.0, 8], [0, 0]])}],
    ids=["weights", "centres"],
)
def test_so_it_does_in_a_mixture_of_mixtures(fixed):
    model = bm.mixture_of_mixtures(two_groups(2), max_clusters=2)
    assert (sizes_by_chain(model, fixed) == [30, 270]).all()


def test_a_chain_visits_both_assignments_at_their_odds():
    """Groups of 11 and 9 rows fit weights of 0.6 and 0.4 better in that order, by (0.6/0.4)^2."""
    model = bm.sparse_mixture(two_groups(5)[259:279], max_clusters=2, covariance="tied")
    fixed = pm.do(model, {"weights": np.array([0.6, 0.4])})
    raw = bm.sample(fixed, draws=4000, chains=2, random_seed=0, progressbar=False)
    first = raw["sample_stats"]["sizes"].values[..., 0]
    assert (first == 11).mean(axis=1) == pytest.approx(2.25 / 3.25, abs=0.03)
