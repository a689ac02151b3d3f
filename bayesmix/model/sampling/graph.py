"""Finds the roles in a model's graph, and refuses a graph that the sweep cannot account for."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.abstract import MeasurableOp
from pytensor.graph.traversal import ancestors
from pytensor.scalar.basic import Exp

from bayesmix.model.declare.distribution import RoleDistribution
from bayesmix.model.declare.evaluation import applies, unwrap
from bayesmix.model.declare.likelihood import CARRIED, Mixture

_LOGARITHM_OF = {"weights": "log_weights", "subweights": "log_subweights"}


@dataclass
class Roles:
    """What each part of a model's graph is to the sweep.

    `drawn` are the random variables that it draws and `inputs` the expressions that it conditions
    on. `detached` are variables that no longer reach the rows, as after `pm.do` on their child;
    their posterior is their prior, and they are listed parents first.
    """

    likelihood: Any
    drawn: dict[str, Any] = field(default_factory=dict)
    inputs: dict[str, Any] = field(default_factory=dict)
    detached: list[Any] = field(default_factory=list)

    @property
    def claimed(self) -> list[Any]:
        return [*self.drawn.values(), *self.detached]


def is_role(variable: Any) -> bool:
    return variable.owner is not None and isinstance(variable.owner.op, RoleDistribution)


def parameters(variable: Any) -> Iterator[tuple[str, Any]]:
    """The role and the expression of each parameter of one of our random variables."""
    op = variable.owner.op
    pairs = zip(op.parameters, op.dist_params(variable.owner), strict=True)
    return ((role, expression) for (_, role), expression in pairs if role != CARRIED)


def random_parents(model: pm.Model, expressions: Collection[Any]) -> list[Any]:
    """The model's random variables that these expressions use directly."""
    random = set(model.basic_RVs)
    return [item for item in ancestors(expressions, blockers=random) if item in random]


def dependencies(model: pm.Model, term: Any) -> list[Any]:
    """The expressions that the logp of a random variable or a potential is built from."""
    return [term] if term in model.potentials else term.owner.inputs


def find_roles(model: pm.Model, claimed: Collection[Any] | None = None) -> Roles:
    """Follow the graph up from the rows. `claimed` defaults to all our free variables."""
    claimed = [rv for rv in model.free_RVs if (is_role(rv) if claimed is None else rv in claimed)]
    for variable in claimed:
        _check_claim(model, variable)
    roles = Roles(_likelihood(model))
    layout = roles.likelihood.owner.op.layout
    conditioned_on: dict[Any, list[Any]] = {}

    def visit(child: Any) -> None:
        conditioned_on[child] = []
        for role, expression in parameters(child):
            source = unwrap(expression)
            if role in _LOGARITHM_OF:
                role = _LOGARITHM_OF[role]
                source = unwrap(source.owner.inputs[0]) if applies(source, Exp) else pt.log(source)
            op = source.owner.op if source in claimed else None
            if op is not None and (op.role, op.layout) == (role, layout):
                roles.drawn[role] = source
                visit(source)
            else:
                roles.inputs[role] = source
                conditioned_on[child].append(source)

    visit(roles.likelihood)
    unreached = {variable for variable in claimed if variable not in conditioned_on}
    roles.detached = _parents_first(model, [rv for rv in claimed if rv in unreached])

    for child in (*model.basic_RVs, *model.potentials):
        for parent in random_parents(model, conditioned_on.get(child, dependencies(model, child))):
            if parent in claimed and not (parent in unreached and child in unreached):
                kind = "potential" if child in model.potentials else "variable"
                raise ValueError(
                    f"MixtureGibbs cannot sample {parent.name!r}, because the {kind} "
                    f"{child.name!r} depends on it in a way that the sweep does not account for. "
                    f"Remove that dependence, fix {parent.name!r} with pm.do, or give it a prior "
                    "of your own when you declare the mixture."
                )
    _check_all_registered(model, roles)
    return roles


def _likelihood(model: pm.Model) -> Any:
    found = [rv for rv in model.observed_RVs if isinstance(rv.owner.op, Mixture)]
    if len(found) != 1:
        names = ", ".join(repr(rv.name) for rv in found) or "none"
        raise ValueError(
            "The sweep needs exactly one observed mixture from sparse_mixture, mixture_of_mixtures "
            f"or mixture_of_finite_mixtures, and this model has {names}."
        )
    return found[0]


def _check_claim(model: pm.Model, variable: Any) -> None:
    if not is_role(variable):
        raise ValueError(
            f"MixtureGibbs cannot sample {variable.name!r}, which is not one of the mixture's own "
            "variables. Leave it to another step method."
        )
    if model.rvs_to_transforms[variable] is not None:
        raise ValueError(f"MixtureGibbs cannot sample {variable.name!r}, which has a transform.")


def _check_all_registered(model: pm.Model, roles: Roles) -> None:
    random = set(model.basic_RVs)
    for role, expression in roles.inputs.items():
        for item in ancestors([expression], blockers=random):
            if item not in random and item.owner and isinstance(item.owner.op, MeasurableOp):
                raise ValueError(
                    f"{role} depends on a distribution that is not a variable of the model. Give "
                    "that distribution a name inside the model."
                )


def _parents_first(model: pm.Model, variables: list[Any]) -> list[Any]:
    random = set(model.basic_RVs)
    return sorted(variables, key=lambda rv: len(random.intersection(ancestors([rv]))))
