"""Shrinkage on the means tells the two variables that separate clusters from the two of noise."""

import pandas as pd
import pymc as pm

import bayesmix as bm


def build(data: pd.DataFrame) -> pm.Model:
    return bm.sparse_mixture(data, shrinkage=True)


def main() -> None:
    data = bm.datasets.slides_simulation(random_seed=1).drop(columns="label")
    fit = bm.identify(bm.sample(build(data), random_seed=1))
    print(fit)
    print(fit.relevance.round(4))


if __name__ == "__main__":
    main()
