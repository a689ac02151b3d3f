"""The four covariance structures, as the sampler, EM and the PyMC models all see them."""

from dataclasses import dataclass

import numpy as np

from bayesmix.support.arrays import Floats


@dataclass(frozen=True)
class Structure:
    """Which entries of the components' covariances are free.

    A *natural* array has only the axes that vary: (K, r, r) when full, (r, r) when tied, (K, r)
    when diagonal and (K,) when spherical. Kernels hold a *block* per component instead: (K, r, r)
    when dense, and otherwise the diagonal as (K, 1, r).
    """

    name: str
    dense: bool
    shared: bool = False
    isotropic: bool = False

    def matrix_shape(self, n_variables: int) -> tuple[int, ...]:
        """The natural shape of one covariance."""
        return () if self.isotropic else (n_variables,) * (2 if self.dense else 1)

    def block_shape(self, n_variables: int) -> tuple[int, int]:
        return (n_variables if self.dense else 1, n_variables)

    def n_entries(self, n_variables: int) -> int:
        """The number of free parameters in one covariance."""
        if self.dense:
            return n_variables * (n_variables + 1) // 2
        return 1 if self.isotropic else n_variables

    def to_blocks(self, natural: Floats, n_variables: int) -> Floats:
        """View matrices of natural shape as blocks; leading axes are kept as they are."""
        leading = natural.shape[: natural.ndim - len(self.matrix_shape(n_variables))]
        if not self.dense:
            natural = natural.reshape(*leading, 1, 1 if self.isotropic else n_variables)
        return np.broadcast_to(natural, (*leading, *self.block_shape(n_variables)))

    def from_blocks(self, blocks: Floats) -> Floats:
        """The inverse of `to_blocks`."""
        if self.dense:
            return blocks
        return blocks[..., 0, 0] if self.isotropic else blocks[..., 0, :]


STRUCTURES = {
    structure.name: structure
    for structure in (
        Structure("full", dense=True),
        Structure("tied", dense=True, shared=True),
        Structure("diagonal", dense=False),
        Structure("spherical", dense=False, isotropic=True),
    )
}
