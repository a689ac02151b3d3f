"""PyMC's logp of every model against SciPy."""

import numpy as np
import pymc as pm
import pytensor
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bayesmix.families.gaussian.pymc import distributions, row_densities
from bayesmix.model.declare.constructors import sparse_mixture
from bayesmix.model.declare.evaluation import INTERPRETED
from bayesmix.model.declare.weight_distributions import LogDirichlet
from tests.declare.examples import (
    MODELS,
    constants,
    frame,
    layout_of,
    model_terms,
    random_point,
    scipy_terms,
)

pytestmark = pytest.mark.filterwarnings("ignore::bayesmix.data.table.DataWarning")


def disagreements(model, terms=None, seed=1):
    point = random_point(model, np.random.default_rng(seed))
    expected = scipy_terms(constants(model) | point, layout_of(model))
    return [
        name
        for name, value in (terms or model_terms(model))(point).items()
        if np.shape(value) != np.shape(wanted := expected[name]())
        or not np.allclose(value, wanted, rtol=1e-9, atol=1e-9)
    ]


@pytest.mark.parametrize("name", MODELS)
def test_logp_agrees_with_scipy(name):
    assert disagreements(MODELS[name]()) == []


@pytest.mark.parametrize(
    ("name", "target", "attribute", "bug", "caught"),
    [
        ("full", distributions.Wishart, "_full_rate", lambda _, rate, floor: rate, "precisions"),
        ("dynamic", LogDirichlet, "_terms", lambda _, e0, n: (e0, n), "log_weights"),
        ("full, rough", row_densities, "half_log_determinant", lambda x: 0 * x[..., 0, 0], "y"),
        ("pooled Student", row_densities, "student", lambda d, seen, nu: -d / 2, "y"),
    ],
)
def test_a_planted_bug_is_caught(monkeypatch, name, target, attribute, bug, caught):
    monkeypatch.setattr(target, attribute, bug)
    assert disagreements(MODELS[name]()) == [caught]


@pytest.fixture(scope="module")
def compiled():
    model = sparse_mixture(frame(), max_clusters=3)
    return model, model_terms(model)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(1, 6), st.floats(0, 1), st.integers(0, 2**32))
def test_logp_follows_new_rows_with_any_missing_cells(compiled, n_rows, share, seed):
    model, terms = compiled
    rng = np.random.default_rng(seed)
    rows = np.where(rng.random((n_rows, 3)) < share, np.nan, rng.normal(size=(n_rows, 3)))
    with pytensor.config.change_flags(mode=INTERPRETED):
        pm.set_data({"data": rows}, model=model)
    assert np.array_equal(constants(model)["data"], rows, equal_nan=True)
    assert disagreements(model, terms, seed) == []


@pytest.mark.parametrize("name", MODELS)
def test_the_starting_point_has_a_finite_logp(name):
    model = MODELS[name]()
    terms = model_terms(model)(model.initial_point())
    assert all(np.isfinite(term).all() for term in terms.values())


def test_weights_far_below_the_smallest_float_keep_a_finite_logp():
    model = sparse_mixture(frame(), max_clusters=3, concentration=0.001)
    point = random_point(model, np.random.default_rng(0))
    point["log_weights"] = np.array([0.0, -2000, -5000])
    assert all(np.isfinite(term).all() for term in model_terms(model)(point).values())


def test_values_outside_the_support_have_no_density():
    model = MODELS["mixed"]()
    point = random_point(model, np.random.default_rng(0))
    for name in ("concentration", "log_weights", "precision_rate", "probabilities", "count_rate"):
        logp = model.compile_logp([model[name]], mode=INTERPRETED)
        with np.errstate(invalid="ignore"):
            assert logp(point | {name: np.asarray(-point[name])}) == -np.inf


def test_the_likelihood_has_a_gradient_in_the_means():
    model = MODELS["full, rough"]()
    point = random_point(model, np.random.default_rng(0))
    gradient = model.compile_dlogp([model["means"]], mode=INTERPRETED)(point)
    logp, direction = model.compile_logp(mode=INTERPRETED), np.arange(9.0).reshape(3, 3) * 1e-7
    ahead, behind = (logp(point | {"means": point["means"] + s * direction}) for s in (1, -1))
    assert gradient @ direction.ravel() == pytest.approx((ahead - behind) / 2, rel=1e-5)
