"""Compare the chains' partitions, and list the moves that would turn one into another."""

from collections.abc import Callable, Iterator
from itertools import permutations

import numpy as np

from bayesmix.gibbs.chain import Chain
from bayesmix.gibbs.steps.guided import Guides
from bayesmix.gibbs.warm_up.merit import soft_pass
from bayesmix.support.arrays import Integers

_MOST_GUIDES = 12
_PAIRS_PER_DIFFERENCE = 4
# Fewer of a component's rows than this lie elsewhere by chance.
_NOTABLE_SHARE, _NOTABLE_ROWS = 0.2, 3


class Guiding:
    """The partitions at which the chains ended their legs. Each is taken only if a leg follows."""

    def __init__(self) -> None:
        self.endings: list[Callable[[], Integers]] = []
        self._partitions: list[Integers] = []

    def guides(self) -> Guides | None:
        while self.endings:
            self._partitions.append(self.endings.pop(0)())
        return make_guides(self._partitions) if self._partitions else None


def partition_of(chain: Chain) -> Integers:
    """Each row's most probable component. It takes a sweep."""
    chain.allocate()
    labels = np.concatenate(
        [shares.argmax(axis=0) for _, _, shares in soft_pass(chain, completed=True)]
    )
    chain.draw_parameters()
    return labels


def make_guides(partitions: list[Integers]) -> Guides:
    """From the latest of them."""
    partitions, rng = partitions[-_MOST_GUIDES:], np.random.default_rng(0)
    tasks = [
        (*rows, first, second)
        for (first, own), (second, theirs) in permutations(enumerate(partitions), 2)
        for sides in _differences(own, theirs)
        for rows in zip(*(rng.choice(side, _PAIRS_PER_DIFFERENCE) for side in sides), strict=True)
    ]
    return Guides(np.array(partitions, np.int32), np.array(tasks, np.int32))


def _differences(own: Integers, theirs: Integers) -> Iterator[tuple[Integers, Integers]]:
    """Rows from two of its components that the other partition joins, or divides otherwise."""
    shape = own.max() + 1, theirs.max() + 1
    cells = np.ravel_multi_index((own, theirs), shape)
    counts = np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)
    is_notable = counts > _NOTABLE_SHARE * counts.sum(axis=1, keepdims=True)
    for part, host in np.argwhere(is_notable):
        main, home = counts[:, host].argmax(), counts[part].argmax()
        if main != part and (host == home or counts[part, host] >= _NOTABLE_ROWS):
            ones, others = main * shape[1] + host, part * shape[1] + home
            yield np.flatnonzero(cells == ones), np.flatnonzero(cells == others)
