"""How the cells of one kind of column pass between a user's table and float64."""

from typing import Any, ClassVar

import pandas as pd

from bayesmix.data import cells
from bayesmix.support.arrays import Floats


class Kind:
    """The part of a family that tables use. As it stands, it reads any finite numbers."""

    # The keyword that declares such columns.
    kind: ClassVar[str]
    # Whether the detail lists the distinct cells. Then `describe` must meet them all, and `read`
    # gives NaN for any other.
    has_levels: ClassVar[bool] = False

    @classmethod
    def describe(cls, name: str, column: pd.Series) -> Any:
        """The column's detail: what `read` needs to read new cells as it reads these."""
        return None

    @classmethod
    def read(cls, name: str, column: pd.Series, detail: Any) -> Floats:
        """A user's cells as numbers, NaN where missing, or an error that names the cell."""
        return cells.as_numbers(name, column)

    @classmethod
    def write(cls, numbers: Floats, detail: Any) -> Any:
        """The inverse of `read`: cells for a DataFrame."""
        return numbers

    @classmethod
    def check(cls, name: str, numbers: Floats, detail: Any) -> None:
        """Refuse numbers that `read` could not have returned. Kernels do not check them."""
        cls.read(name, pd.Series(numbers), detail)
