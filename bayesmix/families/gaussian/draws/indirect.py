"""Gaussians behind ordinal, limited or circular columns, told in those columns' own terms.

An item's mean and variance are those of its answers. A limited column's are those of the values
that the limits hide, and `exported` gives the latent ones of all.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from bayesmix.compiled.rows import to_strips
from bayesmix.data.recording import Recording
from bayesmix.families.base.draws import Clusters, Coordinates, Moments, Parameter, Parameters
from bayesmix.families.base.spec import Dims
from bayesmix.families.gaussian.draws.angles import AngleDraws
from bayesmix.families.gaussian.draws.recorded import Latent, answer_names, as_points, direction
from bayesmix.families.gaussian.rows import new_density
from bayesmix.families.gaussian.rows.indirect import find_moments
from bayesmix.support.arrays import Booleans, Floats, Integers

# Cells say next to nothing of how far a mean lies beyond this many scales past the last cut.
_DEEPEST = 2.0
_NEGLIGIBLE = 1e-6
_ENTRIES_PER_CELL = 200
_TINY = 1e-150


class IndirectDraws(AngleDraws):
    @cached_property
    def items(self) -> dict[int, Recording]:
        return {j: each for j, each in self.family.indirect.items() if each.levels}

    def _latents(self, parameters: Parameters) -> dict[int, Latent]:
        scales = np.sqrt(np.maximum(self._of_columns(self._scales(parameters)), _TINY))
        degrees = parameters["degrees_of_freedom"] if self.family.is_student else None
        means = parameters["means"]
        return {j: Latent(means[..., j], scales[..., j], degrees) for j in self.family.indirect}

    def means(self, parameters: Parameters) -> Floats:
        means, latents = (
            np.array(parameters["means"]),
            self._latents(parameters) if self.items else {},
        )
        for j, item in self.items.items():
            means[..., j] = latents[j].answers(item) @ item.numbers
        return means

    def _covariances(self, parameters: Parameters) -> Floats:
        covariances = super()._covariances(parameters)
        variances = np.array(self._of_columns(covariances))
        slopes, latents = np.ones_like(variances), self._latents(parameters) if self.items else {}
        for j, item in self.items.items():
            shares, numbers = latents[j].answers(item), item.numbers
            own = (shares * np.square(numbers - (shares @ numbers)[..., None])).sum(axis=-1)
            slope = latents[j].densities(np.array(item.cuts)) @ np.diff(numbers)
            slopes[..., j] = np.minimum(slope, np.sqrt(own / variances[..., j]))
            variances[..., j] = own
        return self._transformed(covariances, slopes, variances)

    def marginal_covariances(self, parameters: Parameters, columns: Sequence[int]) -> Floats:
        covariances = self._covariances(parameters)[..., columns]
        if self.structure.dense:
            return covariances[..., columns, :]
        return covariances[..., None] * np.eye(len(columns))

    def densities(self, parameters: Parameters, column: int, grid: Floats) -> Floats:
        """An item's grid holds its answers' positions."""
        if not (recording := self.family.indirect.get(column)):
            return super().densities(parameters, column, grid)
        latent = self._latents(parameters)[column]
        if recording.levels:
            return latent.answers(recording)[..., grid.astype(int)]
        if recording.period:
            return latent.wrapped_densities(grid, recording.period)
        return latent.densities(grid) * (grid == recording.record(grid))

    def simulate(self, parameters: Parameters, sizes: Integers, rng: np.random.Generator) -> Floats:
        rows = super().simulate(parameters, sizes, rng)
        for j, recording in self.family.indirect.items():
            rows[:, j] = recording.record(rows[:, j])
        return rows

    @property
    def n_entries(self) -> int:
        matrices = (self.order // 2 + 2) * self.order * len(self.features)
        return matrices + _ENTRIES_PER_CELL * len(self.family.indirect)

    # Summaries.

    def further_parameters(self, clusters: Clusters) -> Iterator[Parameter]:
        yield from super().further_parameters(clusters)
        latents = self._latents(clusters)
        for j, recording in self.family.indirect.items():
            name, latent = self.features[j], latents[j]
            if recording.levels:
                shares = clusters.average(latent.answers(recording))
                yield Parameter("probability", answer_names(name, recording), shares)
            if recording.lower is not None:
                shares = latent.below(np.array([recording.lower + recording.step / 2]))
                yield Parameter("share at lower limit", [name], clusters.average(shares, [name]))
            if recording.upper is not None:
                shares = 1 - latent.below(np.array([recording.upper - recording.step / 2]))
                yield Parameter("share at upper limit", [name], clusters.average(shares, [name]))

    def moments(self, clusters: Clusters) -> Iterator[Moments]:
        means, variances = self.cluster_means(clusters), np.array(self.cluster_variances(clusters))
        points = means.astype(complex) if self.angles else means
        for j in self.angles:
            points[..., j] = clusters.average(self._points(clusters, j))
            variances[..., j] = 1 - np.abs(points[..., j]) ** 2
        yield Moments(slice(None), points, variances)

    def exported(self, clusters: Clusters) -> dict[str, tuple[Dims, Floats]]:
        """PyMC takes these for the model's own."""
        return AngleDraws(self.family).exported(clusters)

    # Relabelling and joining go by what the cells can tell.

    def locations(self, clusters: Clusters) -> Floats:
        means = self.means(clusters)
        for j, recording in self.family.indirect.items():
            means[..., j] = means[..., j].clip(*recording.limits)
        sines = []
        for j, angle in self.angles.items():
            points = self._points(clusters, j) * angle.period / (2 * np.pi)
            means[..., j] = points.real
            sines.append(points.imag[..., None])
        found = [clusters.average(means, self.features), *map(clusters.average, sines)]
        return np.concatenate(found, axis=-1)

    def scaled_locations(self, pivot: Clusters) -> Coordinates:
        weights, spreads = pivot.weights[0], np.sqrt(self.cluster_variances(pivot)[0])
        origin = self.locations(pivot)[0, weights.argmax()]
        # The least spread keeps an item on which every cluster is of one mind from ruling alone.
        least = np.zeros(len(self.features))
        least[list(self.items)] = [np.ptp(item.numbers) / 20 for item in self.items.values()]
        scale = np.sqrt(weights @ np.maximum(spreads, least) ** -2.0)
        scale = np.append(scale, scale[list(self.angles)])
        return lambda clusters: (self.locations(clusters) - origin) * scale

    def ellipsoids(self, parameters: Parameters) -> tuple[Floats, Floats]:
        centres, scales = super().ellipsoids(parameters)
        reach = _DEEPEST * np.sqrt(self._of_columns(scales))
        for j, recording in self.family.indirect.items():
            cuts = recording.cuts
            first, last = (cuts[0], cuts[-1]) if cuts else recording.limits
            centres[..., j] = centres[..., j].clip(first - reach[..., j], last + reach[..., j])
        return centres, scales

    # Rows.

    def is_far(self, members: Parameters, rows: Floats, level: float) -> Booleans:
        """No answer is far, nor is a cell at a limit."""
        rows = rows.copy()
        for j, recording in self.family.indirect.items():
            rows[recording.is_bounded(rows[:, j]), j] = np.nan
        return super().is_far(members, rows, level)

    def impute(self, parameters: Parameters, rows: Floats, shares: Floats) -> Floats:
        """An item gets its median answer, and an angle its mean direction."""
        filled, indirect = np.zeros(rows.shape, complex), self.family.indirect
        below = {j: np.zeros((len(rows), len(item.cuts))) for j, item in self.items.items()}
        for some, own, means, variances in self._given_rows(parameters, rows, shares):
            expected = means.astype(complex)
            for j, recording in indirect.items():
                latent = Latent(means[:, j], np.sqrt(variances[:, j]))
                if recording.levels:
                    below[j][some] += own * latent.below(np.array(recording.cuts))
                elif recording.period:
                    expected[:, j] = as_points(means[:, j], variances[:, j], recording.period)
                else:
                    expected[:, j] = latent.clipped_means(recording)
            filled[some] += own * expected
        for j, recording in indirect.items():
            if recording.levels:
                filled[:, j] = recording.numbers[(below[j] < 0.5).sum(axis=1)]
            elif recording.period:
                filled[:, j] = direction(filled[:, j], recording)
            else:
                filled[:, j] = recording.record(filled[:, j].real)
        return filled.real

    def _given_rows(
        self, parameters: Parameters, rows: Floats, shares: Floats
    ) -> Iterator[tuple[Integers, Floats, Floats, Floats]]:
        """For each member: its rows, their shares, and their latent values' means and variances."""
        shares = np.where(shares > _NEGLIGIBLE * shares.max(axis=1, keepdims=True), shares, 0)
        shares /= shares.sum(axis=1, keepdims=True)
        used = np.flatnonzero(shares.any(axis=0))
        density = new_density(self.family, len(used))
        members = {role: parameters[role][None, used] for role in self.family.parameters}
        origin = density.load(members | {"log_weights": shares.sum(axis=0)[None, used]})
        for slot, member in enumerate(used):
            some = np.flatnonzero(shares[:, member])
            strips = to_strips(rows[some], origin)
            find_moments(density, slot, strips, variances := np.empty_like(strips))
            means, variances = (
                x.swapaxes(1, 2).reshape(-1, rows.shape[1])[: len(some)]
                for x in (strips, variances)
            )
            yield some, shares[some, member, None], means + origin, variances
