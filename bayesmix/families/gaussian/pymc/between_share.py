"""The default share of variance between the clusters of a mixture of mixtures."""

import numpy as np

from bayesmix.data.scales import Scales
from bayesmix.data.table import Table
from bayesmix.support.arrays import Floats, Integers
from bayesmix.support.kmeans import kmeans

_PUBLISHED_SHARE = 0.5
_MOST_ROWS, _MOST_GROUPS, _LEAST_SIZE = 2000, 12, 8
# In the groups' own deviations. Cells that k-means cuts from one even group are 3.5 apart.
_CLEARLY_APART = 4.5
# In the table's deviations. Under the published shares a subcomponent reaches a group this near.
_WITHIN_REACH = 0.85


def default_between_share(table: Table, scales: Scales) -> float:
    """The published share, unless many tight groups lie so close that clusters would span them.

    Then it is raised until, at the published share within, subcomponents stray a tenth of the way
    from one group to the next.
    """
    table = table.in_memory()
    rng, n_rows = np.random.default_rng(0), table.total_weight
    chosen = np.sort(rng.choice(n_rows, min(n_rows, _MOST_ROWS), replace=False))
    if table.weights is not None:
        chosen = table.weights.cumsum().searchsorted(chosen, side="right")
    values = table.values[chosen]
    values = values[((values >= scales.lowest) & (values <= scales.highest)).all(axis=1)]
    values = values + rng.uniform(-0.5, 0.5, values.shape) * table.schema.resolution
    points = (values - scales.mean) / np.sqrt(scales.variance)
    counts = range(3, min(_MOST_GROUPS, len(points) // _LEAST_SIZE) + 1)
    spacing = min((_spacing(points, kmeans(points, k, rng)) for k in counts), default=np.inf)
    return 1 - max(spacing**2 / 10, 0.01) if spacing < _WITHIN_REACH else _PUBLISHED_SHARE


def _spacing(points: Floats, labels: Integers) -> float:
    """The least distance between sizeable groups; infinite unless all are clearly apart."""
    groups = [points[labels == k] for k in np.flatnonzero(np.bincount(labels) >= _LEAST_SIZE)]
    if len(groups) < 3:
        return np.inf
    centres = np.array([group.mean(axis=0) for group in groups])
    distances = np.linalg.norm(centres - centres[:, None], axis=-1)
    np.fill_diagonal(distances, np.inf)
    for one, other in enumerate(distances.argmin(axis=1)):
        step = centres[other] - centres[one]
        spread = ((groups[one] @ step).std() + (groups[other] @ step).std()) / 2
        if step @ step <= _CLEARLY_APART * spread:
            return np.inf
    return float(distances.min())
