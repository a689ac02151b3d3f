"""The Gaussian part of a chain, for any covariance structure."""

import numpy as np

from bayesmix.compiled.sweep import step
from bayesmix.data.recording import Recording
from bayesmix.families.base.gibbs import Footprint, Given, Part, RowState, Setting
from bayesmix.families.base.roles import Role, scalar_role
from bayesmix.families.gaussian.gibbs import pooled, tails, wiring
from bayesmix.families.gaussian.gibbs.fixed import moved_fit
from bayesmix.families.gaussian.gibbs.latent.intervals import IntervalCells
from bayesmix.families.gaussian.gibbs.latent.missing import MissingCells
from bayesmix.families.gaussian.gibbs.prior import GaussianPrior
from bayesmix.families.gaussian.rows.filters import new_filter
from bayesmix.families.gaussian.spec import Gaussian
from bayesmix.families.gaussian.structures import Structure
from bayesmix.support.arrays import Floats, Integers


class GaussianPart(Part):
    prior: GaussianPrior

    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        self.prior = wiring.new_prior(setting)
        self.roles = wiring.named_roles(setting, self.prior)
        self.shared_steps = wiring.shared_steps(setting, self.prior)
        self.anchors = [self.prior.density.anchors]
        if setting.family.indirect:
            family = setting.family.with_steps(setting.given.get("resolution", 0.0))
            self.prior.density.filter = new_filter(family, setting.origin, is_latent=True)
        if isinstance(self.prior, pooled.PooledPrior):
            self.roles |= wiring.pooled_roles(self.prior)
            self.clings_to_rows = True
        if setting.family.is_student:
            self._add_tails()

    def _add_tails(self) -> None:
        degrees, by_slot = (
            tails.new_degrees(self.prior, self.setting.rows),
            self.prior.density.degrees,
        )

        def to_all_slots(value: Floats) -> Floats:
            by_slot[:] = value
            return value

        self.roles |= {
            "degrees_of_freedom": Role(by_slot[:1].reshape(()), from_model=to_all_slots),
            "degrees_shape": scalar_role(degrees.shape),
            "degrees_rate": scalar_role(degrees.rate),
        }
        if "degrees_of_freedom" in self.setting.free:
            self.closing_steps.append(step(tails.draw_degrees, degrees))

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
        states: list[RowState] = []
        if (missing := np.isnan(values)).any():
            states.append(MissingCells(missing, spread))
        if recordings := _in_intervals(family, given):
            states.append(IntervalCells(recordings, values, origin, spread))
        return states + [tails.RowScales(spread)] * family.is_student

    @staticmethod
    def footprint(family: Gaussian, given: Given) -> Footprint:
        r, is_coarse = len(family.columns), bool(_in_intervals(family, given))
        per_slot = 12 * r * family.structure.block_shape(r)[0]
        advice = "covariance='diagonal'" if family.structure.dense else ""
        per_chain = (1 + is_coarse) * r + 3 * family.is_student
        return Footprint((6 if is_coarse else 2) * r, per_chain, per_slot, advice)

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
        if self.setting.family.is_student:
            # A slot's last row becomes its anchor. One so far that it has no weight must not.
            inwards = np.argsort(-np.abs(values / self.setting.spread).max(axis=1))
            values, slots = values[inwards], slots[inwards]
        means[slots] = values
        return {
            "means": (means + origin).reshape(self.roles["means"].storage.shape),
            "mean_centre": origin,
            "precisions": identity / variances,
            "precision_rate": identity * variances,
            "pooled_covariance": identity * variances,
            "pooled_precisions": 1 / variances,
        }

    def state_gain(self) -> float:
        is_student = self.setting.family.is_student
        return tails.scales_gain(self.prior, self.setting.rows) if is_student else 0.0

    def parameters(self, slots: Integers) -> dict[str, Floats]:
        density, origin = self.prior.density, self.setting.origin
        return {
            "means": density.means[slots] + origin,
            "precisions": density.precisions[slots],
            "degrees_of_freedom": density.degrees[slots],
        }

    def loose_prior(self) -> tuple[Given, set[str]]:
        """Components that may lie anywhere among the rows."""
        setting, structure = self.setting, self.setting.family.structure
        variances = setting.spread**2
        # More shape than usual, to share the covariances' many entries among the components.
        n_rows = structure.block_shape(len(variances))[0]
        shape, hypershape = 2.0 + n_rows, n_rows / 2
        given = {
            "resolution": setting.given.get("resolution", np.zeros(1)),
            "blur": self.roles["blur"].get(),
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


def _in_intervals(family: Gaussian, given: Given) -> dict[int, Recording]:
    """By position, the columns whose cells are not their values."""
    recordings = family.with_steps(given.get("resolution", 0.0)).columns.details
    return {j: each for j, each in enumerate(recordings) if each.step or not each.is_plain}


def _diagonal(structure: Structure, entries: Floats) -> Floats:
    """A diagonal matrix in the structure's natural shape."""
    if structure.dense:
        return np.diag(entries)
    return np.asarray(entries.mean()) if structure.isotropic else entries
