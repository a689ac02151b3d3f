"""A file's cells as text. All are in one Arrow array, so that no step costs a call per column."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from bayesmix.support.arrays import Booleans, Integers
from bayesmix.support.limits import require_memory, require_variables

BLANK = 0  # The place of the empty text that pads short rows.
TEXT = pa.large_string()
_CELLS_AT_ONCE = 2**18


@dataclass(frozen=True, eq=False)
class Grid:
    """Indexing it by rows and columns, as an array, copies no text."""

    texts: pa.LargeStringArray
    places: NDArray[np.unsignedinteger]  # (row, column): where each cell is in `texts`
    lines: Integers  # of the rows in the file, from 1

    @classmethod
    def of(cls, batches: Sequence[pa.LargeStringArray], widths: Integers, lines: Integers) -> Self:
        """From all the cells, row after row, and the number in each row."""
        require_variables(width := int(widths.max(initial=0)))
        what = f"Reading {len(widths):,} lines of up to {width:,} cells"
        require_memory(16 * len(widths) * width, what, "Save the table as Parquet.")
        texts = pa.concat_arrays([as_texts([""]), *batches])
        places = np.full((len(widths), width), BLANK, np.min_scalar_type(len(texts)))
        places[np.arange(width) < widths[:, None]] = np.arange(1, len(texts), dtype=places.dtype)
        return cls(texts, places, lines)

    @classmethod
    def of_rows(cls, rows: Sequence[Sequence[str]]) -> Self:
        widths = np.array([len(row) for row in rows], np.int64)
        return cls.of([as_texts([*chain(*rows)])], widths, np.arange(len(rows)) + 1)

    def __len__(self) -> int:
        return len(self.places)

    @property
    def width(self) -> int:
        return self.places.shape[1]

    def __getitem__(self, which: Any) -> Self:
        rows, columns = which if isinstance(which, tuple) else (which, slice(None))
        return type(self)(self.texts, self.places[rows][:, columns], self.lines[rows])

    def row(self, position: int) -> list[str]:
        return self._at(self.places[position]).to_numpy(zero_copy_only=False).tolist()

    def column(self, position: int) -> pd.Series:
        """Indexed by line."""
        return self._at(self.places[:, position]).to_pandas().astype(str).set_axis(self.lines)

    def to_arrow(self, names: list[str]) -> pa.Table:
        texts, n = self._at(self.places.ravel("F")), len(self)
        return pa.table([texts.slice(j * n, n) for j in range(self.width)], names)

    def map(self, function: Callable[[pa.LargeStringArray], Any]) -> NDArray[Any]:
        """A value for each cell, by a function of many texts that gives one for each."""
        is_most = 2 * self.places.size > len(self.texts)  # Then picking them out does not pay.
        texts = self.texts if is_most else self._at(self.places.ravel())
        starts = range(0, max(len(texts), 1), _CELLS_AT_ONCE)
        found = np.concatenate([np.asarray(function(texts[at:][:_CELLS_AT_ONCE])) for at in starts])
        return found[self.places] if is_most else found.reshape(self.places.shape)

    def filled(self) -> Booleans:
        return self.map(lambda texts: pc.greater(pc.binary_length(texts), 0))

    def matches(self, pattern: str) -> Booleans:
        """Whether each cell holds the regular expression anywhere."""
        return self.map(lambda texts: pc.match_substring_regex(texts, pattern))

    def is_in(self, words: Collection[str]) -> Booleans:
        return self.map(lambda texts: is_in(texts, words))

    def _at(self, places: NDArray[np.unsignedinteger]) -> pa.LargeStringArray:
        return self.texts.take(np.ascontiguousarray(places))


def as_texts(cells: Collection[str]) -> pa.LargeStringArray:
    return pa.array(list(cells), TEXT)


def column_as_texts(column: pd.Series) -> pa.LargeStringArray:
    return pa.array(column.astype("string")).cast(TEXT)


def may_hold(texts: pa.LargeStringArray, character: str) -> bool:
    """Whether an ASCII character is anywhere in their memory, which takes no pass over cells."""
    data = np.frombuffer(texts.buffers()[2] or b"", np.uint8)
    return any(
        ord(character) in data[at:][:_CELLS_AT_ONCE] for at in range(0, len(data), _CELLS_AT_ONCE)
    )


def is_in(texts: pa.LargeStringArray, words: Collection[str]) -> Booleans:
    """Whether each is one of these words, which are in lower case, in any case."""
    return np.asarray(pc.is_in(pc.utf8_lower(texts), as_texts(words)))
