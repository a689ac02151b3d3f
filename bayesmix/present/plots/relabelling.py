"""The components' draws as points, which is where relabelling works."""

from typing import Any

import numpy as np
from matplotlib.colors import to_rgba_array

from bayesmix.posterior.fit import Fit
from bayesmix.posterior.mixtures import Mixtures, filled_components
from bayesmix.present.any_result import as_bayesian
from bayesmix.present.plots import canvas
from bayesmix.present.plots.scatter import plane
from bayesmix.present.plots.variables import Variable
from bayesmix.support.arrays import Floats

_POINTS = 3000


def point_process(fit: Fit, x: Any = None, y: Any = None, *, axes: Any = None) -> np.ndarray:
    """Plot the drawn parameters of the components, before and after relabelling.

    Each draw with `fit.n_clusters` clusters gives a point for each. Clear clouds mean that the
    clusters can be identified.

    Parameters
    ----------
    fit : Fit
    x, y : column name, optional
        An axis shows the column's mean in a component, or the probability of its most telling
        level. With a single variable, the other axis is its spread or the weight.
    axes : two matplotlib.axes.Axes, optional

    Returns
    -------
    numpy.ndarray of matplotlib.axes.Axes
    """
    fit = as_bayesian(fit, "point_process")
    columns = [Variable(fit, name) for name in plane(fit, x, y)]
    n_draws = max(20, _POINTS // fit.n_clusters)
    count = fit.n_clusters_probs.idxmax() if fit._clusters.is_consensus else fit.n_clusters
    raw = filled_components(fit._clusters.draws, int(count)).thinned(n_draws)
    names, points = _coordinates(raw, raw, columns)
    before, after = panels = canvas.own_axes(axes, (9, 4), (2,))
    style: dict[str, Any] = {"s": 5, "linewidths": 0, "rasterized": True}
    before.scatter(*points, color=canvas.GREY, alpha=0.4, **style)
    if fit.identified:
        relabelled = fit._clusters.thinned(n_draws)
        colors = to_rgba_array(canvas.cluster_colors(fit.n_clusters), 0.5)
        colors = np.tile(colors, (len(relabelled), 1))
        after.scatter(*_coordinates(relabelled, raw, columns)[1], c=colors, **style)
        canvas.side_legend(after, canvas.cluster_keys(fit.cluster_names))
    else:
        message = "The clusters are\nnot identified."
        after.text(0.5, 0.5, message, ha="center", va="center", transform=after.transAxes)
    before.set_title("before relabelling", size="medium")
    after.set_title(f"after ({fit.non_permutation_rate:.0%} of draws discarded)", size="medium")
    limits = [_limits(values, raw.n_clusters, raw.sizes.ravel()) for values in points]
    for ax in panels:
        ax.set(xlim=limits[0], ylim=limits[1])
        canvas.number_axis(ax.xaxis, names[0], limits[0], 4)
        canvas.number_axis(ax.yaxis, names[1], limits[1], 6)
    after.set_ylabel("")
    after.tick_params(labelleft=False)
    return panels


def _coordinates(
    mixtures: Mixtures, reference: Mixtures, columns: list[Variable]
) -> tuple[list[str], list[Floats]]:
    found = [_parameter(mixtures, reference, column) for column in columns]
    if len(found) == 1 and columns[0].is_continuous:
        variances = columns[0].part.cluster_variances(mixtures)
        found.append(("spread", np.sqrt(variances[..., 0])))
    elif len(found) == 1:
        found.append(("weight", mixtures.weights))
    return [name for name, _ in found], [values.ravel() for _, values in found]


def _parameter(mixtures: Mixtures, reference: Mixtures, column: Variable) -> tuple[str, Floats]:
    name, part = canvas.shortened(column.name, 22), column.part
    span = part.spans[column.column]
    means = mixtures.average(part.some_means(mixtures, span), part.features[span])
    if column.recording.period:
        means = part.cluster_means(mixtures)[..., span]
    if not (part.levels(column.column) or column.fit._is_regression):
        return f"{part.mean_name} of {name}", means[..., 0]
    level = part.cluster_means(reference)[..., span].var(axis=(0, 1)).argmax()
    form, longest = ("P({})", 38) if part.is_discrete else ("{}", 22)
    return form.format(canvas.shortened(part.features[span][level], longest)), means[..., level]


def _limits(values: Floats, n_clusters: int, sizes: np.ndarray) -> tuple[float, float]:
    """Without the draws of a lone row's component, or the few wildest of the rest."""
    tail = 0.01 / n_clusters
    low, high = np.quantile(values[sizes >= min(2, sizes.max())], [tail, 1 - tail])
    margin = 0.1 * (high - low) or 0.5
    return low - margin, high + margin
