"""Clusters found, adjusted Rand index and seconds on every labelled file, all on defaults.

python -m benchmarks.other_methods FOLDER
"""

import math
import sys
import time
import warnings
from pathlib import Path

import pandas as pd
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import BayesianGaussianMixture, GaussianMixture

import bayesmix as bm
from benchmarks.labelled import labelled_tables
from benchmarks.peers import mclust

QUIET = {"random_seed": 1, "progressbar": False}


def by_bic(values):
    fits = (GaussianMixture(k, random_state=1).fit(values) for k in range(1, 10))
    return min(fits, key=lambda fit: fit.bic(values)).predict(values)


def timed(cluster):
    """Our results count their clusters; the others' are counted from their labels."""

    def run(values):
        start = time.perf_counter()
        result = cluster(values)
        labels = getattr(result, "labels", result)
        seconds = time.perf_counter() - start
        return seconds, getattr(result, "n_clusters", len(set(labels))), labels

    return run


METHODS = {
    "fit": timed(lambda x: bm.fit(x, **QUIET)),
    "nested": timed(lambda x: bm.fit(bm.mixture_of_mixtures(x), **QUIET)),
    "prior on K": timed(lambda x: bm.fit(bm.mixture_of_finite_mixtures(x), **QUIET)),
    "select": timed(lambda x: bm.select(x, **QUIET).best()),
    "mclust": lambda x: mclust(x.to_numpy(float)),
    # scikit-learn does not choose a count, so it gets mclust's range, or ten components to prune.
    "sklearn BIC": timed(by_bic),
    "sklearn DP": timed(
        lambda x: BayesianGaussianMixture(n_components=10, random_state=1).fit_predict(x)
    ),
}


def score(method, values, classes):
    try:
        seconds, n_clusters, labels = method(values)
    except (RuntimeError, ValueError) as failure:
        print(failure, file=sys.stderr)
        return math.nan, math.nan, math.nan
    return n_clusters, adjusted_rand_score(classes, labels), seconds


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for method in METHODS.values():
        method(bm.datasets.iris().drop(columns="label")[::3])  # Compile and import first.
    rows = {}
    for name, values, classes in labelled_tables(Path(sys.argv[1])):
        for label, method in METHODS.items():
            rows[name, label] = score(method, values, classes)
            print(name, label, *(f"{value:.3g}" for value in rows[name, label]), file=sys.stderr)
    results = pd.DataFrame(rows, ["clusters", "ARI", "seconds"]).T
    for measure in results:
        table = results[measure].unstack(sort=False)
        table.loc["mean, where all ran"] = table.dropna().mean()
        print(f"\n{measure}\n{table.round(2).to_string()}")
