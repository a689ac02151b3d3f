"""What a worker keeps and does for the sampler.

Workers send only the change in the tally, so they must remember each row's label. Dask knows
nothing of that: a segment that it has computed again, or copied, has forgotten. But labels are a
function of the last request alone, so answering that request again restores them exactly.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayesmix.compiled.rows import NO_VALUES
from bayesmix.dask.half_sweeps import Request, RowHalf
from bayesmix.families.base.gibbs import part_of
from bayesmix.gibbs.packing import PackedRows, pack
from bayesmix.gibbs.problem import Problem
from bayesmix.support.arrays import Floats


@dataclass(frozen=True)
class Plan:
    """What all segments share. The problem holds no rows."""

    problem: Problem
    stand_ins: PackedRows  # they give the origin
    seeds: tuple[int, ...]  # one per chain

    def segment(self, values: Floats, weights: None, first_row: int) -> "Segment":
        if self.problem.source:
            values = self.problem.source.to_sampled(values)[0]
        packed = pack(replace(self.problem, rows=values), like=self.stand_ins)
        return Segment(self, packed, first_row)


@dataclass(frozen=True)
class Answer:
    """Over (segment, chain), and for the changes then over `slots` and the statistics."""

    slots: NDArray[np.intp]
    changes: Floats
    log_likelihoods: Floats


class Segment:
    def __init__(self, plan: Plan, packed: PackedRows, first_row: int) -> None:
        self.plan, self.packed, self.first_row = plan, packed, first_row
        self.chains: list[RowHalf] = []
        self._sweep = -2  # the last one answered

    def advance(
        self, sweep: int, requests: Sequence[Request], earlier: Sequence[Request] | None
    ) -> bool:
        """Answer a sweep's requests. False if that takes a past which the segment has lost."""
        if sweep == 0:
            self._start(requests)
        elif self._sweep == sweep - 1:
            self._answer(requests)
        elif self._sweep != sweep:
            if earlier is None or self.packed.states:
                return False
            self._start(earlier)
            self._answer(requests)
        self._sweep = sweep
        return True

    def _start(self, requests: Sequence[Request]) -> None:
        plan = self.plan
        self.chains = [RowHalf(plan.problem, s, self.packed, self.first_row) for s in plan.seeds]
        self._answer(requests, is_first=True)

    def _answer(self, requests: Sequence[Request], is_first: bool = False) -> None:
        for chain, request in zip(self.chains, requests, strict=True):
            chain.answer(request, is_first)

    def census(self) -> list[Any]:
        """Each family's."""
        return [
            part_of(family).census(family, self.packed.strips[:, family.columns.span], NO_VALUES)
            for family in self.plan.problem.layout.families
        ]

    def __reduce__(self) -> tuple[Any, ...]:
        return Segment, (self.plan, self.packed, self.first_row)


def answer(
    segments: Sequence[Segment],
    sweep: int,
    requests: Sequence[Request],
    earlier: Sequence[Request] | None,
) -> Answer | None:
    if not all(segment.advance(sweep, requests, earlier) for segment in segments):
        return None
    changes = np.array([[chain.change for chain in each.chains] for each in segments])
    slots = np.flatnonzero(changes.any(axis=(0, 1, 3)))
    log_likelihoods = [[chain.log_likelihood for chain in each.chains] for each in segments]
    return Answer(slots, changes[:, :, slots], np.array(log_likelihoods))
