"""A comparison in words and in formatted tables."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from bayesmix.em import Selection
from bayesmix.present.any_result import CRITERION_NAMES, Result
from bayesmix.present.comparison.scores import LOO_COLUMNS
from bayesmix.support.panels import counted
from bayesmix.support.wording import joined

# Below this gap in elpd, its standard error is itself unreliable and the gap does not matter.
_SMALL_GAP = 4.0


def fits_table(table: pd.DataFrame) -> pd.DataFrame:
    table = table.dropna(axis=1, how="all").rename_axis(None)
    formats = {"probability": "{:.2f}"} | dict.fromkeys(LOO_COLUMNS, "{:.1f}")
    for name in table.columns.intersection(list(formats)):
        table[name] = table[name].map(formats[name].format, na_action="ignore").fillna("")
    return table


def choices_table(choices: pd.DataFrame) -> pd.DataFrame:
    values = choices["value"].map("{:.1f}".format)
    table = choices.drop(columns="at_edge").assign(value=values)
    return table.rename(index=CRITERION_NAMES, level="criterion")


def findings(fits: dict[str, Result], table: pd.DataFrame, agreement: pd.DataFrame) -> list[str]:
    sentences = [_counts(table["n_clusters"]), *_prediction(table)]
    for name, result in fits.items():
        if isinstance(result, Selection):
            sentences.append(f"In {name!r}, {criteria_verdict(result)}")
    return [*sentences, *_agreement(agreement)]


def criteria_verdict(selection: Selection) -> str:
    """Which criteria choose which count, as the end of a sentence."""
    choices = selection.choices
    choices = choices.loc[[name for name in CRITERION_NAMES if name in choices.index]]
    groups = choices.rename(index=CRITERION_NAMES).groupby("n_components", sort=False).groups
    parts = [
        f"{joined(names)} choose{'s' * (len(names) == 1)} {counted(count, 'component')}"
        for count, names in groups.items()
    ]
    edge = [CRITERION_NAMES[name] for name in choices.index[choices["at_edge"]]]
    warning = f" The choice of {joined(edge)} is at the edge of the range tried." if edge else ""
    return f"{'; '.join(parts)}.{warning}"


def _counts(counts: pd.Series) -> str:
    if counts.nunique() == 1:
        who = {1: "The fit finds", 2: "Both fits find"}.get(len(counts), "All the fits find")
        return f"{who} {counted(counts.iloc[0], 'cluster')}."
    groups = counts.groupby(counts, sort=False).groups
    parts = [f"{count} in {joined(map(repr, names))}" for count, names in groups.items()]
    return f"The fits disagree on the number of clusters: {'; '.join(parts)}."


def _prediction(table: pd.DataFrame) -> Iterator[str]:
    ranked = table.dropna(subset="elpd_diff")
    if len(ranked) < 2:
        return
    best, rest = ranked.index[0], ranked.iloc[1:]
    close = -rest["elpd_diff"] < np.maximum(2 * rest["diff_se"], _SMALL_GAP)
    if close.any():
        level = joined(map(repr, [best, *rest.index[close]]))
        verdict = f"{level} predict new rows about equally well"
    else:
        verdict = f"{best!r} predicts new rows best"
    yield f"By leave-one-out cross-validation (LOO), {verdict}."
    for name, row in rest[~close].iterrows():
        yield (
            f"{name!r} predicts worse than {best!r}, by {-row['elpd_diff']:,.1f} in log density "
            f"(standard error {row['diff_se']:,.1f})."
        )
    if ranked["n_clusters"].nunique() > 1:
        yield "LOO judges the fitted density, so it does not say which count of clusters is right."


def _agreement(indices: pd.DataFrame) -> Iterator[str]:
    if len(indices) < 2:
        return
    lowest = indices.min(axis=None)
    row, column = np.unravel_index(indices.to_numpy().argmin(), indices.shape)
    if lowest == 1:
        yield "The fits group the rows in exactly the same way."
        return
    verdict = "closely" if lowest >= 0.9 else "in part" if lowest >= 0.5 else "poorly"
    pair = f"{indices.index[row]!r} and {indices.index[column]!r}"
    who = f"The labels of {pair}" if len(indices) == 2 else f"The least alike labels, of {pair},"
    yield f"{who} agree {verdict}: their adjusted Rand index is {lowest:.2f}, where 1 is identical."
