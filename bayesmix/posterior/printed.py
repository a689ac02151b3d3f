"""How a fit shows itself in a terminal and in a notebook."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from bayesmix.families.base.draws import DiscreteDraws
from bayesmix.posterior.clustering import Clustering, cluster_sizes
from bayesmix.posterior.diagnose.diagnostics import Diagnostics
from bayesmix.posterior.mixtures import Mixtures
from bayesmix.posterior.summarise.parameters import cluster_parameters, feature_means
from bayesmix.support.panels import Panel, counted, telling_digits

_MOST_VARIABLES = 8
_SMALLEST_SHOWN = 0.005


def panel(fit: Clustering, diagnostics: Diagnostics) -> Panel:
    """Of a Bayesian fit."""
    draws, count = fit._clusters.draws, diagnostics.count
    model = f"{fit.covariance} covariances; " if fit.schema.continuous else ""
    if n_subcomponents := draws.layout.n_subcomponents:
        model = f"{counted(n_subcomponents, 'subcomponent')} each; "
    n_components = int(np.median(draws.components.n_clusters))
    if n_components > np.median(draws.n_clusters):
        model = f"joined from about {n_components} components; {model}"
    headline = (
        f"{count.phrase} in {fit.table.describe_rows()} of "
        f"{counted(len(fit.schema.inputs), 'variable')}: "
        f"{model}{counted(draws.n_chains, 'chain')} of {counted(draws.n_draws, 'draw')}"
    )
    shares = count.shares[count.shares >= min(_SMALLEST_SHOWN, count.shares.max())]
    tables = {"Number of clusters": shares.map("{:.2f}".format).to_frame(count.measure).T}
    if count.was_given:
        tables = {}
    return Panel(headline, tables | cluster_tables(fit), diagnostics.sentences)


def cluster_tables(fit: Clustering) -> dict[str, pd.DataFrame]:
    """The clusters, and the variables that separate them, by title."""
    clusters = pd.DataFrame({"rows": cluster_sizes(fit)}).rename_axis("cluster")
    if fit.table.known:
        clusters.insert(0, "name", fit.cluster_names.map(str))
    if fit.identified and fit._is_regression:
        return {"Clusters and their lines": pd.concat([clusters, _lines(fit)], axis=1)}
    scores = fit.relevance["score"]
    leading = scores.head(_MOST_VARIABLES)
    title = "Groups of the label-free partition"
    if fit.identified:
        means = fit.means.loc[:, fit.means.columns.isin(leading.index)].rename_axis(columns=None)
        weights = fit.weights.map("{:.3f}".format)
        discrete = _discrete_columns(fit._clusters, leading.index)
        clusters = pd.concat([clusters, weights, means.apply(telling_digits), *discrete], axis=1)
        title = "Clusters and their means"
        if leading.index.isin(fit.schema.categorical).any():
            title += " or likeliest categories"
    tables = {title: clusters}
    if fit.n_clusters > 1:
        some = f" (the top {len(leading)} of {len(scores)})" if len(leading) < len(scores) else ""
        title = f"Share of variance between clusters{some}"
        tables[title] = leading.map("{:.2f}".format).rename_axis(None).to_frame().T
    return tables


def _discrete_columns(clusters: Mixtures, names: pd.Index) -> Iterator[pd.Series]:
    """A count's mean, or the likeliest level with its probability."""
    for part in clusters.draws.parts:
        shown = np.flatnonzero(pd.Index(part.family.columns.names).isin(names))
        if not (isinstance(part, DiscreteDraws) and len(shown)):
            continue
        means = feature_means(part, clusters).mean(axis=0)
        for column in shown.tolist():
            own, name = means[:, part.spans[column]], part.family.columns.names[column]
            if levels := part.levels(column):
                yield pd.Series([f"{levels[p.argmax()]} ({p.max():.0%})" for p in own], name=name)
            else:
                yield telling_digits(pd.Series(own[:, 0], name=name))


def _lines(fit: Clustering) -> pd.DataFrame:
    _, terms, noise = cluster_parameters(fit._clusters, further=True)
    table = pd.DataFrame(terms.values.mean(axis=0), columns=terms.variables)
    table = table.iloc[:, : _MOST_VARIABLES + 1].apply(telling_digits)
    spreads = telling_digits(pd.Series(noise.values.mean(axis=0)[:, 0])).rename(noise.name)
    return pd.concat([fit.weights.map("{:.3f}".format), table, spreads], axis=1)
