"""Match what is given for each row, such as weights or covariates, to the rows by its index."""

from typing import TypeVar

import numpy as np
import pandas as pd

Labelled = TypeVar("Labelled", pd.Series, pd.DataFrame)


def aligned(given: Labelled, index: pd.Index, argument: str, may_lack: bool = True) -> Labelled:
    """In the rows' order, with NaN for those that it lacks."""
    if given.index.equals(index):
        return given
    advice = f"To match by position, pass {argument}.to_numpy(), or give it the rows' index."
    if not given.index.is_unique:
        label = given.index[given.index.duplicated()].tolist()[0]
        raise ValueError(f"The index of {argument} repeats {label!r}, so it is ambiguous. {advice}")
    same_kind = given.index.nlevels == index.nlevels
    at = given.index.get_indexer(index) if same_kind else np.full(len(index), -1)
    # Equally many rows, of which one side is merely numbered, were more likely reset than lost.
    numbered = pd.RangeIndex(len(index))
    was_reset = len(given) == len(index) and any(map(numbered.equals, (index, given.index)))
    if (at < 0).all() or ((was_reset or not may_lack) and (at < 0).any()):
        label = index[at < 0].tolist()[0]
        raise ValueError(
            f"The index of {argument} does not match that of the rows: it lacks {label!r}. {advice}"
        )
    return given.reset_index(drop=True).reindex(at).set_axis(index)
