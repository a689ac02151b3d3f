"""Axes, colours, legends and labels that all the plots share."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import hsv_to_rgb, to_hex
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

Size = tuple[float, float]

INK, GREY, PALE, ACCENT = "#222222", "#8a8f98", "#d5d8dd", "#3d5a80"
# Text properties under which a name such as $x^$ is drawn as it is written.
VERBATIM: dict[str, Any] = {"parse_math": False, "usetex": False}

# The first six are Okabe and Ito's, which colour-blind readers can tell apart.
_PALETTE = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9"),
    *("#6a3d9a", "#a6bd2a", "#8c510a", "#e7298a", "#1b2a6b", "#35d0ba"),
)
_GOLDEN_RATIO = 0.618034
_LEGEND_ROWS = 16


def cluster_colors(n_clusters: int) -> list[str]:
    """The colours of clusters 0, 1, ..., which do not depend on how many there are."""
    later = [
        to_hex(tuple(hsv_to_rgb([k * _GOLDEN_RATIO % 1, 0.45 + 0.2 * (k % 3), 0.9 - k % 2 / 3])))
        for k in range(len(_PALETTE), n_clusters)
    ]
    return [*_PALETTE[:n_clusters], *later]


def own_axes(given: Any, size: Size, shape: tuple[int, ...] = ()) -> Any:
    """The caller's axes or else a new figure's: one, or an array of this shape."""
    if given is None:
        # Only here, so that callers who bring their own figure never start a backend.
        import matplotlib.pyplot as plt

        grid = (1, 1, *shape)[-2:]
        given = plt.subplots(*grid, figsize=size, layout="constrained", squeeze=False)[1]
    axes = np.asarray(given, dtype=object)
    if axes.size != np.prod(shape) or not all(isinstance(ax, Axes) for ax in axes.flat):
        wanted = " by ".join(map(str, shape)) or "one"
        raise ValueError(f"This plot needs {wanted} matplotlib Axes, not {given!r}.")
    for ax in axes.flat:
        ax.spines[["top", "right"]].set_visible(False)
    return axes.reshape(shape) if shape else axes.item()


def shortened(name: Any, most: int = 40) -> str:
    """A name on one line, with the middle of a long one left out."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(name))
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - (most + 1) // 2 :]}"


def name_ticks(axis: Axis, names: Iterable[Any], most: int = 30, room: int = 50) -> None:
    """Put names at 0, 1, ...: at most `most`, and slanted if they pass `room` letters in all."""
    labels = [shortened(name, 28) for name in names]
    step = -(-len(labels) // most)
    crowded = (max(map(len, labels)) + 1) * len(labels[::step]) > room
    slant: dict[str, Any] = {}
    if crowded and axis.axis_name == "x":  # type: ignore[attr-defined]
        slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    axis.set_ticks(range(0, len(labels), step), labels[::step], **VERBATIM, **slant)


def whole_ticks(axis: Axis, most: int = 10) -> None:
    axis.set_major_locator(MaxNLocator(most, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))


def number_axis(axis: Axis, name: str, limits: tuple[float, float], most: int) -> None:
    """Label an axis of numbers. A distant origin goes in the label, where nothing can cover it."""
    low, high = limits
    unit = 10 ** np.ceil(np.log10(high - low))
    origin = unit * np.round(low / unit) if abs(low) > 100 * unit else 0
    axis.set_major_locator(MaxNLocator(most, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(lambda value, _: f"{round((value - origin) / unit, 6) * unit + 0:g}")
    joint = "\n" if most < 4 else " "
    shift = f"{joint}{'+' if origin < 0 else '-'} {abs(origin):.15g}" if origin else ""
    axis.set_label_text(name + shift, **VERBATIM)


def cluster_tags(names: Iterable[Any]) -> list[str]:
    """Each cluster's number, with its name if that says more."""
    return [
        str(k) if name == f"cluster {k}" else f"{k}: {shortened(name, 24)}"
        for k, name in enumerate(names)
    ]


def cluster_keys(names: Iterable[Any]) -> list[Artist]:
    """A legend entry for each of `fit.cluster_names`."""
    tags = cluster_tags(names)
    prefix = "cluster " if len(tags) < _LEGEND_ROWS else ""
    return [
        Line2D([], [], color=color, marker="o", linestyle="", label=prefix * tag.isdigit() + tag)
        for tag, color in zip(tags, cluster_colors(len(tags)), strict=True)
    ]


def keep_verbatim(legend: Legend) -> Legend:
    for text in legend.get_texts():
        text.set(**VERBATIM)
    return legend


def side_legend(ax: Axes, keys: Sequence[Any], title: str | None = None) -> None:
    """To the right of the axes, where it can hide nothing."""
    legend = ax.legend(
        handles=keys,
        title=title,
        loc="upper left",
        bbox_to_anchor=(1.01, 1),
        ncols=-(-len(keys) // _LEGEND_ROWS),
        frameon=False,
        fontsize="small",
        title_fontsize="small",
        borderaxespad=0,
        columnspacing=0.6,
        handletextpad=0.4,
        labelspacing=0.35,
    )
    keep_verbatim(legend)


def footnote(ax: Axes, remarks: Iterable[str]) -> None:
    """What a plot leaves out, in small print above it."""
    if text := "; ".join(filter(None, remarks)):
        ax.set_title(text, loc="right", fontsize="small", color="#59606b")


def annotate_cells(ax: Axes, texts: Any, dark: Any) -> None:
    """Write in each cell of a heat map, in white where the cell is dark."""
    size = "small" if np.shape(texts)[1] <= 8 else "x-small"
    style: dict[str, Any] = {"ha": "center", "va": "center", "size": size, "in_layout": False}
    for (row, column), text in np.ndenumerate(texts):
        ax.text(column, row, text, color="white" if dark[row, column] else INK, **style)
