"""EM with the E step on the workers. They keep nothing but the rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from bayesmix.dask.partitions import Partitions
from bayesmix.dask.workers import Workers
from bayesmix.data.schema import Schema
from bayesmix.em.engine import Engine, Parameters
from bayesmix.em.prior import Prior
from bayesmix.em.rows import Floats, Prepared, Strips, lay_out
from bayesmix.families.gaussian.structures import Structure

Task = Callable[[Engine, Parameters], Any]


@dataclass(frozen=True, eq=False)
class _Segment:
    strips: Strips

    def __sizeof__(self) -> int:
        return self.strips.values.nbytes


def prepare(rows: Prepared, partitions: Partitions, schema: Schema) -> Prepared:
    """Keep the sample for finding starts, and send all else that EM does to the workers."""
    workers = Workers(partitions, schema, partial(_segment, rows.origin), 8 * rows.n_variables)
    none = lay_out(np.zeros((1, rows.n_variables)), rows.origin, np.zeros(1, dtype=np.int64))
    strips = replace(none, total_weight=sum(workers.ask_shares(_count)), elsewhere=_Passes(workers))
    return replace(rows, strips=strips)


def _segment(origin: Floats, values: Floats, weights: None, first_row: int) -> _Segment:
    values = values[:, : len(origin)]
    blank = np.isnan(values).all(axis=1)
    return _Segment(lay_out(values, origin, np.where(blank, 0, 1) if blank.any() else None))


def _count(segments: Sequence[_Segment]) -> float:
    return sum(segment.strips.total_weight for segment in segments)


@dataclass(frozen=True)
class _Passes:
    """An `Engine`'s passes over the rows. Each segment makes them with an engine of its own."""

    workers: Workers

    def expect(self, engine: Engine) -> None:
        engine.block.log_likelihood = 0.0
        for tally, log_likelihood in self._ask(_expect, engine, engine.parameters()):
            engine.block.tally += tally
            engine.block.log_likelihood += log_likelihood

    def log_certainty(self, engine: Engine, parameters: Parameters) -> float:
        return sum(self._ask(Engine.log_certainty, engine, parameters))

    def _ask(self, task: Task, engine: Engine, parameters: Parameters) -> list[Any]:
        scales = replace(engine.rows, strips=None, sample=None)  # type: ignore[arg-type]
        shares = self.workers.ask_shares(
            _on_each, task, scales, engine.structure, engine.prior, parameters
        )
        return [answer for share in shares for answer in share]


def _on_each(
    segments: Sequence[_Segment],
    task: Task,
    scales: Prepared,
    structure: Structure,
    prior: Prior | None,
    parameters: Parameters,
) -> list[Any]:
    n_components = len(parameters.weights)
    return [
        task(Engine(scales, segment.strips, structure, n_components, prior), parameters)
        for segment in segments
    ]


def _expect(engine: Engine, parameters: Parameters) -> tuple[Floats, float]:
    engine.load(parameters)
    engine.expect()
    return engine.block.tally, engine.block.log_likelihood
