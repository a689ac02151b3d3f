"""Compare fits of the same data."""

from bayesmix.comparison.comparison import Comparison, compare

__all__ = ["Comparison", "compare"]
