"""Mixtures of mixtures: simulated shapes, the two shares, real data and the cost of a sweep.

python -m benchmarks.nested [DATA_FOLDER] [--only PART ...] [--repeats 10]

The parts are shapes, shares and cost, and with a data folder real, concentration and counts.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import make_moons
from sklearn.metrics import adjusted_rand_score
from threadpoolctl import threadpool_limits

import bayesmix as bm
from bayesmix.fitting import FitWarning
from bayesmix.posterior.diagnose.convergence import mixing
from benchmarks.labelled import labelled_tables
from benchmarks.sweep import sweep_seconds

# A file, and the columns to use if not all.
REAL = {
    "flea": None,
    "ais": ["BMI", "LBM", "Bfat"],
    "wdbc": ["Area_extreme", "Smoothness_extreme", "Texture_mean"],
    "yeast": None,
    "dlbcl": None,
}


def score(model, classes, seed, **options):
    start, cpu_start = time.perf_counter(), time.process_time()
    fit = bm.fit(model, random_seed=seed, progressbar=False, **options)
    return {
        "clusters": fit.n_clusters,
        "ARI": adjusted_rand_score(classes, fit.labels),
        "healthy": fit.diagnostics.healthy,
        "seconds": time.perf_counter() - start,
        "CPU seconds": time.process_time() - cpu_start,
    }


def summarise(scores):
    runs = pd.DataFrame(scores)
    return {
        "clusters": " ".join(map(str, runs["clusters"])),
        "least ARI": runs["ARI"].min(),
        "mean ARI": runs["ARI"].mean(),
        "healthy": runs["healthy"].sum(),
        **runs[["seconds", "CPU seconds"]].median(),
    }


def shapes(repeats):
    for subcomponents in (3, 4):
        for start in (1, 10):
            scores = []
            for seed in range(repeats):
                data = bm.datasets.four_shapes(random_seed=seed)
                model = bm.mixture_of_mixtures(data[["x0", "x1"]], subcomponents=subcomponents)
                scores.append(score(model, data["label"], seed, initial_clusters=start))
            yield {"subcomponents": subcomponents, "start": start, **summarise(scores)}


def in_a_row(seed):
    classes = np.arange(320) % 8
    return 6.0 * classes + np.random.default_rng(seed).normal(size=320), classes


def overlapping(seed):
    data = bm.datasets.slides_simulation(random_seed=seed)
    return data.drop(columns="label"), data["label"]


def moons(seed):
    return make_moons(200, noise=0.07, random_state=seed)


def shares(repeats):
    for simulate in (in_a_row, overlapping, moons):
        for between, within in [(None, 0.1), (0.5, 0.1), (0.95, 0.1), (0.5, 0.02), (0.5, 0.3)]:
            scores = []
            for seed in range(repeats):
                values, classes = simulate(seed)
                model = bm.mixture_of_mixtures(values, between_share=between, within_share=within)
                scores.append(score(model, classes, seed))
            setting = {"data": simulate.__name__, "between": between, "within": within}
            yield setting | summarise(scores)


def tables(folder):
    for name, values, classes in labelled_tables(folder):
        if name in REAL:
            yield name, values[REAL[name] or list(values)], classes
    data = bm.datasets.four_shapes(random_seed=0)
    yield "four shapes", data[["x0", "x1"]], data["label"]
    yield "one lognormal", np.exp(np.random.default_rng(0).normal(size=(800, 2))), np.zeros(800)


def real(repeats, folder, **declaring):
    for name, values, classes in tables(folder):
        model = bm.mixture_of_mixtures(values, **declaring)
        yield {"data": name, **summarise([score(model, classes, seed) for seed in range(repeats)])}


def counts(folder):
    """Under sparse subweights, P(K+) from both ends, and its Monte Carlo error at the mode."""
    for name, values, classes in tables(folder):
        model = bm.mixture_of_mixtures(values, subconcentration=0.01)
        for start in (1, 10):
            fit = bm.fit(model, random_seed=start, initial_clusters=start, progressbar=False)
            hits = fit.raw["sample_stats"]["n_clusters"].to_numpy() == fit.n_clusters
            shares = fit.n_clusters_probs
            yield {
                "data": name,
                "start": start,
                "shares": " ".join(f"{k}:{p:.2f}" for k, p in shares[shares > 0.01].items()),
                "error": np.sqrt(hits.var() / mixing(hits)[1]),
                "stated": fit.diagnostics.count.probability,
                "ARI": adjusted_rand_score(classes, fit.labels),
            }


def cost():
    """Four clusters of four Gaussians on 10,000 rows, against a flat mixture of sixteen.

    A flat mixture keeps sixteen filled only where they are apart, and then few rows change
    component. It is also timed on the nested model's own rows, with a prior that fills them all.
    """
    rng = np.random.default_rng(0)
    for r in (2, 10):
        noise, groups = rng.normal(size=(10_000, r)), np.arange(10_000) % 16
        grid = np.zeros((16, r))
        grid[:, :2] = 12 * np.array(np.divmod(np.arange(16), 4)).T
        four = grid[[0, 3, 12, 15]][groups % 4] + rng.gamma(4, size=(10_000, r))
        models = {
            "nested": bm.mixture_of_mixtures(four),
            "flat, same rows": bm.sparse_mixture(four, max_clusters=16, concentration=1_000),
            "flat, apart": bm.sparse_mixture(grid[groups] + noise, max_clusters=16),
        }
        for name, model in models.items():
            seconds, idata = sweep_seconds(model, 1_500, split_merge=False)
            if name == "nested":
                nested = seconds
            filled = float(idata.sample_stats["n_clusters"].mean()) * (4 if name == "nested" else 1)
            timing = {"ms": seconds * 1e3, "nested / this": nested / seconds}
            yield {"variables": r, "model": name, "Gaussians": filled, **timing}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--only", nargs="+")
    parser.add_argument("--repeats", type=int, default=10)
    arguments = parser.parse_args()
    parts = {"shapes": shapes(arguments.repeats), "shares": shares(arguments.repeats)}
    if arguments.folder:
        parts["real"] = real(arguments.repeats, arguments.folder)
        parts["concentration"] = real(arguments.repeats, arguments.folder, concentration=0.001)
        parts["counts"] = counts(arguments.folder)
    parts["cost"] = cost()
    warnings.simplefilter("ignore", FitWarning)
    with threadpool_limits(1):
        for name in arguments.only or parts:
            table = pd.DataFrame(parts[name]).to_string(index=False, float_format="{:.3g}".format)
            print(f"\n{name}\n{table}", flush=True)
