"""How far an EM fit could have been otherwise: a weighted bootstrap, in place of a posterior."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from bayesmix.data.table import Table
from bayesmix.em.options import checked_options, prepared
from bayesmix.em.search.job import COLLAPSE, fit_structures
from bayesmix.posterior.after.evidence import Counts, FirstStep
from bayesmix.posterior.mixtures import Mixtures, evenly_spaced, one_mixture
from bayesmix.posterior.predict.scoring import Scorer

_REFITS, _MOST_STEPS, _MATCHING_ROWS = 40, 500, 2000
# In log likelihood. A refit that stopped early would stay too near its start.
_LEAST_GAIN = 1e-3


def bootstrap(
    clusters: Mixtures, table: Table, names: Any, covariance: str, prior: Any
) -> FirstStep:
    """Refits from the estimate, with a random factor of mean 1 on each observed row's weight."""
    centre, rng = Scorer.of(clusters), np.random.default_rng(0)
    membership, some = centre.membership(table.values), evenly_spaced(table.n_rows, _MATCHING_ROWS)
    tolerance = _LEAST_GAIN / table.total_weight
    options = checked_options(prior, membership, 1, False, _MOST_STEPS, tolerance, 0)
    rows, refits = prepared(table, (covariance,), options), []
    counts = Counts.of(table).take(np.arange(len(table.values)))
    has_cells = ~np.isnan(table.values).all(axis=1)
    for _ in range(_REFITS):
        weights = rng.gamma(counts.copies) * counts.scales * has_cells
        strips = replace(rows.strips, weights=weights, total_weight=weights.sum())
        refit = fit_structures(
            replace(rows, strips=strips), clusters.n_clusters, (covariance,), options
        )[covariance]
        if refit is not None:
            own = one_mixture(refit.layout, refit.roles, table.total_weight)
            shared = (membership[some].T * weights[some]) @ Scorer.of(own).membership(
                table.values[some]
            )
            refits.append(Scorer.of(own.reordered(linear_sum_assignment(-shared)[1])))
    if len(refits) < _REFITS / 2:
        raise ValueError(
            f"The clusters are too unsure for intervals: in most refits {COLLAPSE}. Use bm.fit, or "
            "fewer components."
        )
    draws = Scorer.in_turn(refits)
    return FirstStep(clusters, draws, draws.cluster_weights, tuple(names), is_estimate=True)
