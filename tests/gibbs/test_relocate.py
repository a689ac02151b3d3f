"""The move of single rows, and moves aimed at some rows, against enumeration."""

from dataclasses import replace

import numpy as np
import pytest

from bayesmix.compiled.sweep import Sweep
from bayesmix.gibbs.chain import Chain
from bayesmix.gibbs.steps import relocate
from bayesmix.gibbs.steps.split_merge import SplitMerge
from bayesmix.gibbs.warm_up.stages import warm_up
from tests.gibbs import insides
from tests.gibbs.enumeration import cluster_count_error, compare, sample_partitions
from tests.gibbs.planting import plant
from tests.gibbs.scores import LIMIT
from tests.gibbs.small_tables import N_ROWS, posterior_of, problem_of

UNEVEN = np.array([0, 0, 0, 0, 0, 1, 1, 2, 3, 4, 5, 6, 6, 6], dtype=np.int32)


def aimed(chain):
    chain.launch.anchors = UNEVEN
    return insides.without_row_pass(chain)


def relocation_alone(chain):
    steps = [s for s in aimed(chain).steps if not isinstance(s.subject, relocate.Relocation)]
    own = relocate.relocation_step(chain.launch)
    return Sweep(steps=tuple(own if isinstance(s.subject, SplitMerge) else s for s in steps))


def errors(name, steps, n=60_000):
    drawn, exact = sample_partitions(problem_of(name), steps, n=n), posterior_of(name)
    return compare(drawn, exact, N_ROWS), cluster_count_error(drawn, exact, N_ROWS)


@pytest.mark.parametrize(
    ("name", "steps"),
    [
        ("full", aimed),
        ("a cap that binds", relocation_alone),
        ("mixed", relocation_alone),
        pytest.param("pooled Student, blur and a hole", relocation_alone, marks=pytest.mark.slow),
    ],
)
def test_partitions_have_their_exact_probabilities(name, steps):
    scores, count_error = errors(name, steps)
    assert scores.worst < LIMIT, scores
    assert count_error < 0.03


@pytest.mark.slow
def test_enumeration_catches_a_miscount_of_vacant_slots(monkeypatch):
    change = "n_vacant + 1.0", "n_vacant + 2.0", ["relocate_rows"]
    plant(monkeypatch, "gibbs.steps.relocate._try", *change)
    assert errors("a cap that binds", relocation_alone, 400_000)[0].worst > LIMIT


def test_moves_are_aimed_at_a_small_group_but_reach_most_rows():
    rows = np.random.default_rng(0).normal(size=(300, 2))
    rows[:6] += 12
    chain = Chain(replace(problem_of("full"), rows=rows), np.random.SeedSequence(0))
    warm_up(chain, 3)
    assert np.mean(chain.launch.anchors < 6) > 5 * 6 / 300
    assert len(np.unique(chain.launch.anchors)) > 270
