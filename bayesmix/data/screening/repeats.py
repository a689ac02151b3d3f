"""Rows that are repeated far more often than the others."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from bayesmix.data.frames import listed
from bayesmix.data.recording import Recording
from bayesmix.support.arrays import Floats, Integers


def repeat_notes(
    columns: dict[str, Floats],
    recordings: dict[str, Recording],
    rows: NDArray[np.intp],
    repeats: Integers,
) -> Iterator[str]:
    """`rows` are distinct, and `repeats` says how many equal each."""
    if not columns or repeats.max() < 10 or len(rows) < 10:
        return
    # Rounding repeats many rows alike; a copied row stands far above the runners-up.
    top = np.argpartition(-repeats, range(10))[:10]
    # A very coarse grid puts most of each cluster in one cell.
    are_all_coarse = all(each.step or each.levels for each in recordings.values())
    usual = repeats[top[1 if are_all_coarse else -1]]
    for row, count in zip(rows[top[:3]], repeats[top[:3]], strict=True):
        if count < max(10, 10 * usual, 0.01 * repeats.sum()):
            continue
        values = np.array([numbers[row] for numbers in columns.values()])
        # Missing cells, answers and cells at a limit are expected to be equal.
        is_bounded = [recordings[name].is_bounded(columns[name][[row]])[0] for name in columns]
        if not (np.isnan(values) | is_bounded).all():
            shown = listed([float(f"{value:.6g}") for value in values], 6)
            yield (
                f"The row ({shown}) is repeated {count:,} times, and may form a cluster of its own."
            )
