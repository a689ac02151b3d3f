import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayesmix as bm
from bayesmix.support import arviz_api
from tests.posterior.oracle import joint, mixed_groups
from tests.posterior.synthetic import blobs, run_of

MODELS = {name: {"structure": name} for name in ("full", "tied", "diagonal", "spherical")}
MODELS["nested"] = {"nested": True}


@pytest.fixture(scope="module", params=MODELS)
def case(request):
    data, groups = mixed_groups(draws=4, **MODELS[request.param])
    fit = bm.identify(arviz_api.container(groups))
    assert fit.schema.resolution == (0, 1, 0)
    sizes = groups["sample_stats"]["sizes"].values.reshape(8, -1)
    return data, fit, np.argsort(-sizes, axis=1)[:, :2], *joint(groups["posterior"], fit.table)


@pytest.fixture(scope="module")
def plain():
    data, labels = blobs()
    data.index = [f"r{i}" for i in range(len(data))]
    return data, bm.identify(run_of(data, labels))


def test_densities_agree_with_scipy(case):
    data, fit, _, mass, _ = case
    np.testing.assert_allclose(fit.log_density_draws(data).T, np.log(mass.sum(axis=2)), atol=1e-7)
    expected = np.log(mass.sum(axis=2).mean(axis=0))
    np.testing.assert_allclose(fit.log_density(data), expected, atol=1e-7)


def test_memberships_and_cluster_densities_agree_with_scipy(case):
    data, fit, slots, mass, _ = case
    assert fit.non_permutation_rate == 0
    filled = np.take_along_axis(mass, slots[:, None], axis=2)
    shares = filled / filled.sum(axis=2, keepdims=True)
    np.testing.assert_allclose(fit.membership, shares.mean(axis=0), atol=1e-7)
    weights = fit.raw["posterior"]["weights"].values.reshape(8, -1)
    densities = filled / np.take_along_axis(weights, slots, axis=1)[:, None]
    np.testing.assert_allclose(fit.cluster_log_density(data), np.log(densities.mean(0)), atol=1e-7)


def test_imputations_are_conditional_means_and_leave_the_rest_alone(case):
    data, fit, _, mass, expected = case
    shares = mass / mass.sum(axis=2, keepdims=True)
    means = np.einsum("dik,dikj->ij", shares, expected) / len(mass)
    filled = fit.impute()
    np.testing.assert_allclose(filled[["x0", "x1", "x2"]], means, atol=1e-6)
    assert filled.notna().all(axis=None)
    assert ((filled.astype(object) == data) | data.isna()).all(axis=None)
    pd.testing.assert_frame_equal(fit.impute(data.iloc[5:9]), filled.iloc[5:9])


def test_discrete_cells_are_filled_from_the_rows_own_cluster(case):
    _, fit, *_ = case
    rows = pd.DataFrame({"x0": [0, 5.4], "x1": 0.0, "x2": [0, 3.0], "kind": None, "visits": np.nan})
    filled = fit.impute(rows.assign(x0=[-1, 4.0], x2=[-1, 4.0]))
    assert filled["kind"].eq("a").tolist() == [False, True]
    assert filled["visits"][0] <= 2 < 4 <= filled["visits"][1]


def test_simulated_rows_follow_the_posterior_predictive(case):
    _, fit, *_ = case
    rows, posterior = fit.simulate(20_000, random_seed=0), fit.raw["posterior"]
    assert (rows["x1"] == np.round(rows["x1"])).all()
    # Integrating the density over a grid gives the distribution that the rows must follow.
    grid = np.linspace(-25, 30, 4000)
    blank = pd.DataFrame(np.nan, index=range(len(grid)), columns=rows.columns)
    cumulative = np.exp(fit.log_density(blank.assign(x0=grid))).cumsum() * (grid[1] - grid[0])
    assert stats.kstest(rows["x0"], lambda x: np.interp(x, grid, cumulative)).pvalue > 1e-3
    for drawn, parameter in [(rows["kind"] == "a", "probabilities"), (rows["visits"], "rates")]:
        mean = (posterior["weights"].values * posterior[parameter].values[..., 0]).sum(2).mean()
        assert abs(drawn.mean() - mean) < 4 * drawn.std() / np.sqrt(len(drawn))


def test_simulation_keeps_correlations_and_its_seed():
    data, labels = blobs((400,), r=3)
    data = data @ np.array([[1, 5, 0], [0, 3, -100], [0, 0, 50]])
    fit = bm.identify(run_of(data, labels))
    rows = fit.simulate(20_000, random_seed=1)
    np.testing.assert_allclose(rows.corr(), data.corr(), atol=4 / np.sqrt(20_000))
    assert rows.equals(fit.simulate(20_000, random_seed=1))
    assert fit.simulate(0).shape == (0, 3)
    with pytest.raises(ValueError, match="n must be a whole number"):
        fit.simulate(-1)


def test_each_replicate_comes_from_one_draw(plain):
    data, fit = plain
    checks = fit.posterior_predictive(n_draws=200, random_seed=0)
    replicates = checks["posterior_predictive"]["y"].values[0]
    np.testing.assert_array_equal(checks["observed_data"]["y"], data)
    # A replicate's mean varies with the parameters as much again as with the rows.
    ratio = replicates[..., 0].mean(axis=1).var() / (data["x0"].var() / len(data))
    assert abs(ratio - 2) < 4 * 2 * np.sqrt(2 / 200)
    assert fit.posterior_predictive(5, max_rows=40)["posterior_predictive"]["y"].shape == (
        1,
        5,
        40,
        2,
    )


def test_a_prediction_does_not_depend_on_its_company(plain):
    data, fit = plain
    assert fit.predict(data).equals(fit.labels)
    assert fit.labels.index.equals(data.index)
    assert fit.predict_proba(data.iloc[[17]]).equals(fit.membership.iloc[[17]])
    assert fit.predict_proba(data[["x1", "x0"]]).equals(fit.membership)
    repeated = fit.predict_proba(np.tile([3.0, 3.0], (5000, 1)))
    assert len(repeated.drop_duplicates()) == 1
    np.testing.assert_allclose(fit.uncertainty, 1 - fit.membership.max(axis=1), atol=1e-12)


def test_odd_rows(plain):
    data, fit = plain
    far = fit.predict_proba([[1e6, 1e6], [np.nan, np.nan]])
    np.testing.assert_allclose(far.sum(axis=1), 1)
    np.testing.assert_allclose(far.iloc[1], fit.weights)
    assert np.isfinite(fit.log_density([[1e6, 1e6]])).all()
    with pytest.raises(ValueError, match="x1"):
        fit.predict(data[["x0"]])
    with pytest.raises(ValueError, match=r"too (far|large)"):
        fit.predict([[0, 0], [1e200, 0]])
