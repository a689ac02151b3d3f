"""The soft pass and every family's density, against SciPy."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

from bayesmix.families.base.rows import Components
from tests.gibbs.generative import Story


def random_problem(seed, n_rows, r, dense, missing, tails="gaussian"):
    rng = np.random.default_rng(seed)
    shape = (2, 3)
    roots = rng.normal(size=(*shape, r, r + 2))
    matrices = roots @ roots.swapaxes(-1, -2) / r
    story = Story("full" if dense else "diagonal", r=r, n_levels=(2, 4), n_counts=1, tails=tails)
    log_weights = np.log(rng.dirichlet(np.ones(3), size=2))
    parameters = {
        "means": rng.normal(size=(*shape, r)),
        "precisions": matrices if dense else np.einsum("dkii->dki", matrices)[:, :, None, :],
        "probabilities": np.concatenate([rng.dirichlet(np.ones(n), shape) for n in (2, 4)], -1),
        "rates": rng.gamma(2, size=(*shape, 1)) * 100,
    }
    if tails == "student":
        parameters["degrees_of_freedom"] = 2 + 10 ** rng.uniform(-2, 4, (2, 1)).repeat(3, axis=1)
    components = Components(story.layout.families, log_weights, parameters)
    others = [rng.integers(2, size=n_rows), rng.integers(4, size=n_rows), rng.poisson(250, n_rows)]
    values = np.column_stack([rng.normal(size=(n_rows, r)), *others])
    values[rng.random(values.shape) < missing] = np.nan
    return components, values


def slow_scores(components, values):
    means, precisions, probabilities, rates, *degrees = components.parameters.values()
    r = means.shape[-1]
    scores = np.zeros((*components.log_weights.shape, len(values)))
    for draw, k, i in np.ndindex(scores.shape):
        block, row = precisions[draw, k], values[i]
        covariance = np.linalg.inv(block if len(block) == r else np.diag(block[0]))
        seen = ~np.isnan(row[:r])
        score = components.log_weights[draw, k]
        if seen.any():
            given = row[:r][seen], means[draw, k][seen], covariance[seen][:, seen]
            if degrees:
                score += stats.multivariate_t.logpdf(*given, degrees[0][draw, k])
            else:
                score += stats.multivariate_normal.logpdf(*given)
        for code, start in zip(row[r : r + 2], (0, 2), strict=True):
            if not np.isnan(code):
                score += np.log(probabilities[draw, k, start + int(code)])
        if not np.isnan(row[-1]):
            score += stats.poisson.logpmf(row[-1], rates[draw, k, 0])
        scores[draw, k, i] = score
    return scores


@pytest.mark.parametrize("tails", ["gaussian", "student"])
@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 10**6),
    n_rows=st.integers(1, 70),
    r=st.integers(1, 19),
    dense=st.booleans(),
    missing=st.sampled_from([0, 0.1, 0.8]),
)
def test_densities_and_memberships_match_scipy(tails, seed, n_rows, r, dense, missing):
    dense |= tails == "student"
    components, values = random_problem(seed, n_rows, r, dense, missing, tails)
    scores = slow_scores(components, values)
    evaluator = components.evaluator()
    [(_, log_densities)] = evaluator.log_densities(values)
    assert log_densities == pytest.approx(special.logsumexp(scores, axis=1), abs=1e-8)
    expected = special.softmax(scores, axis=1).mean(axis=0).T
    assert evaluator.membership(values) == pytest.approx(expected, abs=1e-9)


def test_a_row_gets_the_same_result_in_any_chunk():
    components, values = random_problem(0, 7, 3, dense=True, missing=0.1)
    evaluator = components.evaluator()
    repeated = evaluator.membership(np.tile(values, (1000, 1)), groups=np.array([0, 1, 0]))
    single = evaluator.membership(values)
    assert (repeated.reshape(1000, 7, 2) == repeated[:7]).all()
    assert repeated[:7, 1] == pytest.approx(single[:, 1])
