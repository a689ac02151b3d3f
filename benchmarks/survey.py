"""Bias and coverage of the default fit's weights and means, under informative sampling.

    python benchmarks/survey.py [SAMPLES]

The population has three unit Gaussians in two variables, five standard deviations apart. Each
sample has about 600 rows, drawn independently with the design's probabilities.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from scipy.special import expit

import bayesmix as bm

SHARES = np.array([0.6, 0.3, 0.1])
CENTRES = np.array([[0, 0], [5, 0], [2.5, 4.33]])
POPULATION, SAMPLE = 30_000, 600
# From a row's group, its deviation from the group's mean and a generator: its relative chance.
DESIGNS = {
    "unrelated": lambda groups, noise, rng: rng.lognormal(0, 0.5, len(groups)),
    "by group": lambda groups, noise, rng: np.array([1, 2, 5])[groups],
    "by value": lambda groups, noise, rng: 0.15 + expit(1.5 * noise[:, 0]),
}


def errors(design: str, seed: int, is_weighted: bool) -> pd.DataFrame | None:
    """Of each group's weight and first mean, or None if the count is wrong."""
    rng = np.random.default_rng(seed)
    groups, noise = rng.choice(3, POPULATION, p=SHARES), rng.normal(size=(POPULATION, 2))
    chances = DESIGNS[design](groups, noise, rng)
    chances = SAMPLE * chances / chances.sum()
    drawn = rng.uniform(size=POPULATION) < chances
    fit = bm.fit(
        (CENTRES[groups] + noise)[drawn],
        survey_weights=1 / chances[drawn] if is_weighted else None,
        chains=1,
        tune=200,
        draws=500,
        random_seed=seed,
        progressbar=False,
    )
    if fit.n_clusters != 3 or not fit.identified:
        return None
    summary, rows = fit.summary(), []
    for group, cluster in enumerate(cdist(CENTRES, fit.means).argmin(axis=1)):
        for name, truth in ((("weight", ""), SHARES[group]), (("mean", "x0"), CENTRES[group, 0])):
            mean, _, lower, upper = summary.loc[(cluster, *name)].iloc[:4]
            rows.append((name[0], group, mean - truth, lower <= truth <= upper))
    return pd.DataFrame(rows, columns=["of", "group", "bias", "coverage"])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    n_samples = int(sys.argv[1]) if len(sys.argv) > 1 else 150
    for design in DESIGNS:
        for is_weighted, n in ((True, n_samples), (False, n_samples // 10)):
            found = [each for s in range(n) if (each := errors(design, s, is_weighted)) is not None]
            print(f"\n{design}, weighted={is_weighted}: three groups in {len(found)} of {n}")
            print(pd.concat(found).groupby(["of", "group"]).mean().round(3).T.to_string())
