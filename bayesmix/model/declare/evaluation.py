"""The values of PyTensor expressions, without compiling machine code."""

from typing import Any

import numpy as np
import pytensor
from numpy.typing import NDArray
from pytensor.compile import SharedVariable
from pytensor.compile.mode import Mode
from pytensor.compile.ops import ViewOp
from pytensor.graph.basic import Constant
from pytensor.scalar.basic import Identity
from pytensor.tensor.shape import SpecifyShape

INTERPRETED = Mode(linker="py", optimizer=None)


def unwrap(variable: Any) -> Any:
    """The variable under any ops that only name it or state its shape."""
    while variable.owner and (
        isinstance(variable.owner.op, ViewOp | SpecifyShape) or applies(variable, Identity)
    ):
        variable = variable.owner.inputs[0]
    return variable


def applies(variable: Any, scalar_op: type) -> bool:
    """Whether the variable is this scalar op applied entry by entry."""
    op = variable.owner and variable.owner.op
    return isinstance(getattr(op, "scalar_op", None), scalar_op)


def constant_value(variable: Any) -> NDArray[Any]:
    """The value of an expression of constants and data. It may share their memory."""
    variable = unwrap(variable)
    if isinstance(variable, SharedVariable):
        return np.asarray(variable.get_value(borrow=True))
    if isinstance(variable, Constant):
        return np.asarray(variable.data)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(pytensor.function([], variable, mode=INTERPRETED)())
