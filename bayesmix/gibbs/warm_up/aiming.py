"""Choose the rows from which the exact moves start."""

import numpy as np

from bayesmix.gibbs.chain import Chain
from bayesmix.gibbs.warm_up.merit import soft_pass

_LOOKS, _SWEEPS_BETWEEN = 5, 8
_N_ANCHORS = 4096


def aim_moves(chain: Chain) -> None:
    """Favour the rows of small components, and those that fit their component worst.

    Components come and go among those rows, and a uniform pick seldom meets one of them.
    """
    n_rows = chain.packed.n_rows
    chances, ranks = np.zeros(n_rows), np.empty(n_rows)
    for _ in range(_LOOKS):
        chain.sweep(_SWEEPS_BETWEEN)
        chain.allocate()
        labels = chain.allocation.rows.labels[:n_rows]
        sizes = np.bincount(labels)
        log_densities = np.concatenate([each for _, each, _ in soft_pass(chain, completed=True)])
        starts = np.repeat(sizes.cumsum() - sizes, sizes)
        ranks[np.lexsort((log_densities, labels))] = np.arange(n_rows) - starts
        for favour in (1 / sizes[labels], 1 / (ranks + 3)):
            chances += favour / favour.sum()
        chain.draw_parameters()
    anchors = chain.rng.choice(n_rows, _N_ANCHORS, p=chances / chances.sum())
    chain.launch.anchors = anchors.astype(np.int32)
