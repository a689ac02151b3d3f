"""Whether a table is reduced, and to which axes.

1. Standardise. A gross outlier counts as missing, missing cells are filled from the leading axes,
   and each row is cut to the median length: no typo, block of gaps or far row should make an axis.
2. Count the principal axes above the Marchenko-Pastur edge, since noise gives none larger.
3. Keep a multimodal column that those do not explain as an axis of its own, since principal axes
   miss a few telling columns among hundreds.
4. Divide each column by the spread that the axes leave, and find the axes again. The noise is then
   alike in all columns.
"""

from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from scipy.linalg import eigh

from bayesmix.data.axes.modes import multimodal_columns
from bayesmix.data.axes.projection import Projection
from bayesmix.data.scales import measure
from bayesmix.data.schema import CONTINUOUS
from bayesmix.data.screening.tally import distinct_rows
from bayesmix.data.table import Table
from bayesmix.support.arguments import whole_number
from bayesmix.support.arrays import Floats
from bayesmix.support.limits import require_memory

_MOST_AXES, _NEVER_WIDE, _ROWS_PER_COLUMN = 40, 12, 3
# The axes are found on a sample of this many rows, or more if they hold fewer than these cells.
_SAMPLE_ROWS, _SAMPLE_CELLS = 1500, 3_000_000
_FILLING_ROUNDS = 12
# Shares of a column's variance.
_LEAST_NOISE, _EXPLAINED, _NEGLIGIBLE = 0.02, 0.8, 1e-10
_MOST_CANDIDATES = 200


class AxisChoice(NamedTuple):
    n_axes: int | None  # None if the table is not wide
    reason: str


def choose_axes(table: Table) -> AxisChoice:
    """What `axes="auto"` does with this table, and why."""
    r = len(table.schema.continuous)
    if r <= _NEVER_WIDE:
        return AxisChoice(None, "the continuous columns are few")
    if any(recording.period for recording in table.schema.recordings.values()):
        return AxisChoice(None, "an angle cannot be mixed with other columns")
    search = _search(table)
    if r <= min(_MOST_AXES, search.n_distinct // _ROWS_PER_COLUMN):
        return AxisChoice(None, "there are rows enough for every column")
    n_axes = min(max(max(search.n_strong, 1) + len(search.own), 2), search.most, search.rank)
    reason = (
        f"{r:,} columns are too many to model one by one on {table.n_rows:,} rows, and "
        f"{search.n_strong} of their principal axes stand out from noise"
    )
    if own := [repr(table.schema.continuous[j]) for j in search.own[: n_axes - 1]]:
        reason += f"; multimodal, and so kept as axes of their own: {', '.join(own)}"
    return AxisChoice(n_axes, reason)


def find_projection(table: Table, axes: Any) -> Projection | None:
    """For the constructors' argument `axes`."""
    if isinstance(axes, str | bool | np.bool_):
        if axes not in ("auto", False):
            raise ValueError(f"axes must be a number of axes, 'auto' or False, not {axes!r}.")
        axes = choose_axes(table).n_axes if axes else None
    if axes is None:
        return None
    n_axes, r = whole_number("axes", axes, 1), len(table.schema.continuous)
    if n_axes >= r:
        raise ValueError(f"axes must be fewer than the {r:,} continuous columns, not {n_axes:,}.")
    return _search(table).projection(n_axes)


class _Search:
    """A table's distinct rows, so that weights and copies give the same axes."""

    def __init__(self, table: Table) -> None:
        cells = table.values[:, table.schema.of(CONTINUOUS).span]
        rows, repeats = distinct_rows(list(cells.T), table.weights)
        self.n_distinct = len(rows)
        self._resolution = np.array([each.spacing for each in table.schema.recordings.values()])
        chosen = slice(max(_SAMPLE_ROWS, _SAMPLE_CELLS // cells.shape[1]))
        what = f"Finding the axes of {cells.shape[1]:,} columns"
        require_memory(56.0 * len(rows[chosen]) * cells.shape[1], what, "Use fewer columns.")
        scales, sample = measure(table), cells[rows[chosen]]
        self._centres, self._scales = scales.mean, np.sqrt(scales.variance)
        # A gross outlier in a column counts as missing here.
        seen = (sample >= scales.lowest) & (sample <= scales.highest)
        used = seen.any(axis=1)
        self._rows = np.where(seen, (sample - self._centres) / self._scales, np.nan)[used]
        self._shares = repeats[chosen][used] / repeats[chosen][used].sum()
        self._n = 1 / float(self._shares @ self._shares) + 1e-6
        n = len(self._rows)
        # With more axes than this for the rows, a mixture no longer finds plain groups.
        self.most = min(max(n // 10, min(n // 5, 5), 2), _MOST_AXES, cells.shape[1] - 1)
        self._found: dict[int, Projection] = {}

    @cached_property
    def _filled(self) -> Floats:
        """Missing cells come from the axes, the strongest first, so that gaps form no axis."""
        missing = np.isnan(self._rows)
        rows = np.where(missing, 0, self._rows)
        for turn in range(_FILLING_ROUNDS * bool(missing.any())):
            variances, axes, total = self._principal(rows, self.most)
            least = max(self._edge(total, 0), variances[0] / 2 ** (turn + 1))
            kept = 1 - least / np.maximum(variances, least)
            np.copyto(rows, (rows @ axes * kept) @ axes.T, where=missing)
        return rows

    @cached_property
    def _spectrum(self) -> tuple[Floats, Floats, Floats]:
        return self._principal(self._filled, self.most)

    @property
    def rank(self) -> int:
        return len(self._spectrum[0])

    @cached_property
    def n_strong(self) -> int:
        """The axes above the largest that noise gives; then those above the noise that is left."""
        variances, _, total = self._spectrum
        first = int((variances > self._edge(total, 0)).sum())
        return int((variances > self._edge(total.sum() - variances[:first].sum(), first)).sum())

    @cached_property
    def own(self) -> list[int]:
        """The multimodal columns that the strong axes and each other do not explain."""
        rows, roots = self._filled, np.sqrt(self._shares)[:, None]
        own: list[int] = []
        known = np.c_[np.ones(len(rows)), rows @ self._spectrum[1][:, : self.n_strong]] * roots
        basis = np.linalg.qr(known)[0]
        for j in islice(multimodal_columns(self._rows), _MOST_CANDIDATES):
            column = rows[:, j] * roots[:, 0]
            left = column - basis @ (column @ basis)
            if left @ left > (1 - _EXPLAINED) * (column @ column) and len(own) < self.most // 2:
                own.append(j)
                basis = np.c_[basis, left / np.linalg.norm(left)]
        return own

    def projection(self, n_axes: int) -> Projection:
        if n_axes not in self._found:
            self._found = {n_axes: self._project(n_axes)}
        return self._found[n_axes]

    def _project(self, n_axes: int) -> Projection:
        own, r = self.own[: n_axes - 1], len(self._scales)
        others, count = np.delete(np.arange(r), own), n_axes - len(own)
        rows = self._filled[:, others]
        # Scaled by their noise, the columns that the axes explain best count most.
        # Doing this twice would let weak axes settle on single columns.
        variances, axes, total = self._principal(rows, count)
        left = total - np.square(axes) @ variances
        noise = np.sqrt(np.maximum(left, _LEAST_NOISE * np.maximum(total, 0.1)))
        rows = rows / noise
        axes = self._principal(rows, count)[1]
        pull = self._shares * self._caps(rows)
        centre = pull @ rows / pull.sum()
        if axes.shape[1] < count:
            most = axes.shape[1] + len(own)
            raise ValueError(f"axes is {n_axes}, but the rows vary in only {most} directions.")
        rows -= centre
        scores = rows @ axes
        left = np.square(rows - scores @ axes.T) * ~np.isnan(self._rows[:, others])
        left = left.sum(axis=1) / np.maximum((~np.isnan(self._rows[:, others])).sum(axis=1), 1)
        # In their own axes, these rows have used up some of their noise.
        freedom = max(1 - (count + 1) / self._n, 0.1) * (1 - count / len(others))
        unit = np.sqrt(max(np.median(left) / freedom, _NEGLIGIBLE))

        centres, scales, loadings = self._centres.copy(), self._scales.copy(), np.zeros((r, n_axes))
        centres[others] += centre * noise * scales[others]
        scales[others] *= unit * noise
        loadings[others, :count], loadings[own, count:] = axes, np.eye(len(own))
        variances = np.r_[
            np.maximum(pull @ np.square(scores / unit) / pull.sum(), 1), [1] * len(own)
        ]
        resolution = np.r_[np.zeros(count), self._resolution[own] / scales[own]]
        return Projection(centres, scales, loadings, variances, resolution)

    def _edge(self, variances: Any, n_used: int) -> float:
        """Marchenko and Pastur's largest variance, for noise with this sum of variances."""
        n, r = max(self._n - 1 - n_used, 1), len(self._scales) - n_used
        return float(np.sum(variances)) * (1 / np.sqrt(n) + 1 / np.sqrt(r)) ** 2

    def _caps(self, rows: Floats) -> Floats:
        """Factors that cut the longer rows to the median length, so that none makes an axis."""
        lengths = np.linalg.norm(rows - self._shares @ rows, axis=1) + _NEGLIGIBLE
        return np.minimum(np.median(lengths) / lengths, 1)

    def _principal(self, rows: Floats, count: int) -> tuple[Floats, Floats, Floats]:
        """At most `count` falling variances, their axes, and each column's variance."""
        caps = self._caps(rows)
        pull = self._shares * caps
        points = (rows - pull @ rows / pull.sum()) * (caps * np.sqrt(self._shares))[:, None]
        is_wide, size = len(points) < points.shape[1], min(points.shape)
        products = points @ points.T if is_wide else points.T @ points
        variances, axes = eigh(products, subset_by_index=(max(size - count, 0), size - 1))
        kept = np.flatnonzero(variances > _NEGLIGIBLE * variances[-1])[::-1]
        variances, axes = variances[kept], axes[:, kept]
        axes = np.linalg.qr(points.T @ axes)[0] if is_wide else axes
        axes *= np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(len(kept))])
        return variances, axes, np.square(points).sum(axis=0)


# A table's axes are asked for again with each cap on its components that is tried.
_SEARCHES: WeakKeyDictionary[Table, _Search] = WeakKeyDictionary()


def _search(table: Table) -> _Search:
    if table not in _SEARCHES:
        _SEARCHES[table] = _Search(table)
    return _SEARCHES[table]
