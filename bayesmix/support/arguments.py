"""Checks and defaults for the arguments that several entry points take."""

import math
import numbers
import os
from typing import Any

import numpy as np

from bayesmix.support import cgroups


def whole_number(name: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def between_zero_and_one(name: str, value: Any) -> float:
    if not (isinstance(value, numbers.Real) and 0 < float(value) < 1):
        raise ValueError(f"{name} must lie between 0 and 1, not {value}.")
    return float(value)


def available_cores() -> int:
    """The cores that this process may run on, or fewer under a container's CPU quota."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([allowed or 1, *map(math.ceil, cgroups.cpu_quotas())])


def repeatable_seed(random_seed: Any) -> int:
    """A number that repeats the run, whatever kind of seed was given."""
    if random_seed is None or isinstance(random_seed, np.random.Generator | np.random.RandomState):
        return int(np.random.default_rng(random_seed).integers(2**63))
    return whole_number("random_seed", random_seed, 0)
