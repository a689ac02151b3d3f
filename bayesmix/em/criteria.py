"""The criteria for choosing a model, all on the scale of -2 log likelihood: smaller is better."""

import math

import numpy as np

from bayesmix.em.engine.prepared import Fitters
from bayesmix.em.engine.runs import Engine, Run
from bayesmix.posterior.summarise.classification import relative_entropy
from bayesmix.support.arrays import Floats

CRITERIA = ("aic", "aicc", "bic", "icl", "mml", "laplace")
# These need the integral of the prior, and are NaN for a structure that has none.
FROM_EVIDENCE = ("mml", "laplace")

# A parameter stated to the best precision on a cubic lattice costs (1 + log(2 pi / 12)) / 2 nats
# more than one that is integrated out (Wallace and Freeman 1987).
_ROUNDING_COST = 1 + math.log(2 * math.pi / 12)


def own_parameters(fitters: Fitters) -> int:
    """The free parameters of one component that it shares with no other, its weight apart."""
    return sum(fitter.n_own for fitter in fitters)


def count_parameters(fitters: Fitters, n_components: int) -> int:
    shared = sum(fitter.n_shared for fitter in fitters)
    return n_components * (own_parameters(fitters) + 1) - 1 + shared


def message_length(engine: Engine, log_likelihood: float, weights: Floats) -> float:
    """Figueiredo and Jain's, doubled; infinite if a component cannot pay for its parameters."""
    own, sizes = own_parameters(engine.fitters), weights * engine.strips.total_weight
    if sizes.min() <= own / 2:
        return math.inf
    # The weights and any shared parameters are estimated from all the rows.
    common = count_parameters(engine.fitters, len(sizes)) + 1 - own * len(sizes)
    lengths = own * (np.log(sizes / 12) + 1).sum() + common * (math.log(sizes.sum() / 12) + 1)
    return -2 * log_likelihood + float(lengths)


def score(engine: Engine, run: Run, log_evidence: float) -> dict[str, float]:
    """The criteria, and how distinct and how small the classes are."""
    k, n_rows = engine.n_components, engine.strips.total_weight
    p, deviance = count_parameters(engine.fitters, k), -2 * run.log_likelihood
    log_certainty, entropy = engine.overlap(run.parameters).tolist()
    bic = deviance + p * math.log(n_rows)
    laplace = -2 * log_evidence + (math.inf if run.n_spurious else 0)
    return {
        "aic": deviance + 2 * p,
        "aicc": deviance + 2 * p * n_rows / (n_rows - p - 1) if n_rows > p + 1 else math.inf,
        "bic": bic,
        "icl": bic - 2 * log_certainty,
        "mml": laplace + p * _ROUNDING_COST,
        "laplace": laplace,
        "mml_jeffreys": message_length(engine, run.log_likelihood, run.parameters.weights),
        "entropy": relative_entropy(entropy / n_rows, k),
        "smallest_class": float(run.parameters.weights.min()),
    }
