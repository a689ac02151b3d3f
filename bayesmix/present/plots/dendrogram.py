"""How components join into groups, and groups into fewer."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from bayesmix.posterior.fit import Fit
from bayesmix.posterior.identify.joining import HIGHEST_BAR, LOWEST_BAR
from bayesmix.present.any_result import as_bayesian
from bayesmix.present.plots import canvas

_FOOT = -0.12  # Components stand below zero, where many of them join.
_LINEAR_TO = 1.0


def tree(fit: Fit, *, ax: Axes | None = None) -> Axes:
    """Plot `fit.tree`: a central draw's components, joined at the height of their separation.

    Groups that join above the shaded band stand apart in every such draw, and those below it in
    none. A join is drawn no lower than the joins that it rests on.

    Parameters
    ----------
    fit : Fit
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    nodes = as_bayesian(fit, "tree").tree
    panel = canvas.own_axes(ax, (7.5, 4))
    palette = canvas.cluster_colors(fit.n_clusters)
    colors = [
        canvas.GREY if stray else canvas.INK if pd.isna(cluster) else palette[cluster]
        for cluster, stray in zip(nodes["cluster"], nodes["stray"], strict=True)
    ]
    # Two known classes are infinitely separate, and are drawn to join above all else.
    heights = nodes["separation"].replace(np.inf, np.nan)
    heights = heights.fillna(2 * heights.fillna(0).clip(HIGHEST_BAR).max())
    leaves = _leaves(nodes)
    x, y = np.zeros(len(nodes)), np.full(len(nodes), _FOOT)
    x[leaves] = range(len(leaves))
    for node, join in nodes.dropna(subset="left").iterrows():
        parts = [join["left"], join["right"]]
        # A group's stem stays over its own components, whatever strays it takes in.
        own = [part for part in parts if not nodes["stray"][part]] or parts
        x[node], y[node] = x[own].mean(), max(heights[node], *y[parts])
        for part in parts:
            style = {"color": colors[part], "linestyle": ":" if nodes["stray"][part] else "-"}
            panel.plot(x[[part, part, node]], y[[part, node, node]], linewidth=1.6, **style)
    panel.scatter(x[leaves], y[leaves], c=[colors[leaf] for leaf in leaves], s=24, zorder=3)

    band = panel.axhspan(LOWEST_BAR, HIGHEST_BAR, color=canvas.PALE, alpha=0.6, linewidth=0)
    band.set_label("where groups\nbegin to part")
    top = 1.3 * max(y.max(), HIGHEST_BAR)
    panel.set_yscale("symlog", linthresh=_LINEAR_TO, linscale=1.5)
    powers = 10.0 ** np.arange(1, np.log10(top), max(np.log10(top) // 4, 1))
    powers = np.array([2, 5, 10, 20]) if top < 30 else powers
    ticks = [tick for tick in (0, 0.25, 0.5, 1, *powers) if tick < top]
    panel.set_yticks(ticks, [f"{tick:g}" for tick in ticks])
    panel.set(ylim=(1.5 * _FOOT, top), xlim=(-0.6, len(leaves) - 0.4))
    panel.set(xlabel="rows in each component", ylabel="separation")
    canvas.name_ticks(panel.xaxis, (f"{rows:,}" for rows in nodes["rows"][leaves]), 40, room=70)
    stray = Line2D([], [], color=canvas.GREY, marker="o", linestyle=":", label="stray")
    keys = [*canvas.cluster_keys(fit.cluster_names), *[stray] * bool(nodes["stray"].any()), band]
    canvas.side_legend(panel, keys)
    return panel


def _leaves(nodes: pd.DataFrame) -> list[int]:
    """In an order in which no branches cross, with the lower clusters to the left."""
    below: list[list[int]] = []
    for node, (left, right) in enumerate(zip(nodes["left"], nodes["right"], strict=True)):
        halves = [[node]] if pd.isna(left) else sorted([below[left], below[right]], key=min)
        below.append([leaf for half in halves for leaf in half])
    return below[-1]
