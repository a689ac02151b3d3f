"""Default fits of real data over ten seeds, and the published analyses of other families.

python -m benchmarks.real_data FOLDER

FOLDER holds flea.csv, penguins.csv, fear.csv and eye_tracking.csv.
"""

import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

import bayesmix as bm
from benchmarks.labelled import misclassification_rate
from models import galaxies

SEEDS = range(10)


def fit(data, random_seed=0, **options):
    return bm.fit(data, random_seed=random_seed, progressbar=False, **options)


def over_seeds(name, frame):
    fits = [fit(frame.drop(columns="label"), seed) for seed in SEEDS]
    worst = max(misclassification_rate(frame["label"], each.labels) for each in fits)
    counts = pd.concat([each.n_clusters_probs for each in fits], axis=1).fillna(0).to_numpy().T
    variation = np.abs(counts[:, None] - counts).sum(axis=2).max() / 2
    print(
        f"{name}: clusters {[each.n_clusters for each in fits]}, worst MCR {worst:.3f}, "
        f"largest total variation of P(K+) between seeds {variation:.3f}"
    )


def penguins(frame):
    whole = frame.filter(regex="_mm|_g")
    for seed in SEEDS:
        holed = whole.mask(np.random.default_rng(seed).random(whole.shape) < 0.15)
        result, blanked = fit(holed, seed), (holed.isna() & whole.notna()).to_numpy()
        errors = [
            np.sqrt(np.square((filled - whole) / whole.std()).to_numpy()[blanked].mean())
            for filled in (result.impute(), holed.fillna(holed.mean()))
        ]
        print(
            f"penguins, 15% blanked: {result.n_clusters} clusters of {np.bincount(result.labels)}, "
            f"ARI {adjusted_rand_score(frame['label'], result.labels):.2f}, "
            f"imputation error {errors[0]:.2f} sd against {errors[1]:.2f} for column means"
        )
    result = fit(whole.assign(island=frame["island"]), categorical=["island"])
    agreement = adjusted_rand_score(frame["label"], result.labels)
    print(f"penguins with island: {result.n_clusters} clusters, ARI {agreement:.2f}")


def other_families(folder):
    fear, eyes = (pd.read_csv(folder / f"{name}.csv") for name in ("fear", "eye_tracking"))
    for declare in (bm.sparse_mixture, bm.mixture_of_finite_mixtures):
        result = fit(declare(fear, categorical=list(fear)))
        print(
            f"fear, {declare.__name__}: P(K+) {result.n_clusters_probs.round(2).head(5).to_dict()}"
        )
        means = result.summary()["mean"]
        print(means[[p == "weight" or "fear" in v for _, p, v in means.index]].round(2).to_string())
        result = fit(declare(eyes, counts=list(eyes)))
        print(
            f"eye tracking, {declare.__name__}: {result.n_clusters} clusters, identified: "
            f"{result.identified}, non-permutation rate {result.non_permutation_rate:.2f}"
        )


def galaxy_counts():
    for _ in range(2):  # The first compiles.
        start = time.perf_counter()
        found = fit(galaxies.build(bm.datasets.galaxies())).n_components_probs
    gap = np.abs(found - galaxies.PUBLISHED).max()
    print(f"galaxies: within {gap:.3f} of reversible jump, in {time.perf_counter() - start:.1f} s")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    folder = Path(sys.argv[1])
    over_seeds("crabs", bm.datasets.crabs())
    over_seeds("flea", pd.read_csv(folder / "flea.csv"))
    over_seeds("iris", bm.datasets.iris())
    penguins(pd.read_csv(folder / "penguins.csv"))
    other_families(folder)
    galaxy_counts()
