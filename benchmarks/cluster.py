"""Workload L from Parquet on two worker processes, beside two threads in memory.

python -m benchmarks.cluster [rows, by default 10,000,000]

Neither side runs split-merge, which would only slow the one in memory.
"""

import logging
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from unittest import mock

import arviz as az
import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
from distributed import Client, LocalCluster

import bayesmix as bm
from benchmarks.workloads import workload

CHAINS, TUNE, DRAWS, DRAWS_WITH_KILL = 2, 20, 150, 30
ROWS_PER_FILE, FEW_ROWS = 250_000, 2000
# A default run on a large table: its chains, and the sweeps of each.
DEFAULT_CHAINS, DEFAULT_SWEEPS = 4, 625


def write(folder, n_rows):
    frame = pd.DataFrame(workload("L", n_rows=n_rows)[0]).add_prefix("x")
    for start in range(0, n_rows, ROWS_PER_FILE):
        frame[start : start + ROWS_PER_FILE].to_parquet(f"{folder}/{start:012}.parquet")


def run(data, draws=DRAWS, on_progress=lambda done: None):
    """The draws, the seconds for a sweep of every chain after tuning, and the seconds in all."""
    marks = []

    def show(done):
        marks.append((done / CHAINS, time.perf_counter()))
        on_progress(done / CHAINS)

    @contextmanager
    def timing(*_):
        yield show

    started = time.perf_counter()
    with mock.patch("bayesmix.gibbs.run.progress_bar", timing):
        model = bm.sparse_mixture(data, max_clusters=20)
        raw = bm.sample(
            model, draws, tune=TUNE, chains=CHAINS, cores=2, split_merge=False, random_seed=1
        )
    sweeps, times = np.array([mark for mark in marks if mark[0] > TUNE]).T
    per_sweep = np.ptp(times) / np.ptp(sweeps) if np.ptp(sweeps) else np.nan
    return raw, per_sweep, time.perf_counter() - started


@contextmanager
def watching_memory():
    """Yield a list of this process's resident bytes, which grows until the block ends."""
    process, done = psutil.Process(), threading.Event()
    seen = [process.memory_info().rss]

    def watch():
        while not done.wait(0.02):
            seen.append(process.memory_info().rss)

    threading.Thread(target=watch).start()
    try:
        yield seen
    finally:
        done.set()


def estimates(fit):
    """Posterior means and their Monte Carlo errors, with clusters in order of their first mean."""
    order, posterior = fit.means.iloc[:, 0].argsort().to_numpy(), fit.idata["posterior"]
    parts = [posterior[name].values[:, :, order] for name in ("weights", "means")]
    parts.append(posterior["covariances"].values[:, :, order][..., *np.tril_indices(10)])
    draws = np.concatenate([part.reshape(*part.shape[:2], -1) for part in parts], axis=2)
    errors = [np.asarray(az.mcse(each)).item() for each in np.moveaxis(draws, 2, 0)]
    return draws.mean(axis=(0, 1)), np.array(errors), draws.std(axis=(0, 1))


def agreement(one, other):
    counts = f"{one.n_clusters} and {other.n_clusters} clusters"
    if one.n_clusters != other.n_clusters:
        return counts
    (here, error, spread), (there, other_error, other_spread) = estimates(one), estimates(other)
    scores = (here - there) / np.hypot(error, other_error)
    return (
        f"{counts}; {len(scores)} parameters differ by {np.sqrt(np.mean(scores**2)):.2f} MCSE "
        f"(root mean square; 1 is expected), at most {np.abs(scores).max():.1f}; "
        f"median ratio of standard deviations {np.median(spread / other_spread):.3f}"
    )


def on_cluster(folder, n_rows):
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.CRITICAL}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster):
        dask.delayed(write)(folder, n_rows).compute()
        rows = dd.read_parquet(folder)
        with dask.config.set({"bayesmix.sample-rows": FEW_ROWS // 2}):
            round_trip = run(dd.from_pandas(rows.head(FEW_ROWS), npartitions=2))[1]
        with watching_memory() as memory:
            raw, per_sweep, seconds = run(rows)

        def kill(sweeps):
            if sweeps == TUNE + DRAWS_WITH_KILL // 2:
                psutil.Process(cluster.workers[0].pid).kill()

        survivor, _, seconds_with_kill = run(rows, DRAWS_WITH_KILL, kill)
    same = all(
        np.array_equal(values, raw["posterior"][name][:, :DRAWS_WITH_KILL])
        for name, values in survivor["posterior"].data_vars.items()
    )
    print(f"Dask: {per_sweep * 1e3:.1f} ms a sweep of {CHAINS} chains, {seconds:.0f} s in all")
    print(f"Round trip, as a sweep on {FEW_ROWS:,} rows: {round_trip * 1e3:.1f} ms")
    print(
        f"Client and scheduler: {max(memory) / 1e6:.0f} MB at most, {memory[0] / 1e6:.0f} MB "
        f"before; the rows take {80 * n_rows / 1e6:.0f} MB"
    )
    print(
        f"With a worker killed: {DRAWS_WITH_KILL} draws in {seconds_with_kill:.0f} s, "
        f"{'identical' if same else 'DIFFERENT'}"
    )
    return bm.identify(raw), per_sweep, round_trip


def project(per_row, round_trip):
    """`per_row` is in seconds for one chain on one thread."""
    print(f"A row costs {per_row * 1e9:.1f} ns a chain and thread. With {DEFAULT_CHAINS} chains:")
    for n_threads in (4, 16, 64):
        n_rows = round_trip / (DEFAULT_CHAINS * per_row * (1 / 2 - 1 / n_threads))
        print(f"  {n_threads} worker threads beat 2 local ones from {n_rows:,.0f} rows")
    per_sweep = 1e9 * DEFAULT_CHAINS * per_row / 64 + round_trip
    print(
        f"  a billion rows keep {80 + 4 * DEFAULT_CHAINS} GB on the workers; on 64 threads a sweep "
        f"would take {per_sweep:.1f} s and {DEFAULT_SWEEPS} sweeps "
        f"{DEFAULT_SWEEPS * per_sweep / 60:.0f} min"
    )


def main(n_rows):
    print(f"{n_rows:,} rows of 10 variables")
    with tempfile.TemporaryDirectory() as folder:
        remote, remote_sweep, round_trip = on_cluster(folder, n_rows)
        raw, per_sweep, seconds = run(pd.read_parquet(folder))
    print(f"In memory: {per_sweep * 1e3:.1f} ms a sweep of {CHAINS} chains, {seconds:.0f} s in all")
    print(f"Dask takes {remote_sweep / per_sweep:.2f} times as long a sweep")
    print(f"Posteriors: {agreement(remote, bm.identify(raw))}")
    project(2 * per_sweep / (CHAINS * n_rows), round_trip)


if __name__ == "__main__":
    main(int(float(sys.argv[1])) if len(sys.argv) > 1 else 10_000_000)
