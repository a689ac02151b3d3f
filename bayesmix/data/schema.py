"""What was decided about each column, kept so that new rows are read the same way."""

import json
from dataclasses import asdict, dataclass, field
from typing import Self

Level = bool | int | float | str


@dataclass(frozen=True)
class Schema:
    """The names and kinds of a table's columns.

    Attributes
    ----------
    continuous, counts : tuple of str
    categorical : dict
        From column name to its levels, in the order of their codes.
    resolution : tuple of float
        Per continuous column, the rounding step if it is coarse, else 0.
    set_aside : dict
        From unused column to the reason.
    notes : tuple of str
        Other findings, as sentences.
    source_columns : tuple of str
        Every column of the input in its own order, by which arrays are matched.
    """

    continuous: tuple[str, ...] = ()
    categorical: dict[str, tuple[Level, ...]] = field(default_factory=dict)
    counts: tuple[str, ...] = ()
    resolution: tuple[float, ...] = ()
    set_aside: dict[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    source_columns: tuple[str, ...] = ()

    @property
    def columns(self) -> tuple[str, ...]:
        """The used columns, in the order of a table's values."""
        return (*self.continuous, *self.categorical, *self.counts)

    @property
    def n_levels(self) -> tuple[int, ...]:
        """The number of levels of each categorical column."""
        return tuple(map(len, self.categorical.values()))

    def to_json(self) -> str:
        """The stored form, in ASCII."""
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> Self:
        """The inverse of `to_json`."""
        stored = json.loads(text)
        return cls(
            categorical={name: tuple(levels) for name, levels in stored.pop("categorical").items()},
            set_aside=stored.pop("set_aside"),
            **{name: tuple(items) for name, items in stored.items()},
        )
