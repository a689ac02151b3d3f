"""What a family adds to the results: summaries, relabelling, prediction, simulation and plots.

A family's `draws` module names its subclass of `FamilyDraws` as `DRAWS`.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from bayesmix.data.recodings import level_name
from bayesmix.families.base.spec import Dims, Family, Layout
from bayesmix.support.arrays import Booleans, Floats, Integers

_MEMBER_DIMS = ("component", "subcomponent")
_NEXT_TO_ZERO = 0.25


class Parameters(Protocol):
    """Arrays by role. They share their leading axes, after which each has the role's own."""

    def __getitem__(self, role: str, /) -> Floats: ...


class Clusters(Parameters, Protocol):
    """Clusters that are mixtures of members, with parameters over (draw, cluster, member, ...).

    A member that only pads a cluster has a share of zero, and any valid parameters.
    """

    @property
    def weights(self) -> Floats:
        """Over (draw, cluster)."""

    @property
    def n_rows(self) -> int:
        """How many rows were fitted."""

    def gather(self, role: str, view: Callable[[Floats], Floats]) -> Floats:
        """`view(self[role])`, without copying the rest of the role."""

    def measured(self, names: Sequence[str]) -> Floats | None:
        """Over (D, K, L, column), how much a member counts in a description of the column.

        It does not if it has next to no cell there, nor with its cells at a value that has a
        probability of its own. None if all count in full.
        """

    def average(self, values: Floats, names: Sequence[str] = ()) -> Floats:
        """Within each cluster, by its members' shares: (D, K, L, ...) to (D, K, ...).

        If the last axis holds the columns `names`, by their shares of the `measured` cells.
        """


Coordinates = Callable[[Clusters], Floats]


class Moments(NamedTuple):
    """Of a run of a family's columns, over (draw, cluster, feature).

    An angle's mean is complex: that of its point on the unit circle.
    """

    columns: slice
    means: Floats
    variances: Floats


class Parameter(NamedTuple):
    """Rows of `summary()`."""

    name: str
    variables: list[str]
    values: Floats  # (draw, cluster, variable)


class FamilyDraws:
    """A family must give the first four methods. The rest follow from them, unless it knows better.

    A *feature* is a number that has a mean: a column, or the indicator of one of its levels.
    """

    # What summaries and plots call the mean of a feature.
    mean_name: ClassVar[str] = "mean"
    # Whether cells have probabilities rather than densities.
    is_discrete: ClassVar[bool] = False
    # For the report, each role's prior. A name in braces is another role, and the form that
    # applies is the one whose roles the model has: further ones go under "role, some word".
    priors: ClassVar[dict[str, str]] = {}

    def __init__(self, family: Any) -> None:
        self.family = family

    def means(self, parameters: Parameters) -> Floats:
        """The mean of each feature under each member, as (..., feature)."""
        raise NotImplementedError

    def variances(self, parameters: Parameters) -> Floats:
        """Its variance."""
        raise NotImplementedError

    def densities(self, parameters: Parameters, column: int, grid: Floats) -> Floats:
        """One column's density or probability under each member, as (..., grid)."""
        raise NotImplementedError

    def simulate(self, parameters: Parameters, sizes: Integers, rng: np.random.Generator) -> Floats:
        """`sizes[m]` rows of its columns from each member m in turn."""
        raise NotImplementedError

    def simulate_given(
        self, parameters: Parameters, members: Integers, rows: Floats, rng: np.random.Generator
    ) -> Floats:
        """A conditional family's `simulate`: each row's modelled cells anew, from its member."""
        raise NotImplementedError

    @property
    def description(self) -> str:
        """For the report, the end of "Within a component, these columns were"."""
        return "independent"

    @property
    def sampled(self) -> "FamilyDraws":
        """The part of `family.sampled`, whose features are few enough to keep for every draw."""
        return self

    def some_means(self, parameters: Parameters, features: Any) -> Floats:
        return self.means(parameters)[..., features]

    # Columns.

    def levels(self, column: int) -> tuple[Any, ...]:
        """Empty unless the column's cells are codes."""
        return ()

    def step(self, column: int) -> float:
        """The distance between possible values, where they are few enough to pile up."""
        return float(self.is_discrete)

    @cached_property
    def features(self) -> list[str]:
        return [
            feature
            for column, name in enumerate(self.family.columns.names)
            for feature in [level_name(name, level) for level in self.levels(column)] or [name]
        ]

    @cached_property
    def spans(self) -> list[slice]:
        """Where each column's features lie."""
        widths = (len(self.levels(column)) or 1 for column in range(len(self.family.columns)))
        return [slice(*ends) for ends in pairwise(accumulate(widths, initial=0))]

    # Costs, which decide how many draws a result can afford.

    @property
    def n_entries(self) -> int:
        """The work of scoring one row under one member."""
        return 3 * len(self.features)

    @property
    def order(self) -> int:
        """How many times that it takes to find a member's variances."""
        return 1

    # Summaries, over (draw, cluster, ...).

    def cluster_means(self, clusters: Clusters) -> Floats:
        return clusters.average(self.means(clusters), self.features)

    def cluster_variances(self, clusters: Clusters) -> Floats:
        squares = self.variances(clusters) + np.square(self.offsets(clusters))
        return clusters.average(squares, self.features)

    def moments(self, clusters: Clusters) -> Iterator[Moments]:
        """The means and variances of as many columns at a time as memory allows."""
        yield Moments(slice(None), self.cluster_means(clusters), self.cluster_variances(clusters))

    def even_moments(self, clusters: Clusters) -> Iterator[Moments]:
        """On a scale where the spread does not depend on the mean."""
        return self.moments(clusters)

    def offsets(self, clusters: Clusters) -> Floats:
        """Of each member's mean from its cluster's."""
        means = self.means(clusters)
        return means - clusters.average(means, self.features)[:, :, None]

    def across_draws(self, means: Floats) -> Floats:
        """Cluster means in a form that can be averaged over the draws, as angles may not be."""
        return means

    def further_summaries(self, clusters: Clusters) -> dict[str, Floats]:
        """What `summary()` shows of each feature besides its mean."""
        return {}

    def further_parameters(self, clusters: Clusters) -> Iterator[Parameter]:
        """Those, and whatever it shows of only some features. With axes, the means too."""
        for name, values in self.further_summaries(clusters).items():
            yield Parameter(name, self.features, values)

    def exported(self, clusters: Clusters) -> dict[str, tuple[Dims, Floats]]:
        """The variables of `fit.idata`, each with its dimensions after the cluster."""
        dims = self.family.roles(False)
        return {
            role: (own_dims(dims[role]), clusters.average(clusters[role]))
            for role in self.family.parameters
        }

    # Coordinates for relabelling, over (draw, cluster, coordinate).

    def locations(self, clusters: Clusters) -> Floats:
        return self.cluster_means(clusters)

    def scaled_locations(self, pivot: Clusters) -> Coordinates:
        """Locations in units of one row's spread within the clusters of the one draw `pivot`."""
        weights = pivot.weights[0]
        origin = self.cluster_means(pivot)[0, weights.argmax()]
        # Pooling precisions, not variances, keeps a stray row's huge cluster from mattering.
        scale = np.sqrt(weights @ (1 / self.cluster_variances(pivot)[0]))
        return lambda clusters: (self.cluster_means(clusters) - origin) * scale

    def shapes(self, clusters: Clusters) -> list[Floats]:
        """Further coordinates, which tell apart clusters that share a mean."""
        return []

    def ellipsoids(self, parameters: Parameters) -> tuple[Floats, Floats]:
        """What members are joined by: their centres, in any linear coordinates, and their scales.

        The scales are matrices, or variances if the coordinates are uncorrelated.
        """
        return self.means(parameters), self.variances(parameters)

    # Rows.

    def with_rounding(self, parameters: dict[str, Floats]) -> dict[str, Floats]:
        """The parameters of the cells as they were recorded."""
        return parameters

    def scorable(self, parameters: dict[str, Floats]) -> dict[str, Floats]:
        """In the form that the family's `rows` load, and that `impute` gets."""
        return parameters

    def as_recorded(self, rows: Floats, observed: Floats) -> Floats:
        """Simulated rows, rounded as the observed ones are."""
        return rows

    def as_fresh(self, rows: Floats, observed: Floats) -> Floats:
        """Simulated rows, with the error of whatever was measured on these and then held fixed."""
        return rows

    def impute(self, parameters: Parameters, rows: Floats, shares: Floats) -> Floats:
        """A value for each missing cell, given the rows' shares as (row, member)."""
        return shares @ self.means(parameters)


class DiscreteDraws(FamilyDraws):
    """For a family whose parameters are positive, with features of variance near their mean."""

    is_discrete = True

    def locations(self, clusters: Clusters) -> Floats:
        # The root gives one row unit variance, and unlike a logarithm it is tame near zero.
        return 2 * np.sqrt(self.cluster_means(clusters))

    def scaled_locations(self, pivot: Clusters) -> Coordinates:
        return self.locations

    def even_moments(self, clusters: Clusters) -> Iterator[Moments]:
        centres = self.centres(clusters)
        means = clusters.average(centres)
        offsets = centres - means[:, :, None]
        yield Moments(slice(None), means, 1 + clusters.average(np.square(offsets)))

    # What members are joined by, in place of ellipsoids.

    def centres(self, parameters: Parameters) -> Floats:
        """The features' means, in coordinates where one row has unit variance."""
        return 2 * np.sqrt(self.means(parameters))

    def residuals(self, parameters: Parameters, cells: Floats) -> Floats:
        """Each row's offset in those coordinates, to first order, from a member of its own."""
        return (cells - self.means(parameters)) / np.sqrt(self.variances(parameters) + 1e-12)

    def is_item(self, parameters: Parameters) -> Booleans:
        """Over (..., column): whether a member could stand for a mere value of that column."""
        return self.means(parameters) < _NEXT_TO_ZERO

    def scorable(self, parameters: dict[str, Floats]) -> dict[str, Floats]:
        """Above zero, so that every cell has a finite score."""
        return {role: np.maximum(x, np.finfo(float).tiny) for role, x in parameters.items()}


def pooling_forms(name: str) -> dict[str, str]:
    """For `FamilyDraws.priors`, those of `families.base.pooling`."""
    return {
        name: f"Gamma({{{name}_shape}}, {{{name}_rate}})",
        f"{name}_rate": f"Gamma({{{name}_hypershape}}, {{{name}_hyperrate}})",
    }


def draws_part(family: Family) -> FamilyDraws:
    return family.part("draws").DRAWS(family)


def own_dims(dims: Dims) -> Dims:
    """Those that one member's parameter has."""
    return tuple(dim for dim in dims if dim not in _MEMBER_DIMS)


def by_member(layout: Layout, role: str, values: Floats) -> Floats:
    """View (..., *layout.shape(role)) as (..., component, member, *own dims)."""
    dims = layout.dims(role)
    first = values.ndim - len(dims)
    values = np.expand_dims(values, [first + i for i in (0, 1) if _MEMBER_DIMS[i] not in dims])
    members = (layout.max_clusters, layout.n_subcomponents or 1)
    return np.broadcast_to(values, values.shape[:first] + members + values.shape[first + 2 :])
