"""The partitions that a chain visits, against all 877 partitions of seven rows."""

import pytest

from tests.gibbs import insides
from tests.gibbs.enumeration import cluster_count_error, compare, sample_partitions
from tests.gibbs.scores import LIMIT
from tests.gibbs.small_tables import N_ROWS, TABLES, posterior_of, problem_of

SAMPLERS = {
    "Gibbs alone": {"split_merge": False},
    "split-merge alone": {"steps": insides.without_row_pass},
    "both": {},
}


@pytest.mark.parametrize("sampler", SAMPLERS)
@pytest.mark.parametrize("name", TABLES)
def test_partitions_have_their_exact_probabilities(name, sampler):
    drawn, exact = sample_partitions(problem_of(name), **SAMPLERS[sampler]), posterior_of(name)
    scores = compare(drawn, exact, N_ROWS)
    assert scores.worst < LIMIT, scores
    assert exact[drawn].min() > 0
    # A chain that hardly moved would have standard errors wide enough to excuse anything.
    assert cluster_count_error(drawn, exact, N_ROWS) < 0.03
