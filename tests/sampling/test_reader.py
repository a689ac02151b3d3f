"""The reader finds roles from the graph, and refuses by name what the sweep cannot sample."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from pymc.model.fgraph import clone_model
from pymc.model.transform.optimization import freeze_dims_and_data
from pytensor.graph.fg import FunctionGraph

import bayesmix as bm
from bayesmix.model.sampling.graph import find_roles
from bayesmix.model.sampling.reader import read_problem
from tests.declare.examples import MODELS, constants
from tests.sampling.examples import blobs, run, run_pymc

pytestmark = pytest.mark.filterwarnings(
    "ignore::bayesmix.data.table.DataWarning", "ignore:The model takes"
)
X = blobs()


def read(model):
    return read_problem(model, find_roles(model))


def assert_same(first, second):
    assert first.free == second.free and first.given.keys() == second.given.keys()
    np.testing.assert_array_equal(first.rows, second.rows)
    for role in first.given:
        np.testing.assert_allclose(first.given[role], second.given[role])


@pytest.mark.parametrize("name", MODELS)
def test_the_problem_holds_every_variable_and_hyperparameter(name):
    model = MODELS[name]()
    problem, held = read(model), constants(model)
    assert problem.free == {variable.name for variable in model.free_RVs}
    apart = {"data", "row_weights", "mixture_manifest", "table_schema"}
    assert problem.given.keys() == held.keys() - apart
    for role, value in problem.given.items():
        np.testing.assert_allclose(value, held[role])
    np.testing.assert_array_equal(problem.rows, held["data"])
    np.testing.assert_array_equal(problem.row_weights, held.get("row_weights"))
    assert problem.layout.dynamic == (name == "dynamic")


@pytest.mark.parametrize("transform", [clone_model, freeze_dims_and_data])
@pytest.mark.parametrize("name", ["mixed", "nested, rough", "dynamic"])
def test_a_copy_of_a_model_reads_the_same(name, transform):
    model = MODELS[name]()
    assert_same(read(model), read(transform(model)))


def test_names_do_not_matter():
    model = bm.sparse_mixture(X)
    expected = read(model)
    model["mean_centre"].name, model["mean_variance"].name = "mean_variance", "mean_centre"
    model["means"].name = "precisions"
    assert_same(read(model), expected)


def test_an_expression_of_data_is_evaluated_when_read():
    with pm.Model() as model:
        bm.sparse_mixture(X, mean_variance=pm.Data("spread", 3.0) ** 2)
        pm.set_data({"spread": 5.0})
    np.testing.assert_array_equal(read(model).given["mean_variance"], [25, 25])


def test_declaring_and_sampling_compile_no_graph(monkeypatch):
    concentration = pm.Gamma.dist(10, 150)
    monkeypatch.setattr(FunctionGraph, "__init__", None)
    run(bm.sparse_mixture(X, concentration=concentration), 5)
    run(bm.mixture_of_mixtures(X), 5)
    with pytest.raises(TypeError):
        pytensor.function([], pt.constant(1.0))


EXTENSIONS = {
    "'means', because the potential 'repulsion'": lambda m: pm.Potential(
        "repulsion", -m["means"].std()
    ),
    "'log_weights', because the variable 'survey'": lambda m: pm.Binomial(
        "survey", 10, m["weights"][0], observed=4
    ),
    "'precision_rate', because the variable 'extra'": lambda m: pm.Normal(
        "extra", pm.Deterministic("corner", m["precision_rate"][0, 0])
    ),
    "'concentration', because the potential 'penalty'": lambda m: pm.Potential(
        "penalty", -m["concentration"]
    ),
}


@pytest.mark.parametrize("message", EXTENSIONS)
def test_an_unaccounted_child_is_refused_by_name(message):
    with bm.sparse_mixture(X) as model:
        EXTENSIONS[message](model)
    with pytest.raises(ValueError, match=message):
        run(model)
    with pytest.raises(ValueError, match=message):
        bm.MixtureGibbs(model=model)


def test_bare_pymc_sampling_refuses_too():
    with bm.sparse_mixture(X, covariance="diagonal") as model:
        pm.Potential("repulsion", -model["means"].std())
    with pytest.raises(ValueError, match="'means', because the potential 'repulsion'"):
        run_pymc(model)


def test_a_role_that_feeds_another_role_is_refused():
    model = bm.sparse_mixture(X)
    tangled = pm.do(model, {"mean_variance": 1 / pt.diag(model["precision_rate"])})
    with pytest.raises(ValueError, match="'precision_rate', because the variable 'means'"):
        run(tangled)


def test_models_without_exactly_one_mixture_are_refused():
    with pm.Model() as model:
        pm.Normal("x")
        with pytest.raises(ValueError, match="this model has none"):
            run(model)
        for name in "ab":
            with pm.Model(name):
                bm.sparse_mixture(X)
    with pytest.raises(ValueError, match="'a::y', 'b::y'"):
        run(model)
    with pytest.raises(TypeError, match="takes a PyMC model, not a ndarray"):
        run(X)


def test_a_foreign_variable_cannot_be_given_to_the_step():
    model = bm.sparse_mixture(X, concentration=pm.Exponential.dist(100))
    with pytest.raises(ValueError, match="'concentration', which is not one of"):
        bm.MixtureGibbs(model.free_RVs, model=model)


def test_a_nameless_distribution_inside_an_expression_is_refused():
    with pytest.raises(ValueError, match="mean_variance depends on a distribution"):
        run(bm.sparse_mixture(X, mean_variance=pm.HalfNormal.dist() ** 2))


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("full", {"mean_variance": [1.0, -1, 1]}, "mean_variance must be positive"),
        ("full", {"precision_hyperrate": np.ones((3, 3))}, "precision_hyperrate must be symmetric"),
        ("full", {"data": np.full((12, 3), np.inf)}, "'x' .* inf"),
        ("full", {"data": np.zeros((0, 3))}, "at least one row"),
        ("full, rough", {"data": np.ones((5, 3))}, "row_weights has 12 entries"),
        ("discrete", {"data": np.full((12, 3), 2.0)}, "'size' .* codes from 0 to 1"),
        ("discrete", {"data": np.tile([0, 0, 0.5], (12, 1))}, "'visits' .* counts"),
    ],
)
def test_impossible_new_data_are_named(name, change, message):
    model = MODELS[name]()
    pm.set_data(change, model=model)
    with pytest.raises(ValueError, match=message):
        run(model)


def test_finer_data_under_a_declared_rounding_are_pointed_out():
    model = bm.sparse_mixture(np.round(X))
    assert read(model).given["resolution"].all()
    pm.set_data({"data": X}, model=model)
    with pytest.warns(UserWarning, match="set `resolution` too"):
        read(model)
