"""The cost of a retained sweep beside bayesm's, and how well the sweeps mix.

python -m benchmarks.sweep [S M L W]
"""

import sys
import time

import arviz as az
import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import bayesmix as bm
from benchmarks.peers import run_r
from benchmarks.workloads import NAMES, workload

# Sweeps in our longer run, and in bayesm's.
LENGTHS = {"S": (20_000, 3_000), "M": (4_000, 300), "L": (600, 20), "W": (1_500, 200)}

BAYESM = """
library(bayesm)
run <- function(n) {
  set.seed(1)
  mcmc <- list(R = n, keep = 1, nprint = 0)
  time <- system.time(capture.output(draws <- rnmixGibbs(list(y = y), list(ncomp = k), mcmc)))
  time[["user.self"]] + time[["sys.self"]]
}
cat(min(replicate(2, run(n) - run(2))) / (n - 2), "\\n")
"""


def timed_sample(model, **options):
    options = {"chains": 1, "cores": 1, "tune": 50, "progressbar": False} | options
    start = time.perf_counter()
    idata = bm.sample(model, random_seed=1, **options)
    return time.perf_counter() - start, idata


def sweep_seconds(model, n_sweeps, **options):
    """The difference between a long and a short run, so that the warm-up drops out."""
    timed_sample(model, draws=2, **options)
    short = min(timed_sample(model, draws=2, **options)[0] for _ in range(2))
    long, idata = min(
        (timed_sample(model, draws=n_sweeps + 2, **options) for _ in range(2)), key=lambda r: r[0]
    )
    return (long - short) / n_sweeps, idata


def effective_per_second(idata, name, seconds):
    trace = idata.sample_stats[name].values.astype(float)
    return float(az.ess(trace)) / (seconds * trace.size) if trace.std() else np.nan


def measure(name):
    values, _, n_components = workload(name)
    ours, theirs = LENGTHS[name]
    model = bm.sparse_mixture(values, max_clusters=n_components)
    [peer] = run_r(BAYESM, y=values, k=n_components, n=theirs)
    for split_merge in (True, False):
        seconds, idata = sweep_seconds(model, ours, split_merge=split_merge)
        yield {
            "workload": name,
            "split-merge": split_merge,
            "ms": seconds * 1e3,
            "bayesm ms": peer * 1e3,
            "ratio": peer / seconds,
            "ESS/s log-likelihood": effective_per_second(idata, "data_log_likelihood", seconds),
            "ESS/s K+": effective_per_second(idata, "n_clusters", seconds),
        }


def variations():
    """Missing cells, a second thread and many diagonal variables, each against its plain case."""
    values, _, k = workload("M")
    holed = np.where(np.random.default_rng(0).random(values.shape) < 0.1, np.nan, values)
    plain, incomplete = (
        sweep_seconds(bm.sparse_mixture(x, max_clusters=k), 2_000)[0] for x in (values, holed)
    )
    print(f"M with 10% of cells missing: {incomplete / plain:.2f} times the complete sweep")
    values, _, k = workload("L")
    model = bm.sparse_mixture(values, max_clusters=k)
    one, two = (sweep_seconds(model, 1_000, cores=cores)[0] for cores in (1, 2))
    print(f"L, one chain: two threads are {one / two:.2f} times as fast as one")
    rng = np.random.default_rng(0)
    for r in (10, 100, 1_000):
        values = rng.normal(size=(1_000, r)) + 3 * rng.normal(size=(4, r))[np.arange(1_000) % 4]
        model = bm.sparse_mixture(values, max_clusters=10, covariance="diagonal")
        seconds = sweep_seconds(model, 500_000 // r)[0]
        print(f"Diagonal, 1,000 rows of {r} variables: {seconds / r * 1e6:.2f} µs a variable")


if __name__ == "__main__":
    with threadpool_limits(1):
        rows = [row for name in sys.argv[1:] or NAMES for row in measure(name)]
        print(pd.DataFrame(rows).to_string(index=False, float_format="{:.4g}".format))
        if not sys.argv[1:]:
            variations()
