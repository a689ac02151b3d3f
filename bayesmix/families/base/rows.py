"""What the row pass asks of a family. Its module `rows` exports `new_density`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from bayesmix.compiled.evaluate import Evaluator
from bayesmix.compiled.rows import Density
from bayesmix.families.base.spec import Family
from bayesmix.support.arrays import Floats


def new_densities(
    families: Sequence[Family], n_slots: int, adds: bool = True
) -> tuple[Density, ...]:
    """Side by side, in the columns and in the tally. Without `adds` they only score."""
    densities, column, offset = [], 0, 1
    for family in families:
        density: Density = family.part("rows").new_density(family, n_slots)
        density.first_column, density.offset = column, offset
        column, offset = column + density.n_columns, offset + density.n_statistics
        if adds:
            density.allow_adding()
        densities.append(density)
    return tuple(densities)


@dataclass(frozen=True)
class Components:
    """Mixtures as plain arrays, each with the leading axes (draw, component).

    `parameters` go by role, with matrices as blocks. A component of log weight -inf is skipped.
    """

    families: tuple[Family, ...]
    log_weights: Floats
    parameters: Mapping[str, Floats]

    def evaluator(self) -> Evaluator:
        densities = new_densities(self.families, self.log_weights.size, adds=False)
        return Evaluator(densities, self.log_weights, self.parameters)
