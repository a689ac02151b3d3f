"""A mixture of regressions: its lines among the rows, and its coefficients."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array

from bayesmix.posterior.summarise.parameters import cluster_parameters, describe
from bayesmix.present.any_result import Clustering, Result, as_clustering
from bayesmix.present.plots import canvas
from bayesmix.present.plots.variables import Variable, drawn_rows, named
from bayesmix.support.arrays import Floats
from bayesmix.support.panels import counted

_GRID, _DRAWS = 50, 400
_MOST_PANELS, _PANELS_ACROSS = 12, 4


def regressions(
    fit: Result,
    x: Any = None,
    *,
    probability: float = 0.95,
    max_rows: int = 3000,
    ax: Axes | None = None,
) -> Axes:
    """Plot the response against one predictor, with each cluster's line and its credible band.

    Other predictors are held at their means, and each row is moved there along its cluster's line.

    Parameters
    ----------
    fit : Fit, EMFit or Selection
        Of a mixture of regressions. An EM fit has no bands.
    x : column name, optional
        By default, the predictor whose slopes differ most.
    probability : float
        Of the band, at each point.
    max_rows : int
        A larger table is drawn as a sample.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    fit = _as_regressions(fit, "regressions")
    up, across = Variable(fit, fit.schema.columns[0]), _predictor(fit, x)
    clusters, family = fit._identified_clusters.thinned(_DRAWS), up.part.family
    lines, own = family.to_centred(up.part.cluster_means(clusters)), up.part.spans[across.column]

    rows = drawn_rows(fit, max_rows)
    labels, others = fit.labels.to_numpy()[rows], family.centred(fit.table.values[rows])
    others[:, own] = others[:, 0] = 0
    heights = up.values[rows] - (lines.mean(axis=0)[labels] * others).sum(axis=1)
    panel, palette = canvas.own_axes(ax, (7, 4.8)), canvas.cluster_colors(fit.n_clusters)
    size, colors = np.clip(400 / np.sqrt(len(rows)), 6, 26), to_rgba_array(palette, 0.6)[labels]
    panel.scatter(across.coordinates(rows), heights, size, colors, linewidths=0, rasterized=True)

    grid = np.arange(len(across.levels)) if across.levels else np.linspace(*across.limits, _GRID)
    terms = family.centred(np.tile(grid[:, None], len(family.columns)))[:, own]
    fitted = family.centres[0] + lines[..., :1] + lines[..., own] @ terms.T
    for k, color in enumerate(palette):
        band = describe(fitted[:, k], probability)
        panel.plot(grid, band["mean"], color=color, linewidth=2, marker="s" * bool(across.levels))
        panel.fill_between(grid, band["lower"], band["upper"], color=color, alpha=0.25, linewidth=0)
    across.mark(panel, "x")
    up.mark(panel, "y")
    canvas.side_legend(panel, canvas.cluster_keys(fit.cluster_names))
    total, hidden = fit.table.total_weight, np.isnan(fit.table.values).any(axis=1).sum()
    remarks = [
        "other predictors at their means" * (len(family.columns) > 2),
        f"{len(rows):,} of {total:,} rows" * (len(rows) < total),
        f"{counted(hidden, 'incomplete row')} hidden" * bool(hidden),
    ]
    canvas.footnote(panel, remarks)
    return panel


def coefficients(fit: Result, *, probability: float = 0.95, axes: Any = None) -> np.ndarray:
    """Plot each cluster's coefficients and noise with their intervals, in the data's units.

    There is a panel for each of up to eleven terms, those that differ most, and one for the noise.

    Parameters
    ----------
    fit : Fit, EMFit or Selection
        Of a mixture of regressions. An EM fit has no intervals.
    probability : float
    axes : array of matplotlib.axes.Axes, optional
        In rows of up to four.

    Returns
    -------
    numpy.ndarray of matplotlib.axes.Axes
    """
    fit = _as_regressions(fit, "coefficients")
    shown, at = _shown_parameters(fit), np.arange(fit.n_clusters)
    grid = canvas.own_axes(axes, *coefficient_panels(fit))
    palette = canvas.cluster_colors(fit.n_clusters)
    for panel, (name, values) in zip(grid.flat, shown, strict=False):
        found = describe(values, probability)
        panel.hlines(at, found["lower"], found["upper"], colors=palette)
        panel.scatter(found["mean"], at, c=palette, zorder=3)
        canvas.number_axis(panel.xaxis, canvas.shortened(name, 22), panel.get_xlim(), 3)
        panel.set(ylim=(fit.n_clusters - 0.5, -0.5), yticks=[])
    for panel in grid[:, 0]:
        canvas.name_ticks(panel.yaxis, fit.cluster_names)
    for panel in grid.flat[len(shown) :]:
        panel.set_axis_off()
    return grid


def coefficient_panels(fit: Clustering) -> tuple[canvas.Size, tuple[int, int]]:
    """The size and the shape of the grid that `coefficients` draws on."""
    count = min(len(fit._clusters.draws.parts[0].features) + 1, _MOST_PANELS)
    down, across = -(-count // _PANELS_ACROSS), min(count, _PANELS_ACROSS)
    return (1 + 1.9 * across, down * (0.9 + 0.25 * fit.n_clusters)), (down, across)


def _shown_parameters(fit: Clustering) -> list[tuple[str, Floats]]:
    """Each with its draws by cluster."""
    clusters = fit._identified_clusters
    _, terms, noise = cluster_parameters(clusters, further=True)
    differences = clusters.draws.parts[0].locations(clusters).mean(axis=0).std(axis=0)
    chosen = np.sort(np.argsort(-differences, kind="stable")[: _MOST_PANELS - 1])
    shown = [(terms.variables[j], terms.values[..., j]) for j in chosen]
    return [*shown, (noise.name, noise.values[..., 0])]


def _predictor(fit: Clustering, x: Any) -> Variable:
    response = fit.schema.columns[0]
    if names := named(fit, x, "x"):
        if len(names) > 1 or names == [response]:
            raise ValueError(f"x must name one of the predictors, not {x!r}.")
        return Variable(fit, names[0])
    ranked = (Variable(fit, name) for name in fit.relevance.index if name != response)
    return min(ranked, key=lambda variable: bool(variable.levels))


def _as_regressions(result: Result, purpose: str) -> Clustering:
    fit = as_clustering(result)
    if not fit._is_regression:
        raise ValueError(f"{purpose} needs the fit of a mixture of regressions.")
    return fit
