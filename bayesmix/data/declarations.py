"""What the user said of the columns, checked against their names."""

from collections.abc import Iterable, Mapping, Sequence, Sized
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np

from bayesmix.data.frames import find_columns
from bayesmix.data.kinds import Kind
from bayesmix.data.schema import CONTINUOUS

CATEGORICAL, COUNTS, ORDINAL, CIRCULAR = "categorical", "counts", "ordinal", "circular"
# The arguments that are no family's keyword.
OF_MEASUREMENTS = (CONTINUOUS, ORDINAL, CIRCULAR, "limits", "missing")
_EXAMPLES = {CIRCULAR: "{'heading': 360}", "limits": "{'lead': (0.5, None)}"}

Codes = tuple[float | str, ...]


@dataclass(frozen=True)
class Declared:
    """By column name. `kinds` has the keyword that named each; `limits` make one continuous."""

    kinds: dict[str, str] = field(default_factory=dict)
    periods: dict[str, Any] = field(default_factory=dict)
    limits: dict[str, Any] = field(default_factory=dict)
    codes: dict[str, Codes] = field(default_factory=dict)
    takes_text: bool = False


@dataclass(frozen=True)
class Arguments:
    """The arguments as they were given, and the families by keyword.

    With `automatic`, the other columns get whatever kind their values show. Without, they are
    measurements or are set aside.
    """

    given: Mapping[str, Any]
    families: Mapping[str, type[Kind]]
    automatic: bool

    def about(self, names: Sequence[str]) -> Declared:
        given = dict(self.given)
        takes_text = given.get(CATEGORICAL)
        if not isinstance(takes_text, bool | np.bool_):
            takes_text = False
        else:
            del given[CATEGORICAL]
        periods, limits = (_by_column(given.get(each), names, each) for each in _EXAMPLES)
        named = {CIRCULAR: list(periods)}
        for kind in (ORDINAL, *self.families):
            named[kind] = find_columns(_names(given.get(kind), kind), names, kind)
        named["limits"] = [name for name in limits if name not in named[CONTINUOUS]]
        kinds: dict[str, str] = {}
        for kind, some in named.items():
            for name in some:
                if (first := kinds.setdefault(name, kind)) != kind:
                    raise ValueError(f"{name!r} cannot be in both {first}= and {kind}=.")
        kinds |= dict.fromkeys(limits, CONTINUOUS)
        return Declared(
            kinds, periods, limits, codes_by_column(given.get("missing"), names), bool(takes_text)
        )


def is_given(value: Any) -> bool:
    """Whether an argument says anything."""
    return len(value) > 0 if isinstance(value, Sized) else value is not None and value is not False


def _names(value: Any, argument: str) -> Any:
    if isinstance(value, bool | np.bool_ | Mapping):
        raise TypeError(f"{argument}= takes a list of column names, not {value!r}.")
    return value


def _by_column(value: Any, names: Sequence[str], argument: str) -> dict[str, Any]:
    if not is_given(value):
        return {}
    if not isinstance(value, Mapping):
        raise TypeError(f"{argument}= takes a dict such as {_EXAMPLES[argument]}, not {value!r}.")
    known = dict.fromkeys(names)
    return {
        key if key in known else find_columns([key], names, argument)[0]: each
        for key, each in value.items()
    }


def codes_by_column(missing: Any, names: Sequence[str]) -> dict[str, Codes]:
    if missing is None:
        return {}
    if not isinstance(missing, Mapping):
        return dict.fromkeys(names, _as_codes(missing))
    return {name: _as_codes(each) for name, each in _by_column(missing, names, "missing").items()}


def _as_codes(given: Any) -> Codes:
    codes = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    for code in codes:
        if isinstance(code, bool) or not isinstance(code, Real | str):
            raise TypeError(
                "missing= takes the numbers or words that stand for a missing cell, as in "
                f"[-999, 'refused'] or {{'age': [99]}}, not {code!r}."
            )
    kept = (code for code in codes if code == code)  # NaN is missing anyway.
    return tuple(code.strip() if isinstance(code, str) else float(code) for code in kept)
