"""Where each named quantity of a model lives in a chain's arrays."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesmix.support.arrays import Floats


def _unchanged(values: Floats) -> Floats:
    return values


@dataclass(frozen=True)
class Role:
    """A contiguous view of the state, and how to convert between it and the model's form.

    `to_model` must accept leading axes, so that it can convert a whole trace.
    """

    storage: Floats
    to_model: Callable[[Floats], Floats] = _unchanged
    from_model: Callable[[Floats], Any] = _unchanged

    def get(self) -> Floats:
        return np.array(self.to_model(self.storage.copy()))

    def set(self, value: Any) -> None:
        self.storage[...] = self.from_model(np.asarray(value, dtype=np.float64))


def scalar_role(storage: Floats) -> Role:
    return Role(storage.reshape(()))


def shifted_role(storage: Floats, origin: Floats) -> Role:
    """A location, which the sweep measures from the middle of the data."""
    return Role(storage, lambda kept: np.add(kept, origin, out=kept), lambda value: value - origin)
