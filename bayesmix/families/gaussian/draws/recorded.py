"""From a latent value's distribution to that of the cell which records it."""

from typing import NamedTuple

import numpy as np
from scipy.special import beta, ndtr, stdtr

from bayesmix.data.recording import Recording
from bayesmix.support.arrays import Floats

_MOST_TURNS = 6


class Latent(NamedTuple):
    """One column's value: Gaussian, or Student with `degrees`. Points add a last axis."""

    centres: Floats
    scales: Floats
    degrees: Floats | None = None

    def _scores(self, points: Floats) -> Floats:
        return (points - self.centres[..., None]) / self.scales[..., None]

    def below(self, points: Floats) -> Floats:
        if self.degrees is None:
            return ndtr(self._scores(points))
        return stdtr(self.degrees[..., None], self._scores(points))

    def densities(self, points: Floats) -> Floats:
        squares, scales = np.square(self._scores(points)), self.scales[..., None]
        if self.degrees is None:
            return np.exp(-0.5 * squares) / (scales * np.sqrt(2 * np.pi))
        nu = self.degrees[..., None]
        return (1 + squares / nu) ** (-(nu + 1) / 2) / (scales * nu**0.5 * beta(0.5, nu / 2))

    def answers(self, item: Recording) -> Floats:
        """The probability of each."""
        return np.diff(self.below(np.array(item.cuts)), prepend=0.0, append=1.0)

    def wrapped_densities(self, angles: Floats, period: float) -> Floats:
        """What lies beyond the nearest turns is spread evenly."""
        nearest = self._replace(centres=self.centres % period)
        turns = period * np.arange(-_MOST_TURNS, _MOST_TURNS + 2, dtype=np.float64)
        within = np.diff(nearest.below(turns[[0, -1]]))
        return sum(nearest.densities(angles % period + turn) for turn in turns[:-1]) + (
            (1 - within) / period
        )

    def clipped_means(self, limited: Recording) -> Floats:
        """Of a Gaussian value held between the limits."""
        result = self.centres
        for limit, sign in ((limited.lower, 1), (limited.upper, -1)):
            if limit is not None:
                z = sign * (limit - self.centres) / self.scales
                excess = z * ndtr(z) + np.exp(-0.5 * z * z) / np.sqrt(2 * np.pi)
                result = result + sign * self.scales * excess
        return result


def wrapped(offsets: Floats, period: float) -> Floats:
    """The shorter way round."""
    return offsets - period * np.rint(offsets / period)


def as_points(angles: Floats | float, variances: Floats | float, period: float) -> Floats:
    """The mean point on the complex unit circle, of wrapped Gaussians."""
    radians = 2 * np.pi / period
    return np.exp(1j * radians * angles - 0.5 * radians**2 * variances)


def direction(points: Floats, angle: Recording) -> Floats:
    return angle.record(np.angle(points) * angle.period / (2 * np.pi))


def answer_names(name: str, item: Recording) -> list[str]:
    """As those of a categorical column's levels."""
    return [f"{name}={level}" for level in item.levels]


def rounded(values: Floats, observed: Floats, recording: Recording) -> Floats:
    """On the grid of the observed cells. A limit need not be on it."""
    inside = observed[~np.isnan(observed) & ~recording.is_bounded(observed)]
    step, origin = recording.step, inside.min() if len(inside) else 0.0
    offsets = values - origin
    if recording.period:
        offsets = (offsets + step / 2) % recording.period - step / 2
    on_grid = (origin + step * np.rint(offsets / step)).clip(*recording.limits)
    return np.where(recording.is_bounded(values), values, on_grid)
