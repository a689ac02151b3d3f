"""Rows with ordinal, limited and circular cells are scored as SciPy integrates them."""

from itertools import product

import numpy as np
import pytest
from scipy import stats

from bayesmix.data.recording import Recording
from bayesmix.data.schema import Columns
from bayesmix.families.base.draws import draws_part
from bayesmix.families.base.rows import Components
from bayesmix.families.gaussian.spec import Gaussian

PLAIN, ANGLE, LIMITED = Recording(), Recording(period=4.0), Recording(lower=-0.5, upper=1.5)
ITEM = Recording(levels=(1, 2, 4, 5), cuts=(-0.9, 0.1, 0.6))


class Component:
    def __init__(self, recordings, correlation=0.6, nu=None, covariance="full"):
        r, tails = len(recordings), "student" if nu else "gaussian"
        columns = Columns("continuous", tuple(map(str, range(r))), tuple(recordings))
        self.family, self.nu = Gaussian(columns, covariance, tails), nu
        self.part, spreads = draws_part(self.family), np.linspace(0.8, 1.3, r)
        self.mean = np.linspace(0.3, -0.2, r)
        self.scale = (correlation + (1 - correlation) * np.eye(r)) * np.outer(spreads, spreads)
        precision = np.linalg.inv(self.scale)
        self.members = {
            "means": self.mean[None],
            "precisions": (precision if covariance == "full" else np.diag(precision))[None],
            "degrees_of_freedom": np.array([nu or 0.0]),
        }

    def scores(self, rows):
        drawn = {role: values[None] for role, values in self.members.items()}
        parameters = self.part.scorable(self.part.with_rounding(drawn))
        evaluator = Components((self.family,), np.zeros((1, 1)), parameters).evaluator()
        return np.hstack([logs[0] for _, logs in evaluator.log_densities(np.array(rows, float))])

    def simulate(self, n):
        return self.part.simulate(self.members, np.array([n]), np.random.default_rng(0))


@pytest.mark.parametrize("limit", [-0.5, -8.0, -200.0])
def test_a_cell_at_a_limit_has_its_tail_probability_however_far_out(limit):
    component = Component([Recording(lower=limit), PLAIN, PLAIN])
    mean, scale, seen = component.mean, component.scale, np.array([0.7, -0.4])
    slopes = np.linalg.solve(scale[1:, 1:], scale[1:, 0])
    given = stats.norm(
        mean[0] + slopes @ (seen - mean[1:]), np.sqrt(scale[0, 0] - slopes @ scale[1:, 0])
    )
    others = stats.multivariate_normal(mean[1:], scale[1:, 1:]).logpdf(seen)
    expected = others + np.array([given.logcdf(limit), given.logpdf(0.2), 0])
    found = component.scores([[cell, *seen] for cell in (limit, 0.2, np.nan)])
    np.testing.assert_allclose(found, expected, rtol=1e-9)


def test_exact_and_missing_cells_keep_their_student_density():
    component = Component([LIMITED, PLAIN, ITEM], nu=4.0)
    exact = stats.multivariate_t(component.mean[:2], component.scale[:2, :2], df=4)
    found = component.scores([[1.0, 9.0, np.nan], [np.nan] * 3])
    np.testing.assert_allclose(found, [exact.logpdf([1.0, 9.0]), 0], atol=1e-7)


@pytest.mark.parametrize("period", [0.5, 1.0, 4.0, 50.0])
def test_an_angle_sums_its_turns(period):
    component = Component([Recording(period=period), PLAIN])
    rows = np.array([[0.1, 1.0], [0.45 * period, -2.0], [7.9 * period, 0.0]])
    turns = period * np.arange(-60, 60)[:, None, None] * [1, 0]
    expected = stats.multivariate_normal(component.mean, component.scale).pdf(rows + turns).sum(0)
    np.testing.assert_allclose(component.scores(rows), np.log(expected), atol=1e-4)


def test_independent_cells_are_exact_and_a_rounded_one_within_limits_has_a_density():
    rounded = Recording(step=0.5, lower=-1.0, upper=1.0)
    component = Component([ITEM, rounded], correlation=0, covariance="diagonal")
    first, second = map(stats.norm, component.mean, np.diag(component.scale) ** 0.5)
    expected = [
        np.diff(first.cdf([-0.9, 0.1]))[0] * second.cdf(-0.75),
        first.sf(0.6) * np.diff(second.cdf([0.25, 0.75]))[0] / 0.5,
    ]
    np.testing.assert_allclose(component.scores([[2, -1], [5, 0.5]]), np.log(expected), rtol=1e-9)


@pytest.mark.parametrize(("nu", "most"), [(None, 0.02), (30.0, 0.02), (4.0, 0.1)])
def test_correlated_answers_are_near_their_rectangles_probabilities(nu, most):
    component = Component([ITEM] * 4, nu=nu)
    rows, ends = component.simulate(12), np.array([-np.inf, *ITEM.cuts, np.inf])
    latent = stats.multivariate_normal(component.mean, component.scale, seed=0)
    options = {}
    if nu:
        latent = stats.multivariate_t(component.mean, component.scale, df=nu, seed=0)
        options = {"maxpts": 8000}
    places = np.searchsorted(ITEM.levels, rows)
    expected = [latent.cdf(ends[at + 1], lower_limit=ends[at], **options) for at in places]
    assert np.abs(component.scores(rows) - np.log(expected)).mean() < most
    total = np.exp(component.scores(list(product(ITEM.levels, repeat=4)))).sum()
    assert total == pytest.approx(1, abs=most)


def test_results_agree_with_simulated_cells():
    component = Component([ITEM, LIMITED, ANGLE, PLAIN], nu=8.0)
    part, members, rows = component.part, component.members, component.simulate(200_000)
    assert set(rows[:, 0]) == set(ITEM.levels)
    assert (rows[:, 1].min(), rows[:, 1].max()) == LIMITED.limits
    shares = (rows[:, [0]] == ITEM.levels).mean(axis=0)
    np.testing.assert_allclose(part.densities(members, 0, np.arange(4))[0], shares, atol=0.005)
    assert part.means(members)[0, 0] == pytest.approx(rows[:, 0].mean(), abs=0.015)
    assert part.variances(members)[0, 0] == pytest.approx(rows[:, 0].var(), abs=0.02)
    heights, edges = np.histogram(rows[:, 2], 20, (0, 4), density=True)
    np.testing.assert_allclose(part.densities(members, 2, edges[1:] - 0.1)[0], heights, atol=0.015)


def test_a_missing_cell_is_imputed_from_intervals_and_not_from_their_ends():
    component = Component([PLAIN, LIMITED, ITEM, ANGLE])
    rows = component.simulate(200_000)
    alike = rows[(rows[:, 1] == -0.5) & (rows[:, 2] == 1)]
    asked = np.array([[np.nan, -0.5, 1, np.nan], [-3, np.nan, np.nan, np.nan]])
    filled = component.part.impute(component.members, asked, np.ones((2, 1)))
    assert filled[0, 0] == pytest.approx(alike[:, 0].mean(), abs=0.02)
    direction = np.angle(np.exp(0.5j * np.pi * alike[:, 3]).mean()) / (0.5 * np.pi) % 4
    assert filled[0, 3] == pytest.approx(direction, abs=0.06)
    assert (filled[1, 2], filled[1, 1]) == (1, pytest.approx(-0.5, abs=0.01))
