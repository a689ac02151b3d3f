"""A mixture's hierarchy of roles, and how a user's choices replace parts of it."""

from collections.abc import Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

from pytensor.graph.basic import Variable

from bayesmix.data.schema import Schema
from bayesmix.model.declare.distribution import RoleDistribution
from bayesmix.model.declare.layout import Layout
from bayesmix.model.declare.values import in_column_order, shaped_value


@dataclass(frozen=True)
class Prior:
    """A role's distribution, and the role that each of its parameters takes its value from."""

    distribution: type[RoleDistribution]
    parents: Mapping[str, str]


@dataclass(frozen=True)
class Exponential:
    """A role that is the exponential of another, as the weights are of the log weights."""

    logarithm: str


# Each role maps to a Prior, an Exponential, a value or a user's PyTensor variable.
Hierarchy = dict[str, Any]


def prior(distribution: type[RoleDistribution], **parents: str) -> Prior:
    return Prior(distribution, parents)


def resolve(
    defaults: Hierarchy, choices: Mapping[str, Any], layout: Layout, schema: Schema
) -> Hierarchy:
    """The roles that the rows `y` depend on, parents first, with their values checked."""
    choices = {role: choice for role, choice in choices.items() if choice is not None}
    settable = [role for role, rule in defaults.items() if _is_settable(role, rule)]
    for role in choices:
        if role not in settable:
            raise TypeError(f"This model has no hyperparameter {role!r}. {_hint(role, settable)}")

    resolved: Hierarchy = {}

    def visit(role: str) -> None:
        rule = choices.get(role, defaults[role])
        if isinstance(rule, Prior):
            for parent in rule.parents.values():
                visit(parent)
        elif isinstance(rule, Exponential):
            visit(rule.logarithm)
        elif not isinstance(rule, Variable) and role != "row_weights":
            rule = shaped_value(role, in_column_order(role, rule, layout, schema), layout)
        resolved[role] = rule

    visit("y")
    for role in choices:
        if role not in resolved:
            raise ValueError(
                f"{role} would have no effect, because {_child_of(role, defaults)} is not drawn "
                "from its default prior in this model."
            )
    return resolved


def _is_settable(role: str, rule: Any) -> bool:
    return role not in ("y", "row_weights") and not isinstance(rule, Exponential)


def _hint(role: str, settable: list[str]) -> str:
    if role in ("shrinkage_shape", "shrinkage_rate", "centre_mean", "centre_covariance"):
        return f"{role} needs shrinkage=True."
    if role in ("seed", "random_state", "random_seed"):
        return "The seed is random_seed, an argument of fit and sample."
    if role in ("subcomponents", "between_share", "within_share"):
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
