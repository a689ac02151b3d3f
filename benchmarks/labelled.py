"""The labelled files of a data folder, as the benchmarks use them."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

_NOT_MEASUREMENTS = ["label", "label_area", "year"]


def labelled_tables(folder: Path) -> Iterator[tuple[str, pd.DataFrame, pd.Series]]:
    """Each file's name, its complete rows of numeric measurements, and their published classes.

    A `label` of 0 marks a row without a class, which is left out.
    """
    for path in sorted(folder.glob("*.csv"), key=lambda path: path.stat().st_size):
        frame = pd.read_csv(path)
        if "label" in frame:
            measured = frame.drop(columns=_NOT_MEASUREMENTS, errors="ignore")
            values = measured[frame["label"] != 0].select_dtypes("number").dropna()
            yield path.stem, values, frame["label"][values.index]
