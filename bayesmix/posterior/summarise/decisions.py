"""Everything that was chosen automatically, as one table."""

from collections.abc import Iterable, Iterator

import pandas as pd

from bayesmix.data.schema import Schema
from bayesmix.data.screening.measurements import MAY_BE_CATEGORICAL
from bayesmix.support.wording import joined

_COLUMNS = ["what", "column", "why", "override"]


def decisions(schema: Schema, of_model: Iterable[dict[str, str]] = ()) -> pd.DataFrame:
    rows = [tuple(entry[name] for name in _COLUMNS) for entry in of_model]
    return pd.DataFrame([*rows, *_of_columns(schema)], columns=_COLUMNS, dtype=str)


def decision_notes(of_model: list[dict[str, str]], schema: Schema) -> Iterator[str]:
    """In one line. Columns that were set aside have sentences of their own."""
    choices = [entry["what"] for entry in of_model if not entry["column"]]
    if columns := dict.fromkeys(repr(entry["column"]) for entry in of_model if entry["column"]):
        choices.append(f"settings for {joined(columns, 4)}")
    if rounded := [name for name, each in schema.recordings.items() if each.step]:
        choices.append(f"{joined(map(repr, rounded), 4)} read as rounded")
    if choices:
        yield f"Chosen automatically: {'; '.join(choices)}."


def _of_columns(schema: Schema) -> Iterator[tuple[str, str, str, str]]:
    for name, reason in schema.set_aside.items():
        yield "set aside", name, reason, f"categorical=[{name!r}]" * (reason in MAY_BE_CATEGORICAL)
    for name, step in zip(schema.continuous, schema.resolution, strict=True):
        if step:
            why = f"its values lie {step:.4g} apart, which is coarse beside their spread"
            yield "read as rounded", name, why, ""
