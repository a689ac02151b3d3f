"""Choosing between models: the criteria, cross-validation and agreement."""

from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bayesmix.em import Selection
from bayesmix.em.criteria import FROM_EVIDENCE
from bayesmix.em.options import richness
from bayesmix.present.any_result import CRITERION_NAMES
from bayesmix.present.comparison import Comparison
from bayesmix.present.plots import canvas
from bayesmix.present.plots.summaries import list_height

# These are not clusters, so they differ by marker and keep off the clusters' colours.
_STYLES = (
    *(("#222222", "o"), ("#3d5a80", "s"), ("#b23a48", "^")),
    *(("#7a9e7e", "D"), ("#b08d57", "v"), ("#8a8f98", "P"), ("#7b5ea7", "X")),
)


def criteria(selection: Selection, criterion: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Plot criteria against the number of components, with a ring on each one's choice.

    Parameters
    ----------
    selection : Selection
    criterion : {"laplace", "bic", "icl", "mml", "aic", "aicc"}, optional
        One criterion, with a line for each covariance structure. By default every criterion is
        drawn, at its best structure for each count. Each is the distance from its own minimum.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    if not isinstance(selection, Selection):
        raise TypeError(f"criteria needs the result of bm.select, not {type(selection).__name__}.")
    table = selection.table.replace(np.inf, np.nan)
    if criterion is None:
        lines = table.groupby("n_components")[list(CRITERION_NAMES)].min()
        lines = (lines - lines.min()).rename(columns=CRITERION_NAMES)
        chosen = {name: line.idxmin() for name, line in lines.items() if line.notna().any()}
    else:
        best, criterion = selection.best(criterion), criterion.lower()
        lines = table.pivot_table(criterion, "n_components", "covariance") - table[criterion].min()
        lines, chosen = lines[sorted(lines, key=richness)], {best.covariance: best.n_components}
    panel = canvas.own_axes(ax, (6.5, 3.8))
    keys: list[Any] = []
    for place, (name, (color, marker)) in enumerate(zip(lines, cycle(_STYLES))):
        line = lines[name].dropna()
        second = {"ls": "--", "mfc": "white"} if place >= len(_STYLES) else {}
        if len(line):
            style: dict[str, Any] = {"color": color, "marker": marker, "ms": 3.5, "lw": 1.1}
            keys += panel.plot(line, label=name, **style, **second)
        if name in chosen:
            panel.plot(chosen[name], line[chosen[name]], "o", color=color, ms=11, mfc="none")
    if criterion in (None, *FROM_EVIDENCE) and selection.criterion != "laplace":
        canvas.footnote(panel, ["Laplace and MML cover only the structures with a conjugate prior"])
    panel.set_yscale("symlog", linthresh=10)
    panel.yaxis.set_major_formatter("{x:,.0f}")
    panel.set_ylim(-2, max(20, 1.5 * np.nanmax(lines)))
    panel.set_ylabel(f"distance from the best {CRITERION_NAMES.get(criterion or '', 'value')}")
    panel.set_xlabel("number of components")
    canvas.whole_ticks(panel.xaxis, 14)
    canvas.side_legend(panel, keys)
    return panel


def loo(comparison: Comparison, *, ax: Axes | None = None) -> Axes:
    """Plot each Bayesian fit's LOO score less the best one's, with two standard errors.

    Parameters
    ----------
    comparison : Comparison
        Fits whose scores cannot be compared are left out.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    ranked = _checked(comparison, "loo").table.dropna(subset="elpd_diff")
    if ranked.empty:
        raise ValueError("This comparison has no Bayesian fit with a LOO score.")
    panel = canvas.own_axes(ax, (6.5, 0.3 + list_height(len(ranked))))
    panel.axvline(0, color=canvas.PALE)
    rows = np.arange(len(ranked))
    panel.errorbar(ranked["elpd_diff"], rows, None, 2 * ranked["diff_se"], "o", color=canvas.ACCENT)
    canvas.name_ticks(panel.yaxis, ranked.index, len(ranked))
    panel.set_ylim(len(ranked) - 0.5, -0.5)
    panel.set_xlabel("expected log predictive density, less the best")
    return panel


def agreement(comparison: Comparison, *, ax: Axes | None = None) -> Axes:
    """Plot the adjusted Rand index between each two partitions: 1 if equal, near 0 if unrelated.

    Parameters
    ----------
    comparison : Comparison
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    indices: pd.DataFrame = _checked(comparison, "agreement").agreement
    panel = canvas.own_axes(ax, agreement_size(comparison))
    image = panel.imshow(indices, "Blues", vmin=0, vmax=1, aspect="auto", interpolation="none")
    canvas.annotate_cells(panel, indices.map("{:.2f}".format).to_numpy(), indices.to_numpy() > 0.6)
    for axis in (panel.xaxis, panel.yaxis):
        canvas.name_ticks(axis, indices.index, len(indices), room=10 + 5 * len(indices))
    panel.tick_params(length=0)
    panel.spines[:].set_visible(False)
    panel.figure.colorbar(image, ax=panel, label="adjusted Rand index")
    return panel


def agreement_size(comparison: Comparison) -> canvas.Size:
    n = len(comparison.fits)
    longest = max(len(canvas.shortened(name, 28)) for name in comparison.fits)
    return 2.4 + 0.08 * longest + 0.55 * n, 1.6 + 0.05 * longest + 0.4 * n


def _checked(comparison: Any, purpose: str) -> Comparison:
    if not isinstance(comparison, Comparison):
        found = type(comparison).__name__
        raise TypeError(f"{purpose} needs the result of bm.compare, not {found}.")
    return comparison
