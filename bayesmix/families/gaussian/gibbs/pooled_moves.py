"""What a split or a merge asks of Gaussian components with pooled covariances."""

import math

from bayesmix.compiled.jit import entry, kernel
from bayesmix.compiled.records import Matrix
from bayesmix.compiled.variates import gamma, normal
from bayesmix.compiled.vectors import add_scaled, dot, set_scaled
from bayesmix.families.gaussian.gibbs import pooled, wishart, wishart_moves
from bayesmix.families.gaussian.gibbs import prior as any_structure
from bayesmix.families.gaussian.gibbs.pooled import SHAPE, VOLUME, PooledPrior, wishart_shape
from bayesmix.families.gaussian.rows.dense import centred_scatter
from bayesmix.families.gaussian.rows.record import HALF_LOG_2PI
from bayesmix.families.gaussian.rows.student import log_kernel

# A log volume is proposed from a Student t, a little wider than its conditional is expected to be.
_PROPOSAL_DEGREES, _WIDENING = 8.0, 1.2


@entry
def copy(prior: PooledPrior, source: int, target: int) -> None:
    any_structure.copy(prior, source, target)
    prior.volumes[target] = prior.volumes[source]


@kernel
def _prior_share(prior: PooledPrior, scatter: Matrix, weight: float) -> float:
    """The mean eigenvalue of (weight Psi + scatter / 2)^-1 weight Psi."""
    r, factor, ratio, trace = len(scatter), prior.work[1], prior.work[0], 0.0
    pooled.factorise_rate(prior, scatter, weight, factor)
    set_scaled(ratio, 1.0, prior.rate_factors[0], ratio.size)
    for j in range(r):  # Divide Psi's factor by that one from the left, a row at a time.
        row = ratio[j]
        set_scaled(row, 1.0 / factor[j, j], row, j + 1)
        trace += dot(row, row, j + 1)
        for i in range(j + 1, r):
            add_scaled(ratio[i], -factor[i, j], row, j + 1)
    return weight * trace / r


@kernel
def _typical_volume(prior: PooledPrior, scatter: Matrix, n: float) -> float:
    """Near the mode of log v with Q integrated out; exactly so if the scatter is Psi's multiple."""
    if not prior.draws_volumes:
        return prior.volumes[0]
    r, a, volume = len(scatter), 1.0 / prior.variations[VOLUME], 1.0
    c0 = wishart_shape(prior, prior.variations[SHAPE])
    for _ in range(2):
        # Take the scatter as 2 c0 t Psi, and solve a (1 - v) + r c0 = r (c0 + n/2) v / (v + t).
        t = volume * max(1.0 / _prior_share(prior, scatter, c0 * volume) - 1.0, 1e-12)
        linear, constant = a * (1.0 - t) - 0.5 * n * r, (a + r * c0) * t
        root = math.sqrt(linear * linear + 4.0 * a * constant)
        volume = (linear + root) / (2.0 * a) if linear > 0.0 else 2.0 * constant / (root - linear)
    return volume


@entry
def estimate(prior: PooledPrior, slot: int) -> None:
    density, size, scatter = prior.density, prior.tally[slot, 0], prior.work[2]
    c0 = wishart_shape(prior, prior.variations[SHAPE])
    any_structure.row_mean(prior, slot, density.means[slot])
    centred_scatter(density, prior.tally, slot, scatter)
    volume = _typical_volume(prior, scatter, max(size - 1.0, 0.0))
    pooled.factorise_rate(prior, scatter, c0 * volume, prior.work[0])
    wishart_moves.set_expected_root(density.roots[slot], c0 + 0.5 * size, prior.work[0])
    density.prepare(density, slot)


@kernel
def _weigh_volume(prior: PooledPrior, slot: int, scatter: Matrix, n: float, propose: int) -> float:
    """Propose the slot's volume or take it as it is; return its log prior less its log proposal."""
    typical = _typical_volume(prior, scatter, n)
    if not prior.draws_volumes:
        prior.volumes[slot] = typical
        return 0.0
    c0, half = wishart_shape(prior, prior.variations[SHAPE]), 0.5 * _PROPOSAL_DEGREES
    information = typical / prior.variations[VOLUME] + len(scatter) * c0 * n / (2.0 * c0 + n)
    spread = _WIDENING / math.sqrt(0.5 + information)
    if propose:
        z = normal(prior.stream) / math.sqrt(gamma(prior.stream, half) / half)
        prior.volumes[slot] = typical * math.exp(spread * z)
    z = math.log(prior.volumes[slot] / typical) / spread
    log_proposal = log_kernel(_PROPOSAL_DEGREES, 1, z * z) - HALF_LOG_2PI - math.log(spread)
    return pooled.log_volume_prior(prior.volumes[slot], prior.variations[VOLUME]) - log_proposal


@entry
def evidence(prior: PooledPrior, slot: int, propose: int) -> float:
    """That of a full matrix given the volume, times the volume's prior over its proposal."""
    scatter, n = prior.work[2], prior.tally[slot, 0] - 1.0
    c0 = wishart_shape(prior, prior.variations[SHAPE])
    centred_scatter(prior.density, prior.tally, slot, scatter)
    result = _weigh_volume(prior, slot, scatter, n, propose)
    result += pooled.log_marginal(prior, scatter, n, c0, prior.volumes[slot])
    if propose:
        wishart.draw_precision(prior, slot, c0 + 0.5 * n, 0)
    return result + wishart_moves.mean_evidence(prior, slot)
