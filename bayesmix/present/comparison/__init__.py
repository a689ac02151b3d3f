"""Compare fits of the same data."""

from bayesmix.present.comparison.comparison import Comparison, compare

__all__ = ["Comparison", "compare"]
