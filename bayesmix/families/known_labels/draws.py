"""Known labels are no variable of the results. Only PyMC's predictive sampling draws them."""

import numpy as np

from bayesmix.families.base.draws import FamilyDraws, Parameters
from bayesmix.support.arrays import Floats, Integers


class ClassDraws(FamilyDraws):
    def simulate(self, parameters: Parameters, sizes: Integers, rng: np.random.Generator) -> Floats:
        return parameters["classes"].repeat(sizes)[:, None]


DRAWS = ClassDraws
