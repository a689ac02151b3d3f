"""EM's steps against scikit-learn and against slow, obvious twins."""

import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import invwishart, multivariate_normal
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture

import bayesmix as bm
from bayesmix.em import Prior
from bayesmix.families.gaussian.em.forms import SIMPLEST_FIRST

STRUCTURES = ["full", "tied", "diagonal", "spherical"]
each_structure = pytest.mark.parametrize("covariance", STRUCTURES)


def overlapping(n_rows=300, missing=0.0, seed=0):
    rng = np.random.default_rng(seed)
    labels = rng.integers(3, size=n_rows)
    values = 2.5 * np.eye(3)[labels] + rng.normal(size=(n_rows, 3)) @ rng.normal(size=(3, 3)) / 2
    values[rng.random(values.shape) < missing] = np.nan
    return values * [1, 2, 0.5] + 10


START = {
    "weights": [0.2, 0.3, 0.5],
    "means": 10 + 2 * np.eye(3),
    "covariances": np.tile(2 * np.eye(3), (3, 1, 1)),
}


def observed_scores(values, weights, means, covariances):
    scores = np.tile(np.log(weights), (len(values), 1))
    for seen in np.unique(~np.isnan(values), axis=0):
        rows = (~np.isnan(values) == seen).all(axis=1)
        for k in range(len(weights) * seen.any()):
            density = multivariate_normal(means[k][seen], covariances[k][np.ix_(seen, seen)])
            scores[rows, k] += density.logpdf(values[np.ix_(rows, seen)])
    return scores


@each_structure
@pytest.mark.parametrize("n_steps", [1, 25])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_maximum_likelihood_agrees_with_scikit_learn(covariance, n_steps):
    values = overlapping()
    precisions = {
        "full": np.tile(np.eye(3) / 2, (3, 1, 1)),
        "tied": np.eye(3) / 2,
        "diagonal": np.full((3, 3), 0.5),
        "spherical": np.full(3, 0.5),
    }[covariance]
    peer = GaussianMixture(
        3,
        covariance_type=covariance.replace("diagonal", "diag"),
        weights_init=START["weights"],
        means_init=START["means"],
        precisions_init=precisions,
        reg_covar=0,
        tol=0,
        max_iter=n_steps,
    ).fit(values)
    fit = bm.fit_em(
        values, 3, covariance=covariance, prior=None, init=START, tol=0, max_iter=n_steps
    )
    assert (fit.n_iter, fit.converged) == (n_steps, False)
    expected = peer.score(values) * len(values), peer.bic(values), peer.aic(values)
    np.testing.assert_allclose((fit.log_likelihood, fit.bic, fit.aic), expected, rtol=1e-9)
    np.testing.assert_allclose(fit.log_density(values), peer.score_samples(values), rtol=1e-8)
    certainty = np.log(peer.predict_proba(values).max(axis=1)).sum()
    assert fit.icl == pytest.approx(fit.bic - 2 * certainty)


@pytest.mark.parametrize("covariance", SIMPLEST_FIRST)
@pytest.mark.parametrize("prior", [None, "default"])
@pytest.mark.parametrize("kind", ["complete", "missing", "rounded"])
def test_the_objective_never_falls(covariance, prior, kind):
    values = overlapping(missing=0.2 * (kind == "missing"))
    values = np.round(values * 2) / 2 if kind == "rounded" else values
    options = {"covariance": covariance, "prior": prior, "init": START, "tol": 0}
    objectives = [bm.fit_em(values, 3, max_iter=n, **options).objective for n in range(1, 9)]
    assert (np.diff(objectives) > 0).all()


def test_the_map_fit_is_a_mode_of_the_posterior_that_scipy_computes():
    values = overlapping(60, missing=0.1)
    fit = bm.fit_em(values, 2, tol=0, max_iter=2000, random_seed=0)
    prior, rng = fit.prior, np.random.default_rng(1)

    def log_posterior(weights, means, covariances):
        result = logsumexp(observed_scores(values, weights, means, covariances), axis=1).sum()
        for mean, covariance in zip(means, covariances, strict=True):
            result += invwishart(prior.degrees_of_freedom, prior.scale).logpdf(covariance)
            result += multivariate_normal(prior.mean, covariance / prior.mean_strength).logpdf(mean)
        return result

    mode = fit.weights.to_numpy(), fit.means.to_numpy(), fit.covariances
    for _ in range(3):
        twist = rng.normal(size=(2, 3, 3))
        way = rng.normal() * np.array([1, -1]), rng.normal(size=(2, 3)), twist + twist.mT
        ahead, behind = (
            log_posterior(*(part + size * step for part, step in zip(mode, way, strict=True)))
            for size in (1e-6, -1e-6)
        )
        assert abs(ahead - behind) / 2e-6 < 1e-3


@each_structure
def test_a_step_with_missing_cells_matches_the_textbook(covariance):
    values = overlapping(80, missing=0.3)
    options = {"covariance": covariance, "prior": None, "tol": 0}
    old = bm.fit_em(values, 3, init=START, max_iter=2, **options)
    new = bm.fit_em(values, 3, init=old, max_iter=1, **options)
    values = values[~np.isnan(values).all(axis=1)]
    means = old.means.to_numpy()
    scores = observed_scores(values, old.weights.to_numpy(), means, old.covariances)
    assert old.log_likelihood == pytest.approx(logsumexp(scores, axis=1).sum())
    shares = np.exp(scores - logsumexp(scores, axis=1, keepdims=True))
    first, second = np.zeros((3, 3)), np.zeros((3, 3, 3))
    for row, row_shares in zip(values, shares, strict=True):
        seen = ~np.isnan(row)
        for k, sigma in enumerate(old.covariances):
            slope = sigma[:, seen] @ np.linalg.inv(sigma[np.ix_(seen, seen)])
            filled = means[k] + slope @ (row - means[k])[seen]
            first[k] += row_shares[k] * filled
            second[k] += row_shares[k] * (np.outer(filled, filled) + sigma - slope @ sigma[seen])
    sizes = shares.sum(axis=0)
    first /= sizes[:, None]
    full = second / sizes[:, None, None] - first[:, None] * first[:, :, None]
    expected = {
        "full": full,
        "tied": np.tile(np.tensordot(sizes / sizes.sum(), full, 1), (3, 1, 1)),
        "diagonal": full * np.eye(3),
        "spherical": np.einsum("kjj->k", full)[:, None, None] / 3 * np.eye(3),
    }[covariance]
    order = np.argsort(-sizes)
    np.testing.assert_allclose(new.means, first[order])
    np.testing.assert_allclose(new.covariances, expected[order], atol=1e-9)


@pytest.mark.parametrize("seed", range(10))
def test_defaults_find_the_four_groups_of_crabs(seed):
    crabs = bm.datasets.crabs()
    fit = bm.fit_em(crabs.select_dtypes("number"), 4, random_seed=seed)
    assert adjusted_rand_score(crabs["label"], fit.labels) >= 0.75


def test_split_and_merge_leaves_a_local_maximum():
    truth = np.repeat(np.arange(4), 50)
    values = 12.0 * np.c_[truth // 2, truth % 2] + np.random.default_rng(0).normal(size=(200, 2))
    stuck = np.where(truth == 0, np.arange(200) % 2, np.maximum(truth, 2))
    plain = bm.fit_em(values, 4, init=stuck)
    freed = bm.fit_em(values, 4, init=stuck, split_merge=True, random_seed=0)
    assert adjusted_rand_score(truth, plain.labels) < 0.8
    assert adjusted_rand_score(truth, freed.labels) == 1


@pytest.mark.parametrize(
    ("n_each", "n_variables", "n_groups"), [(60, 27, 3), (30, 20, 3), (75, 30, 4), (60, 40, 2)]
)
@pytest.mark.parametrize("seed", range(3))
def test_few_rows_per_parameter_starve_no_component(n_each, n_variables, n_groups, seed):
    rng, truth = np.random.default_rng(seed), np.repeat(np.arange(n_groups), n_each)
    centres = 5 * np.linalg.qr(rng.normal(size=(n_variables, n_groups)))[0].T
    values = centres[truth] + rng.normal(size=(len(truth), n_variables))
    fit = bm.fit_em(values, n_groups, random_seed=seed)
    assert adjusted_rand_score(truth, fit.labels) >= 0.95
    counts = range(n_groups - 1, n_groups + 2)
    selection = bm.select(values, [1, *counts], random_seed=seed, progressbar=False)
    assert adjusted_rand_score(truth, selection.fits[n_groups, "full"].labels) >= 0.95


def tied_message_length(values, fit):
    (n, r), k = values.shape, fit.n_components
    scores = observed_scores(values, fit.weights, fit.means.to_numpy(), fit.covariances)
    common = (k + r * (r + 1) / 2) * (np.log(n / 12) + 1)
    return r * (np.log(n * fit.weights / 12) + 1).sum() + common - 2 * logsumexp(scores, 1).sum()


@each_structure
@pytest.mark.parametrize("prior", [None, "default"])
def test_pruning_deletes_the_components_that_do_not_pay(covariance, prior):
    rng = np.random.default_rng(0)
    values = 7 * np.eye(6)[np.repeat([0, 1, 2], 200)] + rng.normal(size=(600, 6))
    options = {"covariance": covariance, "prior": prior, "n_init": 1, "random_seed": 0}
    fit = bm.fit_em(values, 8, prune=True, tol=1e-5, **options)
    three = bm.fit_em(values, 3, **options | {"prior": fit.prior})
    assert fit.mml_jeffreys < three.mml_jeffreys + 0.5
    if fit.n_components != 3:
        # Pruning promises the shortest message, not the true count. A tied component costs so
        # little that a fourth can shorten it, as SciPy's densities and the paper's formula confirm.
        assert (covariance, fit.n_components) == ("tied", 4)
        assert tied_message_length(values, fit) < tied_message_length(values, three)


@pytest.mark.parametrize("kind", ["kmeans", "sphered", "principal", "random", "background"])
def test_every_kind_of_start_reaches_the_maximum(kind):
    values = overlapping()
    best = bm.fit_em(values, 3, random_seed=0).log_likelihood
    assert bm.fit_em(values, 3, init=kind, random_seed=0).log_likelihood > best - 0.5


def test_a_start_may_be_a_fit_labels_memberships_or_means():
    values = overlapping()
    fit = bm.fit_em(values, 3, random_seed=0)
    for start in (fit, fit.labels, "c" + fit.labels.astype(str), fit.membership, fit.means):
        again = bm.fit_em(values, 3, init=start, prior=fit.prior)
        assert again.log_likelihood == pytest.approx(fit.log_likelihood, abs=0.05)


def test_a_prior_can_be_set_and_read_back():
    given = Prior(mean=[0, 0, 0], mean_strength=1e9, degrees_of_freedom=7, scale=np.eye(3))
    fit = bm.fit_em(overlapping(), 2, prior=given, random_seed=0)
    assert fit.prior.degrees_of_freedom == 7
    np.testing.assert_allclose(fit.means, 0, atol=1e-4)


def test_a_collapse_without_a_prior_is_an_error_that_names_the_remedy():
    with pytest.raises(ValueError, match=r"collapsed.*default prior"):
        bm.fit_em(overlapping(9), 4, prior=None, random_seed=0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_components": 0}, "n_components"),
        ({"n_components": 2.5}, "n_components"),
        ({"n_components": 51}, "only 50 rows"),
        ({"n_components": 10**6}, "limit"),
        ({"covariance": "diag"}, "'diagonal'"),
        ({"prior": "flat"}, "prior must be"),
        ({"prior": Prior(scale=np.ones((3, 3)))}, "positive definite"),
        ({"prior": Prior(mean=[1, 2])}, "shape"),
        ({"prior": Prior(mean_strength=0)}, "positive"),
        ({"prior": Prior(degrees_of_freedom=2)}, "exceed 2"),
        ({"init": "best"}, "kmeans"),
        ({"init": np.zeros(50)}, "1 different labels"),
        ({"init": np.zeros(7)}, "shape"),
        ({"init": np.ones((50, 3))}, "sum to 1"),
        ({"init": {"means": np.eye(3)}}, "keys"),
        ({"init": START | {"covariances": np.zeros((3, 3, 3))}}, "positive definite"),
        ({"n_init": 0}, "n_init"),
        ({"max_iter": 0}, "max_iter"),
        ({"tol": -1}, "tol"),
        ({"random_seed": -1}, "random_seed"),
    ],
)
def test_impossible_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        bm.fit_em(overlapping(50), **{"n_components": 3} | options)
