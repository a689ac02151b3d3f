"""Typicality, allocations and the certainty of the labels."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2, entropy, kstest

import bayesmix as bm
from bayesmix.families.tables import as_table
from tests.after.conftest import rows_of
from tests.frontends.examples import QUICK, example, fit_of
from tests.posterior.synthetic import blobs


def is_uniform(values):
    """Loosely, since the fit's own error is shared by all the rows."""
    tail = abs(np.mean(values < 0.05) - 0.05) < 4 * np.sqrt(0.05 / len(values))
    return tail and kstest(values, "uniform").statistic < 0.04


def test_under_one_gaussian_typicality_is_the_chi_squared_tail():
    fit = bm.fit_em(blobs((500,), r=4)[0], 1)
    rows = pd.DataFrame(np.random.default_rng(1).normal(size=(50, 4)), columns=fit.data.columns)
    for kept in ([0, 1, 2, 3], [0, 2]):
        offsets = (rows - fit.means.iloc[0]).to_numpy()[:, kept]
        precision = np.linalg.inv(fit.covariances[0][np.ix_(kept, kept)])
        expected = chi2.sf(np.einsum("ni,ij,nj->n", offsets, precision, offsets), len(kept))
        found = fit.typicality(rows.iloc[:, kept].reindex(columns=rows.columns))
        assert found.to_numpy() == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize(("r", "missing"), [(2, 0), (8, 0.3), (20, 0.3)])
def test_typicality_is_uniform_on_fresh_rows_and_tiny_on_novel_ones(r, missing):
    fit, fresh = fit_of(*blobs((6000, 3000), r)), blobs((2000, 1000), r, seed=1)[0]
    fresh = fresh.mask(np.random.default_rng(0).random(fresh.shape) < missing).dropna(how="all")
    assert is_uniform(fit.typicality(fresh))
    assert fit.typicality(fresh[:100] - 20).max() < 1e-6


def test_a_rows_typicality_does_not_depend_on_its_companions():
    fit = example("mixed")
    found = fit.typicality(fit.data)
    assert found[::7].to_numpy() == pytest.approx(fit.typicality(fit.data[::7]))
    assert fit.typicality(fit.data[:1].mask(np.ones((1, 4), bool))).item() == 1


def test_typicality_is_conservative_on_discrete_rows():
    rng, labels = np.random.default_rng(0), np.arange(8000) % 3 // 2
    data = pd.DataFrame(rng.random((8000, 4)) < 0.15 + 0.6 * labels[:, None]).add_prefix("q")
    fit = fit_of(data[:4000], labels[:4000], categorical=list(data))
    for fresh in (data[4000:], data[4000:].mask(rng.random((4000, 4)) < 0.3)):
        found, levels = fit.typicality(fresh).to_numpy(), np.linspace(0.01, 0.99, 50)
        assert ((found[:, None] <= levels).mean(axis=0) < levels + 0.03).all()
        assert found.max() == 1


def test_exact_zeros_are_not_missing_cells_and_units_do_not_matter():
    rng, labels = np.random.default_rng(0), np.arange(7000) % 3 // 2
    data, found = rows_of(labels, rng, 5), []
    for unit in (1, 1e6):
        rows = data.assign(b=np.where(np.arange(7000) % 7 < 3, 0, unit * (9 + data["b"])))
        fit = bm.fit_em(as_table(rows[:4000], True), 2, init=labels[:4000])
        assert "b = 0" in fit.schema.columns
        found.append(fit.typicality(rows[4000:]))
    assert is_uniform(found[0])
    assert found[0].to_numpy() == pytest.approx(found[1], abs=0.02)


def test_allocations_follow_the_memberships(small):
    draws = small.fit.allocations(400)
    assert draws.columns.equals(small.data.index)
    chances = small.fit.membership[1]
    assert (
        np.abs(draws.mean() - chances) < 4.5 * np.sqrt(chances * (1 - chances) / 400) + 0.005
    ).all()
    assert not draws.equals(small.fit.allocations(400, random_seed=1))


def test_entropy_and_mean_membership(small):
    fit = small.fit
    assert fit.entropy == pytest.approx(1 - entropy(fit.membership, axis=1, base=2).mean())
    expected = fit.membership.groupby(fit.labels).mean()
    assert fit.mean_membership.to_numpy() == pytest.approx(expected.to_numpy())


@pytest.mark.slow
def test_known_labels_bind_and_name_the_estimates(small):
    known = pd.Series(np.array(["cat", "dog"])[small.labels], small.data.index)
    fit = bm.fit(small.data, known_labels=known, n_clusters=2, **QUICK)
    assert (fit.allocations(5) == small.labels).all(axis=None)
    table = fit.outcome_means(small.outside["z"])
    expected = small.outside["z"].groupby(known).mean()
    assert table["mean"].to_numpy() == pytest.approx(expected.to_numpy())
    assert table.attrs["cluster_names"] == ("cat", "dog")


@pytest.mark.slow
def test_a_mixture_of_regressions_is_judged_given_its_predictors():
    rng = np.random.default_rng(0)
    x, labels = rng.normal(size=4000), (rng.random(4000) < 0.3).astype(int)
    data = pd.DataFrame({"x": x, "y": (1 + x) * (4 * labels - 2) + rng.normal(size=4000)})
    fit = bm.fit(bm.mixture_of_regressions(data[:2000], "y", ["x"]), **QUICK)
    assert is_uniform(fit.typicality(data[2000:]))
    effects = fit.membership_effects(data["x"])
    assert not effects.attrs["notes"]
    assert abs(effects.loc[(1, "x"), "mean"]) < 3.5 * effects.loc[(1, "x"), "sd"]
