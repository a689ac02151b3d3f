"""The numbers that a comparison rests on."""

import warnings
from collections import Counter
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayesmix.posterior.draws import Floats, Integers
from bayesmix.posterior.fit import Fit
from bayesmix.posterior.identify.label_free import row_weights
from bayesmix.posterior.predict.psis import MIN_DRAWS
from bayesmix.support.arviz_api import loo_field
from bayesmix.support.panels import counted
from bayesmix.support.wording import joined

LOO_COLUMNS = ["elpd_loo", "se", "p_loo", "elpd_diff", "diff_se"]


class _Score(NamedTuple):
    elpd: float
    se: float
    p: float
    pointwise: Floats
    n_unreliable: int


def cross_validate(fits: dict[str, Fit]) -> tuple[pd.DataFrame, list[str]]:
    """Each fit's LOO and its distance from the best, with the caveats as sentences."""
    table = pd.DataFrame(np.nan, list(fits), LOO_COLUMNS)
    scores, caveats = {}, []
    for name, fit in fits.items():
        if fit.run.draws.n_clusters.size < MIN_DRAWS:
            caveats.append(f"{name!r} has too few draws for LOO, which needs {MIN_DRAWS}.")
        else:
            scores[name] = _score(fit)
    if not scores:
        return table, caveats

    usual = Counter(_measure(fits[name]) for name in scores).most_common(1)[0][0]
    comparable = [name for name in scores if _measure(fits[name]) == usual]
    best = max(comparable, key=lambda name: scores[name].elpd)
    for name, score in scores.items():
        if name not in comparable:
            caveats.append(
                f"The LOO of {name!r} cannot be compared with that of {best!r}, and is left out: "
                "they do not model the same columns as measurements and as categories or counts."
            )
            continue
        gaps = score.pointwise - scores[best].pointwise
        error = _standard_error(gaps, row_weights(fits[name].table))
        table.loc[name] = [*score[:3], score.elpd - scores[best].elpd, error]
    unreliable = {name: scores[name].n_unreliable for name in comparable}
    if where := joined(f"{counted(n, 'row')} in {name!r}" for name, n in unreliable.items() if n):
        caveats.append(
            f"LOO may be too hopeful about {where}, where Pareto k is high. Such rows are usually "
            "outliers or in very small clusters."
        )
    return table, caveats


def adjusted_rand_index(first: Integers, second: Integers, weights: Integers | None) -> float:
    """Hubert and Arabie's index, where a row of weight w counts as w rows."""
    shape = (first.max() + 1, second.max() + 1)
    cells = np.bincount(first * shape[1] + second, weights, np.prod(shape)).reshape(shape)

    def pairs(counts: np.ndarray) -> float:
        return float((counts * (counts - 1.0)).sum() / 2)

    both, rows, columns = pairs(cells), pairs(cells.sum(axis=1)), pairs(cells.sum(axis=0))
    if both == rows == columns:
        return 1.0
    expected = rows * columns / pairs(cells.sum(keepdims=True))
    return (both - expected) / ((rows + columns) / 2 - expected)


def _score(fit: Fit) -> _Score:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Pareto k")  # It becomes a caveat that names the fit.
        result = fit.loo()
    elpd, se, p, good_k = (float(loo_field(result, name)) for name in ("elpd", "se", "p", "good_k"))
    n_unreliable = int((loo_field(result, "pareto_k") > good_k).sum())
    return _Score(elpd, se, p, loo_field(result, "elpd_i").to_numpy(), n_unreliable)


def _measure(fit: Fit) -> tuple[frozenset[str], frozenset[str]]:
    """Densities and probabilities are in different units, so the kinds of column must match."""
    return frozenset(fit.schema.continuous), frozenset(fit.schema.columns)


def _standard_error(totals: Floats, weights: Integers) -> float:
    """Of a sum over rows, where an entry is the total of its `weight` equal rows."""
    each = totals / np.maximum(weights, 1)
    return float(np.sqrt(weights @ np.square(each - totals.sum() / weights.sum())))
