"""The partitions that a chain visits, against all 877 partitions of seven rows."""

import numpy as np
import pytest

from tests.gibbs import insides
from tests.gibbs.enumeration import (
    cluster_count_error,
    compare,
    events_of,
    exact_posterior,
    sample_partitions,
)
from tests.gibbs.scores import LIMIT
from tests.gibbs.small_tables import N_ROWS, TABLES, posterior_of, problem_of

SAMPLERS = {
    "Gibbs alone": {"split_merge": False},
    "split-merge alone": {"steps": insides.without_row_pass},
    "both": {},
}
QUICK = ("sparse", "mixed", "row weights", "pooled Student, blur and a hole")


@pytest.mark.parametrize(
    "sampler", [pytest.param(s, marks=() if s == "both" else pytest.mark.slow) for s in SAMPLERS]
)
@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=() if name in QUICK else pytest.mark.slow) for name in TABLES]
)
def test_partitions_have_their_exact_probabilities(name, sampler):
    drawn, exact = sample_partitions(problem_of(name), **SAMPLERS[sampler]), posterior_of(name)
    scores = compare(drawn, exact, N_ROWS)
    assert scores.worst < LIMIT, scores
    assert exact[drawn].min() > 0
    # A chain that hardly moved would have standard errors wide enough to excuse anything.
    assert cluster_count_error(drawn, exact, N_ROWS) < 0.03


@pytest.mark.slow
@pytest.mark.parametrize("name", ["pooled", "Student", "pooled Student, blur and a hole"])
def test_a_sampled_oracle_errs_by_less_than_the_chains_that_it_judges(name):
    """Two of its runs differ by less than one standard error of two independent samples."""
    one, other = posterior_of(name), exact_posterior(*TABLES[name], seed=1)
    events = np.array(list(events_of(one, N_ROWS, 100_000).values()))
    p = events @ one
    assert (np.abs(events @ other - p) < np.sqrt(2 * p * (1 - p) / 100_000)).all()
