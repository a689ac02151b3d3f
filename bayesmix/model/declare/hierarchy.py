"""A mixture's hierarchy of roles, and how a user's choices replace parts of it."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any

from pytensor.graph.basic import Variable

from bayesmix.data.table import Table
from bayesmix.families.base.pymc import Hierarchy, Prior, declarations
from bayesmix.families.base.spec import Layout
from bayesmix.model.declare.likelihood import LOGARITHM_OF
from bayesmix.model.declare.role_values import shaped_value


def likelihood_roles(layout: Layout) -> list[str]:
    """What the density of a row depends on."""
    roles = [role for role in LOGARITHM_OF if role in layout.roles]
    for each in declarations(layout):
        roles += [*each.family.parameters, *each.constants]
    return roles


def resolve(
    table: Table, layout: Layout, weight_priors: Hierarchy, choices: Mapping[str, Any]
) -> Hierarchy:
    """The roles that the rows depend on, parents first, with their values checked."""
    defaults, choices = dict(weight_priors), dict(choices)
    for each in declarations(layout):
        defaults |= each.priors(table, choices)
    choices = {role: choice for role, choice in choices.items() if choice is not None}
    for role in choices:
        if role not in defaults:
            hint = _hint(role, list(defaults), layout)
            raise TypeError(f"This model has no hyperparameter {role!r}. {hint}")

    resolved: Hierarchy = {}

    def visit(role: str) -> None:
        rule = choices.get(role, defaults[role])
        if isinstance(rule, Prior):
            for parent in rule.parents.values():
                visit(parent)
        elif not isinstance(rule, Variable):
            rule = shaped_value(role, rule, layout)
        resolved[role] = rule

    for role in likelihood_roles(layout):
        visit(LOGARITHM_OF.get(role, role))
    for role in choices:
        if role not in resolved:
            raise ValueError(
                f"{role} would have no effect, because {_child_of(role, defaults)} is not drawn "
                "from its default prior in this model."
            )
    return resolved


def _hint(role: str, settable: list[str], layout: Layout) -> str:
    for each in declarations(layout):
        if role in each.hints:
            return f"{role} {each.hints[role]}."
    if role in ("seed", "random_state", "random_seed"):
        return "The seed is random_seed, an argument of fit and sample."
    if role in ("subcomponents", "between_share", "within_share", "published"):
        return f"{role} is an argument of mixture_of_mixtures."
    close = get_close_matches(role, settable, n=1, cutoff=0.8)
    return f"Did you mean {close[0]}?" if close else f"It has {', '.join(settable)}."


def _child_of(role: str, defaults: Hierarchy) -> str:
    children = (
        child
        for child, rule in defaults.items()
        if isinstance(rule, Prior) and role in rule.parents.values()
    )
    return next(children, "the quantity that it governs")
