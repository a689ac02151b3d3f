"""An idle column that is spread evenly is blurred, so that its halves are not taken for groups."""

import numpy as np
import pytest

import bayesmix as bm
from bayesmix.data.flatness import flat_and_idle
from bayesmix.data.scales import measure
from bayesmix.families.tables import as_table

pytestmark = pytest.mark.filterwarnings("ignore::bayesmix.FitWarning")
N = 600


def is_found(*columns, weights=None):
    table = as_table(np.column_stack(columns), weights=weights)
    return flat_and_idle(table.values, measure(table))[0]


def test_even_spreads_are_found(rng):
    for flat in (rng.random(N), rng.integers(1, 13, N), rng.integers(18, 80, N)):
        assert is_found(flat, rng.normal(size=N))


def test_groups_are_not_taken_for_them(rng):
    flat, noise = rng.random(N), rng.normal(size=N)
    assert not is_found(rng.normal(3 * rng.integers(2, size=N)), noise)
    assert not is_found(rng.normal(6 * rng.integers(8, size=N)), noise)
    assert not is_found(flat, flat + noise / 2)
    assert not is_found(flat, np.cos(4 * np.pi * flat) + noise / 5)
    bins = np.linspace(0, 2, N)
    assert not is_found(bins, weights=np.rint(100 * np.sin(np.pi * bins) ** 2))


@pytest.mark.slow
def test_a_flat_column_divides_no_group(rng):
    rows = np.c_[rng.normal(5 * rng.integers(2, size=(2000, 1)), size=(2000, 2)), rng.random(2000)]
    options = {"draws": 60, "chains": 2, "cores": 1, "random_seed": 0, "progressbar": False}
    assert bm.fit(rows, **options).n_clusters == 2
