"""What a report is made of: sections of sentences, pictures and tables."""

import io
import warnings
from base64 import b64encode
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import matplotlib.style
import pandas as pd
from markupsafe import Markup
from matplotlib.figure import Figure

from bayesmix.present.plots.canvas import Size
from bayesmix.support.wording import to_precision

_PIXELS_PER_INCH = 96
# Text is left to the browser, which has fonts for every script. The salt makes the file repeatable.
_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "bayesmix", "axes.formatter.limits": (-4, 6)}


@dataclass(frozen=True)
class Sentences:
    items: Sequence[str]
    alarming: bool = False


@dataclass(frozen=True)
class Paragraph:
    text: str


@dataclass(frozen=True)
class Picture:
    source: str
    width: int
    caption: str


@dataclass(frozen=True)
class Listing:
    html: Markup
    caption: str
    folded: bool


@dataclass(frozen=True)
class Section:
    """Within another section, it is folded away."""

    title: str
    blocks: Sequence["Block"]


Block = Sentences | Paragraph | Picture | Listing | Section


def picture(
    draw: Callable[[Any], Any], size: Size, caption: str, grid: tuple[int, int] = (1, 1)
) -> Picture:
    """Draw on a figure that pyplot never sees, in one style whatever the user's settings."""
    image = io.BytesIO()
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(size, layout="constrained")
        draw(figure.subplots(*grid))
        figure.savefig(image, format="svg", dpi=150, metadata={"Date": None})
    source = f"data:image/svg+xml;base64,{b64encode(image.getvalue()).decode()}"
    return Picture(source, round(size[0] * _PIXELS_PER_INCH), caption)


def listing(
    table: pd.DataFrame,
    caption: str,
    folded: bool = False,
    words: bool = False,
    header: bool = True,
) -> Listing:
    """A table of formatted cells. With `words`, they are set as text and not as numbers."""
    html = table.to_html(
        border=0, escape=True, na_rep="", header=header, classes="prose" if words else None
    )
    return Listing(Markup(html), caption, folded)


def rounded(table: pd.DataFrame) -> pd.DataFrame:
    """To the second digit of the posterior's standard deviation, where there is one."""
    if "sd" not in table:
        return table.map("{:.6g}".format)
    rows = [[to_precision(value, row.sd) for value in row] for row in table.itertuples(index=False)]
    return pd.DataFrame(rows, table.index, table.columns)


def facts(entries: dict[str, Any], caption: str) -> Listing:
    return listing(pd.Series(entries, dtype=str).to_frame(), caption, words=True, header=False)
