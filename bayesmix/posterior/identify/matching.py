"""Relabel groups by the rows that they hold, where their parameters do not fall into clouds.

The draw most like the others is the first reference. Each draw's groups are paired with its groups,
by the cosine between their memberships, and then with the consensus of the draws that match.
"""

import numpy as np
import scipy

from bayesmix.data.table import Table
from bayesmix.posterior.identify.label_free import some_rows
from bayesmix.posterior.mixtures import Mixtures, evenly_spaced
from bayesmix.posterior.predict.scoring import Scorer
from bayesmix.support.arrays import Floats, Integers

_ROWS, _MOST_DRAWS, _MOST_SHARES = 2000, 4000, 6_000_000
_CANDIDATES, _JUDGES, _AGREEING = 24, 48, 250
# Two groups match if the cosine between their rows' memberships exceeds this.
_ALIKE = 0.5
_FEWEST_KEPT = 0.1
# Up to this share of the draws may have other groups, and only be left out.
FEW_UNMATCHED = 0.1
# Added to sums over rows, so that groups too rare to be among the rows still match each other.
_HALF_A_ROW = 0.5


def match_by_rows(groups: Mixtures, table: Table) -> tuple[Mixtures, float, float]:
    """Some draws whose groups all match those of a central draw, in that one's order.

    Also the share of draws that do not match, and the share of rows that a draw, matching or
    not, labels as the consensus does. If hardly any match, the nearest are kept.
    """
    rows = some_rows(len(table.values), _ROWS)
    most = int(np.clip(_MOST_SHARES / (len(rows) * groups.n_clusters), _JUDGES, _MOST_DRAWS))
    groups, weights = groups.for_rows(len(rows), most), table.row_weights[rows]
    shares = Scorer.of(groups).shares_by_draw(table.values[rows], table.known_classes(rows))
    shares *= np.sqrt(weights, dtype=shares.dtype)

    judges = shares[evenly_spaced(len(shares), _JUDGES)]
    candidates = shares[evenly_spaced(len(shares), _CANDIDATES)]
    consensus = max(candidates, key=lambda each: _match(judges, each)[1].mean())
    for _ in range(2):
        order, likeness = _match(shares, consensus)
        worst = likeness.min(axis=1)
        kept = np.flatnonzero(worst >= min(_ALIKE, np.quantile(worst, 1 - _FEWEST_KEPT)))
        consensus = np.array([shares[kept, partners].mean(axis=0) for partners in order[kept].T])
    some = evenly_spaced(len(shares), _AGREEING)
    same = shares[some[:, None], order[some]].argmax(axis=1) == consensus.argmax(axis=0)
    agreement = float(np.average(same.mean(axis=0), weights=weights))
    return groups.reordered(order).subset(kept), float(np.mean(worst < _ALIKE)), agreement


def unmatched_share(groups: Mixtures, table: Table) -> float:
    """Of a few draws, those whose groups hold other rows than a central draw's."""
    return match_by_rows(groups.thinned(_JUDGES), table)[1] if groups.n_clusters > 1 else 0.0


def _match(shares: Floats, reference: Floats) -> tuple[Integers, Floats]:
    """For each draw and each group of the reference, its partner and the cosine between them."""
    own = np.einsum("dkn,dkn->dk", shares, shares) + _HALF_A_ROW
    theirs = np.square(reference).sum(axis=1) + _HALF_A_ROW
    cosines = (reference @ shares.swapaxes(1, 2) + _HALF_A_ROW) / np.sqrt(
        theirs[:, None] * own[:, None]
    )
    order = np.array(
        [scipy.optimize.linear_sum_assignment(each, maximize=True)[1] for each in cosines]
    )
    return order, np.take_along_axis(cosines, order[..., None], axis=2)[..., 0]
