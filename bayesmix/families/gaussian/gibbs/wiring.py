"""Builds the Gaussian prior's record for a chain, with its roles and its shared steps."""

from typing import Any

import numpy as np

from bayesmix.compiled.sweep import Step, step
from bayesmix.families.base.gibbs import Setting
from bayesmix.families.base.roles import Role, scalar_role, shifted_role
from bayesmix.families.gaussian.gibbs import (
    gamma,
    interweaving,
    pooled,
    pooled_moves,
    wishart,
    wishart_moves,
)
from bayesmix.families.gaussian.gibbs.prior import (
    GaussianPrior,
    anchor,
    copy,
    draw_centres,
    draw_shrinkage,
)
from bayesmix.support.arrays import Floats


def new_prior(setting: Setting) -> GaussianPrior:
    structure, layout, free = setting.family.structure, setting.layout, setting.free
    r, group_size = len(setting.origin), layout.n_subcomponents or layout.n_slots
    block, n_groups = structure.block_shape(r), layout.n_slots // group_size
    conditionals, moves = (wishart, wishart_moves) if structure.dense else (gamma, gamma)
    centre_rows = r if np.ndim(setting.given.get("centre_covariance", 0)) == 2 else 1
    fields: dict[str, Any] = setting.prior_fields() | {
        "is_free": {"means", "precisions"} <= free,
        "draw": conditionals.draw,
        "derive": conditionals.derive,
        "estimate": moves.estimate,
        "seed": moves.seed,
        "evidence": moves.evidence,
        "absorb": moves.absorb,
        "copy": copy,
        "anchor": anchor,
        "groups": np.arange(len(setting.tally), dtype=np.int64) // group_size % n_groups,
        "group_size": group_size,
        "mean_centre": np.zeros((n_groups, r)),
        "shrinkage": np.ones((n_groups, r)),
        "mean_variance": np.ones(r),
        "shrinkage_shape": np.ones(r),
        "shrinkage_rate": np.ones(r),
        "centre_mean": np.zeros(r),
        "centre_precision": np.ones((centre_rows, r)),
        "precision_shape": np.array([float(r)]),
        "precision_rate": np.zeros((n_groups, *block)),
        "precision_floor": np.zeros(r),
        "precision_hypershape": np.array([float(r)]),
        "precision_hyperrate": np.zeros(block),
        "rate_factors": np.zeros((n_groups, *block)),
        "run_length": r if structure.isotropic else 1,
        "draws_means": "means" in free,
        "draws_precisions": "precisions" in free and not structure.shared,
        "draws_centres": "mean_centre" in free,
        "draws_shrinkage": "shrinkage" in free,
        "draws_rates": "precision_rate" in free,
        "work": np.zeros((3, max(block[0], centre_rows), r)),
        "vectors": np.zeros((3, r)),
    }
    if "volumes" not in free and "volumes" not in setting.given:
        return GaussianPrior(**fields)
    fields |= {"draw": pooled.draw, "copy": pooled_moves.copy}
    fields |= {"estimate": pooled_moves.estimate, "evidence": pooled_moves.evidence}
    return pooled.PooledPrior(
        **fields,
        volumes=np.ones(len(setting.tally)),
        variations=np.ones(3)
        * setting.given.get("variation_shape", 1)
        / setting.given.get("variation_rate", 1),
        variation_shape=np.ones(3),
        variation_rate=np.ones(3),
        pooled_precisions=np.ones(r),
        pooled_precision_shape=np.ones(1),
        pooled_precision_rate=np.ones(r),
        scatters=np.zeros((layout.n_slots, r, r)),
        draws_volumes="volumes" in free,
        draws_variations="variations" in free,
        draws_pooled_precisions="pooled_precisions" in free,
        covariance_informs="pooled_precisions" in {*free, *setting.given},
    )


def pooled_roles(prior: pooled.PooledPrior) -> dict[str, Role]:
    def all_alike(volumes: Floats) -> Floats:
        if not prior.draws_volumes and np.ptp(volumes):
            raise ValueError("volumes must be equal in all components, or left to the sweep.")
        return volumes

    vectors = ("variations", "variation_shape", "variation_rate", "pooled_precisions")
    return {name: Role(getattr(prior, name)) for name in (*vectors, "pooled_precision_rate")} | {
        "volumes": Role(prior.volumes[: prior.n_slots], from_model=all_alike),
        "pooled_covariance": Role(prior.precision_rate[0]),
        "pooled_precision_shape": scalar_role(prior.pooled_precision_shape),
    }


def named_roles(setting: Setting, prior: GaussianPrior) -> dict[str, Role]:
    structure, layout, density = setting.family.structure, setting.layout, prior.density
    r, origin = density.n_columns, setting.origin
    slots = (layout.max_clusters, -1) if layout.nested else (-1,)

    def per_slot(array: Floats) -> Floats:
        return array[: prior.n_slots].reshape(*slots, *array.shape[1:])

    def per_group(array: Floats) -> Floats:
        return array if layout.nested else array[0]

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
        "resolution": Role(np.zeros(r)),  # read once, when the latent cells are found
        "blur": Role(density.blur, np.sqrt, np.square),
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


def shared_steps(setting: Setting, prior: GaussianPrior) -> list[Step]:
    structure = setting.family.structure
    of_means = {"shrinkage": draw_shrinkage, "mean_centre": draw_centres}
    first = [draw for role, draw in of_means.items() if role in setting.free]
    is_flat = not setting.layout.nested and len(prior.centre_precision) == 1
    if is_flat and setting.free >= {"means", *of_means}:
        first += [*[interweaving.shift_all_columns] * structure.dense, interweaving.interweave]
    draws: dict[str, Any] = {}
    if isinstance(prior, pooled.PooledPrior):
        draws["precisions"] = pooled.draw_covariances
        draws["pooled_covariance"] = pooled.draw_pooled_covariance
        draws["pooled_precisions"] = pooled.draw_pooled_precisions
        draws["variations"] = pooled.draw_other_variations
    elif structure.shared:
        draws["precisions"] = wishart.draw_tied_precision
        draws["precision_rate"] = wishart.draw_tied_rate
    else:
        draws["precision_rate"] = (wishart if structure.dense else gamma).draw_rates
    rest = [draw for role, draw in draws.items() if role in setting.free]
    return [step(draw, prior) for draw in first + rest]
