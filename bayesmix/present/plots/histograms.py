"""One variable's distribution, observed and fitted."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from bayesmix.data.screening.rounding import grid_step
from bayesmix.present.any_result import Clustering, Result, as_clustering
from bayesmix.present.plots import canvas
from bayesmix.present.plots.margins import Margin, margin
from bayesmix.present.plots.ranking import telling_variables
from bayesmix.present.plots.variables import Variable, named
from bayesmix.support.arrays import Floats
from bayesmix.support.panels import counted

_GRID = 300
_MOST_BARS = 40


def density(
    fit: Result, variable: Any = None, *, probability: float = 0.95, ax: Axes | None = None
) -> Axes:
    """Plot one variable's fitted density with a credible band, over its histogram.

    Each cluster's part of the density is drawn too. A column of few possible values gets bars.
    Where the data stray far from the band, the model does not fit.

    Parameters
    ----------
    fit : Fit, EMFit or Selection
        An EM fit has no band.
    variable : column name, optional
        By default, the most relevant measurement.
    probability : float
        Of the band, at each point.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    fit = as_clustering(fit)
    if fit._is_regression:
        raise ValueError(
            "A mixture of regressions has a density only given its predictors. Use regressions."
        )
    names = named(fit, variable, "variable") or telling_variables(fit, 1)
    if len(names) > 1:
        raise ValueError(f"density draws one variable, not {len(names)}.")
    column = Variable(fit, names[0])
    grid = _grid(column)
    fitted = margin(column, grid, probability)
    panel = canvas.own_axes(ax, (7, 4))
    as_bars = column.levels or (not column.is_continuous and len(grid) <= _MOST_BARS)
    draw = _draw_bars if as_bars else _draw_curves
    keys = draw(panel, column, fitted, f"{probability:.0%} credible")
    column.mark(panel, "x")
    panel.set_ylabel("density" if column.is_continuous else "probability")
    panel.set_ylim(bottom=0)
    canvas.side_legend(panel, [*keys, *canvas.cluster_keys(fit.cluster_names)])
    beyond = int(column.beyond().sum())
    notes = [f"{counted(beyond, 'row')} beyond the axis" * bool(beyond), *_undrawn(column)]
    canvas.footnote(panel, notes)
    return panel


def _undrawn(column: Variable) -> list[str]:
    """Those rows have a probability and no density, so the histogram leaves them out."""
    tally, recording = column.tally, column.recording
    piles = [
        f"{indicator.tally.moments()[0]:.0%} of the rows at {value:g}, not drawn"
        for value, indicator in column.own_values
    ]
    return piles + [
        f"{tally.counts[tally.values == limit].sum() / tally.total:.0%} of the rows at {limit:g} "
        f"or {side}, not drawn"
        for limit, side in ((recording.lower, "below"), (recording.upper, "above"))
        if limit in tally.values
    ]


def stacked_histogram(ax: Axes, fit: Clustering, column: Variable) -> None:
    """The rows of each cluster, piled on one another."""
    edges = _edges(column, 24)
    bins = [edges, np.arange(fit.n_clusters + 1)]
    counts = np.histogram2d(column.values, fit.labels, bins, weights=fit.table.powers)[0]
    tops = counts.cumsum(axis=1)
    for k, color in enumerate(canvas.cluster_colors(fit.n_clusters)):
        ax.stairs(tops[:, k], edges, baseline=tops[:, k] - counts[:, k], fill=True, color=color)
    ax.set_yticks([])
    ax.set_ylim(0, 1.05 * tops.max())


def _grid(column: Variable) -> Floats:
    if column.levels:
        return np.arange(len(column.levels), dtype=float)
    if column.is_continuous:
        start, period = column.recording.start, column.recording.period
        ends = (start, start + period) if period else column.recording.limits
        low, high = np.clip(column.limits, *ends)
        return np.linspace(low, high, _GRID)
    low, high = column.limits
    return np.unique(np.linspace(max(0, np.ceil(low)), np.floor(high), _GRID).round())


def _edges(column: Variable, most: int) -> Floats:
    """Bins that each hold equally many of a rounded column's possible values."""
    if column.levels:
        return np.arange(-0.5, len(column.levels), dtype=np.float64)
    tally = column.tally
    width = tally.span / np.clip(2 * np.sqrt(tally.total), 8, most) or 1.0
    step = column.step or grid_step(tally)
    if step:
        width = step * np.ceil(width / step)
    n_bins = int((tally.span + step / 2) // width) + 1
    if not step and (column.recording.is_limited or column.recording.period):
        return np.linspace(tally.values[0], tally.values[-1], n_bins + 1)  # None may overhang.
    return (
        tally.values[0] - (step or n_bins * width - tally.span) / 2 + width * np.arange(n_bins + 1)
    )


def _shares(column: Variable, edges: Floats) -> Floats:
    """The share of the observed values in each bin."""
    seen = ~np.isnan(column.values)
    powers, values = column.table.powers, column.values[seen]
    weights = np.ones(seen.sum()) if powers is None else powers[seen]
    drawn = weights * ~(column.recording.is_limited & column.recording.is_bounded(values))
    return np.histogram(values, edges, weights=drawn)[0] / weights.sum()


def _draw_curves(ax: Axes, column: Variable, fitted: Margin, band_name: str) -> list[Any]:
    grid, parts, band = fitted
    edges = _edges(column, 80)
    heights = _shares(column, edges) / np.diff(edges)
    keys: list[Any] = [ax.stairs(heights, edges, fill=True, color="#e3e5e9", label="data")]
    # On top, since it coincides with the line of any cluster that stands alone.
    total = parts.sum(axis=0)
    keys += ax.plot(grid, total, color=canvas.INK, linewidth=0.8, zorder=3, label="fitted")
    if band is not None:
        style: dict[str, Any] = {"color": canvas.ACCENT, "alpha": 0.25, "linewidth": 0}
        keys.append(ax.fill_between(grid, band[0], band[1], label=band_name, **style))
    for part, color in zip(parts, canvas.cluster_colors(len(parts)), strict=True):
        ax.plot(grid, np.where(part > 0.002 * part.max(), part, np.nan), color=color, linewidth=2.6)
    return keys


def _draw_bars(ax: Axes, column: Variable, fitted: Margin, band_name: str) -> list[Any]:
    grid, parts, band = fitted
    bottoms = parts.cumsum(axis=0) - parts
    for part, bottom, color in zip(parts, bottoms, canvas.cluster_colors(len(parts)), strict=True):
        ax.bar(grid, part, 0.8, bottom, color=color, linewidth=0)
    observed = _shares(column, np.append(grid, grid[-1] + 1) - 0.5)
    dots: dict[str, Any] = {"color": canvas.INK, "mfc": "white", "ms": 5, "zorder": 3}
    keys: list[Any] = [*ax.plot(grid, observed, "o", label="data", **dots)]
    if band is not None:
        keys.append(ax.vlines(grid, band[0], band[1], colors=canvas.INK, label=band_name))
    return keys
