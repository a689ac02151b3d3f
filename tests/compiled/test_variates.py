"""Random variates against SciPy's distributions."""

import numpy as np
import pytest
from scipy import integrate, special, stats

from bayesmix.compiled import lanes, variates
from bayesmix.compiled.jit import entry
from bayesmix.compiled.lanes import LANES
from bayesmix.compiled.variates import Stream

# About 4.4 standard errors.
LEAST_P_VALUE = 1e-5
UNIFORM, INDEX, NORMAL, GAMMA, LOG_GAMMA, BINOMIAL, GIG = range(7)


@entry
def _fill_scalars(stream, kind, p, a, b, out):
    for i in range(len(out)):
        if kind == UNIFORM:
            out[i] = variates.uniform(stream)
        elif kind == INDEX:
            out[i] = variates.index_below(stream, int(p))
        elif kind == NORMAL:
            out[i] = variates.normal(stream)
        elif kind == GAMMA:
            out[i] = variates.gamma(stream, p)
        elif kind == LOG_GAMMA:
            out[i] = variates.log_gamma(stream, p)
        elif kind == BINOMIAL:
            out[i] = variates.binomial(stream, a, p, variates.uniform(stream))
        else:
            out[i] = variates.generalised_inverse_gaussian(stream, p, a, b)


@entry
def _fill_dirichlets(stream, out):
    for i in range(len(out)):
        variates.log_dirichlet(stream, out[i])


@entry
def _fill_wisharts(stream, shape, rate_factor, out):
    for i in range(len(out)):
        variates.wishart_root(stream, shape, rate_factor, out[i])


@entry
def _shapes_to_gammas(stream, values):
    for start in range(0, len(values), LANES):
        lanes.store(values, start, variates.gammas(stream, lanes.load(values, start)))


@entry
def _fill_row_uniforms(key, first_row, out):
    for start in range(0, len(out), LANES):
        lanes.store(out, start, lanes.row_uniforms(key, first_row + start))


def draw(kind, p=0.0, a=0.0, b=0.0, n=200_000):
    out = np.empty(n)
    _fill_scalars(Stream(state=1), kind, float(p), float(a), float(b), out)
    return out


def row_uniforms(key, first_row, n):
    out = np.empty(n)
    _fill_row_uniforms(key, first_row, out)
    return out


def p_value(levels):
    """Of uniformity: Kolmogorov-Smirnov for the bulk, and a binomial test for each tail."""
    n, tail = len(levels), 100 / len(levels)
    counts = (levels < tail).sum(), (levels > 1 - tail).sum()
    tails = [stats.binomtest(count, n, tail).pvalue for count in counts]
    return min(stats.ks_1samp(levels, lambda x: x, method="asymp").pvalue, *tails)


def p_value_of_pairs(first, second):
    cells = (first * 16).astype(int) * 16 + (second * 16).astype(int)
    return stats.chisquare(np.bincount(cells, minlength=256)).pvalue


def test_the_check_notices_an_error_of_two_percent():
    assert p_value(special.ndtr(draw(NORMAL, n=10**6) * 1.02)) < LEAST_P_VALUE
    assert p_value(special.gammainc(2.04, draw(GAMMA, 2))) < LEAST_P_VALUE


def test_uniforms_and_indices():
    values = draw(UNIFORM)
    assert p_value(values) > LEAST_P_VALUE
    assert p_value_of_pairs(values[::2], values[1::2]) > LEAST_P_VALUE
    counts = np.bincount(draw(INDEX, 7).astype(int))
    assert len(counts) == 7
    assert stats.chisquare(counts).pvalue > LEAST_P_VALUE


def test_normals_in_every_layer_and_in_the_tails():
    values = draw(NORMAL, n=10**7)
    counts = np.bincount((special.ndtr(values) * 2000).astype(int))
    assert stats.chisquare(counts).pvalue > LEAST_P_VALUE
    for tail in (values[values > 3.5], -values[values < -3.5]):
        assert stats.binomtest(len(tail), len(values), stats.norm.sf(3.5)).pvalue > LEAST_P_VALUE
        assert p_value(stats.norm.sf(tail) / stats.norm.sf(3.5)) > LEAST_P_VALUE


@pytest.mark.parametrize("shape", [0.05, 0.5, 0.999, 1, 1.7, 30, 1e6])
def test_gamma(shape):
    assert p_value(stats.gamma.cdf(draw(GAMMA, shape), shape)) > LEAST_P_VALUE


def test_gammas_in_lanes_of_unlike_shapes():
    shapes = np.array([0.2, 0.999, 1, 1.5, 2.3, 7, 40, 1e6])
    values = np.tile(shapes, (400_000, 1))
    _shapes_to_gammas(Stream(state=1), values.reshape(-1))
    assert min(map(p_value, special.gammainc(shapes[:7], values[:, :7]).T)) > LEAST_P_VALUE
    levels = special.gammainc(shapes[5:], values[:20_000, 5:])
    assert p_value(levels[:, 2]) > LEAST_P_VALUE
    assert p_value_of_pairs(levels[:, 0], levels[:, 1]) > LEAST_P_VALUE
    assert p_value_of_pairs(levels[: -LANES // 8, 0], levels[LANES // 8 :, 0]) > LEAST_P_VALUE


@pytest.mark.parametrize(
    ("n", "p"),
    [(1, 0.8), (2, 0.9), (20, 0.01), (60, 0.45), (1000, 0.97), (1e6, 0.3), (1e12, 1e-10)],
)
def test_binomial(n, p):
    counts, exact = draw(BINOMIAL, p, n, n=50_000), stats.binom(int(n), p)
    within = np.random.default_rng(0).uniform(size=len(counts))
    assert p_value(exact.cdf(counts) - within * exact.pmf(counts)) > LEAST_P_VALUE


@pytest.mark.parametrize("shape", [1e-6, 0.001, 0.3, 1, 12])
def test_log_gamma(shape):
    assert p_value(stats.loggamma.cdf(draw(LOG_GAMMA, shape), shape)) > LEAST_P_VALUE


@pytest.mark.parametrize(
    "parameters", [[0.3, 1, 4.5], [0.001, 250.001, 0.001, 40.001], [0.001] * 3]
)
def test_dirichlet(parameters):
    logs = np.tile(np.array(parameters, dtype=float), (100_000, 1))
    _fill_dirichlets(Stream(state=1), logs)
    assert np.isfinite(logs).all()
    assert np.abs(np.exp(logs).sum(axis=1) - 1).max() < 1e-11
    # Log ratios keep their digits where the weights themselves are 0 or 1.
    reference = stats.loggamma.rvs(parameters, size=logs.shape, random_state=0)
    for ours, theirs in zip(np.diff(logs).T, np.diff(reference).T, strict=True):
        assert stats.ks_2samp(ours, theirs).pvalue > LEAST_P_VALUE


@pytest.mark.parametrize("r", [1, 2, 5, 11])
@pytest.mark.parametrize("excess", [0.5, 0.85, 40.25])
def test_wishart(r, excess):
    """An excess of a half gives r degrees of freedom, as the hyperprior has."""
    rng, shape = np.random.default_rng(r), excess + (r - 1) / 2
    rate = stats.wishart.rvs(r + 2, np.eye(r), random_state=rng).reshape(r, r)
    roots = np.full((30_000, r, r), np.nan)
    _fill_wisharts(Stream(state=1), shape, np.linalg.cholesky(rate), roots)
    assert not np.triu(roots, 1).any()
    scale = np.linalg.inv(2 * rate)
    for v in (np.eye(r)[0], np.eye(r)[-1], rng.normal(size=r)):
        # Quadratic forms of a Wishart matrix, and of its inverse, are scaled chi-squares.
        form = ((roots @ v) ** 2).sum(axis=1) / (v @ scale @ v)
        assert p_value(stats.chi2.cdf(form, 2 * shape)) > LEAST_P_VALUE
        inverse_form = (np.linalg.solve(roots.mT, v) ** 2).sum(axis=1) / (2 * v @ rate @ v)
        assert p_value(stats.chi2.cdf(1 / inverse_form, 2 * excess)) > LEAST_P_VALUE


def gig_levels(values, p, a, b):
    """The distribution function by quadrature on the log scale, where SciPy's own fails."""
    logs = np.log(values)
    margin = 5 * logs.std()
    grid = np.linspace(logs.min() - margin, logs.max() + margin, 50_001)
    with np.errstate(over="ignore"):
        log_density = p * grid - (a * np.exp(grid) + b * np.exp(-grid)) / 2
    mass = integrate.cumulative_trapezoid(np.exp(log_density - log_density.max()), initial=0)
    return np.interp(logs, grid, mass / mass[-1])


def test_the_quadrature_is_scipys_gig():
    reference = stats.geninvgauss(-1.5, np.sqrt(2 * 0.3), scale=np.sqrt(0.3 / 2))
    levels = np.linspace(0.01, 0.99, 9)
    assert gig_levels(reference.ppf(levels), -1.5, 2, 0.3) == pytest.approx(levels, abs=1e-6)


@pytest.mark.parametrize("p", [-49.5, -7, -1.5, -0.5, -0.01, 0, 0.5, 8])
@pytest.mark.parametrize("b", [1e-60, 1e-12, 0.02, 1.5, 1e5])
def test_generalised_inverse_gaussian(p, b):
    a = 20.0 if p == 8 else 1.3
    assert p_value(gig_levels(draw(GIG, p, a, b, n=100_000), p, a, b)) > LEAST_P_VALUE


def test_nan_parameters_do_not_hang():
    for kind in (GAMMA, LOG_GAMMA, GIG):
        assert np.isnan(draw(kind, np.nan, 1, 1, n=10)).all()
    assert np.isnan(draw(GIG, -1, 1, np.nan, n=10)).all()


def test_row_uniforms_are_independent_across_rows_and_keys():
    values, others = (row_uniforms(key, 0, 2**18) for key in (12345, 12346))
    assert p_value(values) > LEAST_P_VALUE
    assert p_value_of_pairs(values[::2], values[1::2]) > LEAST_P_VALUE
    assert p_value_of_pairs(values, others) > LEAST_P_VALUE


def test_a_rows_uniform_depends_on_its_number_and_not_on_its_lane():
    assert (row_uniforms(-7, 5, 64) == row_uniforms(-7, 0, 128)[5:69]).all()
