"""The Gaussian part of a chain, for any covariance structure."""

import numpy as np

from bayesmix.compiled.sweep import Step, step
from bayesmix.families.base.gibbs import Footprint, Given, Part, RowState, Setting
from bayesmix.families.base.roles import Role, scalar_role, shifted_role
from bayesmix.families.gaussian.gibbs import gamma, wishart, wishart_moves
from bayesmix.families.gaussian.gibbs.fixed import moved_fit
from bayesmix.families.gaussian.gibbs.latent import LatentCells
from bayesmix.families.gaussian.gibbs.prior import (
    GaussianPrior,
    anchor,
    copy,
    draw_centres,
    draw_shrinkage,
)
from bayesmix.families.gaussian.spec import Gaussian
from bayesmix.families.gaussian.structures import Structure
from bayesmix.support.arrays import Floats, Integers


class GaussianPart(Part):
    prior: GaussianPrior

    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        self.prior = _new_prior(setting)
        self.roles = _roles(setting, self.prior)
        self.shared_steps = _shared_steps(setting, self.prior)
        self.anchors = [self.prior.density.anchors]

    @staticmethod
    def measure(values: Floats) -> tuple[Floats, Floats]:
        """The median, and a positive scale like a standard deviation without outliers."""
        ordered, n_seen = np.sort(values, axis=0), np.count_nonzero(~np.isnan(values), axis=0)
        places = np.outer([0, 0.05, 0.5, 0.95, 1], np.maximum(n_seen - 1, 0)).round().astype(int)
        least, low, middle, high, most = np.nan_to_num(np.take_along_axis(ordered, places, axis=0))
        width = np.where(high > low, high - low, most - least)
        return middle, np.where(width > 0, width / 3.3, 1.0)

    @staticmethod
    def row_states(
        family: Gaussian, given: Given, values: Floats, origin: Floats, spread: Floats
    ) -> list[RowState]:
        resolution = np.broadcast_to(given.get("resolution", 0.0), len(origin))
        if resolution.any() or np.isnan(values).any():
            return [LatentCells(values, origin, spread, resolution)]
        return []

    @staticmethod
    def footprint(family: Gaussian, given: Given) -> Footprint:
        r, is_coarse = len(family.columns), bool(np.any(given.get("resolution", 0.0)))
        per_slot = 12 * r * family.structure.block_shape(r)[0]
        advice = "covariance='diagonal'" if family.structure.dense else ""
        return Footprint((6 if is_coarse else 2) * r, (1 + is_coarse) * r, per_slot, advice)

    def coordinates(self, values: Floats, whiten: bool) -> Floats:
        # A far outlier should be a cluster of its own, without drowning the distances of the rest.
        points = np.clip(values / self.setting.spread, -1e3, 1e3)
        if whiten and 1 < points.shape[1] < len(points) / 5:
            variances, axes = np.linalg.eigh(np.cov(np.clip(points, -5, 5), rowvar=False))
            points = points @ axes / np.sqrt(np.maximum(variances, 1e-6))
        return points

    def guesses(self, values: Floats, slots: Integers) -> dict[str, Floats]:
        structure, origin = self.setting.family.structure, self.setting.origin
        variances = self.setting.spread**2 / 4
        if structure.isotropic:
            variances = np.asarray(variances.mean())
        identity = np.eye(len(origin)) if structure.dense else np.ones(())
        means = np.zeros((self.prior.n_slots, len(origin)))
        means[slots] = values
        return {
            "means": (means + origin).reshape(self.roles["means"].storage.shape),
            "mean_centre": origin,
            "precisions": identity / variances,
            "precision_rate": identity * variances,
        }

    def parameters(self, slots: Integers) -> dict[str, Floats]:
        density, origin = self.prior.density, self.setting.origin
        return {"means": density.means[slots] + origin, "precisions": density.precisions[slots]}

    def loose_prior(self, structure: Structure | None = None) -> tuple[Given, set[str]]:
        """Components that may lie anywhere among the rows, of this structure or the family's."""
        setting, structure = self.setting, structure or self.setting.family.structure
        variances = setting.spread**2
        # More shape than usual, to share the covariances' many entries among the components.
        n_rows = structure.block_shape(len(variances))[0]
        shape, hypershape = 2.0 + n_rows, n_rows / 2
        given = {
            "resolution": setting.given.get("resolution", np.zeros(1)),
            "mean_centre": setting.origin,
            "mean_variance": 4 * variances,
            "precision_shape": np.array(shape),
            "precision_floor": np.maximum(self.prior.precision_floor, 1e-14 * variances),
            "precision_hypershape": np.array(hypershape),
            "precision_hyperrate": _diagonal(structure, 4 * hypershape / shape / variances),
        }
        return given, {"means", "precisions", "precision_rate"}

    def allow_exchange(self) -> None:
        self.prior.moved_fit = moved_fit


PART = GaussianPart


def _diagonal(structure: Structure, entries: Floats) -> Floats:
    """A diagonal matrix in the structure's natural shape."""
    if structure.dense:
        return np.diag(entries)
    return np.asarray(entries.mean()) if structure.isotropic else entries


def _new_prior(setting: Setting) -> GaussianPrior:
    structure, layout, free = setting.family.structure, setting.layout, setting.free
    r, group_size = len(setting.origin), layout.n_subcomponents or layout.n_slots
    block, n_groups = structure.block_shape(r), layout.n_slots // group_size
    conditionals, moves = (wishart, wishart_moves) if structure.dense else (gamma, gamma)
    centre_rows = r if np.ndim(setting.given.get("centre_covariance", 0)) == 2 else 1
    return GaussianPrior(
        **setting.prior_fields(),
        draw=conditionals.draw,
        derive=conditionals.derive,
        estimate=moves.estimate,
        seed=moves.seed,
        evidence=moves.evidence,
        absorb=moves.absorb,
        copy=copy,
        anchor=anchor,
        groups=np.arange(len(setting.tally), dtype=np.int64) // group_size % n_groups,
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
        draws_means="means" in free,
        draws_precisions="precisions" in free and not structure.shared,
        draws_centres="mean_centre" in free,
        draws_shrinkage="shrinkage" in free,
        draws_rates="precision_rate" in free,
        work=np.zeros((3, max(block[0], centre_rows), r)),
        vectors=np.zeros((3, r)),
    )


def _roles(setting: Setting, prior: GaussianPrior) -> dict[str, Role]:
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


def _shared_steps(setting: Setting, prior: GaussianPrior) -> list[Step]:
    structure = setting.family.structure
    draws = {"shrinkage": draw_shrinkage, "mean_centre": draw_centres}
    if structure.shared:
        draws["precisions"] = wishart.draw_tied_precision
        draws["precision_rate"] = wishart.draw_tied_rate
    else:
        draws["precision_rate"] = (wishart if structure.dense else gamma).draw_rates
    return [step(draw, prior) for role, draw in draws.items() if role in setting.free]
