"""What the default fit's options mean outside `bm.fit` itself."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest

import bayesmix as bm
from bayesmix.cli import main
from bayesmix.cli.parser import EM_COVARIANCES
from bayesmix.families.gaussian.em.forms import SIMPLEST_FIRST
from bayesmix.posterior import mixtures
from tests.posterior.synthetic import blobs

DATA, _ = blobs(gap=10.0)
SHORT = {"draws": 30, "tune": 30, "chains": 2, "random_seed": 1, "progressbar": False}

pytestmark = pytest.mark.filterwarnings("ignore::bayesmix.FitWarning")  # The runs are short.


@pytest.fixture
def compare(tmp_path, capsys):
    def command(data, flags):
        data.to_csv(tmp_path / "data.csv", index=False)
        short = "--draws 30 --tune 30 --chains 2 --seed 1"
        status = main(["compare", str(tmp_path / "data.csv"), *f"{flags} {short}".split()])
        return status, *capsys.readouterr()

    return command


def test_the_command_knows_every_structure_of_em():
    assert set(EM_COVARIANCES) == {*SIMPLEST_FIRST, "all"}


def test_an_mclust_name_goes_to_em_alone(compare):
    status, out, _ = compare(DATA, "--covariance VEV --models sparse em --max-clusters 4")
    assert status == 0
    assert "VEV" in out
    assert "pooled" in out
    status, _, error = compare(DATA, "--covariance VEV --models sparse")
    assert status == 1
    assert "--covariance VEV" in error


def test_a_comparison_at_a_count_that_the_data_lack(compare):
    status, out, _ = compare(DATA, "--n-clusters 2")
    assert status == 0
    assert out.startswith("2 fits")


@pytest.mark.slow
def test_a_comparison_on_more_columns_than_full_covariances_take(compare):
    cells = np.random.default_rng(0).normal(size=(30, 2001))
    cells[:15, :400] += 3
    status, out, _ = compare(pd.DataFrame(cells).add_prefix("x"), "--max-clusters 3")
    assert status == 0
    assert out.startswith("4 fits of 30 rows")


def test_joining_keeps_to_the_cores_given(monkeypatch):
    asked, pool = [], mixtures.stoppable_pool
    monkeypatch.setattr(mixtures, "available_cores", lambda: 8)
    monkeypatch.setattr(mixtures, "stoppable_pool", lambda n: asked.append(n) or pool(n))
    bm.fit(DATA, cores=1, **SHORT)
    assert set(asked) == {1}
    asked.clear()
    bm.fit(DATA, cores=3, join=False, **SHORT).cut(2)
    assert set(asked) == {3}


@pytest.mark.parametrize("covariance", ["pooled", "tied"])
def test_pymc_predicts_from_a_joined_fit_only_by_its_raw_draws(covariance):
    model = bm.sparse_mixture(DATA, covariance=covariance, tails="student")
    fit = bm.fit(model, join=True, **SHORT)
    with pytest.raises(ValueError, match=r"Pass `fit\.raw`"):
        pm.sample_posterior_predictive(fit.idata, model, progressbar=False)
    drawn = pm.sample_posterior_predictive(fit.raw, model, random_seed=1, progressbar=False)
    rows = drawn["posterior_predictive"]["y"].to_numpy().reshape(-1, DATA.shape[1])
    assert rows.std(axis=0) == pytest.approx(DATA.std().to_numpy(), rel=0.1)
