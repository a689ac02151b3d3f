"""What a new process waits for, once the compiled code is on disk.

python -m benchmarks.start_up
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import bayesmix as bm

FIRST_DRAW = """
import logging, time
import pymc as pm, bayesmix as bm
logging.disable()
crabs = bm.datasets.crabs().drop(columns="label")
with pm.Model():
    {model}
    start = time.perf_counter()
    def stop(**_):
        print(time.perf_counter() - start)
        raise SystemExit
    pm.sample(chains=1, progressbar=False, callback=stop)
"""
MODELS = {
    "one line": "pm.Normal('x')",
    "sparse_mixture": "bm.sparse_mixture(crabs)",
    "the default fit's model": (
        "bm.sparse_mixture(crabs, covariance='pooled', tails='student', blur=True, shrinkage=True)"
    ),
}


def python(*arguments):
    """The output and the seconds."""
    start = time.perf_counter()
    output = subprocess.check_output([sys.executable, *map(str, arguments)])
    return output, time.perf_counter() - start


if __name__ == "__main__":
    for name, model in MODELS.items():
        seconds = min(float(python("-c", FIRST_DRAW.format(model=model))[0]) for _ in range(3))
        print(f"pm.sample to its first draw, {name}: {seconds:.2f} s")
    with tempfile.TemporaryDirectory() as folder:
        crabs, saved, rows = bm.datasets.crabs(), Path(folder, "fit.nc"), Path(folder, "rows.csv")
        bm.fit(crabs.drop(columns="label"), random_seed=1, progressbar=False).save(saved)
        crabs.head().to_csv(rows, index=False)
        seconds = min(python("-m", "bayesmix", "predict", saved, rows)[1] for _ in range(3))
        print(f"bayesmix predict on five rows: {seconds:.2f} s")
    seconds = min(python("-c", "import numba, pandas, xarray")[1] for _ in range(3))
    print(f"importing numba, pandas and xarray: {seconds:.2f} s")
