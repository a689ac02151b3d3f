"""The log densities of rows with ordinal, limited or circular cells, from the compiled scorer."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.graph.basic import Apply
from pytensor.graph.op import Op

from bayesmix.families.base.draws import draws_part
from bayesmix.families.base.rows import Components
from bayesmix.families.gaussian.spec import Gaussian


class _LogDensities(Op):
    """Over (components, rows). It has no gradient."""

    __props__ = ("family", "roles")

    def __init__(self, family: Gaussian, roles: tuple[str, ...]) -> None:
        self.family, self.roles = family, roles

    def __str__(self) -> str:
        return "bayesmix.LogDensities"

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, list(map(pt.as_tensor, inputs)), [pt.dmatrix()])

    def perform(self, node: Apply, inputs: Any, outputs: Any) -> None:
        given = dict(zip(self.roles, inputs[1:], strict=True))
        family, n_components = self.family.with_steps(given["resolution"]), len(given["means"])
        dims, part = family.roles(nested=False), draws_part(family)
        # Each component is scored as a draw of its own.
        members = {
            role: given[role][:, None]
            if "component" in dims[role]
            else np.broadcast_to(given[role], (n_components, 1, *given[role].shape))
            for role in family.parameters
        }
        members = part.scorable(part.with_rounding(members)) | {"blur": given.get("blur", 0.0)}
        evaluator = Components((family,), np.zeros((n_components, 1)), members).evaluator()
        logs = outputs[0][0] = np.empty((n_components, len(inputs[0])))
        for chunk, each in evaluator.log_densities(inputs[0]):
            logs[:, chunk] = np.where(np.isnan(each), -np.inf, each)


def log_densities(family: Gaussian, cells: Any, seen: Any, given: Mapping[str, Any]) -> Any:
    roles = (*family.parameters, "resolution", *["blur"] * family.blurred)
    return _LogDensities(family, roles)(pt.where(seen, cells, np.nan), *map(given.get, roles))
