"""State that a family keeps in further columns of each row lives on the workers."""

from collections import defaultdict

import dask.dataframe as dd
import numpy as np

import bayesmix as bm
from bayesmix.compiled.jit import entry
from bayesmix.compiled.sweep import step
from bayesmix.dask.half_sweeps import RowHalf
from bayesmix.families.base.gibbs import RowDraw, RowState
from bayesmix.families.counts.gibbs import PART
from tests.dask.examples import QUICK, before_trips, forget, mixed


class Ageing(RowDraw):
    column: int


@entry
def grow_older(draw: Ageing) -> None:
    values = draw.block.rows.state
    for strip in range(draw.block.first_strip, draw.block.last_strip):
        for lane in range(values.shape[2]):
            values[strip, draw.column, lane] += 1.0


class Age(RowState):
    """The number of sweeps that a row has been through."""

    n_columns = 1

    def start(self, rows, density, rng):
        rows.state[:, density.state_column] = 0.0

    def new_step(self, density, block):
        return step(grow_older, Ageing(block=block, column=density.state_column))


def test_row_state_lasts_through_a_run_and_its_loss_restarts_the_run(monkeypatch):
    ages, answer = defaultdict(list), RowHalf.answer

    def noting(self, *arguments):
        answer(self, *arguments)
        ages[self.allocation.rows.first_row] += np.unique(self.state_columns).tolist()

    monkeypatch.setattr(PART, "row_states", staticmethod(lambda *_: [Age()]))
    monkeypatch.setattr(RowHalf, "answer", noting)
    before_trips(monkeypatch, {12}, forget)
    rows = dd.from_pandas(mixed()[["a", "b", "n"]], npartitions=3)
    bm.sample(bm.sparse_mixture(rows, counts="n", max_clusters=5), cores=1, **QUICK | {"chains": 1})
    # The first round trip looks for unexplained rows, so ten sweeps come before the loss.
    assert ages == {first_row: [*range(1, 11), *range(1, 41)] for first_row in (0, 1500)}
