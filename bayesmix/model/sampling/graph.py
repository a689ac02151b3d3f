"""Finds the roles in a model's graph, and refuses a graph that the sweep cannot account for."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.abstract import MeasurableOp
from pytensor.graph.traversal import ancestors
from pytensor.scalar.basic import Exp

from bayesmix.families.base.pymc import RoleDistribution
from bayesmix.families.base.spec import Layout
from bayesmix.model.declare.evaluation import applies, unwrap
from bayesmix.model.declare.likelihood import DESCRIPTION, GIVEN_ROWS, LOGARITHM_OF, Mixture


@dataclass
class Roles:
    """What each part of a model's graph is to the sweep.

    Attributes
    ----------
    nodes : dict
        The variable or expression in each role that reaches the rows.
    drawn, inputs : dict
        By role, the random variables that the sweep draws and the expressions that it is given.
    implied : dict
        From a free variable to the value that an observation leaves it, as observed weights do
        their logarithms.
    unused : list
        Variables that no longer reach the rows, as after `pm.do` on their child, parents first.
        Their posterior is their prior.
    """

    likelihood: Any
    nodes: dict[str, Any] = field(default_factory=dict)
    drawn: dict[str, Any] = field(default_factory=dict)
    inputs: dict[str, Any] = field(default_factory=dict)
    implied: dict[Any, Any] = field(default_factory=dict)
    unused: list[Any] = field(default_factory=list)

    @property
    def layout(self) -> Layout:
        return self.likelihood.owner.op.layout

    @property
    def claimed(self) -> list[Any]:
        return [*self.drawn.values(), *self.implied, *self.unused]


def is_role(variable: Any) -> bool:
    return variable.owner is not None and isinstance(variable.owner.op, RoleDistribution)


def parameters(variable: Any) -> Iterator[tuple[str, Any]]:
    """The role and the expression of each parameter of one of our random variables."""
    op = variable.owner.op
    pairs = zip(op.parameters, op.dist_params(variable.owner), strict=True)
    return ((role, each) for (_, role), each in pairs if role not in (DESCRIPTION, GIVEN_ROWS))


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
    given_to = _follow(model, roles, claimed)
    unused = [rv for rv in claimed if rv not in given_to]
    random = set(model.basic_RVs)
    roles.unused = sorted(unused, key=lambda rv: len(random.intersection(ancestors([rv]))))

    for child in (*model.basic_RVs, *model.potentials):
        for parent in random_parents(model, given_to.get(child, dependencies(model, child))):
            if parent in claimed and not (parent in unused and child in unused):
                kind = "potential" if child in model.potentials else "variable"
                raise ValueError(
                    f"MixtureGibbs cannot sample {parent.name!r}, because the {kind} "
                    f"{child.name!r} depends on it in a way that the sweep does not account for. "
                    f"Remove that dependence, fix {parent.name!r} with pm.do, or give it a prior "
                    "of your own when you declare the mixture."
                )
    _check_all_registered(model, roles)
    return roles


def _follow(model: pm.Model, roles: Roles, claimed: list[Any]) -> dict[Any, list[Any]]:
    """Fill in `roles`. Returns, for each term that the sweep accounts for, what it is given."""
    given_to: dict[Any, list[Any]] = {}
    observed = {rv: model.rvs_to_values[rv] for rv in model.observed_RVs}

    def visit(child: Any) -> None:
        given_to[child] = []
        for role, expression in parameters(child):
            roles.nodes[role] = source = unwrap(expression)
            value = observed.get(expression, observed.get(source))
            if role in LOGARITHM_OF:
                role, value = LOGARITHM_OF[role], None if value is None else pt.log(value)
                if applies(source, Exp):
                    given_to[source] = []
                    roles.nodes[role] = source = unwrap(source.owner.inputs[0])
                    value = observed.get(source, value)
                else:
                    source = pt.log(source)
            if role == "n_components" and "log_weights" in roles.inputs and source in claimed:
                value = (roles.inputs["log_weights"] > -np.inf).sum()
            op = source.owner.op if is_role(source) else None
            is_ours = op is not None and (op.role, op.layout) == (role, roles.layout)
            if value is not None:
                if is_ours and not source.owner.op.can_be_observed:
                    raise ValueError(
                        f"The sweep cannot learn from observed {role} in this model. Fix them "
                        "with pm.do instead."
                    )
                roles.inputs[role] = value
                if source in claimed:
                    roles.implied[source] = value
            elif is_ours and source in claimed:
                roles.drawn[role] = source
            else:
                roles.inputs[role] = source
                given_to[child].append(source)
                continue
            if is_ours:
                visit(source)

    visit(roles.likelihood)
    return given_to


def _likelihood(model: pm.Model) -> Any:
    # PyMC 5's sample_posterior_predictive leaves each observed variable in the list twice.
    found = [rv for rv in dict.fromkeys(model.observed_RVs) if isinstance(rv.owner.op, Mixture)]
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
