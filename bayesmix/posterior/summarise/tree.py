"""One draw's tree of components, as a table."""

import numpy as np
import pandas as pd

from bayesmix.posterior.identify.joining import Trees
from bayesmix.posterior.mixtures import Mixtures

_DRAWS = 200


def tree_table(clusters: Mixtures, trees: Trees) -> pd.DataFrame:
    """A row for each component of a central draw, and then one for each join in turn."""
    central = _central(clusters.for_variances(_DRAWS))
    (number,), (components, owners) = central.numbers, central.ungrouped()
    sizes = components.draws.sizes.reshape(-1, components.draws.max_clusters)[number]
    cluster_of = dict(zip(components.slots[0].tolist(), owners[0].tolist(), strict=True))
    slots = sorted(np.flatnonzero(sizes), key=lambda k: (cluster_of.get(k, np.inf), -sizes[k]))
    nodes = [
        {"rows": sizes[k], "cluster": cluster_of.get(k), "stray": k not in cluster_of}
        for k in slots
    ]
    node_of = {slot: node for node, slot in enumerate(slots)}
    for step in range(len(slots) - 1):
        left, right = (node_of[ends[number, step]] for ends in (trees.keepers, trees.absorbed))
        parts = nodes[left], nodes[right]
        within = {part["cluster"] for part in parts if not part["stray"]}
        node_of |= {slot: len(nodes) for slot, node in node_of.items() if node in (left, right)}
        nodes.append(
            {
                "left": left,
                "right": right,
                "rows": sum(part["rows"] for part in parts),
                "separation": trees.separations[number, step],
                "n_groups": len(slots) - 1 - step,
                "stray": not within,
                "cluster": within.pop() if len(within) == 1 else None,
            }
        )
    kinds = {"left": "Int64", "right": "Int64", "rows": "int64", "separation": "float64"}
    kinds |= {"n_groups": "Int64", "cluster": "Int64", "stray": "bool"}
    return pd.DataFrame(nodes, columns=list(kinds)).astype(kinds).rename_axis("node")


def _central(clusters: Mixtures) -> Mixtures:
    """The draw whose clusters' weights and locations are nearest their medians."""
    found = [part.locations(clusters) for part in clusters.draws.parts]
    points = np.concatenate([clusters.weights[..., None], *found], axis=2)
    offsets = np.abs(points - np.median(points, axis=0)).reshape(len(clusters), -1)
    usual = offsets.mean(axis=0)
    distances = (offsets / np.where(usual > 0, usual, 1)).sum(axis=1)
    return clusters.subset(np.array([distances.argmin()]))
