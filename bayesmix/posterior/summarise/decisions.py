"""Everything that was chosen automatically, as one table."""

from collections.abc import Iterable, Iterator

import pandas as pd

from bayesmix.data.schema import SET_ASIDE, Decision, Schema
from bayesmix.support.wording import joined

_MOST_PARTS = 10


def decisions(schema: Schema, of_model: Iterable[dict[str, str]] = ()) -> pd.DataFrame:
    rows = [Decision(**entry) for entry in of_model]
    return pd.DataFrame([*rows, *schema.decisions], columns=Decision._fields, dtype=str)


def decision_notes(of_model: list[dict[str, str]], schema: Schema) -> Iterator[str]:
    """A line for the model and one for the columns. Those set aside have sentences of their own."""
    choices = [entry["what"] for entry in of_model if not entry["column"]]
    if columns := dict.fromkeys(repr(entry["column"]) for entry in of_model if entry["column"]):
        choices.append(f"extra blur for {joined(columns, 4)}")
    if choices:
        yield f"Chosen automatically: {'; '.join(choices)}."
    yield from column_notes(schema)


def column_notes(schema: Schema) -> Iterator[str]:
    by_what: dict[str, list[str]] = {}
    for what, name, _, _ in schema.decisions:
        if name and what != SET_ASIDE:
            by_what.setdefault(what, []).append(repr(name))
    parts = [f"{joined(names, 4)}: {what}" for what, names in by_what.items()]
    if len(parts) > _MOST_PARTS:
        parts[_MOST_PARTS - 1 :] = [f"{len(parts) - _MOST_PARTS + 1:,} more in `decisions`"]
    if parts:
        yield f"Decided for the columns. {'; '.join(parts)}."
