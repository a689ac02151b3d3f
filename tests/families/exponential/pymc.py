import numpy as np
import pytensor.tensor as pt

from bayesmix.families.base import pymc as base


class Declaration(base.Declaration):
    def priors(self, table, choices):
        times = table.values[:, self.family.columns.span]
        return {
            "hazards": base.Prior(base.Gamma, a="hazard_shape", rate="exposure"),
            "hazard_shape": 2.0,  # Above 1, so that an empty component has a mean to impute.
            "exposure": np.nanquantile(times, 0.1, axis=0),
        }

    def log_densities(self, cells, seen, given):
        hazards = given["hazards"][:, None]
        return (seen * (pt.log(hazards) - hazards * cells)).sum(axis=-1)
