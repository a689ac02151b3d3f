"""Small data sets and short runs for the tests of sampling."""

import numpy as np
import pymc as pm

import bayesmix as bm
from bayesmix.support import arviz_api


def blobs(centres=((0, 0), (8, 0), (0, 8)), n_each=25, seed=0):
    centres = np.repeat(np.array(centres, dtype=float), n_each, axis=0)
    return centres + np.random.default_rng(seed).normal(size=centres.shape)


def run(model, draws=100, **options):
    defaults = {"tune": 50, "chains": 2, "cores": 1, "random_seed": 1, "progressbar": False}
    return bm.sample(model, draws, **defaults | options)


def run_pymc(model, draws=100, **options):
    defaults = {"tune": 50, "chains": 2, "cores": 1, "random_seed": 1, "progressbar": False}
    with model:
        return pm.sample(draws, compute_convergence_checks=False, **defaults | options)


def posterior(idata):
    return arviz_api.group(idata, "posterior")


def statistics(idata):
    return arviz_api.group(idata, "sample_stats")


def mean_and_error(draws):
    """The mean of (chain, draw) values, and its standard error from 10 batches a chain."""
    batches = np.asarray(draws, dtype=float).reshape(len(draws) * 10, -1).mean(axis=1)
    return batches.mean(), batches.std(ddof=1) / np.sqrt(len(batches))


def agree(first, second):
    """Whether two runs, or a run and an exact number, are within 4.5 standard errors."""
    (a, error_a), (b, error_b) = (
        mean_and_error(x) if np.ndim(x) else (x, 0) for x in (first, second)
    )
    return abs(a - b) <= 4.5 * np.hypot(error_a, error_b)
