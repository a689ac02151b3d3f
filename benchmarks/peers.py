"""Run the R peers. They need Rscript with mclust and bayesm."""

import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np


def run_r(script: str, **arrays: np.ndarray | float) -> list[float]:
    """Run a script on one thread, with each array as an R variable; return the numbers it prints.

    Print with `cat(x, "\\n")`, and print nothing but numbers. NA comes back as NaN.
    """
    lines = ["options(digits = 15)"]
    with tempfile.TemporaryDirectory() as folder:
        for name, value in arrays.items():
            array = np.asarray(value, dtype=np.float64)
            array.ravel(order="F").tofile(Path(folder, name))
            lines.append(f'{name} <- readBin("{name}", "double", {array.size})')
            if array.ndim > 1:
                lines.append(f"dim({name}) <- c{array.shape}")
        Path(folder, "script.R").write_text("\n".join([*lines, script]))
        done = subprocess.run(
            ["Rscript", "--vanilla", "script.R"],
            cwd=folder,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"},
            capture_output=True,
            text=True,
        )
    if done.returncode:
        raise RuntimeError(f"R failed:\n{done.stderr}")
    return [float(word.replace("NA", "nan")) for word in done.stdout.split()]


def mclust(values: np.ndarray) -> tuple[float, int, np.ndarray]:
    """The CPU seconds, number of clusters and labels (from 0) of a default `Mclust()`."""
    script = """
    suppressMessages(library(mclust))
    set.seed(1)
    time <- system.time(fit <- Mclust(drop(y), verbose = FALSE))
    cat(time[["user.self"]] + time[["sys.self"]], fit$G, fit$classification, "\\n")
    """
    seconds, n_clusters, *labels = run_r(script, y=values)
    return seconds, int(n_clusters), np.array(labels, dtype=np.int64) - 1
