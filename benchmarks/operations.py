"""Seconds for every public operation, on small and large tables of many shapes.

python -m benchmarks.operations [FOLDER]

FOLDER adds its dry_bean.csv. The first compilation is timed by benchmarks.whole_fit.
"""

import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pymc as pm
from matplotlib.figure import Figure

import bayesmix as bm
from benchmarks.workloads import workload

QUIET = {"random_seed": 1, "progressbar": False}


def blobs(n_rows, r, n_clusters, spread):
    rng = np.random.default_rng(0)
    centres = spread * rng.normal(size=(n_clusters, r))
    return centres[rng.integers(n_clusters, size=n_rows)] + rng.normal(size=(n_rows, r))


def tables(folder):
    yield from ((name, workload(name)[0]) for name in ("S", "M", "L", "W"))
    yield "1 variable", blobs(5_000, 1, 3, 8)
    yield "100 variables", blobs(2_000, 100, 3, 1)
    yield "50 clusters", blobs(5_000, 5, 50, 8)
    yield "overlap", blobs(10_000, 4, 5, 1)
    if folder:
        yield "dry_bean", pd.read_csv(Path(folder, "dry_bean.csv")).drop(columns="label").to_numpy()


def shell(*arguments):
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)


def draw(plot, fit):
    figure = Figure()
    plot(fit, ax=figure.subplots())
    figure.canvas.draw()


def identify(raw):
    fit = bm.identify(raw)
    return fit.labels, fit.summary()


def sample_with_pymc(model):
    with model:
        pm.sample(200, tune=100, chains=2, cores=1, compute_convergence_checks=False, **QUIET)


def time_operations(values, folder):
    seconds = {}

    def timed(name, operation, *arguments, **options):
        start = time.perf_counter()
        result = operation(*arguments, **options)
        seconds[name] = time.perf_counter() - start
        return result

    fit = timed("fit", bm.fit, values, **QUIET)
    same = {"max_clusters": fit.max_clusters, "covariance": fit.covariance}
    seconds["  of which sampling"] = fit.raw["posterior"].attrs["sampling_time"]
    timed("identify, labels, summary", identify, fit.raw)
    holed = np.where(np.random.default_rng(0).random(values.shape) < 0.1, np.nan, values)
    timed("impute", timed("fit, 10% missing", bm.fit, holed, **same, **QUIET).impute)
    timed("nested", bm.fit, bm.mixture_of_mixtures(values), **QUIET)
    timed("prior on K", bm.fit, bm.mixture_of_finite_mixtures(values, **same), **QUIET)
    timed("pm.sample, 600 sweeps", sample_with_pymc, bm.sparse_mixture(values, **same))
    timed("predict", fit.predict, values)
    timed("loo", fit.loo)
    timed("partition", lambda: fit.partition)
    timed("fit_em", bm.fit_em, values, fit.n_clusters, **QUIET)
    timed("select", bm.select, values, **QUIET)
    timed("plot clusters", draw, bm.plots.clusters, fit)
    timed("report", bm.report, fit, folder / "report.html")
    timed("save", fit.save, folder / "fit.nc")
    timed("load", bm.load, folder / "fit.nc")
    pd.DataFrame(values).add_prefix("x").to_csv(folder / "rows.csv", index=False)
    timed("read_table", bm.read_table, folder / "rows.csv")
    command = "-m", "bayesmix", "predict", folder / "fit.nc", folder / "rows.csv"
    timed("bayesmix predict", shell, *command)
    timed("bayesmix --help", shell, "-m", "bayesmix", "--help")
    timed("import bayesmix", shell, "-c", "import bayesmix")
    return seconds


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    results = {}
    with tempfile.TemporaryDirectory() as scratch:
        time_operations(blobs(200, 3, 2, 5), Path(scratch))  # Compile and import first.
        for name, values in tables(sys.argv[1] if sys.argv[1:] else None):
            results[name] = time_operations(values, Path(scratch))
            print(name, {k: round(v, 2) for k, v in results[name].items()}, file=sys.stderr)
    print(pd.DataFrame(results).round(2).to_string())
