"""The distribution of the rows, with allocations and missing cells summed out."""

from dataclasses import replace
from typing import Any

import numpy as np
import pytensor.tensor as pt

from bayesmix.data.weights import kish_powers
from bayesmix.families.base.pymc import (
    NEEDS_RAW_DRAWS,
    RoleDistribution,
    Shape,
    declarations,
    layout_with_constants,
)
from bayesmix.families.base.simulation import draw_given, draw_rows

# The role of a parent that only describes the model to the readers of its results.
DESCRIPTION = "description"
# The role of the rows themselves, at whose predictors a conditional family draws.
GIVEN_ROWS = "given_rows"
# The rows depend on the weights, which the sweep draws as logarithms.
LOGARITHM_OF = {"weights": "log_weights", "subweights": "log_subweights"}


class Mixture(RoleDistribution):
    """Rows from sum_k weights_k prod_f p_f(cells of family f | component k).

    The logp has one term per row, times that row's weight and its scaled survey weight.
    """

    label = "Mixture"

    @property
    def support_shape(self) -> Shape:
        return (self.layout.n_columns,)

    def parent_dims(self, role: str) -> tuple[str, ...]:
        return ("column",) if role == GIVEN_ROWS else super().parent_dims(role)

    @property
    def has_gradient(self) -> bool:
        return all(each.has_gradient for each in declarations(self.layout))

    def draw(self, rng: np.random.Generator, shape: Shape, **given: Any) -> Any:
        layout = layout_with_constants(self.layout, given)
        # The draws of `fit.idata` have fewer clusters than a fixed role has components.
        layout = replace(layout, max_clusters=len(given["weights"]))
        roles = {role: given[role] for role in layout.parameters}
        with np.errstate(divide="ignore"):
            roles |= {
                log: np.log(given[role]) for role, log in LOGARITHM_OF.items() if role in given
            }
        for role, value in roles.items():
            if layout.dims(role)[:1] == ("component",):
                roles[role] = value[: layout.max_clusters]
            if roles[role].shape != layout.shape(role) or np.isnan(value).any():
                raise ValueError(NEEDS_RAW_DRAWS)
        if layout.is_conditional:
            rows = np.broadcast_to(given[GIVEN_ROWS], shape).reshape(-1, shape[-1])
            return draw_given(layout, roles, rows, rng).reshape(shape)
        return draw_rows(layout, roles, int(np.prod(shape[:-1])), rng).reshape(shape)

    def log_density(self, value: Any, **given: Any) -> Any:
        layout = self.layout
        value = pt.specify_shape(value, (*value.type.shape[:-1], layout.n_columns))
        rows = value.reshape((-1, layout.n_columns)) if value.ndim != 2 else value
        seen = ~pt.isnan(rows)
        rows = pt.where(seen, rows, 0)
        if layout.nested:
            given["weights"] = (given["weights"][:, None] * given["subweights"]).ravel()
            for role in layout.parameters:
                given[role] = given[role].reshape((-1, *layout.shape(role)[2:]))

        scores = pt.log(given["weights"])[:, None]  # (components, rows)
        for each in declarations(layout):
            span = each.family.columns.span
            scores += each.log_densities(rows[:, span], seen[:, span], given)
        peak = scores.max(axis=0)
        density = (peak + pt.log(pt.exp(scores - peak).sum(axis=0))) * given.get("row_weights", 1)
        if "survey_weights" in given:
            density *= kish_powers(given["survey_weights"], given.get("row_weights"))
        return density.reshape(value.shape[:-1], ndim=value.ndim - 1)

    def typical_value(self, **given: Any) -> Any:
        return 0.0
