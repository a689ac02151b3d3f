"""Log peaks and squared distances over (components, rows), with missing cells integrated out."""

from typing import Any

import pytensor.tensor as pt

from bayesmix.families.gaussian.pymc.distributions import LOG_TWO_PI, half_log_determinant


def diagonal(residuals: Any, seen: Any, precisions: Any, resolution: Any) -> Any:
    variances = (1 / precisions + resolution**2 / 12)[:, None]
    log_peaks = -0.5 * (seen * (LOG_TWO_PI + pt.log(variances))).sum(axis=-1)
    return log_peaks, (residuals**2 / variances).sum(axis=-1)


def dense(residuals: Any, seen: Any, precisions: Any, resolution: Any) -> Any:
    # With Q = L L' and C C' = I + L' D L, the matrix C^-1 L' whitens N(0, Q^-1 + D).
    identity = pt.eye(precisions.shape[-1], dtype="float64")
    factor = pt.linalg.cholesky(precisions)
    widening = pt.linalg.cholesky(identity + (factor.mT * resolution**2 / 12) @ factor)
    whitener = pt.linalg.solve_triangular(widening, factor.mT, lower=True, b_ndim=2)
    whitened = residuals @ whitener.mT
    log_peaks = (half_log_determinant(factor) - half_log_determinant(widening))[:, None]
    log_peaks -= 0.5 * LOG_TWO_PI * seen.sum(axis=-1)

    # Integrating out a row's cells m adds (g' Q_mm^-1 g - log det Q_mm) / 2, where g = (Q d)_m.
    # The first row always takes part, at no effect, because PyTensor cannot loop over nothing.
    is_incomplete = ~seen.all(axis=-1) | pt.eq(pt.arange(seen.shape[0]), 0)
    (incomplete,) = is_incomplete.nonzero()
    missing = ~seen[incomplete]
    both_missing = missing[:, :, None] & missing[:, None, :]
    block = pt.linalg.cholesky(pt.where(both_missing, (whitener.mT @ whitener)[:, None], identity))
    pull = (whitened[:, incomplete] @ whitener) * missing
    pull = pt.linalg.solve_triangular(block, pull, lower=True, b_ndim=1)
    places = is_incomplete.astype("int64").cumsum() - 1
    log_peaks -= is_incomplete * half_log_determinant(block)[:, places]
    return log_peaks, (whitened**2).sum(axis=-1) - is_incomplete * (pull**2).sum(axis=-1)[:, places]


def student(distances: Any, seen: Any, nu: Any) -> Any:
    """What takes the place of the Gaussian's -distance / 2."""
    half = seen.sum(axis=-1) / 2
    constant = pt.gammaln(nu / 2 + half) - pt.gammaln(nu / 2) - half * pt.log(nu / 2)
    return constant - (nu / 2 + half) * pt.log1p(distances / nu)
