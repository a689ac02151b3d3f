"""How a fit shows itself in a terminal and in a notebook."""

from typing import TYPE_CHECKING

import pandas as pd

from bayesmix.posterior.predict.memberships import cluster_sizes
from bayesmix.support.panels import Panel, counted, telling_digits

if TYPE_CHECKING:
    from bayesmix.posterior.fit import Fit

_MOST_VARIABLES = 8
_SMALLEST_SHOWN = 0.005


def panel(fit: "Fit") -> Panel:
    return Panel(_headline(fit), _tables(fit), fit.diagnostics.sentences)


def _headline(fit: "Fit") -> str:
    draws, n_variables = fit.run.draws, fit.table.values.shape[1]
    model = f"{fit.covariance} covariances; " if fit.schema.continuous else ""
    if draws.nested:
        model = f"{counted(draws.means.shape[3], 'subcomponent')} each; "
    return (
        f"{fit.diagnostics.count.phrase} "
        f"in {counted(fit.table.total_weight, 'row')} of {counted(n_variables, 'variable')}: "
        f"{model}{counted(draws.n_chains, 'chain')} of {counted(draws.n_draws, 'draw')}"
    )


def _tables(fit: "Fit") -> dict[str, pd.DataFrame]:
    count = fit.diagnostics.count
    shares = count.shares[count.shares >= min(_SMALLEST_SHOWN, count.shares.max())]
    tables = {"Number of clusters": shares.map("{:.2f}".format).to_frame(count.measure).T}
    sizes = cluster_sizes(fit)
    clusters = pd.DataFrame({"rows": sizes}).rename_axis("cluster")
    scores = fit.relevance["score"]
    leading = scores.head(_MOST_VARIABLES)
    title = "Groups of the label-free partition"
    if fit.identified:
        means = fit.means.loc[:, fit.means.columns.isin(leading.index)].rename_axis(columns=None)
        weights = fit.weights.map("{:.3f}".format)
        clusters = pd.concat([clusters, weights, means.apply(telling_digits)], axis=1)
        title = "Clusters and their means" if means.size else "Clusters"
    tables[title] = clusters
    if fit.n_clusters > 1:
        some = f" (the top {len(leading)} of {len(scores)})" if len(leading) < len(scores) else ""
        title = f"Share of variance between clusters{some}"
        tables[title] = leading.map("{:.2f}".format).rename_axis(None).to_frame().T
    return tables
