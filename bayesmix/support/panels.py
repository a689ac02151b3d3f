"""A result's display, as text for a terminal and as HTML for a notebook."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Panel:
    """A headline, tables by title, and closing sentences. All of it stays text in a page."""

    headline: str
    tables: dict[str, pd.DataFrame]
    sentences: Sequence[str]

    def text(self) -> str:
        tables = [f"{title}\n{table.to_string()}" for title, table in self.tables.items()]
        return "\n\n".join([self.headline, *tables, "\n".join(self.sentences)]).rstrip()

    def html(self) -> str:
        parts = [f"<p><strong>{escape(self.headline)}</strong></p>"]
        for title, table in self.tables.items():
            parts.append(f"<p>{escape(title)}</p>{table.to_html(border=0, escape=True)}")
        parts += [f"<p>{escape(sentence)}</p>" for sentence in self.sentences]
        # These classes stop a notebook from typesetting a column named like a formula.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


class Printable:
    """A result that shows its panel."""

    def _panel(self) -> Panel:
        raise NotImplementedError

    def __repr__(self) -> str:
        return self._panel().text()

    def _repr_html_(self) -> str:
        return self._panel().html()


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def telling_digits(means: pd.Series) -> pd.Series:
    """Format with enough digits to tell the clusters apart, however far they are from zero."""
    size, gap = means.abs().median(), (means - means.median()).abs().median()
    digits = 3 + int(np.clip(np.log10(size / gap), 0, 12)) if size and gap else 4
    return means.map(lambda mean: f"{mean:#.{max(digits, 4)}g}".removesuffix("."))
