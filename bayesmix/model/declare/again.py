"""The model of a result, declared again from what the result holds."""

from collections.abc import Mapping, Set
from typing import Any

import pymc as pm

from bayesmix.data.table import Table
from bayesmix.families.base.pymc import Hierarchy
from bayesmix.families.base.spec import Layout
from bayesmix.model.declare import weight_priors
from bayesmix.model.declare.assembly import assemble
from bayesmix.model.declare.likelihood import LOGARITHM_OF
from bayesmix.support.arrays import Floats

# They only steer defaults, which the constants then replace.
_ANY_NESTING = {"between_share": 0.5, "within_share": 0.1, "published": True}


def declare_again(
    table: Table, layout: Layout, constants: Mapping[str, Floats], drawn: Set[str]
) -> pm.Model:
    """With these roles fixed, and those that were `drawn` under the constructors' priors."""
    choices: dict[str, Any] = dict(constants) | (_ANY_NESTING if layout.nested else {})
    if "shrinkage" in drawn and not layout.nested:
        choices["shrinkage"] = True
    with pm.Model(model=None) as model:  # Apart from any model that the caller has open.
        try:
            assemble(table, layout, _weight_priors(table, layout, {*constants, *drawn}), choices)
        except (TypeError, ValueError) as error:
            raise ValueError(_refusal(str(error))) from None
    roles = {name for name in model.named_vars if name in layout.roles} - LOGARITHM_OF.keys()
    free = {variable.name for variable in model.free_RVs}
    if differing := (roles - free) ^ constants.keys() or free ^ (drawn - LOGARITHM_OF.keys()):
        raise ValueError(_refusal(f"It differs in {', '.join(sorted(differing))}."))
    return model


def _weight_priors(table: Table, layout: Layout, roles: set[str]) -> Hierarchy:
    if "n_components" in roles:
        return weight_priors.finite_weights(layout, True)
    priors = weight_priors.sparse_weights(table, layout, True)
    return priors | (weight_priors.subcomponent_weights(layout, True) if layout.nested else {})


def _refusal(cause: str) -> str:
    return (
        "This fit's model has priors of your own or was changed in PyMC, so it cannot be declared "
        f"again. Fit your variants of it, and pass them to bm.compare. {cause}"
    )
