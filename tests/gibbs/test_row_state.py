"""State that a family keeps for each row goes wherever the row goes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

from bayesmix.data.schema import Columns
from bayesmix.families.base.spec import Layout
from bayesmix.gibbs.chain import Chain
from bayesmix.gibbs.packing import pack
from bayesmix.gibbs.problem import Problem
from bayesmix.gibbs.warm_up.placing import start_from_chain
from bayesmix.gibbs.warm_up.stages import warm_up
from tests.gibbs import enumeration, insides
from tests.gibbs.frailty import Frailty
from tests.gibbs.generative import Story
from tests.gibbs.scores import LIMIT

WEIGHTS = Story(r=0, fixed={"concentration": 0.4})


def problem_of(durations):
    layout = Layout((Frailty(Columns("durations", ("y",), (None,))),), WEIGHTS.max_clusters)
    given, free = {"concentration": np.array(0.4)}, frozenset({"log_weights", "hazards"})
    return Problem(durations[:, None], layout, given, free)


def frailties(chain):
    return chain.state_columns.ravel()[: chain.packed.n_rows]


@pytest.fixture
def chain():
    rng = np.random.default_rng(0)
    hazards = rng.choice([0.05, 5], 6000) * rng.gamma(3, 1 / 3, 6000)
    chain = Chain(problem_of(rng.exponential(1 / hazards)), np.random.SeedSequence(0))
    warm_up(chain)
    chain.sweep(5)
    return chain


def test_the_sweep_with_splits_and_merges_is_exact():
    durations, hazards = np.array([0.02, 0.1, 0.4, 1, 2.5, 9, 30]), np.geomspace(1e-5, 50, 2000)
    # With the frailty integrated out, a duration is Lomax.
    logs = stats.lomax.logpdf(durations[:, None], 3, scale=3 / hazards)
    log_prior = special.log_softmax(stats.gamma.logpdf(hazards, 2, scale=0.5) + np.log(hazards))
    blocks = enumeration.partitions(7)[:, None] == np.arange(7)[:, None]
    evidence = special.logsumexp(blocks @ logs + log_prior, axis=-1).sum(axis=1)
    exact = special.softmax(evidence + enumeration.log_partition_prior(WEIGHTS, blocks.sum(axis=2)))
    drawn = enumeration.sample_partitions(problem_of(durations), insides.without_hard_pass)
    scores = enumeration.compare(drawn, exact, 7)
    assert scores.worst < LIMIT, scores
    assert enumeration.cluster_count_error(drawn, exact, 7) < 0.03


def test_the_tally_follows_the_state_through_the_warm_up(chain):
    exposures = np.bincount(
        insides.labels_of(chain), frailties(chain) * chain.problem.rows[:, 0], 4
    )
    assert frailties(chain).std() > 0.3
    assert_allclose(chain.allocation.tally[:4, 1], exposures, atol=1e-6)


def test_siblings_take_the_state_of_their_rows(chain):
    rows, twin = np.arange(5, 6000, 7), chain.sibling()
    assert_array_equal(frailties(chain.on_rows(rows)), frailties(chain)[rows])
    start_from_chain(twin, chain)
    assert_array_equal(frailties(twin), frailties(chain))


def test_rows_held_apart_from_the_parameters_keep_their_state(chain):
    half_sweeps = pytest.importorskip("bayesmix.dask.half_sweeps")
    problem, stand_ins = chain.problem, chain.packed.blank(4)
    client = half_sweeps.ParameterHalf(chain, stand_ins, 0, 6000)
    packed = pack(problem, like=stand_ins)
    worker = half_sweeps.RowHalf(problem, 0, packed, 0)
    for sweep in range(5):
        worker.answer(client.request(), sweep == 0)
        client.finish(worker.change, worker.log_likelihood, range(0))
    exposures = np.bincount(insides.labels_of(worker), frailties(worker) * problem.rows[:, 0], 4)
    assert frailties(worker).std() > 0.3
    assert_allclose(client.allocation.tally[:4, 1], exposures, atol=1e-6)
