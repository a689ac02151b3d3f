"""The flags that say what columns hold, as the library's arguments."""

from argparse import Namespace
from typing import Any

from bayesmix.cli.parser import KINDS
from bayesmix.data.declarations import ORDINAL
from bayesmix.data.frames import find_columns


def declared_kinds(options: Namespace, names: list[str]) -> dict[str, Any]:
    """Each value lists columns, or has them as its keys."""
    words = {kind: getattr(options, kind) or [] for kind in KINDS}
    words[ORDINAL] = [_scale(word, names)[0] for word in words[ORDINAL]]
    declared: dict[str, Any] = {kind: _split(words[kind], kind, names) for kind in KINDS}
    for flag in ("circular", "limits"):
        pairs = getattr(options, flag)
        declared[flag] = {find_columns(name, names, flag)[0]: value for name, value in pairs}
    return declared


def missing_codes(options: Namespace, names: list[str]) -> dict[str, list[float | str]] | None:
    """By column. A word without a name holds for all, and so does the flag without a word."""
    if options.missing is None:
        return None
    parts = [word.rpartition("=") for word in options.missing]
    shared = [code for name, _, text in parts if not name for code in _codes(text)]
    found = {name: list(shared) for name in names if shared or not parts}
    for name, _, text in parts:
        if name:
            found.setdefault(find_columns(name, names, "missing")[0], []).extend(_codes(text))
    return found


def named(options: Namespace, flag: str, names: list[str]) -> list[str]:
    return _split(getattr(options, flag) or [], flag, names)


def answer_orders(options: Namespace, names: list[str]) -> dict[str, list[str]]:
    """By column, the answers that `--ordinal` lists."""
    scales = (_scale(word, names) for word in options.ordinal)
    return {find_columns(name, names, ORDINAL)[0]: answers for name, answers in scales if answers}


def _scale(word: str, names: list[str]) -> tuple[str, list[str]]:
    name, _, text = (word, "", "") if word in names else word.partition("=")
    return name, [answer.strip() for answer in text.split(",") if answer.strip()]


def _split(given: list[str], flag: str, names: list[str]) -> list[str]:
    """A comma separates names, unless it is part of one."""
    known = set(names)
    parts = [part for word in given for part in ([word] if word in known else word.split(","))]
    return find_columns([part.strip() for part in parts if part.strip()], names, flag)


def _codes(text: str) -> list[float | str]:
    return [_code(word.strip()) for word in text.split(",") if word.strip()]


def _code(word: str) -> float | str:
    try:
        return float(word)
    except ValueError:
        return word
