"""Lines in the results. The features are the terms, and their means the coefficients."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from bayesmix.families.base.draws import (
    Clusters,
    Coordinates,
    FamilyDraws,
    Moments,
    Parameter,
    Parameters,
)
from bayesmix.families.base.spec import Dims
from bayesmix.families.regression.spec import Regression
from bayesmix.support.arrays import Floats, Integers


class LineDraws(FamilyDraws):
    family: Regression

    mean_name = "coefficient"
    priors: ClassVar = {
        "coefficients": (
            "Normal({coefficient_mean}, {coefficient_sd}) for each slope, and for the height at "
            "the predictors' means"
        ),
        "noise_precisions": "Gamma({noise_shape}, {noise_rate})",
        "noise_rate": "Gamma({noise_hypershape}, {noise_hyperrate})",
    }

    @property
    def description(self) -> str:
        response = self.family.columns.names[0]
        return f"a linear regression of {response!r} on the rest, with Gaussian noise"

    def means(self, parameters: Parameters) -> Floats:
        return parameters["coefficients"]

    def effects(self, parameters: Parameters) -> Floats:
        """What each term does to a typical row's response, in that one's units."""
        return self.family.to_centred(parameters["coefficients"]) * self.family.term_spreads

    def responses(self, coefficients: Floats, rows: Floats) -> Floats:
        """Lines at the rows' predictors. The coefficients broadcast to (..., row, term)."""
        terms = self.family.centred(rows)[:, 1:]
        return self.family.heights(coefficients) + (coefficients[..., 1:] * terms).sum(axis=-1)

    def simulate_given(
        self, parameters: Parameters, members: Integers, rows: Floats, rng: np.random.Generator
    ) -> Floats:
        means = self.responses(parameters["coefficients"][members], rows)
        drawn = rng.normal(means, parameters["noise_precisions"][members] ** -0.5)
        return np.column_stack([drawn, rows[:, 1:]])

    def levels(self, column: int) -> tuple[Any, ...]:
        return self.family.details[column].levels

    def step(self, column: int) -> float:
        return float(bool(self.levels(column)))

    @cached_property
    def features(self) -> list[str]:
        return self.family.terms

    @cached_property
    def spans(self) -> list[slice]:
        edges = self.family.term_columns.searchsorted(np.arange(len(self.family.columns) + 1))
        return list(map(slice, edges[:-1].tolist(), edges[1:].tolist()))

    def noise(self, clusters: Clusters) -> Floats:
        """A typical row's standard deviation around its cluster's line, as (draw, cluster, 1)."""
        effects = self.effects(clusters)
        scatter = np.square(effects - clusters.average(effects)[:, :, None]).sum(axis=-1)
        return np.sqrt(clusters.average((1 / clusters["noise_precisions"] + scatter)[..., None]))

    def even_moments(self, clusters: Clusters) -> Iterator[Moments]:
        """A predictor is as relevant as its slopes differ, and the response as the heights do."""
        effects = self.locations(clusters)
        weights = clusters.weights[:, None]
        between = weights @ np.square(effects - weights @ effects)
        # Of a predictor's levels, the one that differs most stands for it.
        terms = [span.start + between[..., span].argmax(axis=2) for span in self.spans]
        effects = np.take_along_axis(effects, np.stack(terms, axis=2), axis=2)
        yield Moments(
            slice(None), effects, np.broadcast_to(self.noise(clusters) ** 2, effects.shape)
        )

    def further_parameters(self, clusters: Clusters) -> Iterator[Parameter]:
        yield Parameter("noise", list(self.family.columns.names[:1]), self.noise(clusters))

    def exported(self, clusters: Clusters) -> dict[str, tuple[Dims, Floats]]:
        return super().exported(clusters) | {"noise": ((), self.noise(clusters)[..., 0])}

    def locations(self, clusters: Clusters) -> Floats:
        return clusters.average(self.effects(clusters))

    def scaled_locations(self, pivot: Clusters) -> Coordinates:
        scale = np.sqrt(pivot.weights[0] @ self.noise(pivot)[0] ** -2)
        return lambda clusters: self.locations(clusters) * scale

    def shapes(self, clusters: Clusters) -> list[Floats]:
        return [np.log(self.noise(clusters))]

    def ellipsoids(self, parameters: Parameters) -> tuple[Floats, Floats]:
        effects = self.effects(parameters)
        return effects, np.broadcast_to(
            1 / parameters["noise_precisions"][..., None], effects.shape
        )

    def impute(self, parameters: Parameters, rows: Floats, shares: Floats) -> Floats:
        """The response alone, and only where every predictor is known."""
        means = self.responses(shares @ parameters["coefficients"], rows)
        return np.column_stack([means, rows[:, 1:]])


DRAWS = LineDraws
