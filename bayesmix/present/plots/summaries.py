"""Which variables matter, what each cluster looks like, and which rows go together."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array

from bayesmix.data.recodings import level_name
from bayesmix.data.screening.tally import Tally
from bayesmix.posterior.fit import Fit
from bayesmix.posterior.identify.label_free import some_rows
from bayesmix.present.any_result import Clustering, Result, as_bayesian, as_clustering
from bayesmix.present.plots import canvas
from bayesmix.present.plots.items import draw_items, has_only_items
from bayesmix.present.plots.variables import Variable
from bayesmix.support.arguments import whole_number
from bayesmix.support.arrays import Floats
from bayesmix.support.wording import to_precision

MOST_VARIABLES = 30
_MOST_LEVELS = 6
_MOST_WRITTEN = 13
_MOST_LETTERS = 8
_REACH = 2.0


def relevance(fit: Result, *, max_variables: int = MOST_VARIABLES, ax: Axes | None = None) -> Axes:
    """Plot the share of each variable's variance that lies between clusters, with 95% intervals.

    Parameters
    ----------
    fit : Fit, EMFit or Selection
        An EM fit has no intervals.
    max_variables : int
        How many of the most relevant to draw.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    scores = as_clustering(fit).relevance
    shown = scores.head(whole_number("max_variables", max_variables, 1))
    panel = canvas.own_axes(ax, (6, list_height(len(shown))))
    rows = np.arange(len(shown))
    panel.barh(rows, shown["score"], 0.7, color=canvas.ACCENT, alpha=0.75)
    if "lower" in shown:
        panel.hlines(rows, shown["lower"], shown["upper"], color=canvas.INK)
    canvas.name_ticks(panel.yaxis, shown.index, len(shown))
    panel.set(xlim=(0, 1), ylim=(len(shown) - 0.4, -0.6))
    panel.set_xlabel("share of variance between clusters")
    if not shown["score"].any():
        panel.text(0.5, (len(shown) - 1) / 2, "There is one cluster.", ha="center", va="center")
    canvas.footnote(
        panel, [f"the top {len(shown)} of {len(scores):,}" * (len(shown) < len(scores))]
    )
    return panel


def profiles(
    fit: Result,
    *,
    items: bool | None = None,
    max_variables: int = MOST_VARIABLES,
    ax: Axes | None = None,
) -> Axes:
    """Plot what each cluster looks like: its averages, or its probability of each answer.

    The averages weigh the rows by their memberships. Their colour is the distance from the overall
    average, in standard deviations.

    Parameters
    ----------
    fit : Fit, EMFit or Selection
    items : bool, optional
        Whether to draw the answers to the categorical and ordinal columns, as a line for each
        cluster with 95% intervals. By default, if there are no other columns.
    max_variables : int
        How many to draw, most relevant first. Among averages, a category counts for up to six.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    fit = as_clustering(fit)
    most = whole_number("max_variables", max_variables, 1)
    if has_only_items(fit) if items is None else items:
        return draw_items(fit, most, ax)
    lines = [line for _, line in zip(range(most), _profile_lines(fit), strict=False)]
    names, texts, scores = (np.array(part) for part in zip(*lines, strict=True))
    panel = canvas.own_axes(ax, profile_size(fit, most))
    image = panel.imshow(
        scores, "RdBu_r", vmin=-_REACH, vmax=_REACH, aspect="auto", interpolation="none"
    )
    if fit.n_clusters <= _MOST_WRITTEN:
        canvas.annotate_cells(panel, texts, np.abs(scores) > 0.6 * _REACH)
    canvas.name_ticks(panel.yaxis, names, len(names))
    canvas.name_ticks(
        panel.xaxis,
        canvas.cluster_tags(fit.cluster_names),
        25,
        room=100 - 70 * bool(fit.table.known),
    )
    panel.set_xlabel("cluster")
    panel.tick_params(length=0)
    panel.spines[:].set_visible(False)
    bar = panel.figure.colorbar(image, ax=panel, ticks=[-_REACH, 0, _REACH], aspect=3 + len(names))
    bar.set_label("SDs from\nthe average", size="small")
    n_lines = _count_lines(fit)
    canvas.footnote(panel, [f"the top {most} of {n_lines:,}" * (most < n_lines)])
    return panel


def co_clustering(fit: Fit, *, max_rows: int = 400, ax: Axes | None = None) -> Axes:
    """Plot the probability that two rows share a cluster, with the rows in order of their labels.

    Parameters
    ----------
    fit : Fit
    max_rows : int
        A larger table is drawn as a sample.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    fit = as_bayesian(fit, "co_clustering")
    matrix = fit.co_clustering(whole_number("max_rows", max_rows, 1)).to_numpy()
    n, total = len(matrix), len(fit.labels)
    rows = some_rows(total, max_rows)
    labels = fit.labels.to_numpy()[rows]
    order = np.lexsort([fit.uncertainty.to_numpy()[rows], labels])
    panel = canvas.own_axes(ax, (5.8, 4.8))
    image = panel.imshow(matrix[np.ix_(order, order)], "Greys", vmin=0, vmax=1, extent=(0, n, n, 0))
    strip, edge = to_rgba_array(canvas.cluster_colors(fit.n_clusters))[labels[order]], n / 30
    panel.imshow(strip[None], extent=(0, n, n + edge, n), interpolation="none")
    panel.imshow(strip[:, None], extent=(-edge, 0, n, 0), interpolation="none")
    sizes = np.bincount(labels)
    middles = sizes.cumsum() - sizes / 2
    named: list[int] = []
    for k in np.flatnonzero(sizes).tolist():
        if not named or middles[k] - middles[named[-1]] >= n / 18:
            named.append(k)
    for axis in (panel.xaxis, panel.yaxis):
        axis.set_ticks(middles[named], map(str, named), size="small")
        axis.set_label_text("rows, by cluster")
    panel.set(xlim=(-edge, n), ylim=(n + edge, 0))
    panel.tick_params(length=0)
    panel.spines[:].set_visible(False)
    panel.figure.colorbar(image, ax=panel, shrink=0.8, label="probability of sharing a cluster")
    canvas.footnote(panel, [f"{n:,} of {total:,} rows" * (n < total)])
    return panel


def list_height(n_lines: int) -> float:
    """The height in inches of a plot with a line of text for each item."""
    return 1.1 + 0.24 * n_lines


def profile_size(fit: Clustering, most: int = MOST_VARIABLES) -> canvas.Size:
    longest = min(
        28, max(len(name) + 2 for part in fit._clusters.draws.parts for name in part.features)
    )
    width = 1.8 + 0.085 * longest + 0.7 * max(fit.n_clusters, 3)
    return min(width, 10), 0.2 + list_height(min(_count_lines(fit), most))


def _count_lines(fit: Clustering) -> int:
    spans = (span for part in fit._clusters.draws.parts for span in part.spans)
    return sum(min(span.stop - span.start, _MOST_LEVELS) for span in spans)


def _brief(mean: float, spread: float) -> str:
    text = to_precision(mean, spread / 2)
    return text if len(text) <= _MOST_LETTERS else f"{mean:.2g}"


def _profile_lines(fit: Clustering) -> Iterator[tuple[str, list[str], Floats]]:
    """For each line its name, and each cluster's average as text and as a standard score."""
    membership, weights = fit.membership.to_numpy(), fit.table.row_weights
    for name in fit.relevance.index:
        column = Variable(fit, name)
        seen = np.where(np.isnan(column.values), 0.0, weights)
        mass = seen @ membership
        mass[mass < 1e-6] = np.nan
        if not column.part.levels(column.column):
            yield name, *_averages(column, seen[:, None] * membership / mass)
            continue
        tally = column.tally
        for at in np.sort(np.argsort(-tally.counts, kind="stable")[:_MOST_LEVELS]):
            code, overall = tally.values[at], tally.counts[at] / tally.total
            shares = (seen * (column.values == code)) @ membership / mass
            texts = ["" if np.isnan(share) else f"{share:.0%}" for share in shares]
            scores = (shares - overall) / np.sqrt(overall * (1 - overall))
            yield level_name(name, column.levels[int(code)]), texts, scores


def _averages(column: Variable, shares: Floats) -> tuple[list[str], Floats]:
    """`shares` lie over (row, cluster). An angle's average is its mean direction."""
    recording, numbers = column.recording, np.nan_to_num(column.numbers)
    tally = Tally.of(column.numbers, column.table.weights) if recording.levels else column.tally
    means, (centre, variance) = numbers @ shares, tally.moments()
    offsets = means - centre
    if recording.period:
        radians = 2 * np.pi / recording.period
        points = np.exp(1j * radians * numbers) @ shares
        overall = np.exp(1j * radians * tally.values) @ tally.counts
        means, offsets = recording.record(np.angle(points) / radians), np.angle(points / overall)
        variance = tally.counts @ np.angle(np.exp(1j * radians * tally.values) / overall) ** 2
        variance /= tally.total
    spread = np.sqrt(variance) or 1
    unit = spread / radians if recording.period else spread
    return [_brief(mean, unit) for mean in means], offsets / spread
