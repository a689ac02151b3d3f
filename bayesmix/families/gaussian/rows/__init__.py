"""Scoring and tallying rows under Gaussian components."""

from collections.abc import Mapping
from types import ModuleType
from typing import Any

import numpy as np

from bayesmix.compiled.jit import entry
from bayesmix.families.gaussian.rows import dense, diagonal, incomplete, indirect, student
from bayesmix.families.gaussian.rows.filters import new_filter
from bayesmix.families.gaussian.rows.record import GaussianDensity
from bayesmix.families.gaussian.spec import Gaussian
from bayesmix.support.arrays import Floats

_FIRST_DEGREES = 30.0


@entry
def _factorise_all(density: GaussianDensity) -> None:
    for slot in range(len(density.means)):
        density.factorise(density, slot)


class _WithKernels(GaussianDensity):
    """The kernels need the record, so only a subclass can choose among them."""

    is_dense: bool

    def __init__(self, family: Gaussian, **fields: Any) -> None:
        super().__init__(filter=new_filter(family, np.zeros(len(family.columns))), **fields)
        self.family, self._is_loaded = family, False

    def load(self, parameters: Mapping[str, Floats]) -> Floats:
        means, log_weights = parameters["means"], parameters["log_weights"]
        origin = means[np.unravel_index(log_weights.argmax(), log_weights.shape)]
        self.means.reshape(means.shape)[:] = means - origin
        self.precisions.reshape(*means.shape[:2], -1, self.n_columns)[:] = parameters["precisions"]
        self.degrees.reshape(log_weights.shape)[:] = parameters.get("degrees_of_freedom", 0.0)
        if self.family.indirect:
            self.filter, self._is_loaded = new_filter(self.family, origin), True
            self.blur[:] = np.square(parameters.get("blur", 0.0))
        _factorise_all(self)
        return origin

    def allow_adding(self) -> None:
        kernels = _kernels(self.is_dense, self.is_student)
        self.add_row, self.add_batch = kernels.add_row, kernels.add_batch

    def allow_missing(self, allowed: bool) -> None:
        marginal = incomplete.score if self.is_dense else diagonal.score_incomplete
        if self.family.indirect:  # Only a chain has the values behind such cells.
            marginal, allowed = indirect.score, allowed or self._is_loaded
        self.score = marginal if allowed else _kernels(self.is_dense, self.is_student).score


def _kernels(is_dense: bool, is_student: bool) -> ModuleType:
    return student if is_student else dense if is_dense else diagonal


def new_density(family: Gaussian, n_slots: int) -> GaussianDensity:
    r, kernels = len(family.columns), _kernels(family.structure.dense, family.is_student)
    block = family.structure.block_shape(r)
    return _WithKernels(
        family,
        n_columns=r,
        n_statistics=r * (1 + block[0]) + 2 * family.is_student,
        tallies_itself=family.is_student,
        log_peaks=np.zeros(n_slots),
        means=np.zeros((n_slots, r)),
        precisions=np.zeros((n_slots, *block)),
        roots=np.zeros((n_slots, *block)),
        shifts=np.zeros((n_slots, r)),
        anchors=np.zeros((n_slots, r)),
        blur=np.zeros(r),
        blur_distances=np.zeros(n_slots),
        degrees=np.full(n_slots, _FIRST_DEGREES),
        is_blurred=family.blurred,
        is_student=family.is_student,
        is_dense=family.structure.dense,
        score=kernels.score,
        prepare=kernels.prepare,
        factorise=_kernels(family.structure.dense, False).factorise,
    )
