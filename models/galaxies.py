"""The posterior of the number of components, under Richardson and Green's (1997) prior."""

import numpy as np
import pandas as pd
import pymc as pm

import bayesmix as bm

# Their reversible-jump estimate of P(K) for K = 3 to 12.
PUBLISHED = pd.Series(
    [0.061, 0.128, 0.182, 0.199, 0.160, 0.109, 0.071, 0.040, 0.023, 0.013], index=range(3, 13)
)


def build(data: pd.DataFrame) -> pm.Model:
    lowest, highest = np.min(data), np.max(data)
    return bm.mixture_of_finite_mixtures(
        data,
        n_components=pm.DiscreteUniform.dist(1, 30),
        dynamic=False,
        concentration=1,
        mean_centre=(lowest + highest) / 2,
        mean_variance=(highest - lowest) ** 2,
        precision_shape=2,
        precision_hypershape=0.2,
        precision_hyperrate=10 / (highest - lowest) ** 2,
    )


def main() -> None:
    model = build(bm.datasets.galaxies() / 1000)
    fit = bm.identify(bm.sample(model, draws=2500, thin=10, random_seed=1))
    print(fit)
    print(pd.DataFrame({"P(K)": fit.n_components_probs, "published": PUBLISHED}).dropna().round(3))


if __name__ == "__main__":
    main()
