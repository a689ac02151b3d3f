"""How a fit shows itself in a terminal and in a notebook."""

from html import escape
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from bayesmix.posterior.fit import Fit

_MOST_VARIABLES = 8
_SMALLEST_SHOWN = 0.005


def text(fit: "Fit") -> str:
    parts = [_headline(fit)]
    for title, table in _tables(fit).items():
        parts.append(f"{title}\n{table.to_string()}")
    return "\n\n".join([*parts, "\n".join(fit.diagnostics.sentences)])


def html(fit: "Fit") -> str:
    parts = [f"<p><strong>{escape(_headline(fit))}</strong></p>"]
    for title, table in _tables(fit).items():
        parts.append(f"<p>{escape(title)}</p>{table.to_html(border=0, escape=True)}")
    parts += [f"<p>{escape(sentence)}</p>" for sentence in fit.diagnostics.sentences]
    # These classes stop a notebook from typesetting a column named like a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _headline(fit: "Fit") -> str:
    draws, n_variables = fit.run.draws, fit.table.values.shape[1]
    model = f"{fit.covariance} covariances; " if fit.schema.continuous else ""
    if draws.nested:
        model = f"{_counted(draws.means.shape[3], 'subcomponent')} each; "
    return (
        f"{_counted(fit.n_clusters, 'cluster')} "
        f"(probability {fit.n_clusters_probs[fit.n_clusters]:.2f}) "
        f"in {_counted(fit.table.total_weight, 'row')} of {_counted(n_variables, 'variable')}: "
        f"{model}{_counted(draws.n_chains, 'chain')} of {_counted(draws.n_draws, 'draw')}"
    )


def _tables(fit: "Fit") -> dict[str, pd.DataFrame]:
    probabilities = fit.n_clusters_probs
    probabilities = probabilities[probabilities >= min(_SMALLEST_SHOWN, probabilities.max())]
    tables = {"Number of clusters": probabilities.map("{:.2f}".format).to_frame().T}
    sizes = np.bincount(fit.labels, fit.table.weights, fit.n_clusters).astype(int)
    clusters = pd.DataFrame({"rows": sizes}).rename_axis("cluster")
    scores = fit.relevance["score"]
    leading = scores.head(_MOST_VARIABLES)
    title = "Groups of the label-free partition"
    if fit.identified:
        means = fit.means.loc[:, fit.means.columns.isin(leading.index)].rename_axis(columns=None)
        weights = fit.weights.map("{:.3f}".format)
        clusters = pd.concat([clusters, weights, means.apply(_formatted)], axis=1)
        title = "Clusters and their means" if means.size else "Clusters"
    tables[title] = clusters
    if fit.n_clusters > 1:
        some = f" (the top {len(leading)} of {len(scores)})" if len(leading) < len(scores) else ""
        title = f"Share of variance between clusters{some}"
        tables[title] = leading.map("{:.2f}".format).rename_axis(None).to_frame().T
    return tables


def _formatted(means: pd.Series) -> pd.Series:
    """With enough digits to tell the clusters apart, however far they are from zero."""
    size, gap = means.abs().median(), (means - means.median()).abs().median()
    digits = 3 + int(np.clip(np.log10(size / gap), 0, 12)) if size and gap else 4
    return means.map(f"{{:.{max(digits, 4)}g}}".format)
