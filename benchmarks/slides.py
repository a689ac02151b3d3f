"""The simulation table of Grün's 2014 slides, beside the published values.

python -m benchmarks.slides
"""

import warnings

import numpy as np
import pandas as pd

import bayesmix as bm
from benchmarks.labelled import best_matching

TRUE_MEANS = np.array([[-2, -2, 0, 0], [-2, 2, 0, 0], [2, 2, 0, 0], [2, -2, 0, 0]])
N_DATA_SETS = 10
COLUMNS = ["e0", "sets with 4", "M0", "non-perm", "MCR", "MSE"]
# (shrinkage, K, fixed e0): the published row.
PUBLISHED = {
    (False, 4, None): (0.27, 10, 10_000, 0, 0.049, 0.184),
    (False, 15, None): (0.05, 10, 9_709, 0, 0.049, 0.184),
    (False, 30, None): (0.03, 10, 9_786, 0, 0.048, 0.185),
    (True, 4, 0.01): (0.01, 10, 10_000, 0, 0.048, 0.155),
    (True, 15, 0.01): (0.01, 10, 7_620, 0, 0.048, 0.156),
    (True, 30, 0.01): (0.01, 9, 5_294, 0, 0.048, 0.159),
    (True, 30, 0.001): (0.001, 10, 9_224, 0, 0.048, 0.154),
}


def analyse(seed, shrinkage, max_clusters, concentration):
    data = bm.datasets.slides_simulation(random_seed=seed)
    classes = data.pop("label")
    model = bm.sparse_mixture(
        data, max_clusters=max_clusters, concentration=concentration, shrinkage=shrinkage
    )
    raw = bm.sample(model, draws=10_000, tune=2_000, chains=1, random_seed=seed, progressbar=False)
    fit = bm.identify(raw, n_clusters=4)
    true_order, found_order, n_right = best_matching(classes, fit.labels)
    errors = fit.idata["posterior"]["means"].values[:, :, found_order] - TRUE_MEANS[true_order]
    return (
        concentration or float(raw["posterior"]["concentration"].median()),
        N_DATA_SETS * (fit.n_clusters_probs.idxmax() == 4),
        10_000 * fit.n_clusters_probs[4],
        fit.non_permutation_rate,
        1 - n_right / len(data),
        np.square(errors).sum(axis=(2, 3)).mean(),  # The true covariances are the identity.
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    rows = {}
    for setting, published in PUBLISHED.items():
        name = ("normal-gamma" if setting[0] else "standard", setting[1], setting[2] or "random")
        rows[*name, "here"] = np.mean([analyse(s, *setting) for s in range(N_DATA_SETS)], axis=0)
        rows[*name, "published"] = published
    table = pd.DataFrame(rows, COLUMNS).T.rename_axis(["prior", "K", "e0 fixed", "source"])
    print(table.round({"M0": 0}).round(3).to_string())
