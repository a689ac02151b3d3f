"""Posterior draws of the rows' labels."""

from typing import Any

import numpy as np
import pandas as pd

from bayesmix.data.table import Table
from bayesmix.posterior.mixtures import Mixtures
from bayesmix.posterior.predict.scoring import Scorer
from bayesmix.support.arguments import whole_number
from bayesmix.support.limits import require_memory

# On a large table the parameters are so sure that a few dozen draws of them serve in turn.
_ROW_DRAWS, _FEWEST_DRAWS = 2_000_000, 20


def allocations(clusters: Mixtures, table: Table, n_draws: int, random_seed: Any) -> pd.DataFrame:
    """Each draw takes the parameters of one posterior draw, and then labels every row."""
    n_draws, n_rows = whole_number("n_draws", n_draws, 1), len(table.values)
    require_memory(8.0 * n_draws * n_rows, f"Drawing {n_draws:,} allocations", "Ask for fewer.")
    most = min(n_draws, max(_ROW_DRAWS // n_rows, _FEWEST_DRAWS))
    scorer, rng = Scorer.of(clusters.for_rows(n_rows, most)), np.random.default_rng(random_seed)
    labels = np.zeros((n_rows, n_draws), dtype=np.int64)
    turns = np.arange(n_draws) % scorer.n_draws
    for block, shares in scorer.shares(table.values, known=table.known_classes()):
        left = rng.random(labels[block].shape)
        for cluster in range(clusters.n_clusters - 1):
            left -= shares[:, turns, cluster]
            labels[block] += left >= 0
    return pd.DataFrame(labels.T, pd.RangeIndex(n_draws, name="draw"), table.index, copy=False)
