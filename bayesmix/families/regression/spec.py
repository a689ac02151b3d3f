"""A response that is normal around a line in its predictors, which are taken as given."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesmix.families.base.spec import Dims, Family
from bayesmix.families.categorical.spec import Categorical, Levels
from bayesmix.support.arrays import Floats, Integers

# A coefficient's prior standard deviation, with the response and its term both standardised.
_COEFFICIENT_SD = 2.5
# Sums of squares cannot resolve a smaller share of the response's spread.
_LEAST_NOISE = 1e-6


class Detail(NamedTuple):
    """A column of numbers is one term. Categories have a term for each level but the first."""

    levels: Levels
    centres: tuple[float, ...]  # by term
    spreads: tuple[float, ...]
    step: float = 0.0  # of the grid that the response was rounded to


@dataclass(frozen=True)
class Regression(Family):
    """The first column is the response. Arrays by term have its entry in the intercept's place.

    The sweep and EM work on *centred* lines: the height at the terms' centres, measured from the
    response's, and then the slopes.
    """

    kind = "regression"
    parameters = ("coefficients", "noise_precisions")
    has_keyword = False
    is_conditional = True

    def roles(self, nested: bool) -> dict[str, Dims]:
        return {
            "coefficients": ("component", "term"),
            "coefficient_mean": ("term",),
            "coefficient_sd": ("term",),
            "noise_precisions": ("component",),
            "noise_shape": (),
            "noise_rate": (),
            "noise_hypershape": (),
            "noise_hyperrate": (),
            "response_blur": (),
        }

    def coords(self) -> dict[str, Sequence[Any]]:
        return {"term": self.terms}

    @cached_property
    def details(self) -> list[Detail]:
        return [Detail(*detail) for detail in self.columns.details]

    @cached_property
    def terms(self) -> list[str]:
        names = []
        for name, detail in zip(self.columns.names[1:], self.details[1:], strict=True):
            names += [f"{name}={level}" for level in detail.levels[1:]] or [name]
        return ["(intercept)" if "intercept" in names else "intercept", *names]

    @cached_property
    def term_columns(self) -> Integers:
        return np.repeat(np.arange(len(self.details)), [len(d.centres) for d in self.details])

    @cached_property
    def term_codes(self) -> Floats:
        """The code that a term indicates; 0 for one that is its column's number."""
        return np.concatenate(
            [np.arange(1.0, len(d.levels)) if d.levels else [0.0] for d in self.details]
        )

    @cached_property
    def centres(self) -> Floats:
        return np.concatenate([detail.centres for detail in self.details])

    @cached_property
    def spreads(self) -> Floats:
        return np.concatenate([detail.spreads for detail in self.details])

    @property
    def term_spreads(self) -> Floats:
        """By how much each coefficient moves a typical row's response."""
        return np.append(1.0, self.spreads[1:])

    @property
    def least_noise(self) -> float:
        return _LEAST_NOISE * float(self.spreads[0])

    @property
    def blur(self) -> float:
        """Without it, each value of a rounded response would make a flat line of no noise."""
        return max(self.details[0].step / 12**0.5, self.least_noise)

    @property
    def default_prior(self) -> dict[str, Any]:
        """It follows the columns' units and origins, so that results do not depend on them."""
        return {
            "coefficient_mean": self.centres[0] * (self.term_columns == 0),
            "coefficient_sd": _COEFFICIENT_SD * self.spreads[0] / self.term_spreads,
            "noise_shape": 2.5,
            "noise_hypershape": 0.5,
            "noise_hyperrate": 1 / self.spreads[0] ** 2,
            "response_blur": self.blur,
        }

    def centred(self, values: Floats) -> Floats:
        """For each row the response and then the terms, less their centres. NaN stays."""
        own = values[:, self.term_columns]
        indicators = np.where(np.isnan(own), np.nan, own == self.term_codes)
        return np.where(self.term_codes > 0, indicators, own) - self.centres

    def one_line(self, values: Floats, weights: Integers | None = None) -> Floats:
        """The centred least-squares line of the complete rows."""
        scores = self.centred(values) / self.spreads
        complete = ~np.isnan(scores).any(axis=1)
        roots = np.sqrt(complete if weights is None else complete * weights, dtype=np.float64)
        design = np.nan_to_num(scores) * roots[:, None]
        response, design[:, 0] = design[:, 0].copy(), roots
        return (
            np.linalg.lstsq(design, response, rcond=None)[0] * self.spreads[0] / self.term_spreads
        )

    def crossed(self, values: Floats, line: Floats) -> Floats:
        """Each row's residual from a centred line, and that times each standardised term."""
        terms = self.centred(values)
        response, terms[:, 0] = terms[:, 0].copy(), 1.0
        return (response - terms @ line)[:, None] * terms / self.term_spreads

    def heights(self, coefficients: Floats) -> Floats:
        """Of lines at the terms' centres."""
        return coefficients[..., 0] + coefficients[..., 1:] @ self.centres[1:]

    def to_centred(self, coefficients: Floats) -> Floats:
        lines = coefficients.copy()
        lines[..., 0] = self.heights(coefficients) - self.centres[0]
        return lines

    def from_centred(self, lines: Floats) -> Floats:
        coefficients = lines.copy()
        coefficients[..., 0] += self.centres[0] - lines[..., 1:] @ self.centres[1:]
        return coefficients

    @classmethod
    def read(cls, name: str, column: pd.Series, detail: Any) -> Floats:
        if levels := Detail(*detail).levels:
            return Categorical.read_strictly(name, column, levels)
        return super().read(name, column, detail)

    @classmethod
    def write(cls, numbers: Floats, detail: Any) -> Any:
        levels = Detail(*detail).levels
        return Categorical.write(numbers, levels) if levels else numbers

    @classmethod
    def check(cls, name: str, numbers: Floats, detail: Any) -> None:
        if levels := Detail(*detail).levels:
            Categorical.check(name, numbers, levels)
        else:
            super().check(name, numbers, detail)
