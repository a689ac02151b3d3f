"""The profile plot of latent class analysis: each cluster's probability of each answer."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from bayesmix.data.recodings import level_name
from bayesmix.posterior.identify.identification import NOT_IDENTIFIED
from bayesmix.posterior.summarise.parameters import cluster_parameters, describe
from bayesmix.present.any_result import Clustering
from bayesmix.present.plots import canvas
from bayesmix.support.arrays import Floats

_MOST_POINTS, _MOST_ANSWERS = 72, 11
_INCHES_PER_POINT, _INCHES_PER_LETTER = 0.2, 0.075
_MARGINS, _WIDEST = 2.0, 13.0  # in inches; the first holds the axis and the legend
_DODGE = 0.35  # of the distance between two answers, shared out among the clusters


class Item(NamedTuple):
    name: str
    answers: list[Any]  # those that are drawn


def item_levels(fit: Clustering) -> dict[str, tuple[Any, ...]]:
    """Of the ordinal and the categorical columns."""
    ordinal = {name: each.levels for name, each in fit.schema.recordings.items() if each.levels}
    return ordinal | fit.schema.categorical


def has_only_items(fit: Clustering) -> bool:
    """And probabilities to show for them."""
    return fit.identified and len(item_levels(fit)) == len(fit.schema.columns)


def items_size(fit: Clustering, most: int) -> canvas.Size:
    items = _chosen(fit, most)
    width = _MARGINS + _INCHES_PER_POINT * _places(items)[-1][-1] + 0.3 * (fit.n_clusters > 16)
    bottom, top = _labels(items)
    lengths = (max(map(len, each), default=0) for each in (bottom, top))
    return float(np.clip(width, 7, _WIDEST)), 3.2 + _INCHES_PER_LETTER * sum(lengths)


def draw_items(fit: Clustering, most: int, ax: Axes | None) -> Axes:
    if not item_levels(fit):
        raise ValueError("This fit has no categorical or ordinal column, so it has no items.")
    if not fit.identified:
        raise ValueError(NOT_IDENTIFIED)
    items, probabilities = _chosen(fit, most), _probabilities(fit)
    panel, places = canvas.own_axes(ax, items_size(fit, most)), _places(items)
    names = [level_name(item.name, answer) for item in items for answer in item.answers]
    drawn = np.stack([probabilities[name] for name in names], axis=2)
    x, n = np.concatenate(places), fit.n_clusters
    # A line runs through an item's answers, and through neighbouring items that show only one.
    breaks = np.flatnonzero(np.diff(x) > 1) + 1
    for k, color in enumerate(canvas.cluster_colors(n)):
        found, own = describe(drawn[:, k], 0.95), x + _DODGE * ((k + 0.5) / n - 0.5)
        line = (np.insert(each, breaks, np.nan) for each in (own, found["mean"]))
        panel.plot(*line, "o-", color=color, markersize=3.5, linewidth=1.2, clip_on=False)
        if len(drawn) > 1:
            panel.vlines(own, found["lower"], found["upper"], color, linewidth=1, alpha=0.7)
    _mark(panel, items, places)
    canvas.side_legend(panel, canvas.cluster_keys(fit.cluster_names))
    levels = item_levels(fit)
    is_cut = any(len(levels[item.name]) > _MOST_ANSWERS for item in items)
    remarks = [
        f"the {len(items)} most relevant of {len(levels):,} items" * (len(items) < len(levels)),
        f"at most the {_MOST_ANSWERS} commonest answers" * is_cut,
    ]
    remark = "; ".join(filter(None, remarks))
    panel.set_xlabel(("answer" if _labels(items)[1] else "item") + f" ({remark})" * bool(remark))
    return panel


def _probabilities(fit: Clustering) -> dict[str, Floats]:
    """By the level's name, over (draw, cluster), in as many draws for each."""
    found = [p for p in cluster_parameters(fit._clusters, further=True) if p.name == "probability"]
    n_draws = min(len(each.values) for each in found)
    return {
        name: each.values[np.linspace(0, len(each.values) - 1, n_draws).astype(int), :, j]
        for each in found
        for j, name in enumerate(each.variables)
    }


def _chosen(fit: Clustering, most: int) -> list[Item]:
    """The most relevant that there is room for, in the table's order."""
    levels, chosen, room = item_levels(fit), {}, _MOST_POINTS
    for name in [name for name in fit.relevance.index if name in levels][:most]:
        answers = list(levels[name][1:] if len(levels[name]) == 2 else levels[name])
        if len(answers) > _MOST_ANSWERS:
            cells = fit.table.values[:, fit.schema.columns.index(name)]
            _, counts = np.unique(cells[~np.isnan(cells)], return_counts=True)
            commonest = np.argsort(-counts, kind="stable")[:_MOST_ANSWERS]
            answers = [answers[at] for at in np.sort(commonest)]
        if (room := room - len(answers) - (len(answers) > 1)) < 0:
            break
        chosen[name] = Item(name, answers)
    return [chosen[name] for name in levels if name in chosen]


def _places(items: list[Item]) -> list[Floats]:
    places, end, was_single = [], -2, False
    for item in items:
        is_single = len(item.answers) == 1
        start = end + (1 if is_single and was_single else 2)
        places.append(np.arange(start, start + len(item.answers), dtype=float))
        end, was_single = start + len(item.answers) - 1, is_single
    return places


def _labels(items: list[Item]) -> tuple[list[str], list[str]]:
    """Below and above the axes. Items of one answer each need only the first."""
    names = [canvas.shortened(item.name, 24) for item in items]
    answers = [canvas.shortened(answer, 14) for item in items for answer in item.answers]
    if len(answers) > len(names):
        return answers, names
    if _common_answer(items):
        return names, []
    return [canvas.shortened(level_name(item.name, item.answers[0]), 30) for item in items], []


def _common_answer(items: list[Item]) -> str:
    answers = {str(answer) for item in items for answer in item.answers}
    return canvas.shortened(answers.pop(), 14) if len(answers) == 1 else ""


def _mark(panel: Axes, items: list[Item], places: list[Floats]) -> None:
    (bottom, top), x = _labels(items), np.concatenate(places)
    panel.set(xlim=(-0.7, x[-1] + 0.7), ylim=(0, 1))
    inches = (panel.figure.bbox.width / panel.figure.dpi - _MARGINS) / (x[-1] + 1.4)

    def style(labels: list[str], ticks: Any) -> dict[str, Any]:
        room = inches * np.diff(ticks).min(initial=x[-1] + 1)
        is_crowded = _INCHES_PER_LETTER * (max(map(len, labels)) + 0.5) > room
        return {"rotation": 90 * is_crowded, "size": "small", **canvas.VERBATIM}

    panel.set_xticks(x, bottom, **style(bottom, x))
    if top:
        middles, above = [each.mean() for each in places], panel.secondary_xaxis("top")
        above.set_xticks(middles, top, **style(top, middles))
        above.tick_params(length=0)
        above.spines[:].set_visible(False)
        for each in places[::2]:
            panel.axvspan(each[0] - 0.5, each[-1] + 0.5, color=canvas.PALE, alpha=0.3, linewidth=0)
    answer = _common_answer(items)
    panel.set_ylabel("probability" + f' of "{answer}"' * bool(answer), **canvas.VERBATIM)
