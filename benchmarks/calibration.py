"""Whether the default fit's probabilities and intervals mean what they say.

python -m benchmarks.calibration [N_TABLES] [FIRST_SEED]

Each table has 1 to 5 Gaussian, skewed or heavy-tailed groups of unit variance, the nearest two 3 to
8 apart, in 2 to 6 columns that are then mixed by a random matrix, and 150 to 1,500 rows.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist, pdist

import bayesmix as bm

NOISE = {
    "Gaussian": lambda rng, n, r: rng.normal(size=(n, r)),
    "skewed": lambda rng, n, r: (rng.gamma(4, size=(n, r)) - 4) / 2,
    "heavy": lambda rng, n, r: rng.normal(size=(n, r)) / np.sqrt(rng.chisquare(5, (n, 1)) / 3),
}


def simulate(seed):
    rng, kind = np.random.default_rng(seed), list(NOISE)[seed % 3]
    k, r, gap = rng.integers(1, 6), rng.integers(2, 7), rng.uniform(3, 8)
    n = round(np.exp(rng.uniform(np.log(150), np.log(1500))))
    centres = rng.normal(size=(k, r))
    centres *= gap / pdist(centres).min() if k > 1 else 0
    classes = rng.choice(k, n, p=rng.dirichlet(np.full(k, 8)))
    mixing = np.eye(r) + 0.3 * rng.normal(size=(r, r)) / np.sqrt(r)
    return kind, gap, (centres[classes] + NOISE[kind](rng, n, r)) @ mixing, centres @ mixing


def check(seed):
    kind, gap, values, centres = simulate(seed)
    fit = bm.fit(values, random_seed=seed, progressbar=False)
    row = {"kind": kind, "gap": gap, "right": fit.n_clusters == len(centres)}
    row["sure"] = fit.n_clusters_probs[fit.n_clusters] >= 0.9
    if row["right"] and fit.identified:
        truth = centres[linear_sum_assignment(cdist(fit.means, centres))[1]].ravel()
        means = fit.summary(0.94).xs("mean", level="parameter")
        inside = (means["lower"] <= truth) & (truth <= means["upper"])
        row |= {"covered": inside.sum(), "intervals": len(inside)}
    return row


def figures(rows):
    return {
        "tables": len(rows),
        "right": rows["right"].mean(),
        "sure": rows["sure"].mean(),
        "right when sure": rows["right"][rows["sure"]].mean(),
        "coverage": rows["covered"].sum() / rows["intervals"].sum(),
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    n_tables, first = map(int, [*sys.argv[1:], *("200", "0")[len(sys.argv) - 1 :]])
    rows = pd.DataFrame(map(check, range(first, first + n_tables)))
    parts = {
        "all": rows,
        **dict(list(rows.groupby("kind"))),
        "under 4 apart": rows.query("gap < 4"),
    }
    print(pd.DataFrame({name: figures(part) for name, part in parts.items()}).T.round(3))
