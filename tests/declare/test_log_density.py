"""The logp's terms are single nodes until they are compiled, and behave as if written out."""

import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest
from pytensor.gradient import NullTypeGradError
from pytensor.graph.replace import vectorize_graph
from pytensor.graph.traversal import ancestors

import bayesmix as bm

NUMPY = pytensor.compile.mode.Mode("py", "fast_compile")


@pytest.fixture(scope="module")
def case():
    model = bm.sparse_mixture(bm.datasets.faithful()[:20], max_clusters=2, concentration=2.0)
    point = model.initial_point()
    point["means"] = point["means"] + [[0.3, -4], [-0.2, 3]]
    return model.logp(), model.rvs_to_values[model["means"]], model.value_vars, point


def compiled(output, variables, mode=NUMPY):
    return pytensor.function(variables, output, mode=mode, on_unused_input="ignore")


def test_the_graph_that_pymc_differentiates_is_small(case):
    logp, means, *_ = case
    assert len(list(ancestors([pt.grad(logp, means)]))) < 120


def test_two_derivatives_match_finite_differences(case):
    logp, means, variables, point = case
    slope = pt.grad(logp, means)[0, 0]
    terms = compiled([logp, slope, pt.grad(slope, means)[0, 0]], variables)
    step = 1e-5 * np.array([[1, 0], [0, 0]])
    below, at, above = (
        np.array(terms(**point | {"means": point["means"] + sign * step})) for sign in (-1, 0, 1)
    )
    np.testing.assert_allclose(((above - below) / 2e-5)[:2], at[1:], rtol=1e-5)


def test_it_is_the_same_without_rewrites(case):
    logp, _, variables, point = case
    expected = compiled(logp, variables)(**point)
    bare = compiled(logp, variables, pytensor.compile.mode.Mode("py", None))
    assert bare(**point) == pytest.approx(expected)


def test_a_term_can_be_vectorised():
    model = bm.sparse_mixture(bm.datasets.faithful()[:20], max_clusters=2)
    logp, value = model.logp(model["concentration"]), model.rvs_to_values[model["concentration"]]
    many = pt.vector()
    found = compiled(vectorize_graph(logp, {value: many}), [many])([0.1, 0.2])
    np.testing.assert_allclose(found, [compiled(logp, [value])(each) for each in (0.1, 0.2)])


def test_a_term_without_a_gradient_says_so_at_once():
    model = bm.sparse_mixture(bm.datasets.faithful()[:20].round(), ordinal=["eruptions"])
    with pytest.raises(NullTypeGradError):
        pt.grad(model.logp(), model.rvs_to_values[model["means"]])
