"""Category probabilities in the results."""

from typing import Any, ClassVar

import numpy as np

from bayesmix.families.base.draws import DiscreteDraws, Parameters, pooling_forms
from bayesmix.support.arrays import Booleans, Floats, Integers


class CategoricalDraws(DiscreteDraws):
    mean_name = "probability"
    priors: ClassVar = {
        "probabilities": "Dirichlet({category_concentration})",
        "probabilities, pooled": "Dirichlet((exp({category_pooling}) - 1) {common_probabilities})",
        "common_probabilities": "Dirichlet({category_concentration})",
    } | pooling_forms("category_pooling")

    def means(self, parameters: Parameters) -> Floats:
        return parameters["probabilities"]

    def variances(self, parameters: Parameters) -> Floats:
        probabilities = parameters["probabilities"]
        return probabilities * (1 - probabilities)

    def densities(self, parameters: Parameters, column: int, grid: Floats) -> Floats:
        return parameters["probabilities"][..., self.spans[column].start + grid.astype(int)]

    def simulate(self, parameters: Parameters, sizes: Integers, rng: np.random.Generator) -> Floats:
        codes = []
        for span in self.spans:
            bounds = parameters["probabilities"][:, span][:, :-1].cumsum(axis=1)
            codes.append((rng.random((sizes.sum(), 1)) > bounds.repeat(sizes, axis=0)).sum(axis=1))
        return np.column_stack(codes)

    def levels(self, column: int) -> tuple[Any, ...]:
        return self.family.columns.details[column]

    @property
    def n_entries(self) -> int:
        return len(self.features)

    def residuals(self, parameters: Parameters, cells: Floats) -> Floats:
        probabilities, n = parameters["probabilities"], self.family.n_levels
        codes = cells.repeat(n, axis=1)
        seen = np.where(np.isnan(codes), np.nan, codes == np.concatenate(list(map(np.arange, n))))
        return (seen - probabilities) / np.sqrt(probabilities + 1e-12)

    def is_item(self, parameters: Parameters) -> Booleans:
        return np.ones((*parameters["probabilities"].shape[:-1], len(self.spans)), bool)

    def impute(self, parameters: Parameters, rows: Floats, shares: Floats) -> Floats:
        """The most probable level."""
        probabilities = shares @ parameters["probabilities"]
        return np.column_stack([probabilities[:, span].argmax(axis=1) for span in self.spans])


DRAWS = CategoricalDraws
