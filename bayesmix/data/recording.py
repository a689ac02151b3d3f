"""How a continuous column was written down, and so in which interval each cell's value lies."""

from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from bayesmix.data import cells
from bayesmix.support.arrays import Booleans, Floats

MOST_ANSWERS = 100
# The rows that an answer which nobody gave is taken to have, so that it has an interval.
_UNUSED_ANSWER = 0.25


class Recording(NamedTuple):
    """The detail of a Gaussian column. By default its cells are exact.

    Attributes
    ----------
    step : float
        The rounding step if it is coarse, else 0.
    lower, upper : float or None
        Limits. A cell at one means "this or beyond".
    period, start : float
        Of an angle: a full turn, else 0, and where the turn in which it is reported begins.
    levels : tuple
        Of an ordinal item: its answers in order. A cell holds the answer's entry in `numbers`.
    cuts : tuple of float
        The latent values that part each answer from the next.
    """

    step: float = 0.0
    lower: float | None = None
    upper: float | None = None
    period: float = 0.0
    start: float = 0.0
    levels: tuple[Any, ...] = ()
    cuts: tuple[float, ...] = ()

    @classmethod
    def of(cls, detail: Any) -> Self:
        """From the stored fields, or from a step alone."""
        if isinstance(detail, cls):
            return detail
        return cls(*detail) if isinstance(detail, tuple) else cls(float(detail))

    @classmethod
    def ordinal(cls, name: str, column: pd.Series, weights: Any = None) -> Self:
        """With cuts that make the column one Gaussian, until `data.cut_points` has its say."""
        uncut = cls(levels=_answers(name, column))
        if len(uncut.levels) < 2:
            return uncut
        return uncut.with_cuts(uncut.read(name, column), weights, np.zeros(1), np.ones(1))

    @classmethod
    def limited(cls, name: str, column: pd.Series, limits: Any, step: float = 0.0) -> Self:
        """`limits` is (lower, upper), of which one may be None or infinite."""
        lower, upper = _limits(name, limits)
        numbers = cells.as_numbers(name, column)
        for limit, sign, side in ((lower, -1, "lower"), (upper, 1, "upper")):
            if limit is None:
                continue
            if (beyond := sign * (_snapped(numbers, limit) - limit) > 0).any():
                problem = f"it is beyond the {side} limit of {limit:g}. Correct it or the limits."
                cells.refuse_cell(name, column, beyond, problem)
        return cls(float(step), lower, upper)

    @classmethod
    def circular(cls, name: str, column: pd.Series, period: Any, step: float = 0.0) -> Self:
        if (
            isinstance(period, bool)
            or not isinstance(period, Real)
            or not 0 < float(period) < np.inf
        ):
            raise ValueError(
                f"The period of {name!r} must be a positive number, such as 360, not {period!r}."
            )
        turn, numbers = float(period), cells.as_numbers(name, column)
        seen = numbers[~np.isnan(numbers)]
        least, most = (seen.min(), seen.max()) if len(seen) else (0.0, 0.0)
        reach = 1.001 * turn  # A period such as 2 pi may be rounded, and so may the cells.
        if most - least > reach and (beyond := np.abs(numbers) > reach).any():
            problem = f"the column spans more than its period of {turn:g}. Check the units."
            cells.refuse_cell(name, column, beyond, problem)
        start = float(least) if most > reach else -turn / 2 if least < 0 else 0.0
        return cls(float(step), period=turn, start=start)

    @property
    def is_limited(self) -> bool:
        return self.lower is not None or self.upper is not None

    @property
    def is_plain(self) -> bool:
        """Whether every cell is its value, give or take any rounding."""
        return not (self.levels or self.period or self.is_limited)

    @property
    def keyword(self) -> str:
        """The argument that declares such a column."""
        if self.is_plain:
            return "continuous"
        return "ordinal" if self.levels else "circular" if self.period else "limits"

    @property
    def spacing(self) -> float:
        """The usual distance between possible cells, if they are few enough to pile up; else 0."""
        return float(np.median(np.diff(self.numbers))) if self.cuts else self.step

    @property
    def limits(self) -> tuple[float, float]:
        """Infinite where there is none."""
        lower, upper = self.lower, self.upper
        return -np.inf if lower is None else lower, np.inf if upper is None else upper

    @property
    def is_coded(self) -> bool:
        """Whether the answers are anything but rising numbers, and so are held as codes from 0."""
        levels = self.levels
        return any(isinstance(level, str) for level in levels) or list(levels) != sorted(levels)

    @property
    def numbers(self) -> Floats:
        """What a table's values hold for each answer."""
        return np.array(range(len(self.levels)) if self.is_coded else self.levels, dtype=float)

    @property
    def midpoints(self) -> Floats:
        """Between the answers' numbers."""
        return (self.numbers[1:] + self.numbers[:-1]) / 2

    def with_cuts(self, given: Floats, weights: Any, means: Floats, sizes: Floats) -> Self:
        """Those that give each answer its share under a mixture of unit Gaussians.

        The latent scale then takes the answers' own mean and spread.
        """
        numbers, seen = self.numbers, ~np.isnan(given)
        weights = None if weights is None else np.asarray(weights, float)[seen]
        counts = np.bincount(self.positions(given[seen]), weights, len(numbers))
        shares = np.where(counts > 0, counts, _UNUSED_ANSWER)
        shares /= shares.sum()
        means = means - sizes @ means
        grid = np.linspace(means.min() - 8, means.max() + 6, 400)
        probits = ndtri(np.minimum(ndtr(grid[:, None] - means) @ sizes, 1 - 1e-15))
        cuts = np.interp(ndtri(shares.cumsum()[:-1]), probits, grid)
        mean = shares @ numbers
        scale = np.sqrt(shares @ (numbers - mean) ** 2 / (1 + sizes @ means**2))
        return self._replace(cuts=tuple((mean + scale * cuts).tolist()))

    def positions(self, numbers: Floats) -> Any:
        """Of the nearest answers."""
        return self.midpoints.searchsorted(numbers)

    def read(self, name: str, column: pd.Series) -> Floats:
        """A number beyond a limit is at that limit, and one that is no answer is the nearest."""
        if self.is_coded:
            return self._codes(name, column)
        return self.nearest(cells.as_numbers(name, column))

    def write(self, numbers: Floats) -> Any:
        if not self.is_coded:
            return numbers
        codes = np.nan_to_num(numbers, nan=-1).astype(np.int64)
        return pd.Categorical.from_codes(codes, list(self.levels), ordered=True)

    def check(self, name: str, numbers: Floats) -> None:
        """Refuse numbers that `read` could not have returned."""
        if (bad := np.abs(self.nearest(numbers) - numbers) > 0).any():
            lower, upper = self.limits
            allowed = f"lie between its limits, {lower:g} and {upper:g}"
            if self.levels:
                allowed = f"hold one of the answers {', '.join(f'{x:g}' for x in self.numbers)}"
            cells.refuse_cell(name, pd.Series(numbers), bad, f"it must {allowed}.")

    def nearest(self, numbers: Floats) -> Floats:
        """Among the answers, or within the limits."""
        if self.levels:
            return np.where(np.isnan(numbers), np.nan, self.numbers[self.positions(numbers)])
        for limit in (self.lower, self.upper):
            if limit is not None:
                numbers = _snapped(numbers, limit).clip(*self.limits)
        return numbers

    def is_bounded(self, numbers: Floats) -> Booleans:
        """Which cells have a probability, not a density: answers, and those at a limit."""
        lower, upper = self.limits
        return ~np.isnan(numbers) if self.levels else (numbers <= lower) | (numbers >= upper)

    def intervals(self, numbers: Floats) -> tuple[Floats, Floats]:
        """The ends between which each cell's value lies, but for an angle's turns; or NaN."""
        if self.levels:
            ends, places = np.r_[-np.inf, self.cuts, np.inf], self.positions(numbers)
            return ends[places] + 0 * numbers, ends[places + 1] + 0 * numbers
        lower, upper = self.limits
        lows = np.where(numbers <= lower, -np.inf, numbers - self.step / 2)
        return lows, np.where(numbers >= upper, np.inf, numbers + self.step / 2)

    def record(self, values: Floats) -> Floats:
        """Latent values as cells, before any rounding."""
        if self.levels:
            return self.numbers[np.searchsorted(self.cuts, values)]
        if self.period:
            return self.start + (values - self.start) % self.period
        return values.clip(*self.limits)

    def _codes(self, name: str, column: pd.Series) -> Floats:
        known = {str(level): float(code) for code, level in enumerate(self.levels)}
        places, distinct = cells.factorize(name, column)
        words = [str(_answer(cell)) for cell in distinct]
        lacking = [np.nan if word.lower() in cells.MISSING_WORDS else -1.0 for word in words]
        codes = np.array([*map(known.get, words, lacking), np.nan])[places]
        if (codes < 0).any():
            problem = f"its answers are {', '.join(map(repr, self.levels))}."
            cells.refuse_cell(name, column, codes < 0, problem)
        return codes


def _answers(name: str, column: pd.Series) -> tuple[Any, ...]:
    if isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.ordered:
        found = column.dtype.categories.tolist()
    else:
        numbers, words = cells.parse(name, column)
        if words.any():
            problem = (
                "text has no order. Give the answers as numbers, or as "
                "pd.Categorical(column, categories=[...], ordered=True); on the command line, "
                "list them as in --ordinal NAME=low,high."
            )
            cells.refuse_cell(name, column, words, problem)
        numbers = cells.check_numbers(name, column, numbers, words)
        found = np.unique(numbers[~np.isnan(numbers)]).tolist()
    if len(found) > MOST_ANSWERS:
        raise ValueError(
            f"Column {name!r} has {len(found):,} different answers, and an ordinal one may have "
            f"{MOST_ANSWERS}. Leave it out of ordinal=."
        )
    return tuple(dict.fromkeys(map(_answer, found)))


def _answer(cell: Any) -> int | float | str:
    if isinstance(cell, Real | np.bool_) and np.isfinite(number := float(cell)):
        return int(number) if number.is_integer() else number
    return str(cell).strip()


def _limits(name: str, limits: Any) -> tuple[float | None, float | None]:
    ends = list(limits) if isinstance(limits, tuple | list | np.ndarray) else []
    if len(ends) == 2 and all(end is None or isinstance(end, Real) for end in ends):
        lower = -np.inf if ends[0] is None else float(ends[0])
        upper = np.inf if ends[1] is None else float(ends[1])
        if lower < upper:
            return (None if np.isinf(lower) else lower), (None if np.isinf(upper) else upper)
    raise ValueError(
        f"The limits of {name!r} must be (lower, upper) in that order, with None for an open end, "
        f"not {limits!r}."
    )


def _snapped(numbers: Floats, limit: float) -> Floats:
    """A limit of 0.1 is not quite that in a column of float32, or after a change of units."""
    with np.errstate(over="ignore"):
        is_same = (numbers == np.float32(limit)) | (np.abs(numbers - limit) <= 1e-15 * abs(limit))
    return np.where(is_same, limit, numbers)
