"""`fit_em` at the true count on every labelled table of fewer than 2,000 rows.

python -m benchmarks.em_labelled FOLDER [--seeds 3]

A fit has collapsed if its smallest cluster has under a quarter of the rows of the smallest class.
The exit status is 1 if any has.
"""

import argparse
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

import bayesmix as bm
from bayesmix.data.table import DataWarning
from bayesmix.support import limits
from benchmarks.labelled import labelled_tables

_MOST_ROWS = 2000


def cases(folder: Path) -> Iterator[tuple[str, pd.DataFrame, pd.Series, dict]]:
    """Tables too wide for full covariances get diagonal ones. In mixed/, text is categories."""
    for name, values, classes in labelled_tables(folder):
        wide = values.shape[1] > limits.MAX_CORRELATED
        yield name, values, classes, {"covariance": "diagonal" if wide else "full"}
    for path in sorted(folder.glob("mixed/*.csv")):
        frame = pd.read_csv(path)
        classes = frame.pop("label")
        yield (
            path.stem,
            frame,
            classes,
            {"categorical": list(frame.select_dtypes(exclude="number"))},
        )


def measure(values: pd.DataFrame, classes: pd.Series, options: dict, n_seeds: int) -> dict:
    k = classes.nunique()
    fits = [bm.fit_em(values, k, random_seed=seed, **options) for seed in range(n_seeds)]
    indices = [adjusted_rand_score(classes, fit.labels) for fit in fits]
    smallest = min(np.bincount(fit.labels, minlength=k).min() for fit in fits)
    return {
        "size": f"{len(values)} x {values.shape[1]}",
        "classes": k,
        "ARI": np.mean(indices),
        "least": min(indices),
        "smallest cluster": smallest,
        "smallest class": classes.value_counts().min(),
        "collapsed": 4 * smallest < classes.value_counts().min(),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", DataWarning)
    rows = {
        name: measure(values, classes, options, arguments.seeds)
        for name, values, classes, options in cases(arguments.folder)
        if len(values) < _MOST_ROWS
    }
    table = pd.DataFrame.from_dict(rows, "index")
    print(table.round(2).to_string())
    return int(table["collapsed"].any())


if __name__ == "__main__":
    sys.exit(main())
