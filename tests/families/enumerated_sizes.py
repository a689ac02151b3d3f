"""The exact posterior of the clusters' sizes on a few rows, to set beside a sampler's."""

import itertools
from collections import defaultdict

import numpy as np
from scipy.special import gammaln

import bayesmix as bm
from tests.gibbs.scores import Scores

CAP, CONCENTRATION = 3, 0.3
_BATCHES = 50


def exact_sizes(n_rows, evidence):
    """`evidence` takes a tuple of rows for each filled component, and gives their probability."""
    masses = defaultdict(float)
    for labels in itertools.product(range(CAP), repeat=n_rows):
        sizes = np.bincount(labels, minlength=CAP)
        blocks = [tuple(np.flatnonzero(np.equal(labels, k))) for k in np.flatnonzero(sizes)]
        masses[tuple(sorted(sizes))] += np.exp(gammaln(CONCENTRATION + sizes).sum()) * evidence(
            blocks
        )
    return {sizes: mass / sum(masses.values()) for sizes, mass in masses.items()}


def discrepancies(model, exact, split_merge):
    """Of each set of sizes, in standard errors from batch means."""
    run = {"chains": 1, "cores": 1, "thin": 3, "random_seed": 0, "progressbar": False}
    raw = bm.sample(model, 20_000, split_merge=split_merge, **run)
    drawn, scores = np.sort(raw["sample_stats"]["sizes"].values[0]), Scores()
    for sizes, probability in exact.items():
        hits = (drawn == sizes).all(axis=1)
        if probability == 0:
            assert not hits.any(), sizes
            continue
        error = hits.reshape(_BATCHES, -1).mean(axis=1).std(ddof=1) / _BATCHES**0.5
        scores[sizes] = (hits.mean() - probability) / max(
            error, (probability / len(hits)) ** 0.5 / 2
        )
    return scores
