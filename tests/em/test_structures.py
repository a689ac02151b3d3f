"""mclust's fourteen structures, against a numerical optimiser and mclust's own results."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.optimize import minimize
from scipy.stats import multivariate_normal
from sklearn.metrics import adjusted_rand_score

import bayesmix as bm
from bayesmix.families.gaussian.em import m_step
from bayesmix.families.gaussian.em.forms import FORMS
from benchmarks.workloads import workload

# The parameters and log likelihood from mclust 6.0.0, with as many components as classes.
MCLUST = {
    "EII": {"iris": (15, -401.80), "crabs": (24, -2239.65)},
    "VII": {"iris": (17, -384.32), "crabs": (27, -2206.87)},
    "EEI": {"iris": (18, -361.43), "crabs": (28, -2123.71)},
    "VEI": {"iris": (20, -339.47), "crabs": (31, -2099.39)},
    "EVI": {"iris": (24, -338.79), "crabs": (40, -2121.53)},
    "VVI": {"iris": (26, -307.18), "crabs": (43, -2095.87)},
    "EEE": {"iris": (24, -256.35), "crabs": (38, -1361.71)},
    "VEE": {"iris": (26, -237.56), "crabs": (41, -1396.08)},
    "EVE": {"iris": (30, -258.12), "crabs": (50, -1346.59)},
    "VVE": {"iris": (32, -238.04), "crabs": (53, -1308.00)},
    "EEV": {"iris": (36, -232.20), "crabs": (68, -1241.01)},
    "VEV": {"iris": (38, -186.07), "crabs": (71, -1315.81)},
    "EVV": {"iris": (42, -222.79), "crabs": (80, -1273.48)},
    "VVV": {"iris": (44, -180.19), "crabs": (83, -1309.42)},
}
WITH_EVIDENCE = {"EII", "VII", "EEI", "VVI", "EEE", "VVV"}
each_structure = pytest.mark.parametrize("name", MCLUST)
K = R = 3


def groups(missing=0.0):
    rng = np.random.default_rng(0)
    labels = np.repeat(np.arange(K), [30, 50, 70])
    roots = np.diag([0.5, 1, 2]) + 0.3 * rng.normal(size=(K, R, R))
    values = 6 * np.eye(R)[labels] + (roots[labels] @ rng.normal(size=(150, R, 1)))[..., 0]
    values[:, 1:][rng.random((150, R - 1)) < missing] = np.nan
    return values, labels


def covariances_of(name, numbers):
    """Volume x axes diag(shape) axes', from six unconstrained numbers a component."""
    numbers = numbers.reshape(K, 6)
    volumes, shapes, angles = (
        {"I": 0 * part, "E": part[[0] * K], "V": part}[letter]
        for letter, part in zip(name, np.split(numbers, [1, 3], axis=1), strict=True)
    )
    skew = np.cross(angles[:, None], np.eye(R))
    axes = np.linalg.solve(np.eye(R) + skew, np.eye(R) - skew)
    return axes * np.exp(volumes + np.c_[shapes, -shapes.sum(axis=1)])[:, None] @ axes.mT


def expected_spreads(fit, values, weights):
    """The textbook's E step, and then the prior's rows and scatter."""
    shares, prior = fit.membership.to_numpy() * weights[:, None], fit.prior
    rows, spreads, means = shares.sum(axis=0), np.zeros((K, R, R)), fit.means.to_numpy()
    for row, row_shares in zip(values, shares, strict=True):
        seen = ~np.isnan(row)
        for k, sigma in enumerate(fit.covariances):
            slope = sigma[:, seen] @ np.linalg.inv(sigma[np.ix_(seen, seen)])
            d = slope @ (row - means[k])[seen]
            spreads[k] += row_shares[k] * (np.outer(d, d) + sigma - slope @ sigma[seen])
    if prior is None:
        return rows, spreads
    offsets, share = means - prior.mean, 1 if "V" in fit.covariance else 1 / K
    spreads += prior.mean_strength * offsets[:, None] * offsets[..., None]
    scale, degrees = [
        (np.eye(R) * prior.scale / R, (prior.degrees_of_freedom + 2) / R),
        (np.eye(R) * prior.scale, prior.degrees_of_freedom + 2),
        (prior.scale, prior.degrees_of_freedom + R + 1),
    ][np.ndim(prior.scale)]
    return rows + 1 + share * degrees, spreads + share * scale


def distance_from_the_optimum(name, prior):
    (values, labels), weights = groups(missing=0.15), 1 + np.arange(150) % 3
    options = {"prior": prior, "weights": weights, "tol": 0, "max_iter": 300}
    fit = bm.fit_em(values, K, covariance=name, init=labels, **options)
    rows, spreads = expected_spreads(fit, values, weights)

    def loss(numbers):
        sigma = covariances_of(name, numbers)
        traces = np.einsum("kjj->", np.linalg.solve(sigma, spreads))
        return (rows @ np.linalg.slogdet(sigma)[1] + traces) / rows.sum()

    best = minimize(loss, np.tile([0, -1, 0, 0, 0, 0.0], K), options={"gtol": 1e-7})
    return np.abs(fit.covariances - covariances_of(name, best.x)).max()


@each_structure
@pytest.mark.parametrize("prior", [None, "default"])
def test_the_m_step_agrees_with_a_numerical_optimiser(name, prior):
    assert distance_from_the_optimum(name, prior) < 1e-4


@pytest.mark.parametrize("wrong", ["EVE", "VEE", "VVI", "VVV"])
def test_a_planted_error_in_any_factor_is_caught(wrong, monkeypatch):
    new = m_step.new_factors
    monkeypatch.setattr(m_step, "new_factors", lambda _, blocks: new(FORMS[wrong], blocks))
    assert distance_from_the_optimum("VVE", None) > 0.01


@each_structure
@pytest.mark.parametrize("table", ["iris", "crabs"])
def test_maximum_likelihood_reaches_mclust(name, table):
    frame, (n_parameters, log_likelihood) = getattr(bm.datasets, table)(), MCLUST[name][table]
    k = frame.pop("label").nunique()
    fit = bm.fit_em(frame, k, covariance=name, prior=None, random_seed=0)
    assert fit.n_parameters == n_parameters
    assert fit.log_likelihood > log_likelihood - 0.1
    assert fit.bic == pytest.approx(n_parameters * np.log(len(frame)) - 2 * fit.log_likelihood)


@each_structure
def test_a_fit_predicts_and_is_saved(name, tmp_path):
    values, labels = groups()
    made = bm.fit_em(values, K, covariance=name, random_seed=0)
    made.save(tmp_path / "fit.nc")
    fit = bm.load(tmp_path / "fit.nc")
    parts = zip(fit.weights, fit.means.to_numpy(), fit.covariances, strict=True)
    density = sum(w * multivariate_normal(mean, sigma).pdf(values) for w, mean, sigma in parts)
    np.testing.assert_allclose(fit.log_density(values), np.log(density))
    assert fit.log_likelihood == pytest.approx(np.log(density).sum())
    assert adjusted_rand_score(labels, fit.labels) > 0.85
    pd.testing.assert_frame_equal(fit.summary(), made.summary())
    assert fit.covariance == name
    assert np.isfinite([fit.laplace, fit.mml]).tolist() == [name in WITH_EVIDENCE] * 2
    assert ("not available" in repr(fit)) == (name not in WITH_EVIDENCE)


@each_structure
@pytest.mark.parametrize("units", [[1e-8] * 3, [1e-8, 1, 1e8]])
def test_any_units_can_be_fitted(name, units):
    values, labels = groups()
    plain, scaled = (
        bm.fit_em(each, K, covariance=name, prior=None, init=labels, tol=1e-10)
        for each in (values, values * units)
    )
    assert scaled.converged
    assert scaled.log_density(values * units).sum() == pytest.approx(scaled.log_likelihood)
    if len(set(units)) == 1 or name[1:] in ("EI", "VI", "EE", "VV"):
        shift = len(values) * np.log(units).sum()
        assert scaled.log_likelihood + shift == pytest.approx(plain.log_likelihood)


@pytest.mark.parametrize("name", ["VEI", "VVE", "EEV"])
def test_pruning_keeps_the_structure(name):
    fit = bm.fit_em(groups()[0], 5, covariance=name, prune=True, random_seed=0)
    first, second = fit.covariances[:2]
    ratios = np.linalg.eigvalsh(first) / np.linalg.eigvalsh(second)
    if name == "VVE":
        np.testing.assert_allclose(first @ second, second @ first, atol=1e-9)
    else:
        np.testing.assert_allclose(ratios, ratios[0])


@pytest.fixture(scope="module")
def selection():
    return bm.select(workload("S")[0], covariance="all", random_seed=0, progressbar=False)


def test_all_fourteen_are_searched_and_judged_by_bic(selection):
    assert set(selection.fits) == {(k, name) for k in range(1, 10) for name in MCLUST}
    assert (selection.best().n_components, selection.best().covariance) == (4, "EII")
    assert selection.criterion == "bic"
    assert selection.n_components_probs[4] > 0.9
    assert "by BIC" in repr(selection)
    assert "not available for VEI, EVI, VEE, EVE, VVE, EEV, VEV, EVV" in repr(selection)


def test_a_criterion_says_which_structures_it_leaves_out(selection):
    with pytest.warns(UserWarning, match="not available for VEI"):
        assert selection.best("mml").covariance in WITH_EVIDENCE
    alone = bm.select(groups()[0], 3, covariance="VVE", progressbar=False)
    with pytest.raises(ValueError, match="not available for VVE"):
        alone.best("laplace")


def test_the_plot_has_a_distinct_line_for_each_structure(selection):
    keys = bm.plots.criteria(selection, "bic", ax=Figure().subplots()).get_legend()
    assert [text.get_text() for text in keys.texts] == list(MCLUST)
    assert len({(key.get_color(), key.get_linestyle()) for key in keys.legend_handles}) == 14


def test_a_word_and_its_mclust_name_are_one_model():
    names, options = ["VVV", "full", "tied"], {"random_seed": 0, "progressbar": False}
    mixed = bm.select(groups()[0], 3, covariance=names, **options)
    words = bm.select(groups()[0], 3, covariance=names[1:], **options)
    assert set(mixed.fits) == {(3, "VVV"), (3, "tied")}
    assert mixed.fits[3, "VVV"].laplace == words.fits[3, "full"].laplace


@pytest.mark.parametrize(("r", "n_rows"), [(3, 40), (4, 300), (9, 600)])
def test_a_step_under_one_shared_covariance_is_the_textbooks(r, n_rows):
    rng = np.random.default_rng(r)
    labels, weights = np.arange(n_rows) % K, rng.integers(4, size=n_rows)
    values = 1e4 + rng.normal(size=(K, r))[labels] + rng.normal(size=(n_rows, r))
    options = {"covariance": "tied", "prior": None, "split_merge": False, "weights": weights}
    before, after = (bm.fit_em(values, K, init=labels, max_iter=n, **options) for n in (1, 2))
    each = zip(before.weights, before.means.values, before.covariances, strict=True)
    shares = np.array([w * multivariate_normal(mean, cov).pdf(values) for w, mean, cov in each])
    assert before.log_likelihood == pytest.approx(weights @ np.log(shares.sum(axis=0)))
    shares *= weights / shares.sum(axis=0)
    offsets = values - (shares @ values / shares.sum(axis=1, keepdims=True))[:, None]
    expected = np.einsum("kn,kni,knj->ij", shares, offsets, offsets) / weights.sum()
    np.testing.assert_allclose(after.covariances[0], expected, atol=1e-9)
