"""The rows, in their clusters' colours."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.lines import Line2D

from bayesmix.present.any_result import Clustering, Result, as_clustering
from bayesmix.present.plots import canvas, histograms, lines
from bayesmix.present.plots.directions import FEW_COLUMNS, Plane
from bayesmix.present.plots.ranking import telling_variables
from bayesmix.present.plots.regions import MASSES, Regions
from bayesmix.present.plots.variables import Variable, drawn_rows, named
from bayesmix.support.arrays import Integers
from bayesmix.support.panels import counted

UNSURE = 0.2
DEFAULT_PAIRS = 4
_MOST_PAIRS = 12


def clusters(
    fit: Result,
    x: Any = None,
    y: Any = None,
    *,
    project: bool | None = None,
    regions: str | None = "auto",
    uncertainty: bool = True,
    max_rows: int = 3000,
    ax: Axes | None = None,
) -> Axes:
    """Plot the rows on two variables, with the regions that hold 50% and 95% of each cluster.

    With a single variable in the fit, this is `density`, and for a mixture of regressions
    `regressions`, unless `y` is given.

    Parameters
    ----------
    fit : Fit, EMFit or Selection
    x, y : column name, optional
        By default, the pair that keeps the clusters furthest apart.
    project : bool, optional
        Whether to draw the two weighted sums of the measurements that part the clusters best, in
        place of two columns. By default, if there are more than six and `x` and `y` are not given.
    regions : {"auto", "ellipses", "contours", None}
        "auto" draws density contours for a mixture of mixtures, and otherwise ellipses.
    uncertainty : bool
        Whether to ring the rows whose label has a probability under 80%.
    max_rows : int
        A larger table is drawn as a sample.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    fit = as_clustering(fit)
    if fit._is_regression and fit.identified and y is None:
        return lines.regressions(fit, x, max_rows=max_rows, ax=ax)
    across: Variable
    up: Variable
    if is_projected(fit, project, x, y):
        across, up = (best := Plane(fit)).directions()
        outlines = best.regions([across.name, up.name], regions)
    elif len(names := plane(fit, x, y)) == 1:
        return histograms.density(fit, names[0], ax=ax)
    else:
        across, up = (Variable(fit, name) for name in names)
        outlines = Regions.of(fit, names, regions)
    rows = drawn_rows(fit, max_rows)
    panel = canvas.own_axes(ax, (7, 4.8))
    keys = canvas.cluster_keys(fit.cluster_names)
    size = _scatter(panel, fit, across, up, rows, 1)
    unsure = (fit.uncertainty.to_numpy()[rows] > UNSURE) & uncertainty
    if unsure.any():
        points = across.coordinates(rows)[unsure], up.coordinates(rows)[unsure]
        ring: dict[str, Any] = {"color": canvas.INK, "mfc": "none", "mew": max(0.3, size / 30)}
        label = f"under {1 - UNSURE:.0%} sure"
        keys += panel.plot(*points, "o", ms=1.3 * size**0.5, label=label, zorder=3, **ring)
    if outlines and outlines.draw(panel, across.name, up.name):
        keys.append(Line2D([], [], color=canvas.GREY, label="50% and 95%"))
    across.mark(panel, "x")
    up.mark(panel, "y")
    _number_clusters(panel, fit, across, up, rows)
    canvas.side_legend(panel, keys)
    canvas.footnote(panel, _omissions(fit, [across, up], rows))
    return panel


def pairs(
    fit: Result,
    variables: Any = None,
    *,
    regions: str | None = "auto",
    max_rows: int = 1500,
    axes: Any = None,
) -> np.ndarray:
    """Plot each pair of variables, with a histogram of each on the diagonal.

    Parameters
    ----------
    fit : Fit, EMFit or Selection
    variables : sequence of column names, optional
        At most 12. By default, the four that keep the clusters furthest apart, or as many as
        `axes` has rows.
    regions, max_rows
        As in `clusters`. The regions hold 95%.
    axes : square array of matplotlib.axes.Axes, optional

    Returns
    -------
    numpy.ndarray of matplotlib.axes.Axes
    """
    fit = as_clustering(fit)
    count = DEFAULT_PAIRS if axes is None else round(np.size(axes) ** 0.5)
    names = named(fit, variables, "variables") or telling_variables(fit, count)
    n = len(names)
    if n > _MOST_PAIRS:
        raise ValueError(f"pairs draws at most {_MOST_PAIRS} variables, not {n}. Try profiles.")
    outlines, rows = Regions.of(fit, names, regions), drawn_rows(fit, max_rows)
    columns = [Variable(fit, name) for name in names]
    grid = canvas.own_axes(axes, (2.4 + 1.6 * n, 1.6 + 1.6 * n), (n, n))
    for (i, j), ax in np.ndenumerate(grid):
        if j > i:
            ax.set_axis_off()
            continue
        if i == j:
            histograms.stacked_histogram(ax, fit, columns[j])
        else:
            _scatter(ax, fit, columns[j], columns[i], rows, 0.45)
            if outlines:
                outlines.draw(ax, names[j], names[i], MASSES[-1:])
            columns[i].mark(ax, "y", small=True)
        columns[j].mark(ax, "x", small=True)
        _keep_outer_labels(ax, bottom=i == n - 1, left=j == 0 and i > 0)
    grid[0, 0].set_ylabel("rows")
    _legend_in_corner(grid, canvas.cluster_keys(fit.cluster_names))
    canvas.footnote(grid[0, -1], _omissions(fit, columns, rows))
    return grid


def is_projected(
    fit: Clustering, project: bool | None = None, x: Any = None, y: Any = None
) -> bool:
    """Whether `clusters` draws directions, and not columns."""
    is_named, needed = x is not None or y is not None, Plane.obstacle(fit)
    if project is None:
        return len(fit.schema.continuous) > FEW_COLUMNS and not is_named and not needed
    if project and (is_named or needed):
        raise ValueError(f"project=True needs {needed or 'x and y to be left out'}.")
    return bool(project)


def plane(fit: Clustering, x: Any, y: Any) -> list[str]:
    """The two variables to plot on, or the only one."""
    given = [*named(fit, x, "x"), *named(fit, y, "y")]
    if len(given) > 2 or len(set(given)) < len(given):
        raise ValueError("x and y must name one column each, and not the same one.")
    names = telling_variables(fit, 2, tuple(given))
    return names[::-1] if x is None and y is not None else names


def _scatter(
    ax: Axes, fit: Clustering, across: Variable, up: Variable, rows: Integers, scale: float
) -> float:
    size = scale * float(np.clip(400 / np.sqrt(len(rows)), 6, 26))
    colors = to_rgba_array(canvas.cluster_colors(fit.n_clusters), 0.75)[fit.labels.to_numpy()[rows]]
    points = across.coordinates(rows), up.coordinates(rows)
    ax.scatter(*points, size, colors, linewidths=0, rasterized=len(rows) > 500)
    return size


def _number_clusters(
    ax: Axes, fit: Clustering, across: Variable, up: Variable, rows: Integers
) -> None:
    """Past a handful of clusters, colour alone does not tell them apart."""
    if fit.n_clusters <= 6:
        return
    points = np.column_stack([across.places[rows], up.places[rows]])
    complete, labels = ~np.isnan(points).any(axis=1), fit.labels.to_numpy()[rows]
    low, high = np.array([across.limits, up.limits]).T
    taken = np.empty((0, 2))
    for k in np.unique(labels[complete]):
        centre = np.median(points[complete & (labels == k)], axis=0)
        at = (centre - low) / (high - low)
        if 0 < at.min() <= at.max() < 1 and (np.abs(taken - at).max(axis=1) > 0.055).all():
            taken = np.vstack([taken, at])
            box = {"boxstyle": "round,pad=0.12", "fc": "white", "ec": "none", "alpha": 0.9}
            style: dict[str, Any] = {"ha": "center", "va": "center", "size": "small", "bbox": box}
            ax.text(centre[0], centre[1], str(k), weight="bold", zorder=4, **style)


def _omissions(fit: Clustering, columns: list[Variable], rows: Integers) -> list[str]:
    total = fit.table.total_weight
    missing = int(np.any([np.isnan(column.places) for column in columns], axis=0).sum())
    beyond = int(np.any([column.beyond() for column in columns], axis=0).sum())
    return [
        f"{len(rows):,} of {total:,} rows" * (len(rows) < total),
        f"{counted(missing, 'incomplete row')} hidden" * bool(missing),
        f"{counted(beyond, 'row')} beyond the axes" * bool(beyond),
    ]


def _keep_outer_labels(ax: Axes, bottom: bool, left: bool) -> None:
    ax.tick_params(labelsize="small", labelbottom=bottom, labelleft=left)
    for axis, outer in ((ax.xaxis, bottom), (ax.yaxis, left)):
        if not outer:
            axis.label.set_text("")


def _legend_in_corner(grid: np.ndarray, keys: list[Any]) -> None:
    if len(grid) == 1:
        canvas.side_legend(grid[0, 0], keys)
        return
    legend = grid[0, -1].legend(
        handles=keys,
        loc="upper right",
        ncols=-(-len(keys) // (8 if len(grid) < 4 else 16)),
        frameon=False,
        fontsize="small",
        columnspacing=0.4,
        handletextpad=0.2,
    )
    canvas.keep_verbatim(legend).set_in_layout(False)
