"""A row of weight w is w rows, however it is stored."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

from bayesmix.compiled.jit import entry
from bayesmix.compiled.lanes import LANES
from bayesmix.compiled.rows import Block, copy_whole_row
from bayesmix.compiled.sweep import Sweep, run_sweeps, step
from bayesmix.gibbs.chain import Chain
from bayesmix.gibbs.packing import pack
from bayesmix.gibbs.warm_up.placing import start_from_labels
from tests.gibbs import insides
from tests.gibbs.enumeration import compare, exact_posterior, sample_partitions
from tests.gibbs.generative import Story
from tests.gibbs.planting import plant
from tests.gibbs.scores import LIMIT
from tests.gibbs.small_tables import N_ROWS, TABLES

COPIES = np.array([3, 0, 1, 1, 0, 0, 2])
slow = pytest.mark.slow


@entry
def _pool_parcels(block: Block) -> None:
    """Without a hard pass, splits would soon leave every copy in a parcel of its own."""
    rows = block.rows
    for row in range(rows.n_rows - 1, rows.n_stored - 1, -1):
        for twin in range(row):
            if rows.sources[twin] == rows.sources[row] and rows.labels[twin] == rows.labels[row]:
                rows.n_rows = last = rows.n_rows - 1
                rows.weights[twin] += rows.weights[row]
                copy_whole_row(rows, last, rows, row)
                rows.sources[row], rows.labels[row] = rows.sources[last], rows.labels[last]
                rows.weights[row] = rows.weights[last]
                rows.labels[last], rows.weights[last] = -1, 0.0
                break


def moves_alone(chain):
    pool = step(_pool_parcels, chain.allocation.blocks[0])
    return Sweep(steps=(pool, *insides.without_row_pass(chain).steps))


def moves_from_a_sample(chain):
    chain.launch.sample_size = 1
    return moves_alone(chain)


SAMPLERS = {
    "Gibbs": {"split_merge": False},
    "moves": {"steps": moves_alone},
    "moves from a sample": {"steps": moves_from_a_sample},
    "both": {},
}


def error_against_enumeration(name, sampler, posteriors={}):  # noqa: B006
    story, rows = TABLES[name]
    if name not in posteriors:
        posteriors[name] = exact_posterior(story, rows.repeat(COPIES, axis=0))
    problem = story.problem(rows, row_weights=COPIES)
    assert pack(problem).n_rows == 4
    drawn = sample_partitions(problem, **SAMPLERS[sampler], n=60_000)
    assert len(np.unique(drawn)) > 100
    return compare(drawn, posteriors[name], N_ROWS).worst


@pytest.mark.parametrize(
    ("name", "sampler"),
    [
        *(("sparse", "Gibbs"), ("one variable", "moves from a sample"), ("dynamic K", "both")),
        *(pytest.param("Student", sampler, marks=slow) for sampler in ("Gibbs", "moves")),
        pytest.param("pooled Student, blur and a hole", "both", marks=slow),
    ],
)
def test_the_copies_have_the_exact_posterior_of_the_expanded_table(name, sampler):
    assert error_against_enumeration(name, sampler) < LIMIT


@slow
@pytest.mark.parametrize(
    ("sampler", "bug"),
    [
        ("Gibbs", ("draw_scales", "copies * (0.5 * (nu + r)))", "splat(0.5 * (nu + r))) * copies")),
        ("moves", ("part_scales", "n_one * shape", "0.2 * n_one * shape")),
    ],
    ids=["one scale for a parcel", "scales parted unevenly"],
)
def test_a_planted_bug_is_caught(monkeypatch, sampler, bug):
    plant(monkeypatch, f"families.gaussian.gibbs.tails.{bug[0]}", *bug[1:])
    assert error_against_enumeration("Student", sampler) > LIMIT


def test_copies_are_dealt_by_a_multinomial_even_to_slots_that_are_scored_late():
    rows, copies = np.linspace(-2, 2, 40)[:, None], np.resize([1, 7, 300, 10**5, 10**11], 40)
    problem = Story(r=1, max_clusters=6).problem(rows, row_weights=copies)
    chain = Chain(problem, np.random.SeedSequence(0))
    means, weights = (
        np.array([-1, 1, 0, 2, -2, 0.5]),
        np.array([0.6, 0.39, 9e-3, 1e-3, 1e-6, 1e-12]),
    )
    start_from_labels(chain, np.arange(40) % 2)
    chain.update({"means": means[:, None], "precisions": 1.0, "log_weights": np.log(weights)})
    run_sweeps(chain.plan.before_rows, 1)
    counts, parcels = np.zeros((400, 40, 6)), chain.allocation.rows
    for table in counts:
        run_sweeps(Sweep(steps=(chain.plan.row_steps[0][-1],)), 1)
        n = parcels.n_rows
        table[parcels.sources[:n], parcels.labels[:n]] = parcels.weights[:n]
    assert (counts.sum(axis=2) == copies).all()
    chances = special.softmax(np.log(weights) + stats.norm.logpdf(rows, means), axis=1)
    sums = stats.binom(400 * copies[:, None], chances)
    tails = np.minimum(sums.cdf(counts.sum(axis=0)), sums.sf(counts.sum(axis=0) - 1))
    assert tails.min() > 1e-6
    variances = sums.var() / 400
    ratios = (counts.var(axis=0, ddof=1) / variances)[variances > 5]
    assert abs(ratios.mean() - 1) < LIMIT * np.sqrt(2 / 400 / len(ratios))


def test_only_rows_with_latent_cells_are_expanded():
    rows = np.array([[0, 1], [np.nan, 2], [3, 4], [5, 6]])
    packed = pack(Story().problem(rows, row_weights=np.array([10**12, 3, 0, 2])))
    assert_array_equal(packed.copies, [10**12, 1, 1, 1, 2])
    assert pack(Story().problem(rows, row_weights=np.array([1, 1, 0, 2]))).copies is None


@settings(max_examples=12, derandomize=True, deadline=None)
@given(
    seed=st.integers(0, 1000),
    n_rows=st.sampled_from([3, LANES - 1, LANES, 70]),
    heaviest=st.sampled_from([1, 5, 10**6]),
    has_holes=st.booleans(),
)
def test_the_tally_is_that_of_the_weighted_rows(seed, n_rows, heaviest, has_holes):
    """A heaviest row of 1 stands for survey weights."""
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(n_rows, 2)) + 4 * rng.integers(2, size=(n_rows, 1))
    copies = rng.integers(1, heaviest + 1, n_rows)
    if has_holes:
        rows[0, 0], copies[0] = np.nan, 2
    problem = Story().problem(rows, row_weights=copies)
    if heaviest == 1:
        problem = replace(problem, row_powers=rng.lognormal(0, 2, n_rows))
    chain = Chain(problem, np.random.SeedSequence(seed))
    start_from_labels(chain, np.zeros(chain.packed.n_rows, dtype=np.int64))
    chain.sweep(40)
    state, n = chain.allocation, chain.allocation.rows.n_rows
    labels, weights = state.rows.labels[:n], state.rows.weights[:n]
    weights = weights if len(weights) else np.ones(n)
    cells = state.rows.values.mT.reshape(-1, 2)[:n]
    each = insides.row_statistics(problem, cells, insides.anchors_of(chain)[labels])
    expected = (np.eye(problem.layout.n_slots)[labels].T * weights) @ each
    assert_array_equal(state.tally[: len(expected), 0], expected[:, 0])
    assert_allclose(insides.folded(problem, state.tally), expected, atol=1e-8 * weights.sum())
    powers = 1 if problem.row_powers is None else problem.row_powers
    assert weights.sum() == pytest.approx((copies * powers).sum())
