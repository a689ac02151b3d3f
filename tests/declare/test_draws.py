"""The distributions' random draws against their known moments."""

import numpy as np
import pymc as pm
import pytest
from scipy import stats

from bayesmix.families.gaussian.draws.matrices import matrix_root
from bayesmix.families.gaussian.pymc.distributions import draw_wishart
from bayesmix.model.declare.constructors import sparse_mixture
from bayesmix.model.declare.evaluation import INTERPRETED
from bayesmix.support import arviz_api
from tests.declare.examples import (
    MODELS,
    constants,
    covariances,
    frame,
    full_rate,
    layout_of,
    random_point,
)

pytestmark = pytest.mark.filterwarnings("ignore::bayesmix.data.table.DataWarning")
N = 4000


def agrees(draws, mean):
    error = draws.std(axis=0) / np.sqrt(len(draws))
    return bool((np.abs(draws.mean(axis=0) - mean) <= 4.5 * error + 1e-12).all())


def draws_given_parents(model, role):
    rng = np.random.default_rng(2)
    v = constants(model) | random_point(model, rng)
    v |= {name[4:]: np.exp(value) for name, value in v.items() if name.startswith("log_")}
    op = model[role].owner.op
    return op.rng_fn(rng, *(v.get(parent) for _, parent in op.parameters), (N,)), v


@pytest.mark.parametrize("name", [name for name in MODELS if "rough" in name])
def test_precisions_have_the_wishart_mean(name):
    model = MODELS[name]()
    layout, (draws, v) = layout_of(model), draws_given_parents(model, "precisions")
    rate = full_rate(v, layout)
    inverse = np.linalg.inv(rate) if layout.family("continuous").structure.dense else 1 / rate
    assert agrees(draws, v["precision_shape"] * inverse)
    assert not agrees(draws, (v["precision_shape"] - 0.5) * inverse)


def test_wishart_draws_keep_fractional_degrees_of_freedom():
    rng, rate = np.random.default_rng(0), np.array([[2.0, 0.5], [0.5, 1.0]])
    ours = draw_wishart(rng, 0.8, rate, (N, 2, 2))
    theirs = stats.wishart.rvs(1.6, np.linalg.inv(2 * rate), N, random_state=rng)
    for statistic in (np.linalg.det, lambda x: x[:, 0, 1], lambda x: x[:, 1, 1]):
        assert stats.ks_2samp(statistic(ours), statistic(theirs)).pvalue > 1e-4


def test_a_singular_rate_gives_finite_draws():
    direction = np.array([1.0, 1e8, 1e-8])
    draws = draw_wishart(np.random.default_rng(0), 3, np.outer(direction, direction), (9, 3, 3))
    assert np.isfinite(draws).all()
    assert np.isfinite(matrix_root(draws, inverse=True)).all()


@pytest.mark.parametrize("name", ["shrinkage", "nested"])
def test_means_and_their_hyperparameters(name):
    model = MODELS[name]()
    draws, v = draws_given_parents(model, "means")
    centre = v["mean_centre"][..., None, :]
    assert agrees(draws, centre)
    assert agrees((draws - centre) ** 2, (v["shrinkage"] * v["mean_variance"])[..., None, :])

    draws, v = draws_given_parents(model, "mean_centre")
    d, covariance = draws - v["centre_mean"], v["centre_covariance"]
    assert agrees(d, 0)
    assert agrees(d[..., None] * d[..., None, :] if name == "nested" else d**2, covariance)

    draws, v = draws_given_parents(model, "shrinkage")
    assert agrees(draws, 1) and agrees((draws - 1) ** 2, 1 / v["shrinkage_rate"])


def test_weights_and_the_number_of_components():
    model = MODELS["dynamic"]()
    draws, v = draws_given_parents(model, "log_weights")
    n = v["n_components"]
    weights, g = np.exp(draws), v["concentration"] / n
    assert (weights[:, n:] == 0).all()
    assert agrees(weights[:, :n] ** 2, stats.beta.moment(2, g, (n - 1) * g))

    draws, _ = draws_given_parents(model, "n_components")
    prior = stats.betanbinom.pmf(np.arange(4), 1, 4, 3)
    assert agrees(draws[:, None] == np.arange(1, 5), prior / prior.sum())


@pytest.mark.parametrize(
    ("name", "prior"), [("dynamic", stats.f(6, 3)), ("one variable", stats.gamma(2, scale=1 / 3))]
)
def test_concentration(name, prior):
    draws, _ = draws_given_parents(MODELS[name](), "concentration")
    assert stats.kstest(draws, prior.cdf).pvalue > 1e-4


def test_a_tiny_concentration_gives_finite_log_weights():
    draws, _ = draws_given_parents(sparse_mixture(frame(), concentration=1e-3), "log_weights")
    assert np.isfinite(draws).all() and np.allclose(np.exp(draws).sum(axis=1), 1)


@pytest.mark.parametrize("name", [name for name in MODELS if "rough" in name])
def test_rows_have_the_mixture_moments(name):
    model = MODELS[name]()
    pm.set_data({"resolution": [4.0, 0, 0]}, model=model)
    layout, (rows, v) = layout_of(model), draws_given_parents(model, "y")
    weights = (v["weights"][:, None] * v.get("subweights", 1)).ravel()
    means = v["means"].reshape(-1, 3)
    second = covariances(v, layout) + means[:, :, None] * means[:, None]
    assert agrees(rows, weights @ means)
    assert agrees(rows[:, :, None] * rows[:, None], np.tensordot(weights, second, 1))


def test_discrete_columns_depend_on_one_component():
    model = MODELS["discrete"]()
    rows, v = draws_given_parents(model, "y")
    colours = rows[:, :1] == np.arange(3)
    assert agrees(rows[:, 1], v["weights"] @ v["probabilities"][:, 4])
    assert agrees(colours * rows[:, 2:], v["weights"] @ (v["probabilities"][:, :3] * v["rates"]))

    draws, v = draws_given_parents(model, "probabilities")
    assert agrees(draws**2, [1 / 6] * 3 + [1 / 3] * 2)
    draws, v = draws_given_parents(model, "rates")
    assert agrees(draws, 0.1 / v["count_rate"])


@pytest.mark.parametrize("name", MODELS)
def test_prior_predictive(name):
    model = MODELS[name]()
    idata = pm.sample_prior_predictive(
        30, model=model, random_seed=1, compile_kwargs={"mode": INTERPRETED}
    )
    rows = arviz_api.group(idata, "prior_predictive")["y"]
    assert rows.dims == ("chain", "draw", "row", "column")
    assert rows.shape[2:] == constants(model)["data"].shape
    assert np.isfinite(rows).all() and len(np.unique(rows[0, :, 0, 0])) > 1
