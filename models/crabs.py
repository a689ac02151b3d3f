"""A sparse finite mixture finds two colour forms times two sexes in five shell measurements."""

import pandas as pd
import pymc as pm

import bayesmix as bm


def build(data: pd.DataFrame) -> pm.Model:
    return bm.sparse_mixture(data, max_clusters=15)


def main() -> None:
    crabs = bm.datasets.crabs()
    fit = bm.identify(bm.sample(build(crabs.drop(columns="label")), random_seed=1))
    print(fit)
    print(pd.crosstab(crabs["label"], fit.labels))


if __name__ == "__main__":
    main()
