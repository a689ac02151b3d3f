"""How EM's results show themselves in a terminal and in a notebook."""

from typing import TYPE_CHECKING

import pandas as pd

from bayesmix.posterior.clustering import cluster_sizes
from bayesmix.support.panels import Panel, counted, telling_digits

if TYPE_CHECKING:
    from bayesmix.em.em_fit import EMFit
    from bayesmix.em.selection import Selection

_MOST_VARIABLES = 8
_SMALLEST_SHOWN = 0.005


def of_fit(fit: "EMFit") -> Panel:
    sizes = cluster_sizes(fit)
    means = fit.means.iloc[:, :_MOST_VARIABLES].rename_axis(columns=None).apply(telling_digits)
    rows = pd.Series(sizes, means.index, name="rows")
    some = f" (the first {_MOST_VARIABLES} variables)" if means.shape != fit.means.shape else ""
    scores = {"log likelihood": fit.log_likelihood} | fit.outcome.criteria
    method = "Maximum-likelihood" if fit.prior is None else "MAP"
    ending = "converged in" if fit.converged else "had not converged after"
    tables = {
        f"Clusters and their means{some}": pd.concat(
            [rows, fit.weights.map("{:.3f}".format), means], axis=1
        ),
        "Criteria (smaller is better)": pd.DataFrame(scores, [""]).map("{:.1f}".format),
    }
    sentences = [f"{method} EM {ending} {counted(fit.n_iter, 'step')}.", *_findings(fit)]
    return Panel(_headline(fit), tables, sentences)


def of_selection(selection: "Selection") -> Panel:
    choices, probabilities = selection.choices, selection.n_components_probs
    n_fits = counted(len(selection.fits), "fit")
    headline = f"No choice by the Laplace criterion among {n_fits}"
    shown = choices.drop(columns="at_edge").assign(value=choices["value"].map("{:.1f}".format))
    tables = {"Each criterion's choice": shown}
    if "laplace" in choices.index:
        headline = f"{_headline(selection.best())}, the best of {n_fits} by the Laplace criterion"
        likely = probabilities[probabilities >= _SMALLEST_SHOWN].map("{:.2f}".format)
        tables["Approximate posterior of the number of components"] = likely.to_frame().T
    sentences = []
    if at_edge := ", ".join(choices.index[choices["at_edge"]]):
        sentences.append(f"At the edge of the range tried: {at_edge}.")
    for reason, count in pd.Series(selection.failures.values()).value_counts().items():
        sentences.append(f"{counted(count, 'model')} not fitted: {reason}.")
    if n_unfinished := sum(not fit.converged for fit in selection.fits.values()):
        sentences.append(f"{counted(n_unfinished, 'fit')} stopped at max_iter.")
    return Panel(headline, tables, sentences + _findings(next(iter(selection.fits.values()))))


def _headline(fit: "EMFit") -> str:
    return (
        f"{counted(fit.n_components, 'component')} with {fit.covariance} covariances in "
        f"{counted(fit.table.total_weight, 'row')} of "
        f"{counted(len(fit.schema.continuous), 'variable')}"
    )


def _findings(fit: "EMFit") -> list[str]:
    aside = ", ".join(f"{name!r} ({reason})" for name, reason in fit.schema.set_aside.items())
    return [f"Set aside: {aside}."] * bool(aside) + list(fit.schema.notes)
