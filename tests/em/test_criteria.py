"""The criteria against exact values and their published formulas."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy.special import entr
from scipy.stats import invwishart, multivariate_normal, multivariate_t, norm

import bayesmix as bm
from bayesmix.em.engine import runs
from benchmarks.criteria import simulate

STRUCTURES = ["full", "tied", "diagonal", "spherical", "EII", "EEI"]


def separated(n_components, n_variables, n_each=50):
    rng = np.random.default_rng([n_components, n_variables])
    labels = np.repeat(np.arange(n_components), n_each + 10 * np.arange(n_components))
    values = 15.0 * labels[:, None] + rng.normal(size=(len(labels), n_variables))
    return values, labels


def log_marginal(values, labels, prior, covariance):
    """By the chain rule over rows: each one's Student predictive density given those before."""
    r, dense = values.shape[1], covariance in ("full", "tied")
    result, centres, spreads = 0.0, {}, {}
    for row, label in zip(values, labels, strict=True):
        owner = 0 if covariance in ("tied", "EII", "EEI") else label
        mean, strength = centres.get(label, (prior.mean, prior.mean_strength))
        scale, degrees = spreads.get(owner, (prior.scale, prior.degrees_of_freedom))
        d, widen = row - mean, (strength + 1) / strength
        if dense:
            freedom = degrees - r + 1
            result += multivariate_t.logpdf(d, shape=scale * widen / freedom, df=freedom)
            spreads[owner] = scale + np.outer(d, d) / widen, degrees + 1
        elif covariance in ("diagonal", "EEI"):
            for cell, own in zip(d, scale, strict=True):
                result += multivariate_t.logpdf(cell, shape=own * widen / degrees, df=degrees)
            spreads[owner] = scale + d**2 / widen, degrees + 1
        else:
            shape = np.eye(r) * scale * widen / degrees
            result += multivariate_t.logpdf(d, shape=shape, df=degrees)
            spreads[owner] = scale + d @ d / widen, degrees + r
        centres[label] = mean + d / (strength + 1), strength + 1
    return result


def evidence_error(covariance, n_components, n_variables):
    values, labels = separated(n_components, n_variables)
    fit = bm.fit_em(values, n_components, covariance=covariance, random_seed=0)
    k, n = n_components, len(values)
    partition = math.lgamma(k) - math.lgamma(n + k) + math.lgamma(k + 1)
    partition += sum(math.lgamma(size + 1) for size in np.bincount(labels))
    return -fit.laplace / 2 - partition - log_marginal(values, labels, fit.prior, covariance)


@pytest.mark.parametrize("covariance", STRUCTURES)
@pytest.mark.parametrize(("n_components", "n_variables"), [(1, 3), (2, 1), (3, 2), (4, 4)])
def test_laplace_is_the_exact_evidence_of_separated_components(
    covariance, n_components, n_variables
):
    assert abs(evidence_error(covariance, n_components, n_variables)) < 0.01


def test_a_planted_error_in_the_evidence_is_caught(monkeypatch):
    monkeypatch.setattr(runs, "xlogy", lambda x, y: x * np.log(y) + 0.1)
    assert abs(evidence_error("full", 3, 2)) > 0.01


def test_laplace_and_mml_are_near_their_forms_with_a_block_diagonal_hessian():
    values, _ = separated(3, 2, n_each=2000)
    fit = bm.fit_em(values, 3, random_seed=0)
    prior, (n, r), k, q = fit.prior, values.shape, 3, 5
    result = fit.log_likelihood + math.lgamma(k) + math.lgamma(k + 1)
    result -= fit.n_parameters / 2 * math.log(n / (2 * math.pi))
    result += k * r / 2 * math.log(2) - (q - 1) / 2 * np.log(fit.weights).sum()
    for mean, covariance in zip(fit.means.to_numpy(), fit.covariances, strict=True):
        result += invwishart(prior.degrees_of_freedom, prior.scale).logpdf(covariance)
        result += multivariate_normal(prior.mean, covariance / prior.mean_strength).logpdf(mean)
        result += (r + 2) / 2 * np.linalg.slogdet(covariance)[1]
    assert -fit.laplace / 2 == pytest.approx(result, abs=0.1)
    # Wallace and Freeman have (1 - log 12) / 2 a parameter where Laplace has -log(2 pi) / 2.
    length = fit.n_parameters / 2 * (math.log(2 * math.pi) + 1 - math.log(12)) - result
    assert fit.mml / 2 == pytest.approx(length, abs=0.1)


def test_mml_is_the_length_of_a_two_part_code():
    """Send the cell of a grid that holds the mean and variance, then the rows given its centre."""
    values = np.random.default_rng(0).normal(size=2000)
    fit = bm.fit_em(values, 1)
    prior, n, variance = fit.prior, len(values), values.var()
    steps = np.sqrt(12 * np.array([variance, 2 * variance**2]) / n)
    offsets = np.stack(np.meshgrid(*[(np.arange(20) - 9.5) / 20] * 2), axis=-1).reshape(-1, 2)
    means, variances = ([values.mean(), variance] + offsets * steps).T
    log_cells = invwishart(prior.degrees_of_freedom, prior.scale).logpdf(variances)
    log_cells += norm(prior.mean, np.sqrt(variances / prior.mean_strength)).logpdf(means)
    log_rows = norm(means, np.sqrt(variances)).logpdf(values[:, None]).sum(axis=0)
    length = -np.mean(log_cells + np.log(steps).sum() + log_rows)
    assert fit.mml / 2 == pytest.approx(length, abs=0.02)
    assert fit.laplace / 2 < length - 0.3


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The best number of components")
def test_mml_finds_the_count_in_most_small_samples():
    right = []
    for number in range(100):
        rng = np.random.default_rng(number)
        values, k = simulate(rng, 4 + 2 * (number % 5), widths=(2, 3, 4), most=4)
        selection = bm.select(values, random_seed=0, progressbar=False)
        right.append(selection.best("mml").n_components == k)
    assert np.mean(right) >= 0.68


def test_figueiredo_and_jains_length_and_aicc_follow_their_formulas():
    values, _ = separated(3, 2)
    fit, n, q, p = bm.fit_em(values, 3, random_seed=0), len(values), 5, 17
    length = q / 2 * np.log(n * fit.weights / 12).sum() + 3 / 2 * np.log(n / 12) + 3 * (q + 1) / 2
    assert fit.mml_jeffreys == pytest.approx(2 * (length - fit.log_likelihood))
    assert fit.aicc == pytest.approx(-2 * fit.log_likelihood + 2 * p * n / (n - p - 1))


def test_criteria_that_need_more_rows_are_infinite():
    fit = bm.fit_em(separated(1, 4, n_each=12)[0], 6, random_seed=0)
    assert fit.aicc == fit.mml == fit.mml_jeffreys == fit.laplace == math.inf
    assert math.isfinite(fit.bic)


def test_maximum_likelihood_fits_have_nearly_the_same_laplace_value():
    values, _ = separated(3, 2)
    without = bm.fit_em(values, 3, prior=None, random_seed=0)
    # The default prior is scaled to the start's components, so one start means one prior.
    assert without.laplace == pytest.approx(bm.fit_em(values, 3, init=without).laplace, abs=0.01)
    # From another start the scale settles up to a tenth away, and is truly another prior.
    assert without.laplace == pytest.approx(bm.fit_em(values, 3, random_seed=0).laplace, abs=0.2)


def test_the_table_has_the_entropy_and_smallest_class_of_latent_class_models():
    rng = np.random.default_rng(0)
    chances = np.where(rng.random((400, 1)) < 0.3, 0.8, 0.2)
    frame = pd.DataFrame(rng.random((400, 6)) < chances, columns=list("abcdef")).astype(str)
    weights = 1 + np.arange(400) % 2
    options = {"categorical": list(frame), "weights": weights, "progressbar": False}
    selection = bm.select(frame, range(1, 5), random_seed=0, **options)
    assert selection.best("bic").n_components == 2
    for row in selection.table[1:].itertuples():
        fit = selection.fits[row.n_components, row.covariance]
        mean = np.average(entr(fit.membership).sum(axis=1), weights=weights)
        assert row.entropy == pytest.approx(1 - mean / math.log(row.n_components))
        assert row.smallest_class == pytest.approx(fit.weights.min())
    assert math.isnan(selection.table["entropy"][0])
