"""Seven rows under each kind of model, with the exact posterior of their partition."""

from dataclasses import replace
from functools import cache

import numpy as np

from tests.gibbs.enumeration import exact_posterior
from tests.gibbs.generative import Story
from tests.gibbs.stories import F_PRIOR

N_ROWS = 7
POINTS = np.array(
    [[-3.1, -4.9], [-2.2, -4.4], [-2.5, -3.0], [-0.4, -2.6], [0.3, -3.3], [1.2, -0.9], [2.0, -0.2]]
)
CODES = np.array([[0, 0], [0, 0], [0, 1], [1, np.nan], [2, 1], [2, 1], [np.nan, 1]])
COUNTS = np.array([[0, 1], [0, 0], [2, np.nan], [3, 2], [1, 5], [7, 4], [9, 6]])
ROW_WEIGHTS = np.array([2, 1, 3, 1])

_RATE = {"precision_rate": [[1.3, -0.4], [-0.4, 0.9]]}
_WEIGHTS = {"concentration": 0.4}
_COUNT_RATE = {"count_rate": [0.3, 0.5]}
_BLUR = {"blur": [0.7, 0.4]}
_POOL = {"pooled_covariance": [[1.3, 0.5], [0.5, 0.9]], "variations": [0.25, 0.6, 0.3]}
_TAILS = {"degrees_of_freedom": 3.0}
_WITH_A_HOLE = np.where(np.arange(14).reshape(7, 2) == 7, np.nan, POINTS)
_LINE = Story(r=1, fixed={"precision_rate": [[0.8]]})


def _fixing(story, **values):
    return replace(story, fixed=story.fixed | values)


TABLES = {
    "one variable": (_fixing(_LINE, **_WEIGHTS), POINTS[:, :1]),
    "sparse": (_fixing(replace(_LINE, max_clusters=15), concentration=0.02), POINTS[:, :1]),
    "a cap that binds": (replace(_LINE, max_clusters=3), POINTS[:, :1]),
    "full": (Story(fixed=_RATE), POINTS),
    "tied": (Story("tied", fixed=_RATE | _WEIGHTS), POINTS),
    "diagonal": (Story("diagonal", fixed={"precision_rate": [1.3, 0.7]}), POINTS),
    "spherical": (Story("spherical", fixed={"precision_rate": 1.2}), POINTS),
    "categorical": (Story(r=0, n_levels=(3, 2), fixed=_WEIGHTS), CODES),
    "counts": (Story(r=0, n_counts=2, fixed=_COUNT_RATE | _WEIGHTS), COUNTS),
    "mixed": (
        Story(n_levels=(3, 2), n_counts=2, fixed=_RATE | _COUNT_RATE),
        np.hstack([POINTS, CODES, COUNTS]),
    ),
    "static K": (
        _fixing(replace(_LINE, prior_on_k=True, max_clusters=9), concentration=0.8),
        POINTS[:, :1],
    ),
    "dynamic K": (
        Story(prior_on_k=True, dynamic=True, max_clusters=9, fixed=_RATE | F_PRIOR),
        POINTS,
    ),
    "row weights": (Story(fixed=_RATE | _WEIGHTS), np.repeat(POINTS[::2], ROW_WEIGHTS, axis=0)),
    "blur": (Story(fixed=_RATE | _BLUR), POINTS),
    "tied, blur": (Story("tied", fixed=_RATE | _WEIGHTS | _BLUR), POINTS),
    "pooled": (Story("pooled", fixed=_POOL | _WEIGHTS), POINTS),
    "Student": (Story(tails="student", fixed=_RATE | _WEIGHTS | _TAILS), POINTS),
    "pooled Student, blur and a hole": (
        Story("pooled", tails="student", fixed=_POOL | _WEIGHTS | _TAILS | _BLUR),
        _WITH_A_HOLE,
    ),
}


def problem_of(name):
    story, rows = TABLES[name]
    if name == "row weights":
        return story.problem(POINTS[::2], row_weights=ROW_WEIGHTS)
    return story.problem(rows)


@cache
def posterior_of(name):
    return exact_posterior(*TABLES[name])
