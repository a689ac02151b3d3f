"""Data with known classes, and how to score a clustering against them."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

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


def best_matching(classes, labels) -> tuple[np.ndarray, np.ndarray, int]:
    """The sorted classes' and labels' positions that pair up best, and the rows that they share."""
    counts = pd.crosstab(np.asarray(classes), np.asarray(labels)).to_numpy()
    class_positions, label_positions = linear_sum_assignment(counts, maximize=True)
    return class_positions, label_positions, counts[class_positions, label_positions].sum()


def misclassification_rate(classes, labels) -> float:
    return 1 - best_matching(classes, labels)[2] / len(classes)
