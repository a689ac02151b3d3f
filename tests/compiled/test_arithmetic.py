"""The vector exp and log, level-one operations and small linear algebra, against NumPy."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from bayesmix.compiled import lanes, linalg, vectors
from bayesmix.compiled.jit import entry
from bayesmix.compiled.lanes import LANES

seeded = settings(max_examples=60, deadline=None, derandomize=True)


@entry
def _exponentiate(values):
    for start in range(0, len(values), LANES):
        lanes.store(values, start, lanes.exp(lanes.load(values, start)))


@entry
def _take_logs(values):
    for start in range(0, len(values), LANES):
        lanes.store(values, start, lanes.log(lanes.load(values, start)))


@entry
def _level_one(source, targets, n):
    vectors.add_scaled(targets[0], 2.5, source, n)
    vectors.set_scaled(targets[1], 2.5, source, n)
    vectors.fill(targets[2], 2.5, n)
    return vectors.dot(source, targets[3], n)


@entry
def _factorise(matrix, factor, root, product):
    linalg.cholesky(factor, len(factor))
    linalg.lower_root(matrix, root)
    linalg.gram(root, product)
    return linalg.log_diagonal(factor, len(factor))


@entry
def _solve(lower, x, y, matrix):
    linalg.solve_lower(lower, x, len(x))
    linalg.solve_transposed(lower, y, len(y))
    linalg.divide_right(matrix, lower)


def exp(values):
    result = np.resize(np.asarray(values, dtype=float), len(values) + -len(values) % LANES)
    _exponentiate(result)
    return result[: len(values)]


def factorise(matrix):
    """The upper triangle of the Cholesky factor's input is never to be read."""
    factor = np.where(np.tri(len(matrix), dtype=bool), matrix, np.nan)
    root, product = np.full((2, *matrix.shape), np.nan)
    half_log_determinant = _factorise(matrix, factor, root, product)
    return np.tril(factor), root, product, half_log_determinant


def test_exp_has_its_stated_accuracy():
    x = np.concatenate([np.linspace(-299.99, 300, 200_001), np.linspace(-1, 1, 20_001)])
    assert_allclose(exp(x), np.exp(x), rtol=4e-13)


def test_exp_beyond_its_range():
    assert exp([0, -300.5, -1e300, -np.inf, np.nan]).tolist() == [1, 0, 0, 0, 0]
    assert_allclose(exp([301, 1e300, np.inf]), np.exp(300), rtol=4e-13)


def test_log_has_its_stated_accuracy():
    near_one = 1 + np.outer([-0.9, 1], np.geomspace(1e-16, 1, 2048)).ravel()
    edges = np.outer(2.0 ** np.arange(-32, 32), [1, np.nextafter(1, 0), 2**0.5, 1.5]).ravel()
    x = np.concatenate([np.geomspace(3e-308, 1e308, 2**16), near_one, edges])
    logs = x.copy()
    _take_logs(logs)
    assert_allclose(logs, np.log(x), rtol=1e-15, atol=2e-14)
    # A Student score multiplies the log of 1 + distance / nu by nu.
    assert_allclose(logs, np.log(x), rtol=1e-13)


def test_level_one_operations_touch_exactly_n_entries():
    rng = np.random.default_rng(0)
    for n in range(35):
        source, targets = rng.normal(size=40), rng.normal(size=(4, 40))
        expected = targets.copy()
        expected[0, :n] += 2.5 * source[:n]
        expected[1, :n], expected[2, :n] = 2.5 * source[:n], 2.5
        assert _level_one(source, targets, n) == pytest.approx(source[:n] @ targets[3, :n])
        assert_allclose(targets, expected, atol=1e-14)


@seeded
@given(seed=st.integers(0, 10**6), n=st.integers(1, 40), decades=st.sampled_from([0, 8, 60]))
def test_factors_match_numpy_at_any_scale(seed, n, decades):
    rng = np.random.default_rng(seed)
    rows, scales = rng.normal(size=(n + 3, n)), 10 ** rng.uniform(-decades, decades, n)
    plain = rows.T @ rows
    factor, root, product, half_log_determinant = factorise(plain * np.outer(scales, scales))
    assert_allclose(factor / scales[:, None], np.linalg.cholesky(plain), atol=1e-9)
    assert_allclose(root / scales, np.linalg.cholesky(plain[::-1, ::-1]).T[::-1, ::-1], atol=1e-9)
    assert_allclose(product / np.outer(scales, scales), plain, atol=1e-9)
    expected = np.linalg.slogdet(plain)[1] / 2 + np.log(scales).sum()
    assert half_log_determinant == pytest.approx(expected, abs=1e-8)


@seeded
@given(seed=st.integers(0, 10**6), n=st.integers(1, 40))
def test_triangular_solves_match_numpy(seed, n):
    rng = np.random.default_rng(seed)
    rows, right = rng.normal(size=(2 * n + 3, n)), rng.normal(size=n)
    lower, left = np.linalg.cholesky(rows.T @ rows), np.tril(rows[:n])
    x, y, quotient = right.copy(), right.copy(), left.copy()
    _solve(np.where(np.tri(n, dtype=bool), lower, np.nan), x, y, quotient)
    assert_allclose(lower @ x, right, atol=1e-10)
    assert_allclose(lower.T @ y, right, atol=1e-10)
    assert_allclose(quotient @ lower, left, atol=1e-10)


@seeded
@given(seed=st.integers(0, 10**6), n=st.integers(2, 60), rank=st.integers(1, 59))
def test_a_singular_matrix_gets_factors_that_nearly_rebuild_it(seed, n, rank):
    rows = np.random.default_rng(seed).normal(size=(min(rank, n - 1), n))
    matrix = rows.T @ rows
    factor, _, product, half_log_determinant = factorise(matrix)
    assert np.isfinite(half_log_determinant)
    assert_allclose(factor @ factor.T, matrix, atol=1e-6)
    assert_allclose(product, matrix, atol=1e-6)
