"""The row pass's arithmetic rate beside a large matrix product's, on one thread.

python -m benchmarks.row_pass
"""

import timeit

import numpy as np
from threadpoolctl import threadpool_info, threadpool_limits

from bayesmix.compiled.row_pass import share_rows
from bayesmix.compiled.rows import new_block, new_mixture, new_rows, new_tally, to_strips
from bayesmix.data.schema import Columns
from bayesmix.families.base.rows import new_densities
from bayesmix.families.gaussian.spec import Gaussian
from benchmarks.workloads import NAMES, workload


def fastest(operation):
    operation()
    return min(timeit.repeat(operation, number=5, repeat=10)) / 5


def row_pass_rate(name):
    """Scoring and normalising are timed, but only the quadratic forms count as arithmetic."""
    values, labels, _ = workload(name)
    (n_rows, r), n_clusters = values.shape, labels.max() + 1
    densities = new_densities([Gaussian(Columns("continuous", ("x",) * r))], n_clusters)
    means = np.array([[values[labels == k].mean(axis=0) for k in range(n_clusters)]])
    parameters = {"log_weights": np.zeros((1, n_clusters)), "means": means, "precisions": np.eye(r)}
    strips = to_strips(values, densities[0].load(parameters))
    mixture = new_mixture(densities, n_clusters)
    block = new_block(new_rows(strips, n_rows), mixture, new_tally(mixture))
    return n_rows * n_clusters * r * (r + 3) / fastest(lambda: share_rows(block, 0))


if __name__ == "__main__":
    with threadpool_limits(1):
        for name in NAMES:
            print(f"Row pass on {name}: {row_pass_rate(name) / 1e9:.0f} GFLOP/s")
        matrix = np.random.default_rng(0).normal(size=(1000, 1000))
        kernels = {library.get("architecture") for library in threadpool_info()} - {None}
        print(f"dgemm ({', '.join(kernels)}): {2 / fastest(lambda: matrix @ matrix):.0f} GFLOP/s")
