"""The steps that sort columns of numbers, and say how each measurement was recorded."""

from functools import partial
from itertools import compress, islice

import numpy as np
import pandas as pd

from bayesmix.data import cells
from bayesmix.data.declarations import CATEGORICAL, CIRCULAR, COUNTS, ORDINAL
from bayesmix.data.frames import EXACT_INTEGERS, listed
from bayesmix.data.recodings import MissingCodes, OwnValue
from bayesmix.data.recording import Recording
from bayesmix.data.screening import codes, counts, few_values, identifiers, piles, unusable
from bayesmix.data.screening.bands import find_source
from bayesmix.data.screening.collinearity import find_collinear, rows_needed, storage_error
from bayesmix.data.screening.findings import Findings, naming, rounding
from bayesmix.data.screening.glance import glance, is_worth_a_glance
from bayesmix.data.screening.likeness import where_pile_belongs
from bayesmix.data.screening.repeats import repeat_notes
from bayesmix.data.screening.rounding import grid_step, is_coarse, is_surely_fine, uneven_step
from bayesmix.data.screening.tally import Tally, distinct_rows
from bayesmix.support.limits import MAX_CORRELATED

_FEW_ROWS = 8  # Below this, two values are a matter of chance.
_COMPARED_ROWS, _BANDED_ROWS = 2000, 20_000
# More columns than this are summed into axes, where only a few large piles still show.
_WIDE, _MOST_PILES_IF_WIDE, _LEAST_PILE_IF_WIDE = 40, 10, 0.1


def sort_numbers(found: Findings) -> None:
    """Leave in `found.numbers` only measurements, each with its recording."""
    numbers = _Numbers(found)
    numbers.keep_measurements()
    if not found.numbers:
        return
    numbers.set_aside_collinear()
    limits = {}
    if found.automatic:
        numbers.set_aside_bands()
        numbers.sort_counts()
        limits = numbers.sort_piles()
    for name in found.numbers:
        found.recordings[name] = numbers.recording(name, limits.get(name))
    found.notes += repeat_notes(found.numbers, found.recordings, numbers.rows, numbers.repeats)


class _Numbers:
    def __init__(self, found: Findings) -> None:
        self.found, self.candidates = found, dict(found.numbers)
        self.is_wide = len(self.candidates) > _WIDE
        # Those that differ in any candidate; `rows` come to go by the measurements alone.
        self.whole_rows = distinct_rows([*self.candidates.values()], found.weights)
        self.rows, self.repeats = self.whole_rows
        self.n_distinct = len(self.rows)
        # Of the columns that need a closer look than a glance.
        self.tallies: dict[str, Tally] = {}

    def keep_measurements(self) -> None:
        found, plain = self.found, self._plain_at_a_glance()
        for name in self.candidates:
            if name not in plain or not found.is_free(name) or identifiers.is_the_label(name):
                self.tallies[name] = found.tally(name)
        if found.automatic:
            self._drop_codes()
        for name in self.tallies:
            if reason := self._why_unusable(name):
                found.set_aside(name, reason)
            elif found.is_free(name):
                self._sort_discrete(name)
        if 0 < len(found.numbers) < len(self.candidates):
            self.rows, self.repeats = distinct_rows([*found.numbers.values()], found.weights)

    def _plain_at_a_glance(self) -> set[str]:
        """Among many columns, those in which no rule can find anything."""
        columns = self.candidates
        if not is_worth_a_glance(len(next(iter(columns.values()))), len(columns)):
            return set()
        seen = glance(np.array([*columns.values()]), self.found.weights)
        is_plain = seen.is_tame & ~seen.is_whole & is_surely_fine(seen, self.n_distinct)
        is_plain &= (seen.n_gaps > 1) & (seen.highest - seen.lowest >= cells.SMALLEST)
        is_plain &= np.maximum(-seen.lowest, seen.highest) < EXACT_INTEGERS
        if self.found.automatic:
            is_plain &= ~np.isin([seen.lowest, seen.highest], codes.CODES).any(axis=0)
            is_plain &= seen.most_ties < _LEAST_PILE_IF_WIDE * seen.total + 1
        return set(compress(columns, is_plain))

    def _drop_codes(self) -> None:
        found, declared = self.found, self.found.declared
        # To declare an item ordinal says nothing of how its missing answers are written.
        names = [
            name
            for name in self.tallies
            if name not in declared.codes
            and declared.kinds.get(name, ORDINAL) == ORDINAL
            and not isinstance(found.columns[name].dtype, pd.CategoricalDtype)
        ]
        for name, values in codes.find_codes({name: self.tallies[name] for name in names}).items():
            self._make_missing(name, values, "spelled as a code, and apart from the other values")
        for name in () if self.is_wide else names:
            filling = codes.find_filling(self.tallies[name])
            if filling and self._is_shared(name, filling[0]):
                why = f"the other values' {filling[1]}, as if filled in"
                self._make_missing(name, [filling[0]], why)

    def _make_missing(self, name: str, values: list[float], why: str) -> None:
        found, before = self.found, self.tallies[name]
        found.recode(MissingCodes((name,), tuple(values)))
        found.numbers[name][np.isin(found.numbers[name], values)] = np.nan
        self.tallies[name] = before.without(values)
        what = f"{', '.join(f'{value:.6g}' for value in values)} read as missing"
        why = f"in {before.total - self.tallies[name].total:,} of the rows: {why}"
        found.decide(what, name, why, f"missing={{{name!r}: []}}")

    def _is_shared(self, name: str, value: float) -> bool:
        """Whether different rows hold the value, and not the copies of one."""
        numbers = self.found.numbers
        holds = numbers[name] == value
        n_rows = holds.sum() if self.found.weights is None else self.found.weights @ holds
        if holds[self.rows].sum() >= min(piles.FEWEST_ROWS, n_rows):
            return True
        # Only a fine column can tell rows apart.
        others = (column[self.rows[:500]] for other, column in numbers.items() if other != name)
        return all(len(np.unique(column)) <= few_values.MOST_VALUES for column in others)

    def _why_unusable(self, name: str) -> str | None:
        found, tally = self.found, self.tallies[name]
        is_rounded, is_merged = unusable.digits_lost(found.columns[name], found.numbers[name])
        if is_merged and found.is_free(name):
            is_identifier = identifiers.has_identifier_name(name)
            return unusable.IDENTIFIER if is_identifier else unusable.TOO_MANY_DIGITS
        if tally.inliers().is_constant():
            return unusable.CONSTANT
        if found.is_free(name):
            if reason := unusable.what_it_names(name, tally, self.candidates, self.rows):
                return reason
            if found.automatic and identifiers.is_repeated_identifier(
                name, tally, found.numbers[name], self.n_distinct
            ):
                return unusable.IDENTIFIER
        if is_rounded:
            found.notes.append(
                f"Column {name!r} has whole numbers beyond 2**53, rounded here to 16 digits."
            )
        return None

    def _sort_discrete(self, name: str) -> None:
        found, tally = self.found, self.tallies[name]
        is_pair = len(tally.inliers()) == 2
        is_pair &= tally.total >= _FEW_ROWS or found.columns[name].dtype.kind not in "iuf"
        if is_pair and not (found.automatic or found.declared.takes_text):
            found.set_aside(name, unusable.TWO_VALUES)
        elif is_pair and len(tally) <= few_values.MOST_VALUES:
            found.give(name, CATEGORICAL)
            found.decide("categorical", name, "it has two values")
        elif found.automatic and (why := few_values.why_codes(name, tally, self.n_distinct)):
            found.give(name, CATEGORICAL)
            found.decide("categorical", name, why)

    def set_aside_collinear(self) -> None:
        found, names = self.found, list(self.found.numbers)
        if len(names) > MAX_CORRELATED or len(self.rows) < rows_needed(len(names)):
            return
        chosen = self.rows[: max(_COMPARED_ROWS, 3 * len(names))]
        sample = np.column_stack([numbers[chosen] for numbers in found.numbers.values()])
        errors = np.empty(len(names))
        for j, (name, column) in enumerate(zip(names, sample.T, strict=True)):
            inliers = self.tallies[name].inliers() if name in self.tallies else found.tally(name)
            column[(column < inliers.values[0]) | (column > inliers.values[-1])] = np.nan
            errors[j] = storage_error(inliers, _grid_step(name, inliers))
        for j, sources in find_collinear(sample, errors).items():
            if found.is_free(names[j]):
                others = listed([names[i] for i in sources], 6)
                found.set_aside(names[j], f"collinear with {others}")

    def set_aside_bands(self) -> None:
        """On a wide table's axes, one such column would not show."""
        found, (rows, repeats) = self.found, (each[:_BANDED_ROWS] for each in self.whole_rows)
        few = [name for name, tally in self.tallies.items() if len(tally) <= few_values.MOST_VALUES]
        if self.is_wide or not few:
            return
        sources = list(found.numbers)
        measurements = np.array([found.numbers[name][rows] for name in sources])
        for name in filter(found.is_free, filter(found.is_used, few)):
            if (j := find_source(self.candidates[name][rows], measurements, repeats)) is not None:
                override = naming(found.kinds.get(name, ORDINAL), name)
                found.set_aside(name, f"bands of {sources[j]!r}", override)

    def _belongs(self, name: str, value: float) -> int:
        rows, used = self.rows[:_COMPARED_ROWS], filter(self.found.is_used, self.candidates)
        others = [self.candidates[other][rows] for other in islice(used, _WIDE) if other != name]
        return where_pile_belongs(np.abs(self.candidates[name][rows] - value), others)

    def _undeclared(self) -> dict[str, Tally]:
        """Of those that are still taken for measurements."""
        left = filter(self.found.is_free, self.found.numbers)
        return {name: self.tallies[name] for name in left if name in self.tallies}

    def sort_counts(self) -> None:
        """A wide table's counts stay measurements, whose axes allow for their correlation."""
        for name, tally in () if self.is_wide else self._undeclared().items():
            if counts.are_counts(tally, partial(self._belongs, name)):
                self.found.give(name, COUNTS)
                self.found.decide(COUNTS, name, "its whole values start at 0 and have a long tail")

    def sort_piles(self) -> dict[str, list[float | None]]:
        """Recode the values with probability of their own, and return the limits."""
        found, least = self.found, _LEAST_PILE_IF_WIDE * self.is_wide
        every = (
            (name, pile)
            for name, tally in self._undeclared().items()
            if not self._is_rating(name)
            for pile in piles.find_piles(tally, partial(self._belongs, name), least)
            if self._is_shared(name, pile.value)
        )
        piled = list(islice(every, _MOST_PILES_IF_WIDE + 1 if self.is_wide else None))
        if self.is_wide and len(piled) > _MOST_PILES_IF_WIDE:
            return {}
        limits: dict[str, list[float | None]] = {}
        for name, pile in piled:
            held = f"{pile.share:.1%} of the rows hold it"
            if pile.is_limit:
                limits.setdefault(name, [None, None])[pile.side < 0] = pile.value
                what = f"{'lower' if pile.side > 0 else 'upper'} limit at {pile.value:.6g}"
                found.decide(what, name, f"{held}, and the other values run up to it")
                continue
            indicator = found.new_name(OwnValue.indicator_name(name, pile.value))
            found.recode(OwnValue(name, pile.value, pile.side, indicator))
            found.give(indicator, CATEGORICAL)
            found.numbers[name][found.numbers[name] == pile.value] = np.nan
            self.tallies[name] = self.tallies[name].without([pile.value])
            what = f"{pile.value:.6g} has a probability of its own"
            found.decide(what, name, f"{held}, far more than the other values explain")
        return limits

    def _is_rating(self, name: str) -> bool:
        """A scale needs other columns to show its groups in: alone it has none."""
        tally = self.tallies[name]
        return self.n_distinct > 2 * len(tally) and few_values.is_rating(tally)

    def recording(self, name: str, found_limits: list[float | None] | None) -> Recording:
        if name not in self.tallies:
            return Recording()
        found, column, tally = self.found, self.found.columns[name], self.tallies[name]
        kind = found.declared.kinds.get(name)
        if kind is None and found.automatic and self._is_rating(name):
            why = (
                f"its values are the whole numbers from {tally.values[0]:g} to {tally.values[-1]:g}"
            )
            found.decide(kind := ORDINAL, name, why)
        if kind == ORDINAL:
            return Recording.ordinal(name, column, found.weights)
        inliers = tally.inliers()
        step = _grid_step(name, inliers) or uneven_step(inliers, self.n_distinct)
        if step := step * is_coarse(inliers, step, len(self.candidates)):
            found.decisions.append(rounding(name, step))
        if kind == CIRCULAR:
            return Recording.circular(name, column, found.declared.periods[name], step)
        if name in found.declared.limits:
            return Recording.limited(name, column, found.declared.limits[name], step)
        return Recording(step, *found_limits or ())


def _grid_step(name: str, inliers: Tally) -> float:
    if inliers.span < cells.SMALLEST:
        raise ValueError(
            f"Column {name!r} varies by only {inliers.span:.3g}, too small to square in float64. "
            "Rescale the column."
        )
    return grid_step(inliers)
