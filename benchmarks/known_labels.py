"""With 30% of the labels known, how many other rows do `bm.fit` and mclust's MclustSSC get right?

    python -m benchmarks.known_labels FOLDER [--splits 5] [NAME ...]

A row that is put in a new cluster counts as wrong. Both get the same rows and the same labels.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import bayesmix as bm
from benchmarks.labelled import labelled_tables
from benchmarks.peers import run_r

_SHARE = 0.3


def by_mclust(values: pd.DataFrame, known: np.ndarray) -> tuple[np.ndarray, float]:
    """The classes and the CPU seconds. It fails on a constant column, so it is given none."""
    script = """
    suppressMessages(library(mclust))
    set.seed(1)
    time <- system.time(fit <- MclustSSC(y, ifelse(is.nan(known), NA, known), verbose = FALSE))
    cat(time[["user.self"]], as.character(fit$classification), "\\n")
    """
    seconds, *classes = run_r(script, y=values.loc[:, values.nunique() > 1], known=known)
    return np.array(classes), seconds


def one_split(values: pd.DataFrame, classes: np.ndarray, seed: int) -> dict[str, float]:
    is_hidden = np.random.default_rng(seed).permutation(len(values)) >= _SHARE * len(values)
    known, started = np.where(is_hidden, np.nan, classes), time.process_time()
    fit = bm.fit(values, known_labels=known, random_seed=seed, cores=1, progressbar=False)
    ours, seconds = fit.labels.map(fit.cluster_names).to_numpy(), time.process_time() - started
    theirs, their_seconds = by_mclust(values, known)
    return {
        "bayesmix": (ours == classes)[is_hidden].mean(),
        "MclustSSC": (theirs == classes)[is_hidden].mean(),
        "new clusters": fit.n_clusters - len(set(classes[~is_hidden])),
        "seconds": seconds,
        "mclust seconds": their_seconds,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=["wine", "olive", "segment"])
    parser.add_argument("--splits", type=int, default=5)
    options = parser.parse_intermixed_args()
    warnings.simplefilter("ignore")
    for name, values, labels in labelled_tables(options.folder):
        if name in options.names:
            classes = pd.factorize(labels)[0]
            splits = pd.DataFrame(one_split(values, classes, s) for s in range(options.splits))
            splits.loc["mean"] = splits.mean()
            print(name, splits.round(3), sep="\n", flush=True)


if __name__ == "__main__":
    main()
