"""The crabs again, with a hyperprior of one's own that NUTS samples beside the sweep."""

import pandas as pd
import pymc as pm

import bayesmix as bm


def build(data: pd.DataFrame) -> pm.Model:
    with pm.Model() as model:
        # How far the components' means lie from the centre, in standard deviations of the data.
        spread = pm.LogNormal("spread", 0, 0.5)
        bm.sparse_mixture(data, mean_variance=spread**2 * data.var().to_numpy())
    return model


def main() -> None:
    draws = bm.sample(build(bm.datasets.crabs().drop(columns="label")), chains=2, random_seed=1)
    print(bm.identify(draws))
    print(f"Posterior mean of the spread: {float(draws['posterior']['spread'].mean()):.2f}")


if __name__ == "__main__":
    main()
