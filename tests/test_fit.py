"""`bm.fit` itself: its arguments, and any table at all."""

import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bayesmix as bm
from bayesmix.support.fit_file import read_fit, write_fit

SHORT = {"draws": 30, "tune": 20, "chains": 2, "random_seed": 0, "progressbar": False}
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@st.composite
def awkward_tables(draw):
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    shape = draw(st.sampled_from([2, 3, 7, 40, 150])), draw(st.sampled_from([1, 2, 3, 12]))
    values = rng.normal(size=shape) + draw(st.sampled_from([0, 5, 1e4])) * rng.integers(
        3, size=(shape[0], 1)
    )
    if draw(st.booleans()):
        values = np.round(values)
    if draw(st.booleans()):
        values[len(values) // 2 :] = values[-1]
    if draw(st.booleans()):
        values[0] = 1e8
    values *= 10.0 ** rng.choice([0, -8, 8, 30], size=shape[1])
    values[rng.random(shape) < draw(st.sampled_from([0, 0.1, 0.5]))] = np.nan
    return values


def assert_is_true_of(values, refusal):
    """These tables can be refused for two causes only, and the table must have the one named."""
    if empty := re.match(r"Column 'x(\d+)' has no values", refusal):
        assert np.isnan(values[:, int(empty[1])]).all()
    else:
        assert "constant" in refusal, refusal
        assert (pd.DataFrame(values).nunique() <= 1).all(), refusal


@settings(max_examples=40, deadline=None, derandomize=True)
@given(awkward_tables(), st.sampled_from([None, "full", "tied", "diagonal"]), st.booleans())
def test_any_table_gives_finite_results_or_names_the_cause(values, covariance, shrinkage):
    try:
        result = bm.fit(values, covariance=covariance, shrinkage=shrinkage, **SHORT)
    except ValueError as error:
        assert_is_true_of(values, str(error))
        return
    assert result.membership.sum(axis=1).to_numpy() == pytest.approx(1)
    assert np.isfinite(result.log_density(values)).all()
    assert np.isfinite(result.impute()).all(axis=None)
    assert np.isfinite(result.summary()).all(axis=None)


def test_a_model_and_its_table_give_the_same_fit():
    data = bm.datasets.faithful()
    plain = {"covariance": "full", "tails": "gaussian", "blur": False, "shrinkage": False}
    of_table = bm.fit(data, join=False, max_clusters=15, **plain, **SHORT)
    of_model = bm.fit(bm.sparse_mixture(data), **SHORT)
    assert of_model.membership.equals(of_table.membership)


def test_declaring_options_are_refused_with_a_model():
    with pytest.raises(TypeError, match="shrinkage"):
        bm.fit(bm.sparse_mixture(bm.datasets.faithful()), shrinkage=True)


def test_a_misspelt_option_is_named():
    with pytest.raises((TypeError, ValueError), match="max_cluster"):
        bm.fit(bm.datasets.faithful(), max_cluster=3)


def test_an_open_model_is_left_alone():
    with pm.Model() as model:
        bm.fit(bm.datasets.faithful(), **SHORT)
    assert not model.named_vars


def test_importing_loads_nothing_heavy():
    code = "import sys, bayesmix; print({'numpy', 'pymc', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize("options", [{"draws": 10**9}, {"chains": 10**8, "covariance": "full"}])
def test_too_large_a_run_is_refused_before_any_work(options, monkeypatch):
    monkeypatch.setattr("bayesmix.gibbs.run.Chain", None)
    values = np.random.default_rng(0).normal(size=(100, 20))
    with pytest.raises(MemoryError, match="fewer"):
        bm.fit(values, **options)
    with pytest.raises(MemoryError, match="fewer"):
        bm.sample(bm.sparse_mixture(values), draws=10**9)


@pytest.mark.parametrize(
    ("name", "column", "value", "cause"),
    [
        ("observed_data/y", 1, 1e12, "category codes"),
        ("observed_data/y", 2, -1e12, "counts"),
        ("identification/slots", 0, 99, "damaged"),
    ],
)
def test_an_edited_file_is_refused(tmp_path, name, column, value, cause):
    rng = np.random.default_rng(0)
    data = {"x": rng.normal(size=40), "c": rng.integers(3, size=40), "n": rng.poisson(4, 40)}
    bm.fit(data, categorical=["c"], counts=["n"], **SHORT).save(tmp_path / "fit.nc")
    _, groups = read_fit(tmp_path / "fit.nc")
    group, array = name.split("/")
    groups[group][array].values[0, column] = value
    write_fit(tmp_path / "fit.nc", "Fit", groups)  # A right checksum must not be the only guard.
    with pytest.raises(ValueError, match=cause):
        bm.load(tmp_path / "fit.nc")
