"""Under NUMBA_BOUNDSCHECK=1, an access planted just outside an array is caught."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numba import config

from bayesmix.compiled.jit import entry
from bayesmix.compiled.lanes import LANES, load, splat, store, total
from bayesmix.compiled.row_pass import add_row
from bayesmix.compiled.rows import new_block, new_mixture, new_rows, new_tally, to_strips
from bayesmix.compiled.vectors import add_scaled, dot, fill, set_scaled
from bayesmix.families.base.rows import new_densities
from tests.gibbs.generative import Story
from tests.gibbs.planting import plant
from tests.gibbs.twins import started_chain

checked = pytest.mark.skipif(not config.BOUNDSCHECK, reason="needs NUMBA_BOUNDSCHECK=1")
# Each reaches the end of `x`, which is LANES long, and then `beyond` further.
ACCESSES = {
    "load": lambda x, long, beyond: total(load(x, beyond)),
    "load before the start": lambda x, long, beyond: total(load(x, -beyond)),
    "store": lambda x, long, beyond: store(x, beyond, splat(1.0)),
    "dot": lambda x, long, beyond: dot(long, x, LANES + beyond),
    "add_scaled into": lambda x, long, beyond: add_scaled(x, 1.0, long, LANES + beyond),
    "set_scaled from": lambda x, long, beyond: set_scaled(long, 1.0, x, LANES + beyond),
    "fill": lambda x, long, beyond: fill(x, 1.0, LANES + beyond),
    "index": lambda x, long, beyond: x[LANES - 1 + beyond],
}


@checked
@pytest.mark.parametrize("name", ACCESSES)
def test_an_access_beyond_an_array_is_caught(name):
    access, long = entry(ACCESSES[name]), np.zeros(3 * LANES)
    access(long[LANES : 2 * LANES], long, 0)
    with pytest.raises(IndexError, match="out of bounds"):
        access(long[LANES : 2 * LANES], long, 1)


@checked
def test_a_slip_in_a_familys_kernel_stops_the_sweep(monkeypatch):
    plant(monkeypatch, "families.counts.rows.score", "load(column, 0)", "load(column, 1)")
    with pytest.raises(IndexError, match="out of bounds"):
        started_chain(Story(r=0, n_counts=1), 0).sweep()


@checked
def test_a_call_to_a_hook_that_is_not_set_is_caught():
    mixture = new_mixture(new_densities(Story(r=0, n_counts=1).layout.families, 1, adds=False), 1)
    block = new_block(new_rows(to_strips(np.ones((1, 1))), 1), mixture, new_tally(mixture))
    with pytest.raises(IndexError, match="hook is not set"):
        entry(lambda block: add_row(block, 0, 0, 1.0))(block)


@pytest.mark.skipif(config.BOUNDSCHECK, reason="the others run in this process")
def test_code_cached_without_checks_is_not_used_with_them():
    entry(ACCESSES["load"])(np.zeros(LANES), np.zeros(LANES), 0)
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", __file__, "-k", "load"],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"NUMBA_BOUNDSCHECK": "1"},
        capture_output=True,
        text=True,
    )
    assert "2 passed" in result.stdout, result.stdout + result.stderr
