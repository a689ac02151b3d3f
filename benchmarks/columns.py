"""A whole default fit on each kind of column, as a multiple of its time on plain measurements.

python -m benchmarks.columns [ROWS ...]
"""

import sys
import time
import warnings

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

import bayesmix as bm

N_COLUMNS = 8


def tables(n_rows):
    """Three groups, recorded in each way in all columns: the table, and its declaration."""
    rng = np.random.default_rng(0)
    classes = rng.choice(3, n_rows, p=[0.45, 0.35, 0.2])
    centres = 3.0 * (np.arange(N_COLUMNS) < np.array([[N_COLUMNS], [N_COLUMNS // 2], [0]]))
    z = pd.DataFrame(centres[classes] + rng.normal(size=(n_rows, N_COLUMNS))).add_prefix("x")
    names = list(z)
    return classes, {
        "plain": (z, {}),
        "rounded": (z.round(), {"continuous": names}),
        "missing, 10%": (z.mask(rng.random(z.shape) < 0.1), {}),
        "ordinal": ((2.2 + 0.8 * z).round().clip(1, 5), {"ordinal": names}),
        "limited, 20%": (z.clip(lower=0.1), {"limits": dict.fromkeys(names, (0.1, None))}),
        "limited, 33%": (z.clip(lower=1.0), {"limits": dict.fromkeys(names, (1.0, None))}),
        "circular": (30 * z % 360, {"circular": dict.fromkeys(names, 360)}),
        "exact zeros, 30%": ((10 + z).mask(rng.random(z.shape) < 0.3, 0.0), {}),
        "binary": (z > 1.5, {}),
        "categorical": (z.apply(np.digitize, bins=[0, 1.5, 3]), {"categorical": names}),
        "counts": (np.exp(0.5 + 0.7 * z).apply(rng.poisson), {"counts": names}),
    }


def timed(table, declared, **options):
    start = time.process_time()
    fit = bm.fit(table, **declared, random_seed=1, progressbar=False, cores=1, **options)
    labels, _ = fit.labels, fit.summary()
    return time.process_time() - start, fit.n_clusters, labels


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for table, declared in tables(200)[1].values():  # Compile.
        timed(table, declared, draws=10, tune=10, chains=1)
    for n_rows in map(int, sys.argv[1:] or (1000,)):
        classes, kinds = tables(n_rows)
        plain = None
        for kind, (table, declared) in kinds.items():
            seconds, n_clusters, labels = timed(table, declared)
            plain = plain or seconds
            print(
                f"{n_rows:>7,} rows, {kind:17} {seconds:6.2f} s  {seconds / plain:4.1f} times  "
                f"{n_clusters} clusters, ARI {adjusted_rand_score(classes, labels):.3f}",
                flush=True,
            )
