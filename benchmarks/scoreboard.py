"""The default fit's number of groups and adjusted Rand index on every labelled table.

python -m benchmarks.scoreboard FOLDER [--quick] [--true-count] [--only NAME..] [--set ARG=VALUE..]

`--quick` runs two short chains. `--set blur=False` shows what an ingredient earns.
"""

import argparse
import ast
import math
import time
import warnings
from pathlib import Path

import pandas as pd
from sklearn.metrics import adjusted_rand_score

import bayesmix as bm
from benchmarks.labelled import labelled_tables

QUICK = {"chains": 2, "tune": 150, "draws": 50, "thin": 4}
# The index of what Mclust() 6.0.0 picks by BIC; `benchmarks.other_methods` runs it.
MCLUST = {
    "iris": 0.57, "crabs": 0.79, "penguins": 0.82, "flea": 1.00, "ais": 0.55, "yeast": 0.36,
    "seeds": 0.48, "olive": 0.56, "wine": 0.97, "wine27": 0.83, "coffee": 0.38, "bankruptcy": 0.58,
    "voles": 0.91, "electrodes": 0.81, "hawks": 0.64, "ckd": 0.78, "ecoli": 0.04, "wdbc": 0.14,
    "lymphoma": 0.95, "srbct": 0.22, "digits": 0.57, "segment": 0.00, "rice": 0.20, "anuran": 0.38,
    "dlbcl": 0.52, "sdss_colours": 0.33, "dry_bean": 0.62, "htru2": 0.06, "hipc_tcells": 0.65,
}  # fmt: skip


def score(values, classes, **options):
    """A refusal scores 0."""
    start = time.perf_counter()
    try:
        fit = bm.fit(values, progressbar=False, **options)
    except ValueError as refusal:
        print(refusal)
        return {"groups": 0, "index": 0.0, "seconds": 0.0, "healthy": False}
    return {
        "groups": fit.n_clusters,
        "index": adjusted_rand_score(classes, fit.labels),
        "seconds": time.perf_counter() - start,
        "healthy": fit.diagnostics.healthy,
    }


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--true-count", action="store_true")
    parser.add_argument("--only", nargs="+", default=MCLUST)
    parser.add_argument("--set", nargs="+", default=[])
    given = parser.parse_args()
    options = {"random_seed": 1} | (QUICK if given.quick else {})
    for name, _, value in (each.partition("=") for each in given.set):
        options[name] = value if value.isalpha() and value.islower() else ast.literal_eval(value)

    warnings.simplefilter("ignore")
    rows = {}
    for name, values, classes in labelled_tables(given.folder):
        if name in given.only:
            count = {"n_clusters": classes.nunique()} if given.true_count else {}
            row = score(values, classes, **options, **count)
            rows[name] = {"classes": classes.nunique(), **row, "mclust": MCLUST.get(name, math.nan)}
            print(
                f"{name:13}",
                *(f"{key} {value:<5.3g}" for key, value in rows[name].items()),
                flush=True,
            )
    board = pd.DataFrame(rows).T.astype(float)
    behind = board.index[board["index"] < board["mclust"] - 0.15]
    print(f"mean index {board['index'].mean():.3f}, mclust {board['mclust'].mean():.3f}")
    print(f"over 0.15 behind mclust: {', '.join(behind) or 'none'}")


if __name__ == "__main__":
    main()
