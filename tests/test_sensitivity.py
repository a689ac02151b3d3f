"""`bm.sensitivity` refits the very model of a fit, but for one prior at a time."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest

import bayesmix as bm
from bayesmix.model.declare.again import declare_again
from bayesmix.posterior.raw import read_run
from bayesmix.refit.refits import constants_of

pytestmark = pytest.mark.filterwarnings("ignore::bayesmix.FitWarning")
SHORT = {"draws": 20, "tune": 10, "chains": 1, "cores": 1, "random_seed": 0, "progressbar": False}
RNG = np.random.default_rng(0)
GROUPS = np.repeat([0, 1], 40)
PLAIN = pd.DataFrame(RNG.normal(8 * GROUPS[:, None], size=(80, 2)), columns=["a", "b"])
MIXED = PLAIN.assign(kind=RNG.choice(["u", "v"], 80), n=RNG.poisson(2 + 6 * GROUPS))
KINDS = {"categorical": ["kind"], "counts": ["n"], "weights": RNG.integers(1, 3, 80)}
KINDS |= {"survey_weights": 1 + np.arange(80) % 3 / 2}
KNOWN = np.where(np.arange(80) % 10, np.nan, GROUPS)
FITS = {
    "default": lambda: bm.fit(MIXED, known_labels=KNOWN, **KINDS, **SHORT),
    "axes": lambda: bm.fit(RNG.normal(3 * GROUPS[:, None], size=(80, 12)), axes=2, **SHORT),
    "sparse": lambda: bm.fit(bm.sparse_mixture(PLAIN, mean_variance=50), **SHORT),
    "finite": lambda: bm.fit(bm.mixture_of_finite_mixtures(MIXED, **KINDS), **SHORT),
    "nested": lambda: bm.fit(bm.mixture_of_mixtures(PLAIN, max_clusters=3), **SHORT),
    "lines": lambda: bm.fit(bm.mixture_of_regressions(MIXED, "a", ["b", "kind"]), **SHORT),
}


@pytest.mark.parametrize("name", FITS)
def test_the_model_declared_again_gives_the_same_draws(name):
    run = FITS[name]()._run
    model = declare_again(run.table, run.layout, constants_of(run), set(run.posterior))
    again = read_run(bm.sample(model, **SHORT))
    np.testing.assert_array_equal(again.draws.log_likelihood, run.draws.log_likelihood)


@pytest.mark.slow
@pytest.mark.parametrize("name", FITS)
def test_a_loaded_fit_of_plain_groups_survives_every_prior(name, tmp_path):
    (fit := FITS[name]()).save(tmp_path / "fit.nc")
    table = bm.sensitivity(bm.load(tmp_path / "fit.nc"), progressbar=False)
    assert len(table) >= 8
    np.testing.assert_allclose(table.filter(like="P(").sum(axis=1), 1)
    assert table["change"].str.startswith("bar").any() == fit.joined
    assert name == "lines" or (table["agreement"] > 0.9).all()


def test_it_is_repeatable_and_shows_an_answer_that_hangs_on_the_bar():
    rows = np.random.default_rng(0).normal(size=(1000, 1)) + 2.9 * (np.arange(1000) % 2)[:, None]
    fit = bm.fit(bm.sparse_mixture(rows, max_clusters=4), join=True, **SHORT)
    table = bm.sensitivity(fit, progressbar=False)
    pd.testing.assert_frame_equal(table, bm.sensitivity(fit, progressbar=False))
    assert table.loc["joining less readily", "P(2)"] > table.loc["joining more readily", "P(2)"]


def test_what_cannot_be_declared_again_is_refused():
    with pytest.raises(TypeError, match=r"sensitivity needs the result of bm\.fit"):
        bm.sensitivity(bm.fit_em(PLAIN, 2))
    model = pm.do(bm.sparse_mixture(PLAIN, max_clusters=2), {"weights": np.array([0.5, 0.5])})
    with pytest.raises(ValueError, match="priors of your own or was changed in PyMC"):
        bm.sensitivity(bm.fit(model, **SHORT), progressbar=False)
