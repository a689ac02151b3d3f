"""The groups on which draws agree, where no one set of groups has half of them.

The commonest count is then a poor guide: its draws may each cut another group in two. So rows are
clustered by how often they share a group, and each draw's components go to the clusters of their
rows.
"""

import numpy as np
import scipy

from bayesmix.data.table import Table
from bayesmix.posterior.draws import NO_GROUP, GroupDraws
from bayesmix.posterior.identify.label_free import some_rows
from bayesmix.posterior.mixtures import (
    GroupMixtures,
    Mixtures,
    evenly_spaced,
    filled_components,
    regrouped,
)
from bayesmix.posterior.predict.scoring import Scorer
from bayesmix.support.arrays import Booleans, Floats, Integers

_ROWS, _MOST_SHARES, _JUDGES = 1200, 5_000_000, 64
_SEARCHED_ROWS, _SEARCHED_DRAWS, _ROWS_PER_COMPONENT = 50_000, 2, 3
# Rows are parted if this share of the draws part them, which takes three chains of four.
_APART = 0.7
_FEWEST_KEPT = 0.5


def consensus_groups(
    draws: GroupDraws, table: Table, most: int | None = None
) -> tuple[GroupMixtures, float, float]:
    """Some draws that have a component for each of these groups, of which there are at most `most`.

    Also the share of draws that have not, and the share of rows that a draw's own groups, matched
    with these, label alike.
    """
    groups = filled_components(draws)
    values = table.values[_telling_rows(groups, table)]
    width = int(draws.components.n_clusters.max())
    groups = _by_chain(groups, _MOST_SHARES // (len(values) * width))
    components, own = groups.ungrouped()
    shares = _shares(components, values) * (own != NO_GROUP)[..., None]
    judges = evenly_spaced(len(groups), _JUDGES)
    partitions = [_labels(shares[d], own[d]) for d in judges]
    affinities = shares @ _closeness(partitions)
    standing, has = _standing(affinities, own != NO_GROUP, most or width)
    owners = np.where(own == NO_GROUP, NO_GROUP, affinities[..., standing].argmax(axis=2))

    kept = np.flatnonzero(has.all(axis=1))
    labels = np.sum([_sums(shares[d], owners[d], len(standing)) for d in kept], axis=0).argmax(0)
    agreement = np.mean([_matched_share(labels, each) for each in partitions])
    by_slot = np.full((len(groups), draws.components.max_clusters), NO_GROUP)
    draw, place = np.nonzero(own != NO_GROUP)
    by_slot[draw, components.slots[draw, place]] = owners[draw, place]
    found = regrouped(draws, groups.numbers[kept], by_slot[kept])
    return found, 1 - len(kept) / len(groups), float(agreement)


def _by_chain(groups: Mixtures, wanted: int) -> Mixtures:
    n_chains = groups.draws.n_chains
    return groups.thinned(max(wanted, _JUDGES) // n_chains * n_chains or n_chains)


def _shares(mixtures: Mixtures, values: Floats) -> Floats:
    """Over (draw, cluster, row)."""
    blocks = [block.astype(np.float32) for _, block in Scorer.of(mixtures).shares(values)]
    return np.ascontiguousarray(np.concatenate(blocks).transpose(1, 2, 0))


def _telling_rows(groups: Mixtures, table: Table) -> Integers:
    """A sample of the rows' copies, and a few rows of every component, so that rare ones count."""
    rows = table.sample_rows(_ROWS, np.random.default_rng(0))
    if table.total_weight <= _ROWS:
        return rows
    searched = some_rows(len(table.values), _SEARCHED_ROWS)
    shares = _shares(groups.thinned(_SEARCHED_DRAWS).ungrouped()[0], table.values[searched])
    most = min(_ROWS_PER_COMPONENT, len(searched))
    surest = searched[np.argpartition(-shares, most - 1, axis=2)[..., :most]]
    return np.concatenate([rows, np.setdiff1d(surest, rows)])


def _sums(shares: Floats, owners: Integers, n_groups: int) -> Floats:
    return (owners == np.arange(n_groups)[:, None]) @ shares


def _labels(shares: Floats, owners: Integers) -> Integers:
    return _sums(shares, owners, owners.max() + 1).argmax(axis=0)


def _closeness(partitions: list[Integers]) -> Floats:
    """Cluster the rows. For each row and cluster, how often it shares a group with that one's."""
    members = np.concatenate([each == np.unique(each)[:, None] for each in partitions])
    members = members.astype(np.float32)
    together = members.T @ members / len(partitions)
    distances = scipy.spatial.distance.squareform(1 - together, checks=False)
    tree = scipy.cluster.hierarchy.linkage(distances, "average")
    labels = scipy.cluster.hierarchy.fcluster(tree, _APART, "distance")
    belongs = (labels[:, None] == np.unique(labels)).astype(np.float32)
    return together @ belongs / belongs.sum(axis=0)


def _standing(affinities: Floats, is_used: Booleans, most: int) -> tuple[Integers, Booleans]:
    """Drop the clusters that least often get a component, until enough draws have all the rest.

    Return those, and over (draw, cluster) whether it has one.
    """
    standing = np.arange(affinities.shape[2])
    while True:
        has = np.zeros((len(affinities), len(standing)), dtype=bool)
        has[np.nonzero(is_used)[0], affinities[..., standing].argmax(axis=2)[is_used]] = True
        if has.all(axis=1).mean() >= _FEWEST_KEPT and len(standing) <= most:
            return standing, has
        support = has.sum(axis=0)
        standing = np.delete(standing, support.argmin() if support.all() else support == 0)


def _matched_share(labels: Integers, others: Integers) -> float:
    counts = np.zeros((labels.max() + 1, others.max() + 1))
    np.add.at(counts, (labels, others), 1)
    return counts[scipy.optimize.linear_sum_assignment(counts, maximize=True)].sum() / len(labels)
