"""A stray row so far out that any scatter holding it is singular to rounding error."""

import numpy as np
import pytest

from bayesmix.gibbs.chain import Chain
from bayesmix.gibbs.warm_up.stages import warm_up
from tests.gibbs import insides
from tests.gibbs.generative import Story


def published_prior(rows):
    r, squared_ranges = rows.shape[1], np.ptp(rows, axis=0) ** 2
    shape, hypershape = 2.5 + (r - 1) / 2, 0.5 + (r - 1) / 2
    return {
        "concentration": 0.01,
        "mean_centre": np.median(rows, axis=0),
        "mean_variance": squared_ranges,
        "precision_shape": shape,
        "precision_hypershape": hypershape,
        "precision_hyperrate": np.diag(100 * hypershape / shape / squared_ranges),
    }


@pytest.mark.parametrize("distance", [1e3, 1e8, 1e10, 1e15])
def test_the_groups_stay_intact_in_twenty_variables(distance):
    groups = np.repeat([0, 1, 2], 150)
    rows = 10 * np.eye(3, 20)[groups] + np.random.default_rng(0).normal(size=(450, 20))
    story = Story(r=20, max_clusters=10, fixed=published_prior(rows))
    problem = story.problem(np.vstack([rows, np.full(20, distance)]))
    chain = Chain(problem, np.random.SeedSequence(0))
    warm_up(chain)
    chain.sweep(300)
    assert all(np.isfinite(chain.get(role)).all() for role in chain.free)
    labels = insides.labels_of(chain)
    assert len(set(zip(labels, [*groups, 3], strict=True))) == len(set(labels)) == 4


@pytest.mark.parametrize("distance", [1e8, 1e13, 1e20])
@pytest.mark.parametrize("second_cell", [1, np.nan])
def test_the_strays_precision_can_always_be_factorised(distance, second_cell):
    rows = np.random.default_rng(0).normal(size=(200, 6))
    story = Story(r=6, fixed=published_prior(rows))
    stray = distance * np.array([1, second_cell, 1, 1, 1, 1])
    chain = Chain(story.problem(np.vstack([rows, stray])), np.random.SeedSequence(0))
    warm_up(chain)
    for _ in range(500):
        chain.sweep()
        assert np.isfinite(np.linalg.cholesky(chain.get("precisions"))).all()
    assert (chain.get("sizes") == 1).any()
