"""How far apart components lie in their discrete columns, as points with unit spread.

A component takes these columns to be independent, so any dependence within a group divides it
into several. Three corrections keep that from looking like a gap between groups:

- Dependence that is left within the components, such as a common trait, widens them.
- Classes can imitate the distribution of one item or of two near copies, so a gap needs further
  items, or a measurement. An *item* is a category, or a count that a component holds at zero.
- Classes that are all close together are not parts of anything larger, and are moved apart.

Skewed measurements can fill the dip between two classes, but categories have no shape to get wrong.
So the *contrast* of two components is their gap in the categories, as far as the measurements show
one too, relative to the spread of all components there.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bayesmix.data.table import Table
from bayesmix.families.base.draws import DiscreteDraws
from bayesmix.posterior.mixtures import FEWEST_ROWS, Mixtures
from bayesmix.posterior.predict.scoring import Scorer
from bayesmix.support.arrays import Booleans, Floats, Integers

# Slices of a continuum lie sqrt(12) of their own spread apart, so that spread is given this weight.
LEFTOVER_WEIGHT = 6.0
FEWEST_COLUMNS = 3  # that must agree on a gap in an item; all measurements count as one
_ALIKE = 0.8  # the cosine from which two columns count as copies
# Classes are moved apart until their widest standard deviation is this, by at most this factor.
# Only a few may move further, since among many some gap is wide by chance.
LEAST_SPREAD, MOST_STRETCH, STRETCH_IN_ALL = 2.2, 2.0, 10.0
# Added to the variance between components, so that a large share of next to nothing is no contrast.
SLIGHT_VARIANCE = 0.1
_BRIDGE_ROWS = 15  # Fewer are within their error of every component.
_MOSTLY_BLANK = 0.95
_LARGE_SHARE = 0.25  # of the largest component's rows
_SHORTEST_AXIS, _LEAST_OVERLAP = 0.3, 0.1
_MOST_ROWS, _MOST_FEATURES, _DRAWS = 2000, 300, 8


@dataclass(frozen=True)
class Leftover:
    """The correlation between one family's columns that is left within the components."""

    features: Integers  # those that differ most between components
    correlations: Floats  # zero within a column
    noise: float  # its standard error along any one direction
    is_gate: Booleans  # per column: whether one of its values leaves another family's cell blank

    @classmethod
    def measure(cls, part: DiscreteDraws, some: Mixtures, values: Floats, slots: Integers) -> Self:
        """From rows, and their components in some draws as (draw, row)."""
        cells = values[:, part.family.columns.span]
        centres, shares = part.centres(some)[:, :, 0], some.sizes[..., None] / some.n_rows
        spreads = (shares * (centres - (shares * centres).sum(1, keepdims=True)) ** 2).sum((0, 1))
        features = np.sort(np.argsort(-spreads)[:_MOST_FEATURES])
        roles = {role: some[role][:, :, 0] for role in part.family.parameters}
        products = np.zeros((len(features), len(features)))
        for d, own in enumerate(slots):
            residuals = part.residuals({role: x[d, own] for role, x in roles.items()}, cells)
            residuals = np.nan_to_num(residuals[:, features])
            products += residuals.T @ residuals / slots.size
        columns = np.searchsorted([span.stop for span in part.spans], features, side="right")
        products *= columns[:, None] != columns
        return cls(features, products, np.sqrt(1 / len(cells)), _find_gates(part, values))

    def whitened(self, centres: Floats) -> Floats:
        """Centres as (draw, component, feature), drawn together along the correlated directions."""
        offsets = centres - centres[:, :1]
        own = offsets[..., self.features]
        _, lengths, axes = np.linalg.svd(own, full_matrices=False)
        axes *= lengths[..., None] > 1e-6
        excess, turns = np.linalg.eigh(axes @ self.correlations @ axes.mT)
        axes = turns.mT @ axes
        kept = (1 + LEFTOVER_WEIGHT * np.maximum(excess - self.noise, 0)) ** -0.5
        offsets[..., self.features] -= (own @ axes.mT * (1 - kept[:, None])) @ axes
        return offsets


def _find_gates(part: DiscreteDraws, values: Floats) -> Booleans:
    """Such as `spend = 0`. Rows with no measurement can join any component that tiles the rest."""
    span = part.family.columns.span
    blanks = np.isnan(np.delete(values, span, axis=1))
    blanks, found = blanks[:, blanks.any(axis=0)], np.zeros(len(part.spans), bool)
    if part.family.has_levels and blanks.size:
        for j, codes in enumerate(values[:, span].T):
            levels, counts = np.unique(codes[~np.isnan(codes)], return_counts=True)
            shares = (blanks[codes == level].mean(0) for level in levels[counts >= _BRIDGE_ROWS])
            found[j] = any(share.max() >= _MOSTLY_BLANK for share in shares)
    return found


Leftovers = list[tuple[DiscreteDraws, Leftover]]


def measure_leftovers(filled: Mixtures, table: Table) -> Leftovers:
    """For each discrete family."""
    parts = [part for part in filled.draws.parts if isinstance(part, DiscreteDraws)]
    if not parts:
        return []
    rng, some = np.random.default_rng(0), filled.thinned(_DRAWS)
    values = table.values[table.sample_rows(_MOST_ROWS, rng)]
    shares = np.concatenate([each for _, each in Scorer.of(some).shares(values)])
    slots = ((shares * (some.sizes > 0)) / rng.exponential(size=shares.shape)).argmax(axis=2).T
    return [(part, Leftover.measure(part, some, values, slots)) for part in parts]


def discrete_points(
    filled: Mixtures, sizes: Floats, leftovers: Leftovers, blocks: list[tuple[Floats, Floats]]
) -> tuple[Floats, Integers, Floats]:
    """Points as (draw, component, axis), how many leading axes each draw needs, and contrasts.

    `blocks` holds the centres and the scale matrices of the other columns.
    """
    shares = sizes / sizes.sum(axis=1, keepdims=True)
    squares, measured, contrasts = np.zeros((3, *sizes.shape, filled.n_clusters))
    # A stray's huge scale must not count.
    large = shares * (shares >= _LARGE_SHARE * shares.max(axis=1, keepdims=True))
    for centres, scales in blocks:
        typical = np.einsum("dk,dkij->dij", large / large.sum(axis=1, keepdims=True), scales)
        whitened: Any = np.linalg.solve(np.linalg.cholesky(typical), centres.mT).mT
        measured += _squared_distances(whitened)
    # Counts are measurements too, and come first so that they can vouch for a category.
    for part, leftover in sorted(leftovers, key=lambda each: each[0].family.has_levels):
        centres, others = part.centres(filled)[:, :, 0], measured + squares
        whole, agreed, vouched, telling = _squared_gaps(
            part, filled, centres, shares, others, leftover.is_gate
        )
        kept = _squared_distances(leftover.whitened(centres)) / np.maximum(whole, 1e-9)
        if part.family.has_levels:
            variance = np.einsum("dk,dkj,dj->d", shares, whole, shares) / 2 + SLIGHT_VARIANCE
            contrasts = _by_shortest_paths(kept * np.minimum(telling, whole), sizes)
            contrasts /= (variance * sizes.sum(axis=1) ** 2)[:, None, None]
            widest = _widest_variance(_by_shortest_paths(agreed, sizes) + others, shares)
            most = np.maximum(
                STRETCH_IN_ALL / (sizes >= FEWEST_ROWS).sum(axis=1).clip(1), MOST_STRETCH
            )
            wanted = LEAST_SPREAD**2 / np.maximum(widest, 1e-9)
            agreed *= np.clip(wanted, 1, most**2)[:, None, None]
        squares += _by_shortest_paths(kept * np.maximum(agreed, vouched), sizes)
    return *_embedded(squares), contrasts


def _squared_distances(points: Floats) -> Floats:
    """From (draw, point, axis) to (draw, point, point)."""
    offsets = points - points[:, :1]
    products = offsets @ offsets.mT
    lengths = np.einsum("dkk->dk", products)
    return np.maximum(lengths[:, None] + lengths[..., None] - 2 * products, 0)


def _squared_gaps(
    part: DiscreteDraws,
    filled: Mixtures,
    centres: Floats,
    shares: Floats,
    others: Floats,
    is_gate: Booleans,
) -> Floats:
    """In full; with no item beyond what other columns agree on; with none beyond the measurements;
    and the last without the gates.

    `others` holds the squared gaps in the other families' columns.
    """
    starts, is_item = [span.start for span in part.spans], part.is_item(filled)[:, :, 0]
    n_free = [max(span.stop - span.start - 1, 1) for span in part.spans]
    # A drawn parameter's squared error would add to every gap: its rows' own, and the draw's.
    errors = 2 * np.divide(n_free, np.maximum(filled.sizes, 1)[..., None])
    # A table of nothing but an item or two has no more to offer.
    n_columns = filled.draws.layout.n_columns
    n_needed = min(FEWEST_COLUMNS, n_columns) if n_columns == len(starts) else FEWEST_COLUMNS
    patterns = _patterns(centres, shares, starts)
    found = np.zeros((4, *others.shape))
    for k in range(filled.n_clusters):
        gaps = np.add.reduceat(np.square(centres - centres[:, [k]]), starts, axis=2)
        found[0, :, k] = gaps.sum(axis=2)
        gaps = np.maximum(gaps - (errors + errors[:, [k]]), 0)
        if part.family.has_levels:  # From Hellinger's distance to that of two Gaussians.
            gaps = -8 * np.log(np.maximum(1 - gaps / 8, _LEAST_OVERLAP))
        items = np.where(is_item | is_item[:, [k]], gaps, 0)
        rest = (gaps - items).sum(axis=2, keepdims=True)
        measured = others[:, k, :, None] + rest
        largest = np.argsort(-items, axis=2)[..., :n_needed]
        top = np.take_along_axis(items, largest, axis=2)
        limit = np.sort(np.dstack([top, measured, 0 * measured]))[..., [-n_needed]]
        if top.shape[2] > 1:  # Two suffice if they are no copies, or zeros on opposite sides.
            two = largest[..., :2]
            if part.family.has_levels:
                cosines = patterns[np.arange(len(two))[:, None, None], two].prod(axis=2).sum(axis=2)
            else:
                cosines = np.sign(np.take_along_axis(centres - centres[:, [k]], two, 2)).prod(2)
            limit = np.maximum(limit, top[..., [1]] * (cosines < _ALIKE)[..., None])
        for row, most in ((1, limit), (2, measured)):
            found[row, :, k] = rest[..., 0] + np.minimum(items, most).sum(axis=2)
        found[3, :, k] = np.minimum(items, measured) @ ~is_gate
    return found


def _patterns(centres: Floats, shares: Floats, starts: list[int]) -> Floats:
    """How each column sets the components apart, as unit vectors. Near copies have the same."""
    squares = np.add.reduceat(np.square(centres - shares[:, None] @ centres), starts, axis=2)
    squares *= np.sqrt(shares)[..., None]
    return (squares / (np.linalg.norm(squares, axis=1, keepdims=True) + 1e-300)).mT


def _by_shortest_paths(squares: Floats, sizes: Floats) -> Floats:
    """What lies two short steps away is not far, whatever the limits made of its own gap."""
    distances = np.sqrt(squares)
    for k in range(distances.shape[1]):
        through = distances[:, :, [k]] + distances[:, [k]]
        np.minimum(distances, through, out=distances, where=sizes[:, k, None, None] >= _BRIDGE_ROWS)
    return np.square(distances)


def _products(squares: Floats, shares: Floats) -> Floats:
    """Of the points' offsets from their mean."""
    centred = squares - shares[:, None] @ squares
    return (centred @ shares[..., None] - centred) / 2


def _widest_variance(squares: Floats, shares: Floats) -> Floats:
    weighted = _products(squares, shares) * np.sqrt(shares[:, None] * shares[..., None])
    return np.linalg.eigvalsh(weighted)[:, -1].astype(float)


def _embedded(squares: Floats) -> tuple[Floats, Integers]:
    """Classical scaling, with the longest axes first."""
    evenly = np.full(squares.shape[:2], 1 / squares.shape[1])
    variances, axes = np.linalg.eigh(_products(squares, evenly))
    points = (axes * np.sqrt(np.maximum(variances, 0))[:, None])[..., :0:-1]
    is_long = np.ptp(points, axis=1) > _SHORTEST_AXIS
    return points, (is_long * np.arange(1, 1 + is_long.shape[1])).max(axis=1)
