"""The other priors that an analyst might as reasonably have chosen."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax
from scipy.stats import poisson

from bayesmix.support.arrays import Floats

Constants = Mapping[str, Floats]


class OtherPrior(NamedTuple):
    meaning: str
    change: str
    constants: Constants  # those that differ


# By role: a factor, and what it means to divide and to multiply by it. None is no sensible prior.
_FACTORS: dict[str, tuple[float, str | None, str | None]] = {
    "mean_variance": (4, "means closer together", "means further apart"),
    "precision_hyperrate": (10, "wider components", "tighter components"),
    "precision_shape": (2, None, "covariances more alike"),
    "variation_rate": (4, "shapes less alike", "shapes more alike"),
    "degrees_rate": (10, None, "heavier tails"),
    "blur": (2, "less blur", "more blur"),
    "category_concentration": (2, "sharper categories", "flatter categories"),
    "category_pooling_shape": (3, "categories less alike", "categories more alike"),
    "count_pooling_shape": (3, "counts less alike", "counts more alike"),
    "count_shape": (10, None, "rates more alike"),
    "coefficient_sd": (2.5, "smaller coefficients", "larger coefficients"),
    "noise_shape": (2.5, "noise less alike", "noise more alike"),
}
# Under a Dirichlet parameter of this size, components do not empty.
_FILLING = 0.5


def other_priors(constants: Constants) -> Iterator[OtherPrior]:
    """One change at a time, to those of a model's constants that can move the clusters."""
    yield from _of_count(constants)
    for role, (factor, *meanings) in _FACTORS.items():
        if np.any(constants.get(role, 0)):
            yield from _scaled(role, constants[role], factor, *meanings)


def _scaled(
    role: str, value: Floats, factor: float, lower: str | None, higher: str | None
) -> Iterator[OtherPrior]:
    if lower:
        yield OtherPrior(lower, f"{role} / {factor:g}", {role: value / factor})
    if higher:
        yield OtherPrior(higher, f"{role} * {factor:g}", {role: value * factor})


def _of_count(constants: Constants) -> Iterator[OtherPrior]:
    meanings = "fewer clusters", "more clusters"
    if "concentration_prior" in constants:
        a, b, c, d = constants["concentration_prior"]
        for meaning, sign, factor in zip(meanings, "/*", (0.2, 5), strict=True):
            prior = np.array([a, b / factor, c, d * factor if c else d])
            yield OtherPrior(meaning, f"concentration {sign} 5", {"concentration_prior": prior})
    elif "concentration" in constants:
        value = constants["concentration"]
        if value < _FILLING:
            yield from _scaled("concentration", value, 10, *meanings)
        else:
            yield from _scaled("concentration", value, 4, "sizes less alike", "sizes more alike")
    if "component_log_prior" in constants:
        extra = np.arange(len(constants["component_log_prior"]))
        for meaning, change, logs in (
            ("any number of components", "K uniform", 0.0 * extra),
            ("few components", "K - 1 Poisson(1)", poisson.logpmf(extra, 1)),
        ):
            yield OtherPrior(meaning, change, {"component_log_prior": log_softmax(logs)})
