"""A default `bm.fit` in a new process: compilation, start-up, time beside peers, and memory.

python -m benchmarks.whole_fit
"""

import json
import os
import subprocess
import sys
import tempfile
import time

from sklearn.mixture import GaussianMixture

from benchmarks.peers import mclust
from benchmarks.workloads import workload

SCRIPT = """
import json, resource, time, warnings
import arviz, numba, pymc
from benchmarks.workloads import workload
from sklearn.metrics import adjusted_rand_score
values, classes, _ = workload({name!r}, n_rows={n_rows})
warnings.simplefilter("ignore")
results = []
for _ in range({repeats}):
    start = time.perf_counter()
    import bayesmix as bm
    fit = bm.fit(values, random_seed=1, progressbar=False)
    fit.labels, fit.summary()
    results.append(time.perf_counter() - start)
print(json.dumps(dict(
    first=results[0],
    seconds=min(results),
    sampling=fit.raw["posterior"].attrs["sampling_time"],
    megabytes=resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
    clusters=fit.n_clusters,
    ari=adjusted_rand_score(classes, fit.labels),
    healthy=fit.diagnostics.healthy,
)))
"""


def in_new_process(name, n_rows=None, repeats=1, **environment):
    script = SCRIPT.format(name=name, n_rows=n_rows, repeats=repeats)
    output = subprocess.check_output([sys.executable, "-c", script], env=os.environ | environment)
    return json.loads(output)


def search(values):
    """Seconds for scikit-learn to fit five counts and score them by BIC, on all cores."""
    start = time.perf_counter()
    for count in range(4, 9):
        GaussianMixture(count, random_state=1).fit(values).bic(values)
    return time.perf_counter() - start


def describe(result):
    return (
        "{seconds:.2f} s ({sampling:.2f} s sampling), {megabytes:.0f} MB, {clusters} clusters, "
        "ARI {ari:.3f}, healthy: {healthy}"
    ).format(**result)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        for occasion in ("First call ever", "A new process after that"):
            print(f"{occasion}: {in_new_process('S', NUMBA_CACHE_DIR=cache)['first']:.2f} s")
    in_new_process("W")  # Fill the usual cache.
    for name in ("S", "M"):
        result, peer = in_new_process(name, repeats=3), mclust(workload(name)[0])[0]
        print(
            f"{name}: {describe(result)}; Mclust {peer:.2f} s, {result['seconds'] / peer:.2f} of it"
        )
    for name in ("L", "W"):
        print(f"{name}: {describe(in_new_process(name))}")
    result, peer = in_new_process("L", 1_000_000), search(workload("L", n_rows=1_000_000)[0])
    ratio = peer / result["seconds"]
    print(f"A million rows: {describe(result)}; scikit-learn {peer:.1f} s, {ratio:.1f} times that")
