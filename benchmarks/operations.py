"""Seconds for each interface, on small and large tables of several shapes.

python -m benchmarks.operations [TABLE ...]

The first compilation is timed by benchmarks.whole_fit.
"""

import logging
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pymc as pm
from matplotlib.figure import Figure

import bayesmix as bm

QUIET = {"random_seed": 1, "progressbar": False}
SHORT = {"draws": 200, "tune": 100, "chains": 2}


def blobs(n_rows, r, n_clusters, spread):
    rng = np.random.default_rng(0)
    centres = spread * rng.normal(size=(n_clusters, r))
    cells = centres[rng.integers(n_clusters, size=n_rows)] + rng.normal(size=(n_rows, r))
    return pd.DataFrame(cells).add_prefix("v")


def mixed(n_rows):
    """Six measurements that lack a tenth of their cells, a flag, a count and a text index."""
    rng, frame = np.random.default_rng(1), blobs(n_rows, 6, 4, 3)
    level = (frame["v0"] - frame["v0"].mean()) / frame["v0"].std()
    frame = frame.mask(rng.random(frame.shape) < 0.1)
    frame = frame.assign(flag=level > rng.normal(size=n_rows), visits=rng.poisson(np.exp(level)))
    return frame.set_axis([f"case {row}" for row in range(n_rows)])


TABLES = {
    "small": lambda: blobs(300, 4, 3, 3),
    "mixed": lambda: mixed(5_000),
    "tall": lambda: blobs(200_000, 3, 4, 5),
    "wide": lambda: blobs(1_000, 300, 3, 0.5),
    "many": lambda: blobs(5_000, 5, 30, 8),
}


def fitting(frame, n_clusters, folder):
    """The ways to fit other than `bm.fit(frame)`."""
    numbers = frame.select_dtypes("float")
    short = [word for name, value in SHORT.items() for word in (f"--{name}", value)]

    def sample_with_pymc():
        with bm.sparse_mixture(numbers, axes="auto"):
            pm.sample(cores=1, compute_convergence_checks=False, **SHORT, **QUIET)

    def model(constructor, **options):
        return lambda: bm.fit(constructor(numbers, **options), **SHORT, **QUIET)

    return {
        "`pm.sample`*": sample_with_pymc,
        "`mixture_of_mixtures`*": model(bm.mixture_of_mixtures, axes="auto"),
        "`mixture_of_finite_mixtures`*": model(
            bm.mixture_of_finite_mixtures, covariance="diagonal"
        ),
        "`BayesianMixture`*": lambda: bm.estimator.BayesianMixture(random_state=1, **SHORT).fit(
            frame
        ),
        "`bayesmix fit`*": lambda: command(
            "fit", folder / "rows.csv", "--labels", folder / "labels.csv", "--seed", 1, *short
        ),
        "`fit_em`": lambda: bm.fit_em(numbers, n_clusters, **QUIET),
        "`select`": lambda: bm.select(numbers, **QUIET),
    }


def using(fit, frame, folder):
    """What is done with a fit. Each runs once, since a fit keeps its results."""
    outside = pd.Series(np.random.default_rng(0).normal(size=len(frame)), frame.index, name="z")
    return {
        "labels, summary, printing": lambda: (fit.labels, fit.summary(), str(fit)),
        "`predict`": lambda: fit.predict(frame),
        "`predict` with Dask": lambda: fit.predict(dd.from_pandas(frame, 8, sort=False)).compute(),
        "`log_density`, `typicality`": lambda: (fit.log_density(frame), fit.typicality(frame)),
        "`impute`, `simulate`": lambda: (fit.impute(), fit.simulate(len(frame), 1)),
        "`loo`": fit.loo,
        "`partition`": lambda: fit.partition,
        "`membership_effects`, `outcome_means`": lambda: (
            fit.membership_effects(outside),
            fit.outcome_means(outside),
        ),
        "`plots.clusters`": lambda: draw(bm.plots.clusters, fit),
        "`report`": lambda: bm.report(fit, folder / "report.html"),
        "`save`, `load`": lambda: (fit.save(folder / "fit.nc"), bm.load(folder / "fit.nc")),
        "`read_table`": lambda: bm.read_table(folder / "rows.csv"),
        "`bayesmix predict`": lambda: command("predict", folder / "fit.nc", folder / "rows.csv"),
    }


def command(*arguments):
    line = [sys.executable, "-m", "bayesmix", *map(str, arguments)]
    subprocess.run(line, check=True, capture_output=True)


def draw(plot, fit):
    figure = Figure()
    plot(fit, ax=figure.subplots())
    figure.canvas.draw()


def time_operations(frame, folder):
    frame.to_csv(folder / "rows.csv", index=False)
    start = time.perf_counter()
    fit = bm.fit(frame, **QUIET)
    seconds = {"`fit`": time.perf_counter() - start}
    operations = fitting(frame, fit.n_clusters, folder) | using(fit, frame, folder)
    for name, operation in operations.items():
        start = time.perf_counter()
        operation()
        seconds[name] = time.perf_counter() - start
    return seconds


def main(names):
    warnings.simplefilter("ignore")
    logging.disable()
    results = {}
    with tempfile.TemporaryDirectory() as scratch:
        for frame in (blobs(200, 5, 3, 5), mixed(200)):  # Compile and import first.
            time_operations(frame, Path(scratch))
        for name in names:
            frame = TABLES[name]()
            title = "{}: {:,} by {}".format(name, *frame.shape)
            results[title] = time_operations(frame, Path(scratch))
            print(f"{title} took {sum(results[title].values()):.0f} s", file=sys.stderr)
    print("| |", " | ".join(results), "|\n|" + "---|" * (1 + len(results)))
    for operation, seconds in pd.DataFrame(results).iterrows():
        print(f"| {operation} |", " | ".join(f"{each:.2f}" for each in seconds), "|")
    print("\n\\* {chains} chains of {tune} + {draws} sweeps".format(**SHORT))


if __name__ == "__main__":
    main(sys.argv[1:] or TABLES)
