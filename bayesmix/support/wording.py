"""Pieces of sentences for readers of a comparison or a report."""

import math
from collections.abc import Iterable


def joined(items: Iterable[str], most: int = 8) -> str:
    """As in "a, b and c", cut short when there are many."""
    words = list(items)
    if len(words) > most:
        words[most - 1 :] = [f"{len(words) - most + 1:,} more"]
    return f"{', '.join(words[:-1])} and {words[-1]}" if len(words) > 1 else "".join(words)


def to_precision(value: float, scale: float) -> str:
    """Rounded at the second digit of `scale`, the size of the differences that matter."""
    if not math.isfinite(value):
        return ""
    if not 0 < scale < math.inf:
        return f"{value:.4g}"
    places = 1 - math.floor(math.log10(scale))
    value = round(value, places) + 0.0
    if places <= 5 and abs(value) < 1e6:
        return f"{value:.{max(places, 0)}f}"
    digits = math.floor(math.log10(abs(value) or scale)) + places + 1
    return f"{value:.{min(max(digits, 1), 15)}g}"


def chance(probability: float) -> str:
    """As a percentage that claims no certainty, which a finite sample cannot give."""
    return "over 99%" if probability > 0.99 else f"{probability:.0%}"
