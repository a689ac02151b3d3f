"""The groups that draws share, where chains differ and no one set of groups has half the draws.

The commonest count is then a poor guide: its draws may each cut another group in two. So rows are
clustered by how often they share a group, and each draw's components go to the clusters of their
rows.
"""

import numpy as np
import scipy

from bayesmix.data.table import Table
from bayesmix.posterior.draws import NO_GROUP, GroupDraws
from bayesmix.posterior.identify.matching import FEW_UNMATCHED, unmatched_share
from bayesmix.posterior.identify.relabel import equal_chains
from bayesmix.posterior.mixtures import GroupMixtures, Mixtures, filled_components, regrouped
from bayesmix.posterior.predict.scoring import Scorer
from bayesmix.support.arrays import Booleans, Floats, Integers

_ROWS, _JUDGES, _SEARCHED_DRAWS = 1200, 64, 4
_SHARES_AT_ONCE, _AMPLE_DRAWS = 5_000_000, 2000
# In rows: a component that holds fewer goes with the rest of its own group, if that has any.
_HARDLY_A_ROW = 0.01
# Rows are parted if this share of the draws part them, which takes three chains of four.
APART = 0.7
_FEWEST_KEPT = _MAJORITY = 0.5
# The variance between chains over that within them, at an R-hat near 1.1.
_DIFFERING = 0.25


def needs_consensus(usual: Mixtures, table: Table) -> bool:
    """Given the draws with the usual count. Chains that agree keep their mode, however unsure."""
    draws, even = usual.draws, equal_chains(usual)
    share, n_chains = len(usual) / draws.n_clusters.size, draws.n_chains
    lacks_a_chain = len(np.unique(even.numbers // draws.n_draws)) < n_chains
    if lacks_a_chain or _differ(np.sort(even.weights).reshape(n_chains, -1, even.n_clusters)):
        return share < _MAJORITY or share * (1 - unmatched_share(usual, table)) < _MAJORITY
    if not _differ(draws.log_likelihood):
        return False
    # Their components differ, which matters only if their groups do.
    unmatched = unmatched_share(usual, table)
    return unmatched > FEW_UNMATCHED and share * (1 - unmatched) < _MAJORITY


def _differ(values: Floats) -> bool:
    """Whether chains do, in any of these values over (chain, draw, ...)."""
    between, within = values.mean(axis=1).var(axis=0), values.var(axis=1).mean(axis=0)
    return bool((between > _DIFFERING * within).any())


def consensus_groups(
    draws: GroupDraws, table: Table, most: int | None = None
) -> tuple[GroupMixtures, float, float]:
    """Some draws that have a component for each of these groups, of which there are at most `most`.

    Also the share of draws that have not, and the share of rows that a draw's own groups, matched
    with these, label alike.
    """
    groups = filled_components(draws)
    values = table.values[_telling_rows(groups, table)]
    partitions = Scorer.of(groups.thinned(_JUDGES)).shares_by_draw(values).argmax(axis=1)
    closeness = _closeness(partitions)
    width = int(draws.components.n_clusters.max())
    step = max(_SHARES_AT_ONCE // (len(values) * width), 1)
    # A longer run must give more draws, or it could never pass the diagnostics.
    wanted = max(step, _JUDGES, min(len(groups) // 2, _AMPLE_DRAWS))
    groups = groups.thinned(-(-wanted // draws.n_chains) * draws.n_chains)
    components, own = groups.ungrouped()
    affinities = np.concatenate(
        components.on_threads(lambda some: Scorer.of(some).shares_by_draw(values) @ closeness, step)
    )
    of_group = (own[..., None] == own[:, None]).astype(np.float32) @ affinities
    affinities += _HARDLY_A_ROW * of_group / np.maximum(of_group.sum(axis=2, keepdims=True), 1)
    is_used = (own != NO_GROUP) & (affinities.sum(axis=2) > _HARDLY_A_ROW / 2)
    standing, has = _standing(affinities, is_used, most or width)
    owners = np.where(is_used, affinities[..., standing].argmax(axis=2), NO_GROUP)

    kept = np.flatnonzero(has.all(axis=1))
    by_slot = np.full((len(groups), draws.components.max_clusters), NO_GROUP)
    draw, place = np.nonzero(is_used)
    by_slot[draw, components.slots[draw, place]] = owners[draw, place]
    found = regrouped(draws, groups.numbers[kept], by_slot[kept])
    labels = Scorer.of(found.thinned(_JUDGES // 4)).membership(values).argmax(axis=1)
    agreement = np.mean([_matched_share(labels, each) for each in partitions])
    return found, 1 - len(kept) / len(groups), float(agreement)


def _telling_rows(groups: Mixtures, table: Table) -> Integers:
    """A sample of the rows' copies, and a row of each component of a few draws, however rare."""
    rows = table.sample_rows(_ROWS, np.random.default_rng(0))
    if table.total_weight <= _ROWS:
        return rows
    blocks = Scorer.of(groups.thinned(_SEARCHED_DRAWS).ungrouped()[0]).shares(table.values)
    found = [(each.max(axis=0), block.start + each.argmax(axis=0)) for block, each in blocks]
    highest, places = map(np.array, zip(*found, strict=True))
    surest = np.take_along_axis(places, highest.argmax(axis=0)[None], axis=0)
    return np.concatenate([rows, np.setdiff1d(surest, rows)])


def _closeness(partitions: Integers) -> Floats:
    """Cluster the rows. For each row and cluster, how often it shares a group with that one's."""
    members = np.concatenate([each == np.unique(each)[:, None] for each in partitions])
    members = members.astype(np.float32)
    together = members.T @ members / len(partitions)
    distances = scipy.spatial.distance.squareform(1 - together, checks=False)
    tree = scipy.cluster.hierarchy.linkage(distances, "average")
    labels = scipy.cluster.hierarchy.fcluster(tree, APART, "distance")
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
