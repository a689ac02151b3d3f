"""Which components of each draw belong to a known class.

The sweep gives every component a class, since any may take a labelled row. A component of a new
cluster takes a few too, where it overlaps a class. So one *belongs* to its class only if the
class's labelled rows are about as likely with it as without it, or some row can be in no other.
"""

from typing import NamedTuple

import numpy as np

from bayesmix.data.table import Table
from bayesmix.families.tables import with_label_column
from bayesmix.posterior.draws import NO_CLASS, Draws
from bayesmix.posterior.mixtures import Mixtures, filled_components
from bayesmix.posterior.predict.scoring import Scorer
from bayesmix.posterior.telling_rows import telling_rows
from bayesmix.support.arrays import Booleans, Floats, Integers

_ROWS, _DRAWS_AT_ONCE = 1000, 250
_FEWEST_LABELLED = 0.5
_MOST_LOG_LOSS = 3.0
# A row of the class's other components has such odds with a chance under the inverse of this.
_DECISIVE = 100.0
_ALMOST_ONE = 1 - 1e-12


class Holdings(NamedTuple):
    """Over (draw by its number, component)."""

    classes: Integers  # NO_CLASS unless it belongs to one
    labelled: Floats  # how many of that class's labelled rows it holds


def find_holdings(draws: Draws, table: Table) -> Holdings:
    """`draws` have the family of the known labels, and `table` has those as `known`."""
    assert table.known is not None
    filled, rows = filled_components(draws), np.flatnonzero(table.known.codes >= 0)
    values, weights = telling_rows(
        filled, with_label_column(table).values[rows], table.row_weights[rows].astype(float), _ROWS
    )
    shape = (len(filled), draws.max_clusters)
    found = Holdings(np.full(shape, NO_CLASS), np.zeros(shape))
    for start in range(0, len(filled), _DRAWS_AT_ONCE):
        some = filled.subset(slice(start, start + _DRAWS_AT_ONCE))
        classes = np.where(some.sizes > 0, some["classes"][:, :, 0], NO_CLASS).astype(np.int64)
        for code in np.unique(values[:, -1]).astype(int):
            if not (classes == code).any(axis=1).all():
                raise ValueError(
                    f"Some draws have no component for the class {table.known.names[code]!r}. The "
                    "model must allow a component for each class of known_labels."
                )
        belongs, labelled = _judge(some, classes, values, weights)
        at = some.numbers[:, None], some.slots
        found.classes[at], found.labelled[at] = np.where(belongs, classes, NO_CLASS), labelled
    return found


def _judge(
    filled: Mixtures, classes: Integers, values: Floats, weights: Floats
) -> tuple[Booleans, Floats]:
    """Whether each component belongs to its class, and its expected number of labelled rows."""
    labelled, log_gain, surest = np.zeros((3, *classes.shape))
    for block, shares in Scorer.of_filled(filled).shares(values):
        shares = np.minimum(shares, _ALMOST_ONE)
        labelled += np.tensordot(weights[block], shares, 1)
        log_gain -= np.tensordot(weights[block], np.log1p(-shares), 1)
        surest = np.maximum(surest, shares.max(axis=0))
    is_peer = classes[:, :, None] == classes[:, None]
    is_main = labelled == (is_peer * labelled[:, None]).max(axis=2)
    has_rows = (classes != NO_CLASS) & (is_main | (labelled >= _FEWEST_LABELLED))
    n_labelled = np.einsum("djk,dk->dj", is_peer, labelled)
    whole = np.einsum("djk,dk->dj", is_peer, filled.weights * has_rows)
    share = np.minimum(filled.weights / np.maximum(whole, 1e-300), _ALMOST_ONE)
    is_likely = log_gain + n_labelled * np.log1p(-share) > -_MOST_LOG_LOSS
    is_needed = surest / (1 - surest) > _DECISIVE * (1 + n_labelled * share / (1 - share))
    belongs = has_rows & (is_likely | is_needed)
    is_last_resort = is_main & has_rows & ~(is_peer & belongs[:, None]).any(axis=2)
    belongs |= is_last_resort
    return belongs, labelled * belongs
