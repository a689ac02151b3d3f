"""Moves that follow the chains' stored partitions: their tasks, their exactness and their use."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bayesmix as bm
from bayesmix.compiled.sweep import Sweep, run_sweeps, step
from bayesmix.gibbs.chain import Chain
from bayesmix.gibbs.steps import guided
from bayesmix.gibbs.steps.relocate import Relocation
from bayesmix.gibbs.steps.split_merge import SplitMerge
from bayesmix.gibbs.warm_up.guiding import make_guides
from bayesmix.gibbs.warm_up.placing import start_from_labels
from bayesmix.model.sampling.graph import find_roles
from bayesmix.model.sampling.reader import read_problem
from tests.gibbs import insides
from tests.gibbs.enumeration import cluster_count_error, compare, partitions, sample_partitions
from tests.gibbs.planting import plant
from tests.gibbs.scores import LIMIT
from tests.gibbs.small_tables import N_ROWS, POINTS, posterior_of, problem_of

PARTITIONS = np.array(
    [[0, 0, 0, 0, 0, 0, 0], [0, 0, 0, 1, 1, 2, 2], [0, 0, 1, 1, 1, 1, 1], [0, 1, 2, 3, 4, 5, 6]],
    dtype=np.int32,
)
EVERY_TASK = np.array(
    [
        (i, j, first, second)
        for i, j in combinations(range(N_ROWS), 2)
        for first, second in combinations(range(len(PARTITIONS)), 2)
        if any(each[i] != each[j] for each in PARTITIONS[[first, second]])
    ],
    dtype=np.int32,
)


def no_other_move(chain):
    others = SplitMerge, Relocation
    steps = [s for s in insides.without_row_pass(chain).steps if not isinstance(s.subject, others)]
    own = step(guided.follow_guides, chain.plan.guided)
    return Sweep(steps=tuple(own if s.subject is chain.plan.guided else s for s in steps))


def guided_alone(chain):
    chain.follow(guided.Guides(PARTITIONS, EVERY_TASK))
    chain.plan.guided.most_per_sweep = 4.0
    return no_other_move(chain)


def errors(name):
    drawn, exact = sample_partitions(problem_of(name), guided_alone, n=40_000), posterior_of(name)
    return compare(drawn, exact, N_ROWS), cluster_count_error(drawn, exact, N_ROWS)


SLOW = ["tied", "diagonal", "dynamic K", "pooled Student, blur and a hole"]


@pytest.mark.parametrize(
    "name", ["a cap that binds", "mixed", *(pytest.param(n, marks=pytest.mark.slow) for n in SLOW)]
)
def test_partitions_have_their_exact_probabilities(name):
    scores, count_error = errors(name)
    assert scores.worst < LIMIT, scores
    assert count_error < 0.03


@pytest.mark.slow
@pytest.mark.parametrize(
    "bug",
    [
        ("_attempt", "n_vacant + 1.0", "n_vacant + 2.0", ["follow_guides"]),
        ("_attempt", "+= _arrange(", "+= (not is_parted) * _arrange(", ["follow_guides"]),
    ],
    ids=["vacant slots", "no way back from a new division"],
)
def test_enumeration_catches_a_planted_bug(monkeypatch, bug):
    plant(monkeypatch, f"gibbs.steps.guided.{bug[0]}", *bug[1:])
    assert errors("a cap that binds")[0].worst > LIMIT


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["regressions", "known labels"])
def test_rows_share_a_component_as_often_as_under_plain_gibbs(kind):
    data, weights = (
        pd.DataFrame(POINTS, columns=["x", "y"]),
        {"max_clusters": 4, "concentration": 0.5},
    )
    if kind == "regressions":
        model = bm.mixture_of_regressions(data, "y", ["x"], **weights)
    else:
        known = pd.Series(["a", None, "a", None, None, "b", None])
        model = bm.sparse_mixture(data, known_labels=known, **weights)
    problem, (one, other) = read_problem(model, find_roles(model)), np.triu_indices(N_ROWS, 1)
    together = partitions(N_ROWS)[:, one] == partitions(N_ROWS)[:, other]
    runs = sample_partitions(problem, guided_alone), sample_partitions(problem, split_merge=False)
    batches = np.array([together[run].reshape(50, -1, len(one)).mean(axis=1) for run in runs])
    error = np.sqrt(batches.var(axis=1, ddof=1).sum(axis=0) / 50)
    assert (np.abs(np.subtract(*batches.mean(axis=1))) <= LIMIT * error).all()


def test_tasks_name_what_differs_between_partitions():
    three = np.repeat([0, 1, 2], 20)
    assert not len(make_guides([three, 2 - three]).tasks)
    joined = make_guides([three, np.minimum(three, 1)]).tasks
    assert len(joined) and (np.sort(three[joined[:, :2]]) == [1, 2]).all()
    shifted = np.repeat([0, 1, 2], [20, 28, 12])
    anew = make_guides([three, shifted]).tasks
    assert len(anew) and all((np.sort(p[anew[:, :2]]) == [1, 2]).all() for p in (three, shifted))


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.lists(st.integers(0, 4), min_size=12, max_size=12), min_size=1, max_size=14))
def test_the_first_guide_of_a_task_parts_its_rows(partitions):
    guides = make_guides(list(np.array(partitions)))
    for one, other, first, second in guides.tasks:
        assert first != second and guides.partitions[first, one] != guides.partitions[first, other]


def test_a_chain_takes_up_the_groups_that_another_has_found():
    groups = np.repeat([0, 1], [280, 20])
    rows = np.random.default_rng(0).normal(size=(300, 2)) + 9 * groups[:, None]
    chain = Chain(replace(problem_of("full"), rows=rows), np.random.SeedSequence(0))
    start_from_labels(chain, 0 * groups)
    run_sweeps(no_other_move(chain), 100)
    assert chain.get("sizes").max() == 300
    chain.follow(make_guides([0 * groups, groups]))
    run_sweeps(no_other_move(chain), 100)
    assert sorted(chain.get("sizes"))[-2:] == [20, 280]
