"""EM's speed on one thread: a step beside scikit-learn's, and `select` beside `Mclust()`.

python -m benchmarks.em_speed [--no-mclust]
"""

import argparse
import time
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_limits

import bayesmix as bm
from benchmarks.peers import mclust
from benchmarks.workloads import NAMES, workload

_STEPS = {"S": 100, "M": 20, "L": 3, "W": 20}


def seconds(work: Callable[..., object], *arguments: object, repeats: int = 3) -> float:
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work(*arguments)
        times.append(time.process_time() - start)
    return min(times)


def per_step(name: str) -> dict[str, float]:
    """From one start, with the workload's own number of components; set-up is subtracted."""
    values, _, k = workload(name)
    start = bm.fit_em(values, k, n_init=1, split_merge=False, max_iter=1, random_seed=0)

    def ours(n_steps: int) -> None:
        bm.fit_em(values, k, init=start, tol=0, max_iter=n_steps)

    def theirs(n_steps: int) -> None:
        GaussianMixture(
            k,
            tol=0,
            max_iter=n_steps,
            init_params="random_from_data",
            weights_init=start.weights.to_numpy(),
            means_init=start.means.to_numpy(),
            precisions_init=np.linalg.inv(start.covariances),
        ).fit(values)

    step = {
        label: 1e3 * (seconds(fit, 1 + n_steps) - seconds(fit, 1)) / n_steps
        for label, fit, n_steps in (
            ("bayesmix ms", ours, 5 * _STEPS[name]),
            ("scikit-learn ms", theirs, _STEPS[name]),
        )
    }
    return {"components": k, **step, "ratio": step["scikit-learn ms"] / step["bayesmix ms"]}


def whole_search(name: str, with_mclust: bool) -> dict[str, float]:
    values, truth, _ = workload(name)
    bm.select(values[:200], 2, progressbar=False)  # Loads the compiled code.
    start = time.process_time()
    best = bm.select(values, cores=1, random_seed=0, progressbar=False).best()
    row = {"select s": time.process_time() - start, "clusters": best.n_components}
    row["ARI"] = adjusted_rand_score(truth, best.labels)
    if with_mclust:
        search = partial(bm.select, covariance="all", cores=1, random_seed=0, progressbar=False)
        row["all fourteen s"] = seconds(search, values, range(1, 10), repeats=1)
        row["Mclust s"], row["its clusters"], labels = mclust(values)
        row["its ARI"] = adjusted_rand_score(truth, labels)
        row["ratio"] = row["Mclust s"] / row["all fourteen s"]
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-mclust", action="store_true")
    with_mclust = not parser.parse_args().no_mclust
    warnings.simplefilter("ignore", ConvergenceWarning)
    with threadpool_limits(1):
        steps = {name: per_step(name) for name in NAMES}
        print("One EM step, full covariances, CPU time")
        print(pd.DataFrame(steps).T.to_string(float_format="{:.3g}".format), flush=True)
        searches = {name: whole_search(name, with_mclust and name != "L") for name in NAMES}
        print("\nA default search, and one over mclust's own models, CPU time")
        print(pd.DataFrame(searches).T.to_string(float_format="{:.3g}".format, na_rep=""))


if __name__ == "__main__":
    main()
