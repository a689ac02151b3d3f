"""Small tables in Dask collections, and what tests do to runs on them."""

import pickle

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd

from bayesmix.dask import workers
from bayesmix.support import arviz_api

SAMPLE_ROWS = 400
QUICK = {"draws": 30, "tune": 10, "thin": 1, "chains": 2, "random_seed": 1, "progressbar": False}


def groups(n_rows=3000, gap=6.0, seed=0):
    rng = np.random.default_rng(seed)
    labels = rng.choice(3, n_rows, p=[0.5, 0.3, 0.2])
    values = gap * np.array([[0, 0], [1, 0], [0, 1]])[labels] + rng.normal(size=(n_rows, 2))
    return pd.DataFrame(values, columns=["a", "b"]), labels


def mixed(n_rows=3000):
    frame, labels = groups(n_rows)
    rng = np.random.default_rng(1)
    kinds = np.where(rng.random(n_rows) < 0.7, labels, rng.integers(3, size=n_rows))
    return frame.assign(kind=np.array(list("xyz"))[kinds], n=rng.poisson(1 + 3 * labels))


def with_holes(frame):
    return frame.mask(np.random.default_rng(2).random(frame.shape) < 0.15)


def cut_at(frame, edges):
    """A Dask DataFrame of unknown length. Equal edges make empty partitions."""
    bounds = zip([0, *edges], [*edges, len(frame)], strict=True)
    parts = [dask.delayed(frame.iloc[start:stop], traverse=False) for start, stop in bounds]
    return dd.from_delayed(parts, meta=frame.iloc[:0], verify_meta=False)


def unsampled_row(n_rows, position=0):
    drawn = np.random.default_rng(0).choice(n_rows, SAMPLE_ROWS, replace=False)
    return int(np.setdiff1d(np.arange(n_rows // 2, n_rows), drawn)[position])


def same_draws(one, other):
    return all(
        arviz_api.group(one, name).equals(arviz_api.group(other, name))
        for name in ("posterior", "sample_stats")
    )


def forget(workers):
    """What Dask does to a share that it computes again or moves."""
    workers.holder.shares[0] = pickle.loads(pickle.dumps(workers.holder.shares[0]))


def before_trips(monkeypatch, trips, action):
    """Call `action(workers)` before these round trips. The list returned counts all of them."""
    ask, made = workers.Workers.ask_shares, []

    def interfering(self, *arguments):
        made.append(None)
        if len(made) in trips:
            action(self)
        return ask(self, *arguments)

    monkeypatch.setattr(workers.Workers, "ask_shares", interfering)
    return made
