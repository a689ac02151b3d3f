"""How often each criterion finds the true number of components, against sample size.

python -m benchmarks.criteria [--sets 120] [--tuning] [--plot docs/criteria.png]

The experiment follows Mehrjou, Hosseini and Araabi (2016). A data set has m K r rows, for K true
components of r variables. All are shown on their defaults with full covariances, except BIC and
Figueiredo and Jain's MML: those are computed in several ways, and shown at their best for each m.
A last line is for narrower tables, under all of `select`'s defaults.
"""

import argparse
import warnings
from contextlib import suppress
from itertools import combinations, product

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.stats import wishart
from threadpoolctl import threadpool_limits

import bayesmix as bm
from bayesmix.em import Prior, Selection
from bayesmix.families.tables import as_table

SMALL, LARGE = (4, 6, 8, 10, 12), (30, 100)
_MOST_COMPONENTS = 7
_PRIORS = {"MAP": "default", "MAP, weak mean": Prior(mean_strength=0.01), "ML": None}
# The default prior was chosen on the tuning data sets, which share nothing with the others.
_SEEDS = {"reported": 2016, "tuning": 999}


def simulate(
    rng: np.random.Generator, m: int, widths: tuple[int, ...] = (2, 3, 4, 6, 8), most: int = 5
) -> tuple[np.ndarray, int]:
    """1 to `most` unequal Gaussians, of which the nearest two are 3, 4 or 6 spreads apart."""
    r, k, separation = rng.choice(widths), rng.integers(1, most + 1), rng.choice([3.0, 4.0, 6.0])
    shapes = wishart(2 * r + 2, np.eye(r) / (2 * r + 2)).rvs(k, random_state=rng).reshape(k, r, r)
    covariances = shapes * np.exp(rng.uniform(-0.7, 0.7, (k, 1, 1)))
    means = rng.normal(size=(k, r))

    def distance(a: int, b: int) -> float:
        gap = means[a] - means[b]
        return np.sqrt(gap @ np.linalg.solve((covariances[a] + covariances[b]) / 2, gap))

    means *= separation / min((distance(*pair) for pair in combinations(range(k), 2)), default=1)
    labels = rng.choice(k, size=m * k * r, p=rng.dirichlet(np.full(k, 20.0)))
    noise = rng.normal(size=(len(labels), r, 1))
    values = means[labels] + (np.linalg.cholesky(covariances)[labels] @ noise)[..., 0]
    return values @ rng.normal(size=(r, r)) if rng.random() < 0.5 else values, k


def by_jeffreys(selection: Selection) -> int:
    return min(selection.fits.values(), key=lambda fit: fit.mml_jeffreys).n_components


def on_defaults(n_sets: int, seed: int) -> pd.Series:
    """The percentage of right choices in small samples of 1 to 4 clusters in 2 to 4 variables."""
    right = []
    for m, number in product(SMALL, range(n_sets)):
        values, k = simulate(np.random.default_rng([seed, m, number]), m, (2, 3, 4), 4)
        selection = bm.select(values, cores=1, random_seed=0, progressbar=False)
        counts = {**selection.choices["n_components"], "mml_jeffreys": by_jeffreys(selection)}
        right.append({name: count == k for name, count in counts.items()})
    return 100 * pd.DataFrame(right).eq(True).mean()


def choices(values: np.ndarray) -> dict[tuple[str, str], int]:
    """The count that each (criterion, way of fitting) chooses."""
    table, found = as_table(values), {}
    counts = range(1, _MOST_COMPONENTS + 1)
    options = {"covariance": "full", "random_seed": 0, "progressbar": False}
    for way, prior in _PRIORS.items():
        selection = bm.select(table, counts, prior=prior, cores=1, **options)
        chosen = selection.choices["n_components"]
        found |= {
            (name, way): chosen[name] for name in chosen.index if way == "MAP" or name == "bic"
        }
        found["mml_jeffreys", way] = by_jeffreys(selection)
    for way in ("MAP", "ML"):
        start = {"n_init": 1, "split_merge": False, "prior": _PRIORS[way], "tol": 1e-4}
        with suppress(ValueError):  # A collapse counts as a wrong choice.
            fit = bm.fit_em(table, _MOST_COMPONENTS, prune=True, **start, **options)
            found["mml_jeffreys", f"component-wise {way}"] = fit.n_components
    return found


def experiment(n_sets: int, seed: int) -> pd.DataFrame:
    """The percentage of right choices, by m and by (criterion, way of fitting)."""
    right = {}
    for m in SMALL + LARGE:
        for number in range(n_sets):
            values, k = simulate(np.random.default_rng([seed, m, number]), m)
            right[m, number] = {key: count == k for key, count in choices(values).items()}
    hits = pd.DataFrame(right).T.eq(True).sort_index(axis=1)
    return 100 * hits.groupby(level=0).mean().rename_axis("m")


def plot(shares: pd.DataFrame, n_sets: int, path: str) -> None:
    figure = Figure(figsize=(6.4, 3.8), layout="constrained")
    axes = figure.subplots()
    names = {"laplace": "Laplace", "bic": "BIC", "mml": "MML", "icl": "ICL", "aic": "AIC"}
    names["mml_jeffreys"] = "MML, Figueiredo\nand Jain's"
    for (name, label), marker in zip(names.items(), "osD^vx", strict=True):
        axes.plot(shares[name], marker=marker, label=label, linewidth=2 if name == "laplace" else 1)
    axes.set(xscale="log", ylim=(0, 100), ylabel="Right number of components (%)")
    axes.set(xlabel="Rows per component and variable, m", title=f"{n_sets} data sets a point")
    axes.set_xticks(shares.index, map(str, shares.index))
    axes.minorticks_off()
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=120, help="data sets for each m")
    parser.add_argument("--tuning", action="store_true", help="use the tuning data sets")
    parser.add_argument("--plot", default="criteria.png")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    seed = _SEEDS["tuning" if arguments.tuning else "reported"]
    with threadpool_limits(1):
        ways, narrow = experiment(arguments.sets, seed), on_defaults(arguments.sets, seed)
    best = ways.T.groupby(level=0).max().T
    print(f"Right choices (%), by m\n{ways.T.round(1).to_string()}")
    for label, sizes in (("Small", SMALL), ("Large", LARGE)):
        print(f"\n{label} samples, m in {sizes}, {len(sizes) * arguments.sets} data sets")
        print(best.loc[list(sizes)].mean().round(1).to_frame("").T.to_string())
    print(f"\nSmall and narrow samples, on defaults\n{narrow.round(1).to_frame('').T.to_string()}")
    plot(best, arguments.sets, arguments.plot)


if __name__ == "__main__":
    main()
