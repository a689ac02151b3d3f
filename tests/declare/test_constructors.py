"""Default priors, hyperparameters by keyword, enclosing models and impossible arguments."""

import numpy as np
import pymc as pm
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from bayesmix.model.declare.constructors import (
    mixture_of_finite_mixtures,
    mixture_of_mixtures,
    sparse_mixture,
)
from bayesmix.support.limits import NotEnoughMemoryError
from tests.declare.examples import EVERYTHING, MIXED, MODELS, constants, frame, layout_of

pytestmark = pytest.mark.filterwarnings("ignore::bayesmix.data.table.DataWarning")
DATA = frame(n_rows=60)
X = DATA.to_numpy()
R2 = np.ptp(X, axis=0) ** 2


def assert_holds(model, **expected):
    held = constants(model)
    for name, value in expected.items():
        np.testing.assert_allclose(held[name], value, err_msg=name)


def free_names(model):
    return {variable.name for variable in model.free_RVs}


def test_the_sparse_defaults_are_the_published_ones():
    model = sparse_mixture(DATA)
    assert free_names(model) == {
        "concentration",
        "log_weights",
        "means",
        "precisions",
        "precision_rate",
    }
    assert len(model.coords["component"]) == 15
    assert_holds(
        model,
        concentration_prior=[10, 150, 0, 1],
        mean_centre=np.median(X, axis=0),
        mean_variance=R2,
        precision_shape=3.5,
        precision_hypershape=1.5,
        precision_hyperrate=np.diag(100 * 1.5 / 3.5 / R2),
        precision_floor=1e-14 * R2,
    )


def test_shrinkage_fixes_the_concentration_and_frees_the_centre():
    model = sparse_mixture(DATA, shrinkage=True)
    assert {"shrinkage", "mean_centre"} <= free_names(model)
    assert_holds(
        model,
        concentration=0.001,
        shrinkage_shape=0.5,
        shrinkage_rate=0.5,
        centre_mean=np.median(X, axis=0),
        centre_covariance=100 * R2,
    )


def test_the_nested_defaults_follow_the_shares():
    assert_holds(
        mixture_of_mixtures(DATA),
        concentration=1e-5,
        subconcentration=0.8 / 7,
        precision_hypershape=5.5,
    )
    model = mixture_of_mixtures(DATA, between_share=0.6, published=True)
    variance = X.var(axis=0, ddof=1)
    assert layout_of(model).shape("means") == (10, 4, 3)
    assert_holds(
        model,
        concentration=0.001,
        subconcentration=8,
        centre_mean=(X.min(axis=0) + X.max(axis=0)) / 2,
        centre_covariance=10 * np.cov(X.T),
        mean_variance=0.1 * 0.4 * variance,
        shrinkage_shape=10,
        precision_hyperrate=np.diag(1.5 / (0.9 * 0.4 * 1.5 * variance)),
    )


@pytest.mark.parametrize(("covariance", "scale"), [("diagonal", R2), ("spherical", R2.mean())])
def test_sparse_structures_use_the_one_variable_prior_and_no_matrix(covariance, scale):
    model = sparse_mixture(DATA, covariance=covariance, shrinkage=True)
    assert_holds(model, precision_shape=2.5, precision_hyperrate=20 / scale)
    assert "feature_bis" not in model.coords


def test_the_galaxies_prior_needs_only_its_shapes():
    model = mixture_of_finite_mixtures(
        X[:, 0],
        n_components=np.ones(30),
        dynamic=False,
        precision_shape=2,
        precision_hypershape=0.2,
    )
    assert_holds(
        model,
        concentration=1,
        component_log_prior=np.full(30, -np.log(30)),
        precision_hyperrate=[[10 / R2[0]]],
    )


def test_any_discrete_distribution_is_cut_to_the_possible_numbers():
    model = mixture_of_finite_mixtures(DATA, n_components=pm.Poisson.dist(3), max_clusters=6)
    mass = stats.poisson.pmf(np.arange(1, 7), 3)
    assert_holds(model, component_log_prior=np.log(mass / mass.sum()))
    assert layout_of(model).dynamic


def test_the_count_prior_weighs_rows_and_skips_missing_cells():
    data, weights = frame(EVERYTHING, missing=True), np.arange(12) + 1
    mean = np.nanmean(np.repeat(data["visits"], weights))
    assert_holds(sparse_mixture(data, weights=weights, **MIXED), count_hyperrate=[5 * mean])


@pytest.mark.parametrize(
    ("construct", "options"),
    [
        (sparse_mixture, {"shrinkage": True, **MIXED}),
        (mixture_of_finite_mixtures, {"covariance": "diagonal", **MIXED}),
        (mixture_of_mixtures, {}),
    ],
)
def test_every_hyperparameter_can_be_set_and_read_back(construct, options):
    data = frame(EVERYTHING if options else "xyz")
    held = constants(construct(data, **options))
    wanted = {
        n: v * 1.5 for n, v in held.items() if n not in ("data", "mixture_manifest", "table_schema")
    }
    assert len(wanted) >= 10
    assert_holds(construct(data, **options, **wanted), **wanted)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.floats(-8, 8), st.floats(-1e3, 1e3), st.booleans())
def test_default_priors_follow_the_units(exponent, shift, nested):
    construct, scale = mixture_of_mixtures if nested else sparse_mixture, 10**exponent
    before, after = constants(construct(X)), construct((X + shift) * scale)
    assert_holds(
        after,
        mean_variance=before["mean_variance"] * scale**2,
        precision_floor=before["precision_floor"] * scale**2,
        precision_hyperrate=before["precision_hyperrate"] / scale**2,
    )


def test_labelled_hyperparameters_are_matched_to_columns_by_name():
    shuffled = DATA[["z", "x", "y"]].assign(unused=DATA["x"] ** 2)
    model = sparse_mixture(DATA, mean_centre=shuffled.mean(), precision_rate=shuffled.cov())
    assert_holds(model, mean_centre=X.mean(axis=0), precision_rate=np.cov(X.T))
    with pytest.raises(ValueError, match="mean_centre has no entry for the column 'x'"):
        sparse_mixture(DATA, mean_centre=shuffled.mean().drop("x"))


def test_an_enclosing_model_gains_the_mixture():
    with pm.Model() as outer:
        spread = pm.HalfNormal("spread", 10)
        returned = sparse_mixture(DATA, mean_variance=spread**2, precision_rate=[1, 2, 3])
    assert returned is outer
    assert free_names(outer) == {"spread", "concentration", "log_weights", "means", "precisions"}
    assert_holds(outer, precision_rate=np.diag([1, 2, 3]))


def test_a_refusal_leaves_the_enclosing_model_as_it_was():
    with pm.Model() as outer:
        pm.Normal("means")
        with pytest.raises(ValueError, match="already has a variable named 'means'"):
            sparse_mixture(DATA)
    assert list(outer.named_vars) == ["means"] and not outer.coords


def test_a_variable_of_another_model_is_refused():
    with pm.Model():
        foreign = pm.Gamma("e0", 1, 10)
    with pytest.raises(ValueError, match="'e0' of another model"):
        sparse_mixture(DATA, concentration=foreign)


def test_a_bare_distribution_gets_an_entry_per_variable():
    model = sparse_mixture(DATA, shrinkage=pm.Exponential.dist(1))
    assert model["shrinkage"].type.shape == (3,) and "shrinkage_shape" not in model


@pytest.mark.parametrize("name", ["mixed", "nested", "dynamic"])
def test_models_display(name):
    model = MODELS[name]()
    assert "Wishart" in model.str_repr() and "Mixture" in model._repr_latex_()


@pytest.mark.parametrize(
    ("construct", "options", "message"),
    [
        (sparse_mixture, {"max_clusters": 0}, "max_clusters must be a whole number"),
        (sparse_mixture, {"max_clusters": 2.5}, "max_clusters must be a whole number"),
        (sparse_mixture, {"concentration": -1}, "concentration must be positive, not -1"),
        (sparse_mixture, {"concentration": np.nan}, "concentration must be finite"),
        (sparse_mixture, {"concentration": "small"}, "concentration must be a number"),
        (sparse_mixture, {"concentration": [1, 2]}, "concentration must be one number"),
        (sparse_mixture, {"concentration": pm.Gamma.dist(-1, 2)}, "concentration"),
        (sparse_mixture, {"concentration": pm.Poisson.dist(2)}, "concentration .* continuous"),
        (sparse_mixture, {"covariance": "banded"}, "covariance must be one of"),
        (sparse_mixture, {"shrinkage": "yes"}, "shrinkage must be"),
        (sparse_mixture, {"shrinkage": 1}, "shrinkage must be True"),
        (sparse_mixture, {"shrinkage_rate": 1}, "shrinkage_rate needs shrinkage=True"),
        (sparse_mixture, {"random_state": 1}, "The seed is random_seed"),
        (sparse_mixture, {"subcomponents": 3}, "an argument of mixture_of_mixtures"),
        (sparse_mixture, {"mean_center": 0}, "Did you mean mean_centre"),
        (sparse_mixture, {"mean_centre": [0, 0]}, r"mean_centre must have shape \(3,\)"),
        (sparse_mixture, {"precision_shape": 0.9}, "precision_shape must exceed"),
        (sparse_mixture, {"precision_rate": np.ones((3, 3))}, "positive definite"),
        (sparse_mixture, {"precision_rate": pm.HalfNormal.dist()}, "precision_rate must have"),
        (sparse_mixture, {"precision_rate": 1, "precision_hyperrate": 1}, "would have no effect"),
        (mixture_of_mixtures, {"subcomponents": 0}, "subcomponents must be a whole number"),
        (mixture_of_mixtures, {"published": "yes"}, "published must be True or False"),
        (mixture_of_mixtures, {"between_share": 1}, "between_share must lie strictly between"),
        (mixture_of_mixtures, {"precision_shape": 1.5}, "shares of variance"),
        (mixture_of_mixtures, {"covariance": "tied"}, "no hyperparameter 'covariance'"),
        (mixture_of_finite_mixtures, {"dynamic": "no"}, "dynamic must be True or False"),
        (mixture_of_finite_mixtures, {"n_components": [0, 0]}, "no probability"),
        (mixture_of_finite_mixtures, {"n_components": [-1, 2]}, "n_components must be"),
        (mixture_of_finite_mixtures, {"n_components": pm.Normal.dist()}, "discrete"),
        (mixture_of_finite_mixtures, {"n_components": 9, "max_clusters": 5}, "from 1 to"),
    ],
)
def test_impossible_arguments_are_named(construct, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        construct(DATA, **options)


def test_a_model_too_large_for_memory_is_refused_at_once():
    with pytest.raises(NotEnoughMemoryError, match="Lower max_clusters"):
        sparse_mixture(DATA, max_clusters=10**12)


def test_the_model_keeps_its_own_copy_of_the_rows():
    rows = X.copy()
    model = sparse_mixture(rows)
    rows[:] = 0
    assert_holds(model, data=X)
