"""`bm.compare` and its result."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from bayesmix.em import Selection
from bayesmix.posterior.fit import Fit
from bayesmix.present.any_result import Clustering, Result, as_clustering, chosen_fit, model_name
from bayesmix.present.comparison import printout
from bayesmix.present.comparison.sameness import difference
from bayesmix.present.comparison.scores import adjusted_rand_index, cross_validate
from bayesmix.support.panels import Panel, Printable, counted

_CHOICE_COLUMNS = ["n_components", "covariance", "value", "at_edge"]


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Printable):
    """Fits of the same data, side by side.

    Attributes
    ----------
    fits : dict
        From each name to its `Fit`, `EMFit` or `Selection`.
    table : pandas.DataFrame
        A row per fit, best LOO first: `model`, `n_clusters` and that count's `probability`, if the
        run supports one; `elpd_loo` (larger is better), its `se` and `p_loo`; and `elpd_diff`, the
        distance from the best, with its `diff_se`. LOO is NaN for EM, and wherever it cannot be
        compared.
    choices : pandas.DataFrame
        The model that each criterion chooses in each selection, by (fit, criterion).
    agreement : pandas.DataFrame
        The adjusted Rand index between each two fits' labels.
    caveats : tuple of str
        Reasons to doubt a part of the comparison.
    """

    fits: dict[str, Result]
    table: pd.DataFrame
    choices: pd.DataFrame
    agreement: pd.DataFrame
    caveats: tuple[str, ...]

    @property
    def findings(self) -> list[str]:
        """What the comparison shows, in plain sentences."""
        return printout.findings(self.fits, self.table, self.agreement)

    def _panel(self) -> Panel:
        n_rows = chosen_fit(next(iter(self.fits.values()))).table.total_weight
        tables = {"Fits": printout.fits_table(self.table)}
        if len(self.choices):
            tables["Each criterion's choice"] = printout.choices_table(self.choices)
        if len(self.fits) > 1:
            tables["Agreement (adjusted Rand index)"] = self.agreement.map("{:.2f}".format)
        headline = f"{counted(len(self.fits), 'fit')} of {counted(n_rows, 'row')}"
        return Panel(headline, tables, [*self.findings, *self.caveats])


def compare(fits: Mapping[Any, Result] | Iterable[Result]) -> Comparison:
    """Compare fits of the same data by LOO, by the EM criteria and by their partitions.

    Parameters
    ----------
    fits : dict or list
        Results of `fit`, `fit_em` and `select`, by name. Those in a list are named after their
        models. A selection takes part through the fit that its default criterion chooses.

    Returns
    -------
    Comparison

    Raises
    ------
    ValueError
        If the fits differ in their rows, values, row weights or columns.
    """
    named = _named(fits)
    for result in named.values():
        chosen_fit(result).table.require_all_rows("compare", "Compare fits of a sample instead.")
    clusterings = {name: as_clustering(result) for name, result in named.items()}
    for (name, one), (other_name, other) in combinations(clusterings.items(), 2):
        if why := difference(one.table, other.table):
            raise ValueError(f"{name!r} and {other_name!r} are fits of different data: {why}.")

    bayesian = {name: fit for name, fit in named.items() if isinstance(fit, Fit)}
    scores, caveats = cross_validate(bayesian)
    for name, fit in bayesian.items():
        count, problems = fit.diagnostics.count, fit.diagnostics.problems
        if sentences := problems or (count.sentence,) * bool(count.doubts):
            caveats.append(f"{name!r}: {' '.join(sentences)}")
    table = pd.DataFrame(
        [
            (model_name(fit), fit.n_clusters, _probability(named[n]))
            for n, fit in clusterings.items()
        ],
        pd.Index(list(named), name="fit"),
        ["model", "n_clusters", "probability"],
    )
    table = table.join(scores).sort_values("elpd_diff", ascending=False, kind="stable")
    ordered = {name: clusterings[name] for name in table.index}
    return Comparison(named, table, _choices(named), _agreement(ordered), tuple(caveats))


def _named(fits: Any) -> dict[str, Result]:
    if isinstance(fits, Mapping):
        named = {str(name): result for name, result in fits.items()}
        if len(named) < len(fits):
            raise ValueError(f"The fits need names that differ as text, not {list(fits)}.")
    elif isinstance(fits, Iterable) and not isinstance(fits, str):
        results = list(fits)
        kinds = [model_name(result).partition(",")[0] for result in results]
        named = {
            kind if kinds.count(kind) == 1 else f"{kind} {kinds[: at + 1].count(kind)}": result
            for at, (kind, result) in enumerate(zip(kinds, results, strict=True))
        }
    else:
        raise TypeError(f"compare takes a dict or a list of fits, not {type(fits).__name__}.")
    if not named:
        raise ValueError("There are no fits to compare.")
    return named


def _probability(result: Result) -> float:
    if isinstance(result, Selection) and result._is_bracketed:
        return result.n_components_probs[as_clustering(result).n_clusters]
    return result.diagnostics.count.probability if isinstance(result, Fit) else np.nan


def _choices(named: dict[str, Result]) -> pd.DataFrame:
    found = {name: fit.choices for name, fit in named.items() if isinstance(fit, Selection)}
    if not found:
        index = pd.MultiIndex.from_arrays([[], []], names=["fit", "criterion"])
        return pd.DataFrame(index=index, columns=_CHOICE_COLUMNS)
    return pd.concat(found, names=["fit"])


def _agreement(fits: dict[str, Clustering]) -> pd.DataFrame:
    indices = pd.DataFrame(1.0, list(fits), list(fits))
    for (name, one), (other_name, other) in combinations(fits.items(), 2):
        index = adjusted_rand_index(
            one.labels.to_numpy(), other.labels.to_numpy(), one.table.weights
        )
        indices.loc[name, other_name] = indices.loc[other_name, name] = index
    return indices
