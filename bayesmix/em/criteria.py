"""The criteria for choosing a model, all on the scale of -2 log likelihood: smaller is better."""

import math

import numpy as np
from scipy.special import chdtri

from bayesmix.em.engine import Run
from bayesmix.em.rows import Floats
from bayesmix.families.gaussian.structures import Structure

CRITERIA = ("aic", "aicc", "bic", "icl", "mml", "laplace")

FEWEST_ROWS = 2.5
_CHANCE_OF_A_STRAY = 1e-4


def own_parameters(structure: Structure, n_variables: int) -> int:
    """The free parameters of one component that it shares with no other, its weight apart."""
    return n_variables + (0 if structure.shared else structure.n_entries(n_variables))


def count_parameters(structure: Structure, n_variables: int, n_components: int) -> int:
    shared = structure.n_entries(n_variables) if structure.shared else 0
    return n_components * (own_parameters(structure, n_variables) + 1) - 1 + shared


def message_length(
    log_likelihood: float, sizes: Floats, structure: Structure, n_variables: int
) -> float:
    """Figueiredo and Jain's, doubled; infinite if a component cannot pay for its parameters."""
    own = own_parameters(structure, n_variables)
    if sizes.min() <= own / 2:
        return math.inf
    # The weights and a shared covariance are estimated from all the rows.
    common = count_parameters(structure, n_variables, len(sizes)) + 1 - own * len(sizes)
    lengths = own * (np.log(sizes / 12) + 1).sum() + common * (math.log(sizes.sum() / 12) + 1)
    return -2 * log_likelihood + float(lengths)


def count_spurious(run: Run, n_rows: float) -> int:
    """Components of next to no rows, except those that hold rows far from every real cluster."""
    sizes, means = run.parameters.weights * n_rows, run.parameters.means
    small = sizes < min(FEWEST_ROWS, n_rows / 2)
    if small.all() or not small.any():
        return int(small.sum())
    gaps, precisions = means[small] - means[~small, None], run.precisions[~small]
    pulls = gaps * precisions if precisions.shape[1] == 1 else gaps @ precisions
    distances = (gaps * pulls).sum(axis=2).min(axis=0)
    remote = distances > chdtri(means.shape[1], _CHANCE_OF_A_STRAY / n_rows)
    return int((~remote | (sizes[small] < 0.5)).sum())


def score(
    run: Run, structure: Structure, n_rows: float, log_certainty: float, log_evidence: float
) -> dict[str, float]:
    """`log_certainty` is the sum over rows of the log of the largest membership."""
    n_components, r = run.parameters.means.shape
    p, deviance = count_parameters(structure, r, n_components), -2 * run.log_likelihood
    bic = deviance + p * math.log(n_rows)
    return {
        "aic": deviance + 2 * p,
        "aicc": deviance + 2 * p * n_rows / (n_rows - p - 1) if n_rows > p + 1 else math.inf,
        "bic": bic,
        "icl": bic - 2 * log_certainty,
        "mml": message_length(run.log_likelihood, run.parameters.weights * n_rows, structure, r),
        "laplace": math.inf if count_spurious(run, n_rows) else -2 * log_evidence,
    }
