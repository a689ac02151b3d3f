"""The record that compiled EM works on."""

from collections.abc import Callable
from typing import Self

from bayesmix.compiled.records import Cube, Matrix, Record, Vector
from bayesmix.compiled.rows import Block
from bayesmix.families.gaussian.rows.record import GaussianDensity

RUNNING, CONVERGED, STOPPED, COLLAPSED = range(4)


class State(Record):
    """One EM fit in progress. Matrices are blocks: see `Structure`.

    Every structure's covariance is (prior_scale + spread) / (prior_rows + rows), where a shared
    one adds up the components' spreads and rows, and an isotropic one averages its diagonal. All
    of the prior's fields are zero for maximum likelihood. A structure's two hooks take the
    state and a slot:

    spread(pull)  write the scatter plus pull times the square of `offset` into `covariances`
    invert()      bring the family up to date with the covariance, and return half the squared
                  Mahalanobis length of `offset`
    """

    block: Block
    family: GaussianDensity
    share_rows: Callable[[Block, int], None]
    update: Callable[[Self, int], None]
    advance: Callable[[Self], None]
    spread: Callable[[Self, int, float], None]
    invert: Callable[[Self, int], float]
    shared: bool
    isotropic: bool

    weights: Vector
    covariances: Cube
    work: Matrix  # one block
    offset: Vector  # a mean less the centre of the prior

    prior_centre: Vector
    prior_strength: float  # kappa, the rows' worth of belief in the centre
    prior_scale: Matrix
    prior_rows: float
    rounding: Matrix  # the covariance of the rounding error, as a block
    smallest: Vector  # per variable, the variance at which a component has collapsed

    max_iter: int = 0
    tolerance: float = 0.0  # in the objective
    n_iter: int = 0
    status: int = RUNNING
    log_prior: float = 0.0  # up to a constant
    objective: float = 0.0
