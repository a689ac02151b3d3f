"""What was decided about each column, kept so that new rows are read the same way."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

from bayesmix.data.recodings import RECODINGS, Recoding
from bayesmix.data.recording import Recording

Level = bool | int | float | str

# The kind of measurements, however they were recorded.
CONTINUOUS = "continuous"
SET_ASIDE, ROUNDED = "set aside", "read as rounded"


class Decision(NamedTuple):
    """What was chosen automatically for a column, why, and the argument that undoes it."""

    what: str
    column: str
    why: str
    override: str


@dataclass(frozen=True)
class Columns:
    """A table's columns of one kind, which lie side by side in its values.

    Attributes
    ----------
    kind : str
        The keyword that declares them.
    names : tuple of str
    details : tuple
        Per column, what its family found in it, such as the levels: None, a number, a string or
        a tuple of such. That of a continuous column is a `Recording`.
    start : int
        The position of the first in the table's values.
    """

    kind: str
    names: tuple[str, ...] = ()
    details: tuple[Any, ...] = ()
    start: int = 0

    def __post_init__(self) -> None:
        if self.kind == CONTINUOUS:
            object.__setattr__(self, "details", tuple(map(Recording.of, self.details)))

    def __len__(self) -> int:
        return len(self.names)

    @property
    def span(self) -> slice:
        """Their place in a table: `table.values[:, span]`."""
        return slice(self.start, self.start + len(self))

    def by_name(self) -> dict[str, Any]:
        """Each column's detail."""
        return dict(zip(self.names, self.details, strict=True))


@dataclass(frozen=True)
class Schema:
    """The names and kinds of a table's columns.

    Attributes
    ----------
    kinds : tuple of Columns
        One for each kind that the table has, in the order of its values.
    decisions : tuple of Decision
    recodings : tuple of Recoding
        The steps from the input's columns to these, in order.
    notes : tuple of str
        Other findings, as sentences.
    source_columns : tuple of str
        Every column of the input in its own order, by which arrays are matched.
    """

    kinds: tuple[Columns, ...] = ()
    decisions: tuple[Decision, ...] = ()
    recodings: tuple[Recoding, ...] = ()
    notes: tuple[str, ...] = ()
    source_columns: tuple[str, ...] = ()

    @classmethod
    def build(cls, details: Mapping[str, Mapping[str, Any]], **findings: Any) -> Self:
        """From `{kind: {column: detail}}`, in the order of the values."""
        kinds, start = [], 0
        for kind, found in details.items():
            if found:
                kinds.append(Columns(kind, tuple(found), as_tuples([*found.values()]), start))
                start += len(found)
        return cls(tuple(kinds), **findings)

    def of(self, kind: str) -> Columns:
        """The columns of one kind, which may be none."""
        return next((each for each in self.kinds if each.kind == kind), Columns(kind))

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The used columns, in the order of a table's values."""
        return tuple(name for each in self.kinds for name in each.names)

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        """The input's columns from which those are read, in its own order."""
        made = {name: found for each in self.recodings for name, found in each.made.items()}
        used = {source for name in self.columns for source in made.get(name, [name])}
        return tuple(name for name in self.source_columns or self.columns if name in used)

    @cached_property
    def set_aside(self) -> dict[str, str]:
        """From unused column to the reason."""
        return {each.column: each.why for each in self.decisions if each.what == SET_ASIDE}

    @property
    def continuous(self) -> tuple[str, ...]:
        """The columns of measurements."""
        return self.of(CONTINUOUS).names

    @property
    def resolution(self) -> tuple[float, ...]:
        """Per continuous column, the rounding step if it is coarse, else 0."""
        return tuple(recording.step for recording in self.of(CONTINUOUS).details)

    @property
    def recordings(self) -> dict[str, Recording]:
        """How each continuous column was written down: rounded, ordinal, limited or circular."""
        return self.of(CONTINUOUS).by_name()

    @property
    def categorical(self) -> dict[str, tuple[Level, ...]]:
        """From each categorical column to its levels, in the order of their codes."""
        return self.of("categorical").by_name()

    @property
    def counts(self) -> tuple[str, ...]:
        """The columns of counts."""
        return self.of("counts").names

    def without(self, what: str) -> Self:
        """With no record of one kind of decision, which an argument of the model has overruled."""
        return replace(self, decisions=tuple(each for each in self.decisions if each.what != what))

    def to_json(self) -> str:
        """The stored form, in ASCII."""
        return json.dumps(
            {
                "kinds": {each.kind: each.by_name() for each in self.kinds},
                "decisions": self.decisions,
                "recodings": [
                    (type(each).__name__, *vars(each).values()) for each in self.recodings
                ],
                "notes": self.notes,
                "source_columns": self.source_columns,
            }
        )

    @classmethod
    def from_json(cls, text: str) -> Self:
        """The inverse of `to_json`."""
        stored = json.loads(text)
        found = {key: as_tuples(value) for key, value in stored.items()}
        found["decisions"] = tuple(Decision(*each) for each in found["decisions"])
        found["recodings"] = tuple(RECODINGS[name](*rest) for name, *rest in found["recodings"])
        return cls.build(found.pop("kinds"), **found)


def as_tuples(value: Any) -> Any:
    """JSON gives lists for tuples, and lists cannot be hashed."""
    return tuple(map(as_tuples, value)) if isinstance(value, list) else value
