"""The base of the mixture's distributions: PyTensor random variables that know their role."""

import warnings
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import pytensor
import pytensor.tensor as pt
from pymc.distributions.distribution import _support_point
from pymc.logprob.abstract import _logprob
from pytensor.graph.basic import Apply
from pytensor.tensor import TensorType, TensorVariable
from pytensor.tensor.random.op import RandomVariable
from pytensor.tensor.random.utils import normalize_size_param

from bayesmix.model.declare.layout import Layout

# These draws are whole-array NumPy calls, which gain nothing from compilation.
warnings.filterwarnings("ignore", r"Numba will use object mode to run bayesmix\.")


class RoleDistribution(RandomVariable):
    """The distribution of one whole role, such as all the means, in natural parameters.

    The op records its own role and that of each parameter, so a model can be read from its
    graph alone, whatever its variables are called. A subclass supplies `draw`, `log_density` and
    `typical_value`, which all receive the parameters by the names in `parameters`.
    """

    __props__ = ("role", "parameters", "layout", "dtype", "inplace")
    label: ClassVar[str]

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
        inputs = ",".join(f"({','.join(layout.dims(parent))})" for _, parent in parameters)
        output = ",".join(map(str, self.support_shape))
        super().__init__(
            self.label, dtype=dtype, inplace=inplace, signature=f"{inputs}->({output})"
        )

    def __str__(self) -> str:
        return f"bayesmix.{self.label}{{{self.role}}}"

    @property
    def support_shape(self) -> tuple[int, ...]:
        return self.layout.shape(self.role)

    def variable(self, inputs: Sequence[TensorVariable], size: Any = None) -> TensorVariable:
        """A new random variable, not yet part of any model."""
        return self.make_node(None, size, *inputs).outputs[1]

    def make_node(self, rng: Any, size: Any, *inputs: TensorVariable) -> Apply:
        # The base class would rewrite a graph to learn a shape that the layout already gives.
        rng = pytensor.shared(np.random.default_rng()) if rng is None else rng
        size = normalize_size_param(size)
        batch = (None,) * size.type.shape[0] if isinstance(size.type, TensorType) else ()
        output = TensorType(self.dtype, shape=batch + self.support_shape)
        return Apply(self, (rng, size, *inputs), (rng.type(), output()))

    def by_name(self, inputs: Sequence[Any]) -> dict[str, Any]:
        return {name: value for (name, _), value in zip(self.parameters, inputs, strict=True)}

    def rng_fn(self, rng: np.random.Generator, *inputs: Any) -> Any:
        *values, size = inputs
        return self.draw(rng, (*(size or ()), *self.support_shape), **self.by_name(values))


@_logprob.register(RoleDistribution)
def _role_logp(op: Any, values: Sequence[Any], rng: Any, size: Any, *inputs: Any, **_: Any) -> Any:
    return op.log_density(*values, **op.by_name(inputs))


@_support_point.register(RoleDistribution)
def _role_support_point(op: Any, rv: Any, rng: Any, size: Any, *inputs: Any) -> Any:
    typical = op.typical_value(**op.by_name(inputs))
    return pt.full(op.support_shape, typical, dtype=op.dtype)
