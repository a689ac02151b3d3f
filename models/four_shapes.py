"""A mixture of mixtures keeps a triangle, an L, a cross and an ellipse whole."""

import pandas as pd
import pymc as pm

import bayesmix as bm


def build(data: pd.DataFrame) -> pm.Model:
    return bm.mixture_of_mixtures(data, max_clusters=10, subcomponents=4)


def main() -> None:
    shapes = bm.datasets.four_shapes(random_seed=1)
    fit = bm.identify(bm.sample(build(shapes.drop(columns="label")), random_seed=1))
    print(fit)
    print(pd.crosstab(shapes["label"], fit.labels))


if __name__ == "__main__":
    main()
