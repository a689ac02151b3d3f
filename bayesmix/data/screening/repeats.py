"""Rows that are repeated far more often than the others."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from bayesmix.data.frames import listed
from bayesmix.support.arrays import Floats, Integers


def repeat_notes(
    columns: list[Floats], rows: NDArray[np.intp], repeats: Integers, are_all_coarse: bool
) -> Iterator[str]:
    """`rows` are distinct, and `repeats` says how many equal each."""
    if not columns or repeats.max() < 10 or len(rows) < 10:
        return
    # Rounding repeats many rows alike; a copied row stands far above the runners-up.
    top = np.argpartition(-repeats, range(10))[:10]
    # A very coarse grid puts most of each cluster in one cell.
    usual = repeats[top[1 if are_all_coarse else -1]]
    for row, count in zip(rows[top[:3]], repeats[top[:3]], strict=True):
        values = np.array([numbers[row] for numbers in columns])
        if count >= max(10, 10 * usual, 0.01 * repeats.sum()) and not np.isnan(values).all():
            shown = listed([float(f"{value:.6g}") for value in values], 6)
            yield (
                f"The row ({shown}) is repeated {count:,} times, and may form a cluster of its own."
            )
