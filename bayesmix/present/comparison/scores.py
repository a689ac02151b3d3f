"""The numbers that a comparison rests on."""

from collections import Counter
from collections.abc import Hashable

import numpy as np
import pandas as pd

from bayesmix.posterior.diagnose.loo import leave_rows_out
from bayesmix.posterior.diagnose.psis import MIN_DRAWS
from bayesmix.posterior.fit import Fit
from bayesmix.posterior.mixtures import all_components
from bayesmix.support.arrays import Integers
from bayesmix.support.panels import counted
from bayesmix.support.wording import joined

LOO_COLUMNS = ["elpd_loo", "se", "p_loo", "elpd_diff", "diff_se"]


def cross_validate(fits: dict[str, Fit]) -> tuple[pd.DataFrame, list[str]]:
    """Each fit's LOO and its distance from the best, with the caveats as sentences."""
    table = pd.DataFrame(np.nan, list(fits), LOO_COLUMNS)
    scores, caveats = {}, []
    for name, fit in fits.items():
        if fit._clusters.draws.n_clusters.size < MIN_DRAWS:
            caveats.append(f"{name!r} has too few draws for LOO, which needs {MIN_DRAWS}.")
        else:
            scores[name] = leave_rows_out(all_components(fit._clusters.draws), fit.table)
    if not scores:
        return table, caveats

    usual = Counter(_measure(fits[name]) for name in scores).most_common(1)[0][0]
    comparable = [name for name in scores if _measure(fits[name]) == usual]
    best = max(comparable, key=lambda name: scores[name].totals["elpd"])
    for name, score in scores.items():
        if name not in comparable:
            caveats.append(
                f"The LOO of {name!r} cannot be compared with that of {best!r}, and is left out: "
                "they do not model the same columns as measurements and as discrete values."
            )
            continue
        gaps = score.log_densities - scores[best].log_densities
        table.loc[name] = [*score.totals.values(), score.sum(gaps), score.error_of_sum(gaps)]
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


def _measure(fit: Fit) -> Hashable:
    """Densities and probabilities are in different units, so the kinds of column must match."""
    if fit._is_regression:  # Whatever its predictors, if rows are complete.
        return fit.schema.columns[0], np.isnan(fit.table.values).any(axis=1).tobytes()
    measured = (part.features for part in fit._clusters.draws.parts if not part.is_discrete)
    # A cell that only one fit read as a code is scored only by the other.
    n_missing = np.isnan(fit.table.values).sum(axis=0).tolist()
    return frozenset().union(*measured), frozenset(zip(fit.schema.columns, n_missing, strict=True))
