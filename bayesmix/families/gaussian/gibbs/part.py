"""Assembles the Gaussian part of a chain, for any covariance structure."""

import numpy as np

from bayesmix.compiled.evaluate import gaussian_hooks
from bayesmix.compiled.records import Matrix
from bayesmix.compiled.sweep import Step, step
from bayesmix.compiled.variates import Stream
from bayesmix.families.gaussian.gibbs import gamma as diagonal
from bayesmix.families.gaussian.gibbs import prior as gaussian_prior
from bayesmix.families.gaussian.gibbs import wishart as dense
from bayesmix.families.gaussian.gibbs import wishart_moves as dense_moves
from bayesmix.families.gaussian.gibbs.prior import GaussianPrior
from bayesmix.families.gaussian.rows import dense as dense_rows
from bayesmix.families.gaussian.rows import diagonal as diagonal_rows
from bayesmix.families.gaussian.rows.record import new_gaussian
from bayesmix.gibbs.prior import N_SPARE_SLOTS, Part
from bayesmix.gibbs.problem import Problem
from bayesmix.gibbs.roles import Floats, Role, scalar_role, shifted_role


def n_statistics(problem: Problem) -> int:
    r = problem.n_continuous
    return r * (1 + problem.structure.block_shape(r)[0])


def build(problem: Problem, tally: Matrix, stream: Stream, offset: int, origin: Floats) -> Part:
    structure, r, n_slots = problem.structure, problem.n_continuous, problem.n_slots
    block = structure.block_shape(r)
    row_kernels = dense_rows if structure.dense else diagonal_rows
    conditionals, moves = (dense, dense_moves) if structure.dense else (diagonal, diagonal)
    density = new_gaussian(
        n_slots + N_SPARE_SLOTS,
        block,
        add_row=row_kernels.add_row,
        add_batch=row_kernels.add_batch,
        **gaussian_hooks(structure.dense, has_missing=False),
    )
    density.offset = offset
    group_size = problem.n_subcomponents or n_slots
    n_groups = n_slots // group_size
    centre_rows = r if np.ndim(problem.given.get("centre_covariance", 0)) == 2 else 1
    prior = GaussianPrior(
        density=density,
        tally=tally,
        stream=stream,
        n_slots=n_slots,
        is_free={"means", "precisions"} <= problem.free,
        draw=conditionals.draw,
        derive=conditionals.derive,
        estimate=moves.estimate,
        seed=moves.seed,
        evidence=moves.evidence,
        absorb=moves.absorb,
        copy=gaussian_prior.copy,
        anchor=gaussian_prior.anchor,
        groups=np.arange(n_slots + N_SPARE_SLOTS, dtype=np.int64) // group_size % n_groups,
        group_size=group_size,
        mean_centre=np.zeros((n_groups, r)),
        shrinkage=np.ones((n_groups, r)),
        mean_variance=np.ones(r),
        shrinkage_shape=np.ones(r),
        shrinkage_rate=np.ones(r),
        centre_mean=np.zeros(r),
        centre_precision=np.ones((centre_rows, r)),
        precision_shape=np.array([float(r)]),
        precision_rate=np.zeros((n_groups, *block)),
        precision_floor=np.zeros(r),
        precision_hypershape=np.array([float(r)]),
        precision_hyperrate=np.zeros(block),
        rate_factors=np.zeros((n_groups, *block)),
        run_length=r if structure.isotropic else 1,
        draws_means="means" in problem.free,
        draws_precisions="precisions" in problem.free and not structure.shared,
        work=np.zeros((3, max(block[0], centre_rows), r)),
        vectors=np.zeros((3, r)),
    )
    return Part(prior, _roles(problem, prior, origin[:r]), _shared_steps(problem, prior))


def _roles(problem: Problem, prior: GaussianPrior, origin: Floats) -> dict[str, Role]:
    structure, r, density = problem.structure, problem.n_continuous, prior.density
    nested = problem.n_subcomponents is not None
    slots = (problem.max_clusters, -1) if nested else (-1,)

    def per_slot(array: Floats) -> Floats:
        return array[: problem.n_slots].reshape(*slots, *array.shape[1:])

    def per_group(array: Floats) -> Floats:
        return array if nested else array[0]

    def matrix_role(storage: Floats) -> Role:
        return Role(storage, structure.from_blocks, lambda value: structure.to_blocks(value, r))

    def to_all_slots(value: Floats) -> Floats:
        density.precisions[:] = value
        return value

    def invert(covariance: Floats) -> Floats:
        if covariance.ndim < 2:
            return 1 / covariance
        scales = np.sqrt(np.outer(np.diag(covariance), np.diag(covariance)))
        return np.linalg.inv(covariance / scales) / scales

    tied = Role(density.precisions[0], from_model=to_all_slots)
    vectors = ("mean_variance", "shrinkage_shape", "shrinkage_rate", "precision_floor")
    return {name: Role(getattr(prior, name)) for name in vectors} | {
        "means": shifted_role(per_slot(density.means), origin),
        "mean_centre": shifted_role(per_group(prior.mean_centre), origin),
        "shrinkage": Role(per_group(prior.shrinkage)),
        "centre_mean": shifted_role(prior.centre_mean, origin),
        "centre_covariance": Role(prior.centre_precision, from_model=invert),
        "precisions": tied if structure.shared else matrix_role(per_slot(density.precisions)),
        "precision_shape": scalar_role(prior.precision_shape),
        "precision_rate": matrix_role(per_group(prior.precision_rate)),
        "precision_hypershape": scalar_role(prior.precision_hypershape),
        "precision_hyperrate": matrix_role(prior.precision_hyperrate),
    }


def _shared_steps(problem: Problem, prior: GaussianPrior) -> list[Step]:
    draws = {
        "shrinkage": gaussian_prior.draw_shrinkage,
        "mean_centre": gaussian_prior.draw_centres,
    }
    if problem.structure.shared:
        draws |= {"precisions": dense.draw_tied_precision, "precision_rate": dense.draw_tied_rate}
    else:
        draws["precision_rate"] = (dense if problem.structure.dense else diagonal).draw_rates
    return [step(draw, prior) for role, draw in draws.items() if role in problem.free]
