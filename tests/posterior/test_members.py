"""Clusters as mixtures of members, whatever the family, and tables of very many columns."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import bayesmix as bm
from bayesmix.data.schema import Schema
from bayesmix.data.table import Table
from bayesmix.families import families_of
from bayesmix.families.base.simulation import draw_rows
from bayesmix.families.base.spec import Layout
from bayesmix.posterior.draws import Draws
from bayesmix.posterior.identify.identification import identify_clusters
from bayesmix.posterior.mixtures import Mixtures, one_mixture
from bayesmix.posterior.predict.scoring import Scorer
from bayesmix.posterior.predict.simulation import simulate
from bayesmix.posterior.summarise.parameters import exported, mean_covariances, summary
from bayesmix.posterior.summarise.relevance import relevance
from tests.posterior.synthetic import blobs

SCHEMA = Schema.build(
    {"continuous": {"x": 0.0, "y": 0.0}, "categorical": {"c": ("a", "b")}, "counts": {"n": None}}
)
LAYOUT = Layout(families_of(SCHEMA), 3)
ROLES = {
    "log_weights": np.log([0.2, 0.3, 0.5]),
    "means": np.array([[0.0, 1], [3, -1], [9, 9]]),
    "precisions": np.array([np.eye(2), [[2, 1], [1, 2]], 4 * np.eye(2)]),
    "probabilities": np.array([[0.9, 0.1], [0.4, 0.6], [0.5, 0.5]]),
    "rates": np.array([[1.0], [6], [3]]),
}


def grouped():
    """The first two components as one cluster, and the third with a member that pads it."""
    members = np.array([[0, 1], [2, 0]])
    draws = Draws(
        LAYOUT,
        sizes=np.array([[[50, 50]]]),
        log_likelihood=np.zeros((1, 1)),
        log_weights=np.log([[[0.5, 0.5]]]),
        log_shares=np.array([[[np.log([0.4, 0.6]), [0, -np.inf]]]]),
        parameters={role: ROLES[role][members][None, None] for role in LAYOUT.parameters},
    )
    return Mixtures(draws, np.array([0]), np.array([[0, 1]]))


def test_a_cluster_has_the_moments_of_rows_from_its_members():
    roles = ROLES | {"log_weights": np.array([*np.log([0.4, 0.6]), -np.inf])}
    rows, clusters = draw_rows(LAYOUT, roles, 200_000, np.random.default_rng(0)), grouped()
    features = np.column_stack([rows[:, :2], rows[:, 2] == 0, rows[:, 2] == 1, rows[:, 3]])
    means, variances = (
        np.hstack([getattr(part, name)(clusters)[0, 0] for part in clusters.draws.parts])
        for name in ("cluster_means", "cluster_variances")
    )
    np.testing.assert_allclose(means, features.mean(axis=0), atol=0.03)
    np.testing.assert_allclose(variances, features.var(axis=0), rtol=0.02)
    np.testing.assert_allclose(mean_covariances(clusters)[0], np.cov(rows[:, :2].T), atol=0.04)
    np.testing.assert_allclose(mean_covariances(clusters)[1], np.eye(2) / 4)


def test_grouping_and_padding_change_no_density():
    rows = draw_rows(LAYOUT, ROLES, 50, np.random.default_rng(0))
    rows[np.arange(50), np.arange(50) % 4] = np.nan
    flat, groups = Scorer.of(one_mixture(LAYOUT, ROLES, 100)), Scorer.of(grouped())
    np.testing.assert_allclose(groups.log_density(rows), flat.log_density(rows))
    np.testing.assert_allclose(groups.membership(rows)[:, 1], flat.membership(rows)[:, 2])
    np.testing.assert_allclose(groups.impute(rows), flat.impute(rows))


@pytest.mark.parametrize("covariance", ["diagonal", "spherical"])
def test_no_result_is_quadratic_in_uncorrelated_columns(covariance):
    rng, r = np.random.default_rng(0), 20_000
    schema = Schema.build({"continuous": {f"x{j}": 0.0 for j in range(r)}})
    layout = Layout(families_of(schema, covariance=covariance), 2)
    table = Table(rng.normal(size=(4, r)), None, pd.RangeIndex(4), schema)
    roles = {
        "log_weights": np.log(np.full((1, 6, 2), 0.5)),
        "means": rng.normal([[0], [3]], 0.1, (1, 6, 2, r)),
        "precisions": np.ones((1, 6, *layout.shape("precisions"))),
    }
    draws = Draws.of(layout, roles, np.full((1, 6, 2), 5), np.zeros((1, 6)))
    tracemalloc.start()
    clusters = identify_clusters(draws, table, None, "mahalanobis").clusters
    assert len(summary(clusters, 0.9)) == 2 * (1 + 2 * r)
    assert len(relevance(clusters)) == exported(clusters)["covariances"][1].shape[-1] == r
    assert mean_covariances(clusters, [0, 5]).shape == (2, 2, 2)
    assert simulate(clusters, table, 3, 0).shape == (3, r)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * r * r / 50


@pytest.mark.parametrize("covariance", ["full", "tied", "diagonal", "spherical"])
def test_an_em_fit_imputes_and_simulates_from_its_one_draw(covariance):
    data = blobs()[0]
    fit = bm.fit_em(data, 3, covariance=covariance, random_seed=0)
    assert fit.log_density(data).sum() == pytest.approx(fit.log_likelihood)
    centre = fit.weights @ fit.means
    np.testing.assert_allclose(fit.impute(data.head(1) * np.nan).iloc[0], centre)
    rows = fit.simulate(50_000, random_seed=0)
    np.testing.assert_allclose(rows.mean(), centre, atol=0.1)
    between = fit.weights @ (fit.means - centre) ** 2
    np.testing.assert_allclose(fit.relevance["score"][data.columns], between / rows.var(), 0.03)
