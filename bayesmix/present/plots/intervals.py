"""A table of estimates, with its intervals."""

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from bayesmix.posterior.after.effects import INTERCEPT
from bayesmix.posterior.after.estimates import About
from bayesmix.present.plots import canvas
from bayesmix.present.plots.summaries import list_height

_MOST_LINES = 120


def estimates(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Plot estimates and their intervals, in their clusters' colours.

    Parameters
    ----------
    table : pandas.DataFrame
        From `membership_effects`, `outcome_means` or `proportions`, or some of its rows. Intercepts
        are left out, unless there is nothing else.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    about, (lines, n_lines) = About.of(table), _lines(table)
    panel = canvas.own_axes(ax, estimates_size(table))
    places, names = pd.factorize(lines["name"])
    clusters, ranks = np.unique(lines["cluster"], return_inverse=True)
    is_grouped = table.index.names != ["cluster"]
    heights = places + is_grouped * 0.7 * (ranks - (len(clusters) - 1) / 2) / len(clusters)
    palette = [*canvas.cluster_colors(clusters.max() + 1), canvas.ACCENT]
    colors = [palette[k] for k in lines["cluster"]]
    if about.is_contrast:
        panel.axvline(0, color=canvas.GREY, lw=0.8)
    for place in range(1, len(names), 2) if is_grouped and len(clusters) > 1 else ():
        panel.axhspan(place - 0.5, place + 0.5, color=canvas.PALE, alpha=0.3, lw=0)
    panel.hlines(heights, lines["lower"], lines["upper"], colors, lw=1.8)
    panel.scatter(lines["mean"], heights, 26, colors, zorder=3)
    canvas.name_ticks(panel.yaxis, names, len(names))
    panel.set_ylim(len(names) - 0.5, -0.5)
    panel.set_xlabel(canvas.shortened(about.quantity, 70), **canvas.VERBATIM)
    if is_grouped and clusters[0] >= 0:
        keys = _keys(table)
        canvas.side_legend(panel, [keys[k] for k in clusters])
    some = f"the first {len(lines)} of {n_lines:,}" * (len(lines) < n_lines)
    canvas.footnote(panel, [f"{100 * about.probability:g}% intervals", some])
    return panel


def estimates_size(table: pd.DataFrame) -> canvas.Size:
    lines = _lines(table)[0]
    return 7, 0.2 + list_height(max(lines["name"].nunique(), 2, round(0.7 * len(lines))))


def _keys(table: pd.DataFrame) -> list[Artist]:
    return canvas.cluster_keys(About.of(table).cluster_names)


def _lines(table: pd.DataFrame) -> tuple[pd.DataFrame, int]:
    """Those to draw, with a `name` and a `cluster` (-1 if unknown), and the number of all."""
    levels, keys = table.index.to_frame(index=False), _keys(table)
    clusters = levels.pop("cluster") if "cluster" in levels else pd.Series(-1, levels.index)
    names = (
        levels.iloc[:, 0].astype(str)
        if levels.shape[1]
        else clusters.map(lambda k: keys[k].get_label())
    )
    lines = table.reset_index(drop=True).assign(name=names, cluster=clusters)
    if "covariate" in levels and (names != INTERCEPT).any():
        lines = lines[names != INTERCEPT]
    by_name = lines.iloc[pd.factorize(lines["name"])[0].argsort(kind="stable")]
    return by_name.head(_MOST_LINES), len(lines)
