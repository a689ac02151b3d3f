import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import bayesmix as bm
from bayesmix.support import arviz_api
from tests.posterior.oracle import with_members
from tests.posterior.synthetic import blobs, groups_of, run_of

pytestmark = pytest.mark.filterwarnings("ignore::bayesmix.data.table.DataWarning")


def assert_recovered(fit, most_lost=0.0):
    assert fit.identified
    assert fit.non_permutation_rate <= most_lost
    sizes = fit._identification.clusters.sizes
    assert (sizes == sizes[0]).all()
    assert (np.diff(fit.weights) <= 0).all()


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    k=st.integers(1, 5),
    r=st.integers(1, 6),
    spare=st.integers(0, 2),
    structure=st.sampled_from(["full", "tied", "diagonal", "spherical"]),
    draws=st.sampled_from([1, 3, 40]),
    chains=st.integers(1, 3),
)
def test_any_shape_is_relabelled_and_gives_finite_results(k, r, spare, structure, draws, chains):
    data, labels = blobs([20 + 10 * size for size in range(k)], r, gap=12.0)
    fit = bm.identify(
        run_of(data, labels, structure=structure, slots=k + spare, draws=draws, chains=chains)
    )
    assert_recovered(fit)
    assert (fit.n_clusters, fit.covariance) == (k, structure)
    assert len(set(zip(fit.labels, labels, strict=True))) == fit.labels.nunique() == k
    assert fit.covariances.shape == (k, r, r)
    assert fit.idata["posterior"]["means"].shape == (chains, draws, k, r)
    for table in (fit.summary(), fit.relevance, fit.membership, fit.simulate(5)):
        assert np.isfinite(table).all(axis=None)
    assert f"{k} cluster" in repr(fit)


def elongated():
    """Like crabs: clusters that lie side by side along one long axis."""
    data, labels = blobs((56, 52, 48, 44), r=3, gap=4.0)
    size = np.random.default_rng(1).normal(size=len(data)) * 80
    return data.add(size, axis=0).assign(size=size + np.arange(len(data)) % 7 / 7), labels


def test_mahalanobis_succeeds_where_euclid_fails():
    run = run_of(*elongated(), draws=300)
    assert_recovered(bm.identify(run))
    euclidean = bm.identify(run, distance="euclidean")
    assert euclidean.non_permutation_rate > 0.1 or not euclidean.identified


def test_units_do_not_change_what_is_kept():
    data, labels = blobs((30, 25, 20), r=2, gap=0.7)
    plain, scaled = (
        bm.identify(run_of(rows, labels, draws=300))
        for rows in (data, data * [1e-8, 1e8] + [0, 1e12])
    )
    assert 0 < plain.non_permutation_rate == scaled.non_permutation_rate
    np.testing.assert_allclose(plain.membership, scaled.membership, atol=1e-6)


@pytest.mark.parametrize(("r", "structure"), [(50, "full"), (1000, "diagonal")])
def test_fewer_draws_than_dimensions(r, structure):
    data, labels = blobs((90, 80, 70), r)
    assert_recovered(bm.identify(run_of(data, labels, structure=structure, draws=15, slots=4)))


def test_thirty_clusters():
    assert_recovered(bm.identify(run_of(*blobs(range(30, 60)), slots=40)))


@pytest.mark.parametrize(
    "shape", [[[6, 0], [0, 6]], [[1, 0.95], [0, 0.31]]], ids=["spread", "tilt"]
)
def test_clusters_that_share_a_mean(shape):
    data, labels = blobs((200, 150), gap=0.0)
    data[labels == 1] = data[labels == 1].to_numpy() @ shape
    data -= data.groupby(labels).transform("mean")
    assert_recovered(bm.identify(run_of(data, labels)))


def test_a_stray_row_whose_mean_is_a_prior_draw():
    data, labels = blobs((120, 100, 80, 1))
    data.iloc[-1] = 1e6
    groups = groups_of(data, labels, draws=300)
    posterior, stray = groups["posterior"], groups["sample_stats"]["sizes"].values == 1
    posterior["means"].values[stray] = np.random.default_rng(0).normal(6, 12, (600, 2))
    posterior["precisions"].values[stray] *= 1e-12
    fit = bm.identify(arviz_api.container(groups))
    assert_recovered(fit, most_lost=0.01)
    assert np.mean(fit.labels == labels) > 0.99
    assert fit.labels.iloc[-1] == 3
    assert fit.relevance["score"].min() > 0.8


def test_wandering_outliers_do_not_spoil_the_main_clusters(tmp_path):
    data, labels = blobs((120, 100, 80, 2, 2, 2, 2))
    rng = np.random.default_rng(0)
    data.iloc[300:] = rng.uniform(20, 60, (8, 2))
    groups = groups_of(data, labels, slots=8, structure="spherical")
    posterior, strays = groups["posterior"], groups["sample_stats"]["sizes"].values == 2
    posterior["means"].values[strays] = rng.uniform(20, 60, (800, 2))
    posterior["precisions"].values[strays] = rng.gamma(3, 0.003, 800)
    fit = bm.identify(arviz_api.container(groups))
    assert_recovered(fit)
    np.testing.assert_allclose(fit.means[:3], data.groupby(labels).mean()[:3], atol=0.05)
    assert (fit.labels[300:] >= 3).all()
    assert "Clusters 3 to 6 hold few rows" in repr(fit)
    fit.save(tmp_path / "fit.nc")
    assert repr(bm.load(tmp_path / "fit.nc")) == repr(fit)


def test_categories_and_counts_alone():
    rng, labels = np.random.default_rng(0), np.repeat([0, 1], [200, 100])
    data = pd.DataFrame(
        {"kind": rng.random(300) < 0.2 + 0.6 * labels, "n": rng.poisson(9 * labels)}
    )
    for columns in ({"categorical": ["kind"]}, {"counts": ["n"]}):
        (names,) = columns.values()
        fit = bm.identify(run_of(data[names], labels, **columns))
        assert_recovered(fit)
        assert np.mean(fit.labels == labels) > 0.7
        assert list(fit.simulate(3)) == list(fit.relevance.index) == names
        assert "2 clusters" in fit._repr_html_()


def test_nested_clusters_have_the_moments_of_their_mixture():
    groups = groups_of(*blobs())
    flat = bm.identify(arviz_api.container({name: g.copy(deep=True) for name, g in groups.items()}))
    nested = bm.identify(arviz_api.container(with_members(groups)))
    assert_recovered(nested)
    np.testing.assert_allclose(nested.means, flat.means)
    within, between = 0.3**2 + 0.7**2, 0.3 * 1.4**2 + 0.7 * 0.6**2
    np.testing.assert_allclose(nested.covariances, within * flat.covariances + between)


def test_summary_and_relevance_describe_the_groups():
    data, labels = blobs((300, 200), r=3)
    fit = bm.identify(run_of(data, labels, draws=400))
    summary, posterior = fit.summary(0.9), fit.idata["posterior"]
    drawn = posterior["means"].sel(cluster=1, feature="x2").values
    expected = [drawn.mean(), drawn.std(), *np.quantile(drawn, [0.05, 0.95])]
    np.testing.assert_allclose(summary.loc[1, "mean", "x2"], expected)
    spreads = np.sqrt(posterior["covariances"].sel(cluster=1, feature="x1", feature_bis="x1"))
    np.testing.assert_allclose(summary.loc[(1, "spread", "x1"), "mean"], spreads.mean())
    np.testing.assert_allclose(posterior["weights"].sum("cluster"), 1)
    shares = data.groupby(labels).transform("mean").var() / data.var()
    np.testing.assert_allclose(fit.relevance["score"][shares.index], shares, atol=0.01)
    assert fit.relevance.index[-1] == "x1"


def test_failure_falls_back_on_a_partition():
    data, labels = blobs((150, 100, 50))
    twins = np.where(labels == 0, np.arange(300) % 2 * 3, labels)
    data[twins == 3] = data[twins == 0].to_numpy()
    data.iloc[0, 0] = np.nan
    fit = bm.identify(run_of(data, twins, draws=200))
    assert not fit.identified
    assert not fit.diagnostics.healthy
    assert "not identified" in repr(fit)
    assert fit.membership.shape == (300, 4)
    assert fit.predict(data).equals(fit.labels)
    assert (pd.crosstab(fit.labels, labels).max(axis=1).sum()) >= 298
    assert np.isfinite(fit.log_density(data)).all()
    assert np.isfinite(fit.impute()).all(axis=None)
    assert "means" not in fit.idata["posterior"]
    with pytest.warns(UserWarning, match="not identified"):
        assert fit.summary().loc[("all", "n_clusters", ""), "mean"] == 4
    with pytest.raises(ValueError, match="not identified"):
        fit.cluster_log_density(data)


def test_roles_that_were_fixed_come_from_the_constants():
    data, labels = blobs((150, 100))
    groups = groups_of(data, labels, slots=2)
    posterior, sizes = groups["posterior"], groups["sample_stats"]["sizes"]
    sizes[:] = [100, 150]
    groups["posterior"] = posterior.drop_vars(["means", "weights"])
    groups["constant_data"]["means"] = (("component", "feature"), [[6.0, 6.0], [0.0, 0.0]])
    groups["constant_data"]["weights"] = ("component", [0.25, 0.75])
    fit = bm.identify(arviz_api.container(groups))
    assert_recovered(fit)
    np.testing.assert_allclose(fit.means, [[0, 0], [6, 6]])
    np.testing.assert_allclose(fit.weights, [0.75, 0.25])
    assert fit.diagnostics.chains_agree


def test_a_precision_that_is_singular_to_rounding():
    groups = groups_of(*blobs((150, 100, 1)))
    groups["posterior"]["precisions"].values[groups["sample_stats"]["sizes"].values <= 1] = 1.0
    fit = bm.identify(arviz_api.container(groups))
    for result in (fit.summary(), fit.relevance, fit.membership, fit.simulate(2000)):
        assert np.isfinite(result).all(axis=None)


def test_errors_name_their_cause():
    groups = groups_of(*blobs(), draws=5)
    run = arviz_api.container(groups)
    with pytest.raises(ValueError, match=r"No draw has 5 clusters\. n_clusters can be 3"):
        bm.identify(run, n_clusters=5)
    with pytest.raises(ValueError, match="n_clusters must be a whole number"):
        bm.identify(run, n_clusters=2.5)
    with pytest.raises(ValueError, match="distance must be"):
        bm.identify(run, distance="manhattan")
    with pytest.raises(TypeError, match="not DataFrame"):
        bm.identify(blobs()[0])
    with pytest.raises(ValueError, match=r"fit\.raw"):
        bm.identify(bm.identify(run).idata)
    with pytest.raises(ValueError, match="lack precisions"):
        bm.identify(
            arviz_api.container(groups | {"posterior": groups["posterior"][["means", "weights"]]})
        )
    broken = groups["sample_stats"].assign(
        data_log_likelihood=lambda s: s["sizes"][..., 0] * np.nan
    )
    with pytest.raises(ValueError, match="no finite likelihood"):
        bm.identify(arviz_api.container(groups | {"sample_stats": broken}))
    with pytest.raises(ValueError, match="do not come from a bayesmix model"):
        bm.identify(
            arviz_api.container(groups | {"sample_stats": xr.Dataset({"lp": ("draw", [0.0])})})
        )
