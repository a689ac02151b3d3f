"""The second step for memberships: prod_i sum_k softmax(B x_i)_k f_k(y_i), with f held fixed."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag
from scipy.special import log_softmax

from bayesmix.posterior.after.evidence import Evidence, between_draws
from bayesmix.support.arrays import Floats

# Of each cluster's coefficients. It keeps them finite where a covariate separates the clusters.
_PRIOR_SD = 2.5
_MOST_STEPS, _MOST_HALVINGS, _LEAST_GAIN = 200, 40, 1e-7
_ENTRIES_AT_ONCE = 200_000


@dataclass(frozen=True, eq=False)
class Logit:
    """The model at some coefficients, as (cluster after the first, term).

    `design` is (term, row): ones, and then covariates around 0 on a scale of about 1. The prior on
    the intercepts is one further row at 0, shared equally among the clusters. Vectors and matrices
    run over the coefficients in C order.
    """

    evidence: Evidence
    design: Floats
    coefficients: Floats

    @cached_property
    def chances(self) -> Floats:
        """Of each cluster given the covariates, as (cluster, row)."""
        logs = _against_first(self.coefficients @ self.design)
        chances = np.exp(logs - logs.max(axis=0))
        return chances / chances.sum(axis=0)

    @cached_property
    def membership(self) -> Floats:
        """And given the row's cells too."""
        return self.chances * self.evidence.densities / self._masses

    def drawn_memberships(self) -> Iterator[Floats]:
        """Those of the followed rows, under each draw of the first step."""
        chances = self.chances.take(self.evidence.followed, axis=1)
        for densities in self.evidence.drawn:
            joint = chances * densities
            yield joint / joint.sum(axis=0)

    @cached_property
    def own_covariance(self) -> Floats:
        """Of the coefficients, were the first step exact."""
        inverse, counts = self._inverse, self.evidence.counts
        if np.ptp(counts.scales) == 0:
            return inverse
        # The sandwich, as a stretch of the information. That stays wide where no row informs.
        residuals = self.membership - self.chances
        plain, squared = (
            np.linalg.cholesky(self._products(residuals, weights) + self._prior_information)
            for weights in (counts.weights, counts.weights * counts.scales)
        )
        stretched = inverse @ squared @ np.linalg.inv(plain)
        return stretched @ self._information @ stretched.T

    @cached_property
    def shifts(self) -> Floats:
        """One Newton step for each draw of the first step, up to a constant, as (draw, ...)."""
        weighted = (self.design[:, self.evidence.followed] * self.evidence.followed_weights).T
        scores = np.array([(each[1:] @ weighted).ravel() for each in self.drawn_memberships()])
        return scores @ self._inverse

    @property
    def covariance(self) -> Floats:
        return self.own_covariance + between_draws(self.shifts)

    @property
    def prior_shares(self) -> Floats:
        """For each coefficient, how much of what bounds it is the prior."""
        inverse = self._inverse
        return np.diag(inverse @ self._prior_information @ inverse) / np.diag(inverse)

    @cached_property
    def _masses(self) -> Floats:
        return np.einsum("kn,kn->n", self.chances, self.evidence.densities)

    @cached_property
    def _log_baseline(self) -> Floats:
        return log_softmax(_against_first(self.coefficients)[:, 0])

    @cached_property
    def _ridge(self) -> Floats:
        """Every cluster's slopes have the same prior, so it does not matter which comes first."""
        n_others, n_terms = self.coefficients.shape
        contrasts = np.eye(n_others) - 1 / (n_others + 1)
        return np.kron(contrasts, np.diag(np.arange(n_terms) > 0)) / _PRIOR_SD**2

    @cached_property
    def _objective(self) -> float:
        flat = self.coefficients.ravel()
        log_prior = self._log_baseline.mean() - flat @ self._ridge @ flat / 2
        return self.evidence.counts.weights @ np.log(self._masses) + log_prior

    @property
    def _gradient(self) -> Floats:
        residuals = (self.membership - self.chances)[1:] * self.evidence.counts.weights
        gradient = residuals @ self.design.T
        gradient[:, 0] += 1 / len(self.chances) - np.exp(self._log_baseline[1:])
        return gradient.ravel() - self._ridge @ self.coefficients.ravel()

    @cached_property
    def _prior_information(self) -> Floats:
        shares, first_term = np.exp(self._log_baseline[1:]), np.arange(len(self.design)) == 0
        return self._ridge + np.kron(
            np.diag(shares) - np.outer(shares, shares), np.diag(first_term)
        )

    @cached_property
    def _information(self) -> Floats:
        """What known labels would give, less what is lost with them.

        Away from the mode that can have negative curvature, and then less is taken off.
        """
        complete = self._scatter(self.chances) + self._prior_information
        lost = self._scatter(self.membership)
        for share in (1, 0.9, 0.5):
            if (np.linalg.eigvalsh(information := complete - share * lost) > 0).all():
                return information
        return complete

    @cached_property
    def _inverse(self) -> Floats:
        return np.linalg.inv(self._information).astype(float)

    def _scatter(self, shares: Floats) -> Floats:
        """sum_i w_i (diag(s_i) - s_i s_i') kron x_i x_i'."""
        weights = self.evidence.counts.weights
        blocks = [(self.design * (weights * each)) @ self.design.T for each in shares[1:]]
        return block_diag(np.empty((0, 0)), *blocks) - self._products(shares, weights)

    def _products(self, shares: Floats, weights: Floats) -> Floats:
        """sum_i w_i s_i s_i' kron x_i x_i'."""
        size, rooted = self.coefficients.size, shares[1:] * np.sqrt(weights)
        total, step = np.zeros((size, size)), max(_ENTRIES_AT_ONCE // (size + 1), 256)
        for start in range(0, len(weights) * bool(size), step):
            block = slice(start, start + step)
            terms = (rooted[:, None, block] * self.design[:, block]).reshape(size, -1)
            total += terms @ terms.T
        return total

    def _improved(self) -> "Logit | None":
        """After a Newton step, halved until it gains; None at the mode."""
        gradient = self._gradient
        step = self._inverse @ gradient
        for _ in range(_MOST_HALVINGS):
            if step @ gradient < _LEAST_GAIN:
                break
            moved = self.coefficients + step.reshape(self.coefficients.shape)
            if (new := Logit(self.evidence, self.design, moved))._objective > self._objective:
                return new
            step /= 2
        return None


def fit_logit(evidence: Evidence, covariates: Floats | None = None) -> Logit:
    """At the posterior mode. Without covariates, as (covariate, row), it fits the shares alone."""
    n_clusters, n_rows = evidence.densities.shape
    design = np.vstack([np.ones((1, n_rows)), *([] if covariates is None else [covariates])])
    sizes = evidence.densities / evidence.densities.sum(axis=0) @ evidence.counts.weights
    logs, start = np.log(sizes + 1 / n_clusters), np.zeros((n_clusters - 1, len(design)))
    start[:, 0] = logs[1:] - logs[0]
    model = Logit(evidence, design, start)
    for _ in range(_MOST_STEPS):
        if (better := model._improved()) is None:
            return model
        model = better
    raise ValueError("The estimates did not settle. Look for extreme values among the covariates.")


def _against_first(values: Floats) -> Floats:
    return np.vstack([np.zeros((1, values.shape[1])), values])
