"""Example data. A `label` column holds the true class as text, so fits set it aside."""

from bayesmix.datasets.published import crabs, faithful, galaxies, iris, load
from bayesmix.datasets.simulated import four_shapes, slides_simulation

__all__ = ["crabs", "faithful", "four_shapes", "galaxies", "iris", "load", "slides_simulation"]
