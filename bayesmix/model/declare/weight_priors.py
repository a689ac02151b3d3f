"""The weights' default priors, and the constructors' arguments that change them."""

from numbers import Integral, Real
from typing import Any

import numpy as np
import pymc as pm
from pymc.logprob.abstract import MeasurableOp
from pytensor.graph.basic import Constant, Variable
from pytensor.graph.traversal import ancestors
from pytensor.scalar.basic import Reciprocal
from pytensor.tensor.random.basic import GammaRV
from scipy.special import betaln, log_softmax

from bayesmix.data.schema import CONTINUOUS
from bayesmix.data.table import Table
from bayesmix.families.base.pymc import Hierarchy, Prior
from bayesmix.families.base.spec import Layout
from bayesmix.model.declare.evaluation import applies, constant_value
from bayesmix.model.declare.weight_distributions import ComponentCount, Concentration, LogDirichlet

_CONCENTRATION = Prior(Concentration, prior="concentration_prior")
_F_6_3 = (3.0, 0.0, 4.5, 0.5)


def sparse_weights(table: Table, layout: Layout, learn_concentration: bool) -> Hierarchy:
    # For rows of one or two measurements a surplus component costs so little evidence that the
    # usual Gamma(10, 10 K) finds two or three clusters in a normal sample.
    n_measured = np.isfinite(table.values[:, table.schema.of(CONTINUOUS).span]).sum(axis=1)
    if gaussian := layout.sampled.family(CONTINUOUS):
        n_measured = np.minimum(n_measured, len(gaussian.columns))
    shape, rate = (1, 20) if np.average(n_measured <= 2, weights=table.weights) > 0.02 else (10, 10)
    # Pooled components are meant to be joined, and chains pass more freely between their counts.
    # But three categories can define latent classes, whose division spare components only blur.
    fixed = 0.01 if gaussian and gaussian.is_pooled and len(table.schema.categorical) < 3 else 0.001
    return {
        "log_weights": Prior(LogDirichlet, concentration="concentration"),
        "concentration": _CONCENTRATION if learn_concentration else fixed,
        "concentration_prior": (shape, rate * layout.max_clusters, 0, 1),
    }


def subcomponent_weights(layout: Layout, published: bool) -> Hierarchy:
    """The published prior fills every subcomponent, which leaves no room to move one into."""
    r, n_members = layout.sampled.n_columns, layout.n_subcomponents or 1
    return {
        "log_subweights": Prior(LogDirichlet, concentration="subconcentration"),
        "subconcentration": np.ceil(r * (r + 3) / 4 + 1) + 2 if published else 0.8 / n_members,
    }


def finite_weights(layout: Layout, learn_concentration: bool) -> Hierarchy:
    """K - 1 ~ BetaNegativeBinomial(1, 4, 3), whose mass at k is B(5, 3 + k) / B(4, 3)."""
    log_prior = betaln(5, 3 + np.arange(layout.max_clusters))
    return {
        "log_weights": Prior(
            LogDirichlet, concentration="concentration", n_components="n_components"
        ),
        "n_components": Prior(ComponentCount, log_prior="component_log_prior"),
        "component_log_prior": log_prior - np.logaddexp.reduce(log_prior),
        "concentration": _CONCENTRATION if learn_concentration else 1.0,
        "concentration_prior": _F_6_3,
    }


def concentration_choices(concentration: Any, choices: dict[str, Any]) -> dict[str, Any]:
    """A `pm.Gamma.dist` of fixed parameters becomes a `concentration_prior`, for the sweep."""
    if not (_is_fixed_distribution(concentration) and isinstance(concentration.owner.op, GammaRV)):
        return choices | {"concentration": concentration}
    if concentration.ndim or choices.get("concentration_prior") is not None:
        raise ValueError("concentration must be one scalar distribution, with no other prior.")
    a, scale = concentration.owner.op.dist_params(concentration.owner)
    # PyMC has turned the rate into a scale, in single precision if it was a whole number.
    is_inverted = applies(scale, Reciprocal)
    b = constant_value(scale.owner.inputs[0]) if is_inverted else 1 / constant_value(scale)
    return choices | {"concentration_prior": (constant_value(a), b, 0, 1)}


def default_max_components(n_components: Any) -> int:
    if isinstance(n_components, Integral):
        return max(int(n_components), 1)
    is_vector = not isinstance(n_components, Variable) and np.ndim(n_components) == 1
    return max(len(n_components), 1) if is_vector else 30


def component_choices(
    n_components: Any, max_clusters: int, choices: dict[str, Any]
) -> dict[str, Any]:
    """A discrete distribution or a vector becomes the `component_log_prior`; a number is fixed."""
    if n_components is None or isinstance(n_components, Real):
        return choices | {"n_components": n_components}
    if choices.get("component_log_prior") is not None:
        raise ValueError("Give the prior on K as n_components or component_log_prior, not both.")
    if isinstance(n_components, Variable):
        is_discrete = _is_fixed_distribution(n_components) and "int" in n_components.dtype
        if not is_discrete or n_components.ndim:
            raise ValueError(
                "n_components must be a scalar discrete distribution with fixed parameters, such "
                "as pm.Poisson.dist(4)."
            )
        log_prior = constant_value(pm.logp(n_components, np.arange(1, max_clusters + 1)))
    else:
        log_prior = _log_probabilities(n_components, max_clusters)
    if not np.isfinite(log_prior).any():
        raise ValueError(f"n_components gives no probability to any of 1 to {max_clusters}.")
    return choices | {"component_log_prior": log_softmax(log_prior)}


def _log_probabilities(vector: Any, max_clusters: int) -> Any:
    values = np.asarray(vector)
    if values.ndim != 1 or values.dtype.kind not in "iuf" or not (values >= 0).all():
        raise ValueError(
            "n_components must be a whole number, a discrete PyMC distribution or the "
            f"probabilities of 1, 2, ... components, not {vector!r}."
        )
    if len(values) > max_clusters:
        raise ValueError(
            f"n_components has {len(values)} probabilities, but max_clusters is {max_clusters}."
        )
    with np.errstate(divide="ignore"):
        return np.log(np.pad(values, (0, max_clusters - len(values))))


def _is_fixed_distribution(value: Any) -> bool:
    """Whether this is a `.dist()` whose parameters are all constants."""
    if not isinstance(value, Variable) or value.name or value.owner is None:
        return False
    tensors = [item for item in value.owner.inputs if hasattr(item, "ndim")]
    roots = [item for item in ancestors(tensors) if item.owner is None]
    return isinstance(value.owner.op, MeasurableOp) and all(isinstance(r, Constant) for r in roots)
