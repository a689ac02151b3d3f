"""Mixtures of mixtures: real data, simulated shapes, the count's posterior and a sweep's cost.

python -m benchmarks.nested [DATA_FOLDER] [--only PART ...] [--repeats 5]

The parts are shapes and cost, and with a data folder real, counts and concentration.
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
        "share": fit.n_clusters_probs[fit.n_clusters],
        "ARI": adjusted_rand_score(classes, fit.labels),
        "healthy": fit.diagnostics.healthy,
        "seconds": time.perf_counter() - start,
        "CPU seconds": time.process_time() - cpu_start,
    }


def summarise(scores):
    runs = pd.DataFrame(scores)
    return {
        "clusters": " ".join(map(str, runs["clusters"])),
        "mean share": runs["share"].mean(),
        "least ARI": runs["ARI"].min(),
        "mean ARI": runs["ARI"].mean(),
        "healthy": runs["healthy"].sum(),
        **runs[["seconds", "CPU seconds"]].median(),
    }


def simulate(seed):
    """Each name, with rows and their classes."""
    rng, one, two = np.random.default_rng(100 + seed), np.zeros(600), np.arange(300) % 2
    z, eight = rng.normal(size=(600, 3)), np.arange(320) % 8
    return {
        "one lognormal": (np.exp(z[:, :2]), one),
        "one gamma, 3 columns": (rng.gamma(2, size=(600, 3)), one),
        "one Student": (z / np.sqrt(rng.chisquare(3, (600, 1)) / 3), one),
        "one banana": (np.c_[z[:, 0], z[:, 0] ** 2 + z[:, 1] / 2], one),
        "one uniform square": (rng.uniform(size=(600, 2)), one),
        "two exponential": (rng.exponential(size=(300, 2)) + 10 * two[:, None], two),
        "two gamma, touching": (rng.gamma(3, size=(300, 2)) + 5 * two[:, None], two),
        "eight in a row": (6.0 * eight + rng.normal(size=320), eight),
        "two moons": make_moons(600, noise=0.07, random_state=seed),
    }


def shapes(repeats, **options):
    samples = [simulate(seed) for seed in range(repeats)]
    for name in samples[0]:
        scores = [
            score(bm.mixture_of_mixtures(sample[name][0]), sample[name][1], seed, **options)
            for seed, sample in enumerate(samples)
        ]
        yield {"data": name, **summarise(scores)}


def tables(folder):
    for name, values, classes in labelled_tables(folder):
        if name in REAL:
            yield name, values[REAL[name] or list(values)], classes
    data = bm.datasets.four_shapes(random_seed=0)
    yield "four shapes", data[["x0", "x1"]], data["label"]


def real(repeats, folder, **declaring):
    for name, values, classes in tables(folder):
        model = bm.mixture_of_mixtures(values, **declaring)
        yield {"data": name, **summarise([score(model, classes, seed) for seed in range(repeats)])}


def with_errors(counts):
    """Each count's share of the draws, and its Monte Carlo error."""
    found = {k: counts == k for k in np.unique(counts)}
    return "  ".join(
        f"{k}: {hits.mean():.2f}±{np.sqrt(hits.var() / mixing(hits)[1]):.2f}"
        for k, hits in found.items()
        if hits.mean() > 0.02
    )


def counts(folder):
    """From both ends, the posterior of the count as reported and before joining."""
    for name, values, classes in tables(folder):
        model = bm.mixture_of_mixtures(values)
        for start in (1, 10):
            fit = bm.fit(model, random_seed=start, initial_clusters=start, progressbar=False)
            yield {
                "data": name,
                "start": start,
                "joined": with_errors(fit._clusters.draws.n_clusters),
                "K+": with_errors(fit.raw["sample_stats"]["n_clusters"].to_numpy()),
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
            "nested": bm.mixture_of_mixtures(four, published=True),
            "flat, same rows": bm.sparse_mixture(four, max_clusters=16, concentration=1_000),
            "flat, apart": bm.sparse_mixture(grid[groups] + noise, max_clusters=16),
        }
        for name, model in models.items():
            start = {"initial_clusters": 4} if name == "nested" else {}
            seconds, idata = sweep_seconds(model, 1_500, split_merge=False, **start)
            if name == "nested":
                nested = seconds
            filled = float(idata.sample_stats["n_clusters"].mean()) * (4 if name == "nested" else 1)
            timing = {"ms": seconds * 1e3, "nested / this": nested / seconds}
            yield {"variables": r, "model": name, "Gaussians": filled, **timing}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--only", nargs="+")
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    parts = {"shapes": shapes(arguments.repeats, chains=2, draws=100, thin=10, tune=200)}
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
