"""CPU seconds for each step on 100 rows of 50,000 columns: `python -m benchmarks.wide`."""

import resource
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import bayesmix as bm


def timed(step, function):
    start = time.process_time()
    result = function()
    print(f"| {step} | {time.process_time() - start:.1f} |", flush=True)
    return result


def main():
    rng = np.random.default_rng(0)
    cells = rng.normal(size=(100, 50_000))
    cells[:, :2000] += rng.normal(size=(3, 2000))[rng.choice(3, 100)]
    str(bm.fit(cells[:, :200], random_seed=1, progressbar=False))  # Compile first.
    fit = timed("`bm.fit`", lambda: bm.fit(cells, random_seed=1, progressbar=False))
    timed("printing", lambda: str(fit))
    timed("`summary()`", fit.summary)
    timed("`predict`", lambda: fit.predict(cells))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        timed("`save`", lambda: fit.save(folder / "fit.nc"))
        timed("`bm.report`", lambda: bm.report(fit, folder / "report.html"))
        print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} GB")
        pd.DataFrame(cells.round(5)).add_prefix("x").to_csv(folder / "rows.csv", index=False)
        timed("`bm.read_table` of a CSV", lambda: bm.read_table(folder / "rows.csv"))
        timed("`pd.read_csv`", lambda: pd.read_csv(folder / "rows.csv"))


if __name__ == "__main__":
    main()
