import numpy as np

from bayesmix.families.base.draws import FamilyDraws


class DurationDraws(FamilyDraws):
    def means(self, parameters):
        return 1 / parameters["hazards"]

    def variances(self, parameters):
        return self.means(parameters) ** 2

    def densities(self, parameters, column, grid):
        hazards = parameters["hazards"][..., column, None]
        return hazards * np.exp(-hazards * np.abs(grid)) * (grid >= 0)

    def simulate(self, parameters, sizes, rng):
        return rng.exponential(self.means(parameters).repeat(sizes, axis=0))


DRAWS = DurationDraws
