"""How many clusters there are, and how the chains moved between counts."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes

from bayesmix.em import Selection
from bayesmix.posterior.fit import Fit
from bayesmix.posterior.mixtures import evenly_spaced
from bayesmix.present.any_result import as_bayesian
from bayesmix.present.plots import canvas
from bayesmix.support.panels import counted

_NEGLIGIBLE = 0.005
_TRACE_POINTS = 1200


def n_clusters(fit: Fit | Selection, *, prior: bool = True, ax: Axes | None = None) -> Axes:
    """Plot the posterior of the number of clusters beside its prior.

    With a prior on the number of components, that number's posterior is drawn too. Where the run
    supports no probabilities, the bars are called shares of the draws, and the title says why.

    Parameters
    ----------
    fit : Fit or Selection
        A selection gives the approximate posterior from its default criterion.
    prior : bool
        Whether to draw the prior, which is unknown for groups or under a user's own hyperprior.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    before = components = None
    measure = "probability"
    doubts: tuple[str, ...] = ()
    if isinstance(fit, Selection):
        after, name = fit.n_components_probs.fillna(0), "approximate\nposterior"
        if not fit._is_bracketed:
            name, measure = "counts tried", "share of the evidence"
            doubts = ("the best count is at an edge of those tried",)
    else:
        fit = as_bayesian(fit, "n_clusters")
        count, components = fit.diagnostics.count, fit.n_components_probs
        after, measure, doubts = count.shares, count.measure, count.doubts
        name = "draws" if doubts else "posterior"
        before = fit.n_clusters_prior if prior else None
    panel = canvas.own_axes(ax, (6, 3.4))
    shown = [series for series in (after, before, components) if series is not None]
    top = max(series.index[series >= _NEGLIGIBLE].max() if series.any() else 1 for series in shown)
    counts = pd.RangeIndex(1, max(top + 1, 4) + 1)
    width = 0.8 if before is None else 0.42

    def bars(series: pd.Series, shift: float, **style: Any) -> Any:
        return panel.bar(counts + shift, series.reindex(counts, fill_value=0), width, **style)

    keys = [bars(after, 0.0 if before is None else width / 2, color=canvas.ACCENT, label=name)]
    if before is not None:
        keys.append(bars(before, -width / 2, color=canvas.PALE, label="prior"))
    if components is not None:
        heights = components.reindex(counts, fill_value=0)
        label = f"{name} of K,\nwith empty\ncomponents"
        keys += panel.plot(counts, heights, ".-", color=canvas.INK, linewidth=0.8, label=label)
    panel.set(xlabel="number of clusters", ylabel=measure, xlim=(0.4, counts[-1] + 0.6))
    canvas.whole_ticks(panel.xaxis, 15)
    canvas.footnote(panel, [";\n".join(doubts)])
    canvas.side_legend(panel, keys)
    return panel


def n_clusters_trace(fit: Fit, *, ax: Axes | None = None) -> Axes:
    """Plot the number of clusters in each draw, chain after chain.

    Parameters
    ----------
    fit : Fit
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    counts = as_bayesian(fit, "n_clusters_trace")._clusters.draws.n_clusters
    panel = canvas.own_axes(ax, (7, 2.8))
    for chain, values in enumerate(counts):
        # Only the changes are drawn, so that no brief visit is lost to thinning.
        steps = np.append(np.flatnonzero(np.diff(values, prepend=-1)), len(values) - 1)
        style: dict[str, Any] = {"linewidth": 0.8, "rasterized": len(steps) > _TRACE_POINTS}
        at = chain * len(values) + steps
        panel.plot(at, values[steps], color=canvas.ACCENT, drawstyle="steps-post", **style)
    panel.set(ylabel="number of clusters", ylim=(max(counts.min() - 1.3, 0.5), counts.max() + 1.3))
    canvas.whole_ticks(panel.yaxis, 7)
    _mark_chains(panel, *counts.shape)
    return panel


def sizes_trace(fit: Fit, *, ax: Axes | None = None) -> Axes:
    """Plot the rows in each cluster, chain after chain.

    Clusters change places between draws, so a line follows the largest, the second largest and
    so on. Chains that agree show the same lines.

    Parameters
    ----------
    fit : Fit
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    draws = as_bayesian(fit, "sizes_trace")._clusters.draws
    panel = canvas.own_axes(ax, (7, 3.4))
    most = int(draws.n_clusters.max())
    points = _TRACE_POINTS * 6 // max(most, 6)
    kept = evenly_spaced(draws.n_draws, max(20, points // draws.n_chains))
    ranked = -np.sort(-draws.sizes[:, kept], axis=2)[..., :most]
    at = np.arange(draws.n_chains)[:, None] * draws.n_draws + np.append(kept, np.nan)
    ranked = np.pad(ranked, [(0, 0), (0, 1), (0, 0)]).reshape(at.size, most)
    lines = panel.plot(at.ravel(), ranked, linewidth=0.7)
    # A rank is not a cluster, so it does not take a cluster's colour.
    shades = colormaps["viridis"](np.linspace(0, 0.85**2, most) ** 0.5)
    for rank, line in enumerate(lines):
        line.set(color=shades[rank], label=str(rank + 1))
    panel.set(ylabel="rows in the cluster", ylim=(0, 1.06 * ranked.max()))
    canvas.whole_ticks(panel.yaxis, 6)
    _mark_chains(panel, draws.n_chains, draws.n_draws)
    canvas.side_legend(panel, lines[:: -(-most // 10)], "rank by size")
    return panel


def _mark_chains(ax: Axes, n_chains: int, n_draws: int) -> None:
    for chain in range(1, n_chains):
        ax.axvline(chain * n_draws - 0.5, color=canvas.PALE, linewidth=1, zorder=0)
    chains = np.arange(0, n_chains, -(-n_chains // 16))
    ax.set_xticks((chains + 0.5) * n_draws, map(str, chains))
    ax.tick_params(axis="x", length=0)
    ax.set(xlim=(-0.5, n_chains * n_draws), xlabel=f"chain ({counted(n_draws, 'draw')} each)")
