"""Whether default fits of the labelled tables converge and repeat, and their time beside mclust.

python -m benchmarks.convergence FOLDER [--only NAME..] [--seeds 1 2]

mclust is timed on tables of 500 rows or more, without EVE and VVE, which can take minutes.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

import bayesmix as bm
from benchmarks.labelled import labelled_tables
from benchmarks.peers import run_r

MCLUST = """
suppressMessages(library(mclust))
set.seed(1)
models <- setdiff(mclust.options("emModelNames"), c("EVE", "VVE"))
time <- system.time(fit <- try(Mclust(y, modelNames = models, verbose = FALSE), silent = TRUE))
cat(if (inherits(fit, "try-error")) NA else time[["elapsed"]], "\\n")
"""


def timed_fit(values, seed):
    start = time.perf_counter()
    fit = bm.fit(values, random_seed=seed, progressbar=False)
    return fit, fit.labels, time.perf_counter() - start


def measure(values, classes, seeds):
    # This loads the compiled code that the table's kinds of column need.
    bm.fit(values, max_components=4, draws=20, tune=10, chains=1, progressbar=False)
    (fit, labels, seconds), (other, its_labels, its_seconds) = (timed_fit(values, s) for s in seeds)
    return {
        "groups": fit.n_clusters,
        "index": adjusted_rand_score(classes, labels),
        "second index": adjusted_rand_score(classes, its_labels),
        "seeds agree": adjusted_rand_score(labels, its_labels),
        "healthy": fit.diagnostics.healthy,
        "second healthy": other.diagnostics.healthy,
        "shortfall": fit.diagnostics.shortfall,
        "seconds": (seconds + its_seconds) / 2,
        "mclust": run_r(MCLUST, y=values.to_numpy())[0] if len(values) >= 500 else np.nan,
    }


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+")
    parser.add_argument("--seeds", nargs=2, type=int, default=(1, 2))
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    rows = {}
    for name, values, classes in labelled_tables(given.folder):
        if not given.only or name in given.only:
            rows[name] = measure(values, classes, given.seeds)
            print(f"{name:13}", *(f"{k} {v:<5.3g}" for k, v in rows[name].items()), flush=True)
    board = pd.DataFrame(rows).T.astype(float)
    speed = (board["mclust"] / board["seconds"]).dropna()
    print(f"mean index {board['index'].mean():.3f} and {board['second index'].mean():.3f}")
    print(f"healthy {board['healthy'].sum():.0f} and {board['second healthy'].sum():.0f}")
    print(f"seeds agree on {(board['seeds agree'] >= 0.9).sum()} of {len(board)}")
    if len(speed):
        mean = np.exp(np.log(speed).mean())
        print(f"{mean:.2f} times as fast as mclust; least {speed.min():.2f}, on {speed.idxmin()}")


if __name__ == "__main__":
    main()
