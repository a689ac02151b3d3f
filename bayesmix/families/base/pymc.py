"""What a family supplies to a PyMC model: its `Declaration`, and its roles' distributions."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
import pytensor
import pytensor.tensor as pt
from numpy.typing import ArrayLike
from pymc.distributions.dist_math import check_parameters
from pymc.distributions.distribution import _support_point
from pytensor.graph.basic import Apply
from pytensor.tensor import TensorType, TensorVariable
from pytensor.tensor.random.op import RandomVariable
from pytensor.tensor.random.utils import normalize_size_param
from scipy.special import log_softmax

from bayesmix.data.table import Table
from bayesmix.families.base.spec import MOST_POOLING, Family, Layout
from bayesmix.support.arrays import Floats

Shape = tuple[int, ...]
# From each role to a `Prior`, a value or a user's PyTensor variable.
Hierarchy = dict[str, Any]
F = TypeVar("F", bound=Family)

NEEDS_RAW_DRAWS = "The relabelled draws of this fit do not determine its model. Pass `fit.raw`."

# These draws are whole-array NumPy calls, which gain nothing from compilation.
warnings.filterwarnings("ignore", r"Numba will use object mode to run bayesmix\.")


@dataclass(frozen=True)
class Declaration(Generic[F]):
    """A family in one model. The family's `pymc` module holds a subclass of this same name."""

    family: F
    layout: Layout

    # Values must be positive, unless their role is listed here or is a matrix.
    any_sign: ClassVar[tuple[str, ...]] = ()
    zero_allowed: ClassVar[tuple[str, ...]] = ()
    # What to tell a user who sets one of these in a model that lacks it.
    hints: ClassVar[Mapping[str, str]] = {}

    @property
    def constants(self) -> tuple[str, ...]:
        """The roles, beside the family's parameters, that `log_densities` is given."""
        return ()

    @property
    def has_gradient(self) -> bool:
        """Whether `log_densities` can be differentiated in the parameters."""
        return True

    def priors(self, table: Table, choices: dict[str, Any]) -> Hierarchy:
        """The default for each role, scaled to the table.

        `choices` are the user's keywords, which then replace defaults of the same name. Pop any
        that only steer the defaults.
        """
        raise NotImplementedError

    def log_densities(self, cells: Any, seen: Any, given: Mapping[str, Any]) -> Any:
        """A tensor over (components, rows), from the cells that are `seen`. The others are 0.

        In `given`, the axes `component` and `subcomponent` are flattened into one.
        """
        raise NotImplementedError

    def with_constants(self, given: Mapping[str, Floats]) -> F:
        """The family as the model has it, where a user may have changed its `constants`."""
        return self.family

    def requirement(self, role: str, value: Floats) -> str | None:
        """What a value in the right range still fails to do, as in "sum to one"."""
        return None

    def review(self, cells: Floats, given: Mapping[str, Floats]) -> None:
        """Warn before sampling if the model's rows and constants no longer suit each other."""


def declarations(layout: Layout) -> list[Declaration[Any]]:
    return [family.part("pymc").Declaration(family, layout) for family in layout.families]


def layout_with_constants(layout: Layout, given: Mapping[str, Floats]) -> Layout:
    families = tuple(each.with_constants(given) for each in declarations(layout))
    return replace(layout, families=families)


class RoleDistribution(RandomVariable):
    """The distribution of one whole role, such as all the means, in natural parameters.

    The op records its own role and that of each parameter, so a model can be read from its
    graph alone, whatever its variables are called. A subclass supplies `draw`, `log_density` and
    `typical_value`, which all receive the parameters by the names in `parameters`.
    """

    __props__ = ("role", "parameters", "layout", "dtype", "inplace")
    label: ClassVar[str]
    can_be_observed: ClassVar = True  # whether the sweep can draw its parents given its value

    def __init__(
        self,
        role: str,
        parameters: tuple[tuple[str, str], ...],
        layout: Layout,
        dtype: str = "float64",
        inplace: bool = False,
    ) -> None:
        self.role, self.parameters, self.layout = role, parameters, layout
        self._print_name = (self.label, rf"\operatorname{{{self.label}}}")
        inputs = ",".join(f"({','.join(self.parent_dims(parent))})" for _, parent in parameters)
        output = ",".join(map(str, self.support_shape))
        super().__init__(
            self.label, dtype=dtype, inplace=inplace, signature=f"{inputs}->({output})"
        )

    def __str__(self) -> str:
        return f"bayesmix.{self.label}{{{self.role}}}"

    def parent_dims(self, role: str) -> tuple[str, ...]:
        return self.layout.dims(role)

    @property
    def has_gradient(self) -> bool:
        return True

    @property
    def support_shape(self) -> Shape:
        return self.layout.shape(self.role)

    @property
    def family(self) -> Any:
        """The family whose role this is."""
        return next(f for f in self.layout.families if self.role in f.roles(self.layout.nested))

    def variable(self, inputs: Sequence[TensorVariable], size: Any = None) -> TensorVariable:
        """A new random variable, not yet part of any model."""
        return self.make_node(None, size, *inputs).outputs[1]

    def make_node(self, rng: Any, size: Any, *inputs: TensorVariable) -> Apply:
        # The base class would rewrite a graph to learn a shape that the layout already gives.
        rng = pytensor.shared(np.random.default_rng()) if rng is None else rng
        size = normalize_size_param(size)
        batch = (None,) * size.type.shape[0] if isinstance(size.type, TensorType) else ()
        output = TensorType(self.dtype, shape=batch + self.support_shape)
        if self.layout.dims(self.role)[:1] == ("component",) and self.layout.max_clusters > 1:
            # PyMC's predictive sampling puts the clusters of `fit.idata` in the components' place.
            output = output.clone(shape=(*batch, None, *self.support_shape[1:]))
            output.filter = partial(_filter_clusters, output.clone(), self.layout.nested)
        return Apply(self, (rng, size, *inputs), (rng.type(), output()))

    def by_name(self, inputs: Sequence[Any]) -> dict[str, Any]:
        return {name: value for (name, _), value in zip(self.parameters, inputs, strict=True)}

    def rng_fn(self, rng: np.random.Generator, *inputs: Any) -> Any:
        *values, size = inputs
        return self.draw(rng, (*(size or ()), *self.support_shape), **self.by_name(values))


def _filter_clusters(plain: TensorType, nested: bool, value: Any, *args: Any, **kwargs: Any) -> Any:
    """`TensorType.filter`, for values that may come from `fit.idata` (see `posterior.export`)."""
    if isinstance(value, np.ndarray):
        if value.ndim == plain.ndim + 1 and value.shape[:2] == (1, 1):
            raise ValueError(NEEDS_RAW_DRAWS)
        if nested and 0 < value.ndim == plain.ndim - 1:
            # A whole cluster's mean, which PyMC passes although the rows do not use it.
            value = np.full((len(value), *plain.shape[1:]), np.nan)
    return plain.filter(value, *args, **kwargs)


@_support_point.register(RoleDistribution)
def _role_support_point(op: Any, rv: Any, rng: Any, size: Any, *inputs: Any) -> Any:
    typical = op.typical_value(**op.by_name(inputs))
    return pt.full(op.support_shape, typical, dtype=op.dtype)


class Prior:
    """A role's distribution, and the role that each of its parameters takes its value from."""

    def __init__(self, distribution: type[RoleDistribution], **parents: str) -> None:
        self.distribution, self.parents = distribution, parents


class Gamma(RoleDistribution):
    """Independent Gamma(a, rate) entries."""

    label = "Gamma"

    def draw(self, rng: Any, shape: Shape, a: Any, rate: Any) -> Any:
        return np.maximum(rng.gamma(a, size=shape) / rate, np.finfo(float).tiny)

    def log_density(self, value: Any, a: Any, rate: Any) -> Any:
        return gamma_log_density(value, a, rate)

    def typical_value(self, a: Any, rate: Any) -> Any:
        return a / rate


def gamma_log_density(value: Any, a: Any, b: Any) -> Any:
    density = a * pt.log(b) - pt.gammaln(a) + (a - 1) * pt.log(value) - b * value
    density = pt.where(value > 0, density, -np.inf).sum()
    return check_parameters(density, a > 0, b > 0, msg="shape > 0, rate > 0")


def pooling_priors(name: str) -> Hierarchy:
    """The defaults for the roles of `families.base.pooling`."""
    return {
        name: Prior(Gamma, a=f"{name}_shape", rate=f"{name}_rate"),
        f"{name}_shape": 1.0,
        f"{name}_rate": Prior(Gamma, a=f"{name}_hypershape", rate=f"{name}_hyperrate"),
        f"{name}_hypershape": 1.0,
        f"{name}_hyperrate": 1.0,
    }


def prior_rows(pooling: Any, library: Any = np) -> Any:
    """How many rows from the common distribution a component's prior is worth."""
    return library.expm1(library.minimum(pooling, MOST_POOLING))


def log_dirichlet(rng: np.random.Generator, a: Any, shape: Shape, used: ArrayLike = True) -> Floats:
    """Logarithms of Dirichlet(a) draws over the `used` entries of the last axis; -inf elsewhere.

    log G(a) = log G(a + 1) + log(U) / a, because G(a) itself underflows for a tiny a.
    """
    log_gamma = np.log(rng.gamma(a + 1, size=shape)) - rng.exponential(size=shape) / a
    return log_softmax(np.where(used, log_gamma, -np.inf), axis=-1)
