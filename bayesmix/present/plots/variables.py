"""A fit's columns as axes of a plot, and the rows to draw on them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from matplotlib.axes import Axes

from bayesmix.data.frames import find_columns
from bayesmix.data.recodings import OwnValue
from bayesmix.data.recording import Recording
from bayesmix.data.screening.tally import Tally
from bayesmix.data.table import Table
from bayesmix.families.base.draws import FamilyDraws
from bayesmix.present.any_result import Clustering
from bayesmix.present.plots.canvas import (
    GREY,
    VERBATIM,
    name_ticks,
    number_axis,
    shortened,
    whole_ticks,
)
from bayesmix.support.arguments import whole_number
from bayesmix.support.arrays import Floats, Integers

_FEWEST_PER_CLUSTER = 5
_JITTER = 0.3


@dataclass(frozen=True)
class Variable:
    """One modelled column of a fit."""

    fit: Clustering
    name: str
    longest_name: ClassVar[int] = 36

    @property
    def table(self) -> Table:
        return self.fit.table

    @cached_property
    def position(self) -> int:
        return self.table.schema.columns.index(self.name)

    @cached_property
    def part(self) -> FamilyDraws:
        """Its family's."""
        parts = self.fit._clusters.draws.parts
        return next(part for part in parts if self.position < part.family.columns.span.stop)

    @property
    def column(self) -> int:
        """Its position among its family's columns."""
        return self.position - self.part.family.columns.start

    @cached_property
    def recording(self) -> Recording:
        """A plain one, unless the column is continuous."""
        return self.table.schema.recordings.get(self.name, Recording())

    @property
    def numbers(self) -> Floats:
        return self.table.values[:, self.position]

    @cached_property
    def values(self) -> Floats:
        """Places on the axis. Answers stand at their positions, and angles within one turn."""
        if self.recording.levels:
            return self.recording.positions(self.numbers) + 0 * self.numbers
        return self.recording.record(self.numbers) if self.recording.period else self.numbers

    @property
    def own_values(self) -> list[tuple[float, "Variable"]]:
        """Those with a probability of their own, and the columns that say which rows have them."""
        return [
            (each.value, Variable(self.fit, each.indicator))
            for each in self.table.schema.recodings
            if isinstance(each, OwnValue) and each.name == self.name
        ]

    @cached_property
    def places(self) -> Floats:
        """`values`, with those that are no measurements."""
        places = self.values
        for value, indicator in self.own_values:
            places = np.where(indicator.numbers == 1, value, places)
        return places

    @property
    def is_continuous(self) -> bool:
        return not (self.part.is_discrete or self.recording.levels)

    @property
    def levels(self) -> tuple[Any, ...]:
        """Empty unless the column is categorical or ordinal."""
        return self.recording.levels or self.part.levels(self.column)

    @cached_property
    def tally(self) -> Tally:
        """Without gross outliers, which would squeeze all other rows into a dot."""
        tally = Tally.of(self.values, self.table.weights)
        return tally if self.levels or self.recording.period else tally.inliers()

    @property
    def limits(self) -> tuple[float, float]:
        if self.levels:
            return -0.6, len(self.levels) - 0.4
        margin = 0.08 * self.tally.span + (0 if self.is_continuous else 0.6)
        margin = max(margin, 0.6 * self.step) or 1.0
        ends = [*self.tally.values[[0, -1]], *(value for value, _ in self.own_values)]
        return min(ends) - margin, max(ends) + margin

    @property
    def step(self) -> float:
        """The distance between possible values, where they are few enough to pile up."""
        return 1.0 if self.levels else self.part.step(self.column)

    def beyond(self) -> np.ndarray:
        """Which rows lie outside the limits."""
        return (self.values < self.limits[0]) | (self.values > self.limits[1])

    def coordinates(self, rows: Integers) -> Floats:
        """Where to draw these rows, with equal values spread out."""
        rng = np.random.default_rng(self.position)
        return self.places[rows] + self.step * rng.uniform(-_JITTER, _JITTER, len(rows))

    def mark(self, ax: Axes, side: str, small: bool = False) -> None:
        """Give the "x" or "y" axis this variable's name, limits and ticks."""
        axis = ax.xaxis if side == "x" else ax.yaxis
        name = shortened(self.name, 18 if small else self.longest_name)
        if self.levels:
            names = [shortened(level, 12) for level in self.levels] if small else self.levels
            name_ticks(axis, names, *((8, 18) if small else (24, 50)))
            axis.set_label_text(name, **VERBATIM)
        else:
            number_axis(axis, name, self.limits, 3 if small else 7)
            if not self.is_continuous:
                whole_ticks(axis, 4 if small else 8)
        for limit in (self.recording.lower, self.recording.upper):
            if limit is not None:
                (ax.axvline if side == "x" else ax.axhline)(limit, color=GREY, ls=":", lw=0.8)
        (ax.set_xlim if side == "x" else ax.set_ylim)(self.limits)


def named(fit: Clustering, names: Any, argument: str) -> list[str]:
    """The modelled columns that an argument refers to."""
    return find_columns(names, fit.schema.columns, argument)


def drawn_rows(fit: Clustering, max_rows: int) -> Integers:
    """A repeatable sample in random order, in which a row of weight w stands for w rows.

    A few rows are added for any cluster so small that the sample would hide it.
    """
    rows = fit.table.sample_rows(whole_number("max_rows", max_rows, 1), np.random.default_rng(0))
    labels = fit.labels.to_numpy()
    sizes = np.bincount(labels[rows], minlength=fit.n_clusters)
    for cluster in np.flatnonzero(sizes < _FEWEST_PER_CLUSTER):
        members = np.flatnonzero((labels == cluster) & (fit.table.row_weights > 0))
        rows = np.append(rows, np.setdiff1d(members[:_FEWEST_PER_CLUSTER], rows))
    return rows
