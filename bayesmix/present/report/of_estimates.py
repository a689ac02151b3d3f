"""The section of a report on covariates, outcomes and shares."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import pandas as pd

from bayesmix.posterior.after.estimates import About
from bayesmix.present import plots
from bayesmix.present.plots.intervals import estimates_size
from bayesmix.present.report.blocks import Block, Sentences, listing, picture, rounded
from bayesmix.support.panels import counted

_MOST_UNFOLDED = 30


def as_tables(estimates: Any) -> list[pd.DataFrame]:
    tables = list(estimates) if isinstance(estimates, list | tuple) else [estimates]
    for table in tables:
        About.of(table)
    return tables


def blocks(tables: list[pd.DataFrame]) -> Iterator[Block]:
    for table in tables:
        about = About.of(table)
        caption = f"{about.title}: the {about.quantity}, from {counted(about.n_rows, 'row')}."
        yield picture(partial(_draw, table), estimates_size(table), caption)
        caption = f"{about.title}, with {100 * about.probability:g}% intervals"
        yield listing(rounded(table), caption, folded=len(table) > _MOST_UNFOLDED)
        yield Sentences(about.notes)


def _draw(table: pd.DataFrame, ax: Any) -> None:
    plots.estimates(table, ax=ax)
