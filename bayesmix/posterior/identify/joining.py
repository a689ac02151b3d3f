"""Join the components of every draw into a tree, and cut the trees into groups."""

from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any, Self

import numpy as np
import xarray as xr
from scipy.special import chdtri

from bayesmix.data.scales import typical_copies
from bayesmix.data.table import Table
from bayesmix.families.base.draws import DiscreteDraws
from bayesmix.posterior.draws import NO_CLASS, NO_GROUP, Draws
from bayesmix.posterior.identify.classes import Holdings
from bayesmix.posterior.identify.dips import new_joining
from bayesmix.posterior.identify.discrete_gaps import Leftovers, discrete_points, measure_leftovers
from bayesmix.posterior.identify.placing import placed, ungated_points
from bayesmix.posterior.identify.stretch import Stretch, join_stretch
from bayesmix.posterior.mixtures import Mixtures, filled_components
from bayesmix.support.arrays import Booleans, Floats, Integers

# Groups stand apart if their separation exceeds a bar, whose prior is log-uniform between these.
LOWEST_BAR, HIGHEST_BAR = 0.14, 0.38
# At this bar nothing is joined but the components of each known class.
CLASSES_ALONE = -1.0
# A stray row has this many times the squared distance of the furthest in a thousand Gaussian rows.
STRAY_FACTOR, STRAY_LEVEL = 10.0, 1e-3
_MOST_UNCORRELATED = 24
_ENTRIES_AT_ONCE = 2_000_000
_GOLDEN = (np.sqrt(5) - 1) / 2


@dataclass(frozen=True, eq=False)
class Trees:
    """For each draw, the merges that take its filled components down to one group.

    Arrays lie over (draw, merge), with unused merges last. A merge joins the groups of two
    components. Those within a known class come first, and no cut undoes them. Those that dispose
    of strays come next, so that a cut undoes them last.
    """

    keepers: Integers
    absorbed: Integers
    separations: Floats
    is_stray: Booleans  # whether the absorbed group is one
    n_groups: Integers  # (draw,): how many stand at the draw's bar
    classes: Integers | None = None  # (draw, component), with known labels
    bar: float | None = None  # if it was one number

    def most_groups(self, n_filled: Integers) -> Integers:
        """Of each draw, with its classes kept whole."""
        return n_filled - _count_within_classes(self.classes)

    def labels(self, sizes: Integers, n_groups: Integers) -> Integers:
        """Each component's group, named by one of its members, with the trees cut at `n_groups`.

        Empty components and strays have none. A draw with too few components keeps them all apart.
        """
        labels = np.where(sizes > 0, np.arange(sizes.shape[1]), NO_GROUP)
        in_stray, n_merges = sizes == 0, np.count_nonzero(sizes, axis=1) - n_groups
        for step in range(n_merges.max()):
            keeper, absorbed = (
                np.take_along_axis(labels, slots[:, [step]], axis=1)
                for slots in (self.keepers, self.absorbed)
            )
            moved = (labels == absorbed) & (step < n_merges)[:, None]
            in_stray |= moved & self.is_stray[:, [step]]
            labels = np.where(moved, keeper, labels)
        return np.where(in_stray, NO_GROUP, labels)

    def to_dataset(self) -> xr.Dataset:
        arrays = {field.name: getattr(self, field.name) for field in fields(self)[:-2]}
        arrays["is_stray"] = self.is_stray.astype(np.int8)
        stored = xr.Dataset({name: (("tree", "merge")[: x.ndim], x) for name, x in arrays.items()})
        if self.classes is not None:
            stored["classes"] = ("tree", "component"), self.classes
        return stored if self.bar is None else stored.assign(bar=self.bar)

    @classmethod
    def from_dataset(cls, stored: xr.Dataset) -> Self:
        arrays: dict[str, Any] = {
            field.name: stored[field.name].values for field in fields(cls) if field.name in stored
        }
        arrays["bar"] = stored["bar"].item() if "bar" in stored else None
        return cls(**arrays | {"is_stray": arrays["is_stray"].astype(bool)})


def _count_within_classes(classes: Integers | None) -> Any:
    """The merges that it takes to make each class of a draw one group."""
    return 0 if classes is None else (classes != NO_CLASS).sum(axis=1) - (classes.max() + 1)


def bars(numbers: Integers) -> Floats:
    """A low-discrepancy sequence, so that any stretch of draws covers the bar's prior evenly."""
    return LOWEST_BAR * (HIGHEST_BAR / LOWEST_BAR) ** ((0.5 + numbers * _GOLDEN) % 1)


def grow_trees(
    draws: Draws,
    table: Table,
    held: Holdings | None = None,
    bar: float | None = None,
) -> Trees:
    """A `bar` takes the place of that one's prior."""
    classes = held.classes if held else None
    filled = filled_components(draws)
    step = int(np.clip(_ENTRIES_AT_ONCE // filled.n_entries, 1, 250))
    leftovers, copies = measure_leftovers(filled, table), typical_copies(table)
    lacking = draws.lacking  # Here, and not by each thread.
    join = partial(
        _join, leftovers=leftovers, lacking=lacking, held=held, fixed_bar=bar, copies=copies
    )
    merges, n_groups = map(np.concatenate, zip(*filled.on_threads(join, step), strict=True))
    keepers, absorbed = (
        np.take_along_axis(filled.slots, merges[..., end].astype(np.int64), axis=1)
        for end in (0, 1)
    )
    arrays: list[Any] = [keepers, absorbed, merges[..., 2], merges[..., 3] > 0, n_groups]
    sizes = draws.sizes.reshape(len(filled), -1)
    labels = Trees(*arrays).labels(sizes, n_groups)
    of_stray = np.take_along_axis(labels, absorbed, axis=1) == NO_GROUP
    is_used = np.arange(merges.shape[1]) < draws.n_clusters.reshape(-1, 1) - 1
    in_class = np.arange(merges.shape[1]) < np.reshape(_count_within_classes(classes), (-1, 1))
    order = np.argsort(~(in_class | (of_stray & is_used)), axis=1, kind="stable")
    arrays = [np.take_along_axis(x, order, axis=1) if x.ndim == 2 else x for x in arrays]
    return replace(Trees(*arrays), classes=classes, bar=bar)


def _join(
    filled: Mixtures,
    leftovers: Leftovers,
    lacking: Booleans | None,
    held: Holdings | None,
    fixed_bar: float | None,
    copies: float,
) -> tuple[Floats, Integers]:
    """A row's `copies` do not make a dip beside it any less a matter of chance."""
    sizes, counts = filled.sizes, np.count_nonzero(filled.sizes, axis=1)
    # Never without a merge, since a file cannot hold an empty dimension.
    merges = np.zeros((len(filled), max(filled.n_clusters - 1, 1), 4))
    n_groups = np.ones(len(filled), dtype=np.int64)
    if counts.max() == 1:
        return merges, n_groups
    # An empty component's parameters are the prior's, and may be extreme.
    filled = filled.reordered(np.where(sizes > 0, np.arange(filled.n_clusters), 0))
    rows, members = _members(filled, sizes)
    centres, scales, n_coordinates, contrasts = ellipsoids(
        filled, rows, members, leftovers, lacking
    )
    components = members // filled.n_members
    classes, labelled = np.full(rows.shape, NO_CLASS), np.zeros(rows.shape)
    if held:
        at = filled.numbers[:, None], np.take_along_axis(filled.slots, components, axis=1)
        classes, labelled = held.classes[at], held.labelled[at]
    arrays = {
        "owners": (components[..., None] == components[:, None]).argmax(axis=2),
        "classes": classes,
        "labelled": labelled / copies,
        "sizes": rows / copies,
        "centres": centres,
        "scales": scales,
        "contrasts": contrasts * copies**2,
    }
    stretch = Stretch(
        **{name: np.ascontiguousarray(x.reshape(len(x), -1), float) for name, x in arrays.items()},
        n_members=np.count_nonzero(rows, axis=1),
        n_coordinates=n_coordinates,
        bars=bars(filled.numbers) if fixed_bar is None else np.full(len(filled), fixed_bar),
        far=STRAY_FACTOR * chdtri(n_coordinates, STRAY_LEVEL),
        merges=merges,
        n_groups=n_groups,
    )
    work = new_joining(*centres.shape[1:])
    work.is_nested = filled.draws.layout.nested
    join_stretch(stretch, work)
    ends = merges[..., :2].astype(np.int64).reshape(len(merges), -1)
    merges[..., :2] = np.take_along_axis(components, ends, axis=1).reshape(len(merges), -1, 2)
    return merges, n_groups


def _members(filled: Mixtures, sizes: Integers) -> tuple[Floats, Integers]:
    """The rows of the members that expect any, and their places among all members, in order.

    The first of them pads both, with no rows.
    """
    rows: Floats = np.exp(filled.log_shares) * sizes.astype(np.float64)[..., None]
    rows = np.where(rows >= np.minimum(rows.max(axis=2, keepdims=True), 0.5), rows, 0)
    rows = (rows * (sizes / np.maximum(rows.sum(axis=2), 1e-300))[..., None]).reshape(len(rows), -1)
    width = max(np.count_nonzero(rows, axis=1).max(), filled.n_clusters)
    members = np.argsort(rows == 0, axis=1, kind="stable")[:, :width]
    rows = np.take_along_axis(rows, members, axis=1)
    return rows, np.where(rows > 0, members, members[:, :1])


def ellipsoids(
    filled: Mixtures,
    sizes: Floats,
    members: Integers,
    leftovers: Leftovers,
    lacking: Booleans | None,
) -> tuple[Floats, Floats, Integers, Floats]:
    """Centres and scale matrices in all families, how many coordinates a draw uses, and contrasts.

    Many uncorrelated coordinates are cut down to the span of the centres.
    """
    parts = (part for part in filled.draws.parts if not isinstance(part, DiscreteDraws))
    at = np.arange(len(filled))[:, None], *np.divmod(members, filled.n_members)
    found = [[x[at] for x in part.ellipsoids(filled)] for part in parts]
    if lacking is not None:
        centres, scales = found[0]  # The measurements come first.
        points = ungated_points(filled, leftovers)[at]
        found[0][0] = placed(centres, scales, sizes, filled.pick(lacking)[at], points)
    blocks = [(centres, scales) for centres, scales in found if scales.ndim == 4]
    unused, contrasts = np.zeros(len(filled), np.int64), np.zeros((*sizes.shape, sizes.shape[1]))
    if loose := [(centres, scales) for centres, scales in found if scales.ndim == 3]:
        centres, variances = (np.concatenate(each, axis=2) for each in zip(*loose, strict=True))
        if centres.shape[2] <= max(_MOST_UNCORRELATED, filled.n_clusters):
            blocks.append((centres, variances[..., None] * np.eye(centres.shape[2])))
        else:
            blocks.append(_in_span(centres, variances, sizes))
            unused = filled.n_clusters - np.count_nonzero(sizes, axis=1)
    if leftovers:
        points, n_used, contrasts = discrete_points(filled, sizes, leftovers, blocks)
        n_axes = max(n_used.max(), 1)
        blocks.append((points[..., :n_axes], np.eye(n_axes)[None, None]))
        unused = n_axes - np.maximum(n_used, len(blocks) == 1)
    centres = np.ascontiguousarray(np.concatenate([centres for centres, _ in blocks], axis=2))
    scales, start = np.zeros((*centres.shape, centres.shape[2])), 0
    for _, block in blocks:
        span = slice(start, start := start + block.shape[2])
        scales[..., span, span] = block
    return centres, scales, centres.shape[2] - unused, contrasts


def _in_span(centres: Floats, variances: Floats, sizes: Floats) -> tuple[Floats, Floats]:
    """The first j axes span the first j + 1 centres."""
    # Pooling precisions, not variances, keeps a stray's huge component from mattering.
    precisions = np.einsum("dk,dkj->dj", sizes / sizes.sum(axis=1, keepdims=True), 1 / variances)
    offsets = (centres - centres[:, :1]) * np.sqrt(precisions[:, None])
    axes = np.linalg.qr(offsets[:, 1:].swapaxes(1, 2))[0]
    scales = [
        (axes.swapaxes(1, 2) * (each * precisions)[:, None]) @ axes
        for each in variances.swapaxes(0, 1)
    ]
    return offsets @ axes, np.stack(scales, axis=1)
