import arviz as az
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import bayesmix as bm
from bayesmix.posterior.diagnose.psis import leave_one_out
from bayesmix.support import arviz_api
from tests.posterior.oracle import loo_field
from tests.posterior.synthetic import blobs, groups_of, run_of

pytestmark = pytest.mark.filterwarnings("ignore:.*Pareto")


def arviz_loo(log_likelihood):
    """Of an array over (row, draw)."""
    pointwise = xr.Dataset({"y": (("chain", "draw", "row"), log_likelihood.T[None])})
    idata = arviz_api.container({"posterior": pointwise, "log_likelihood": pointwise})
    return az.loo(idata, pointwise=True, reff=1.0)


@pytest.mark.parametrize("n_draws", [100, 900])
def test_smoothing_agrees_with_arviz(n_draws):
    """At these lengths both versions of ArviZ put the same number of draws in the tail."""
    rng = np.random.default_rng(0)
    log_likelihood = -np.geomspace(0.01, 3, 40)[:, None] * rng.normal(size=(40, n_draws)) ** 2
    left_out, _, pareto_k = leave_one_out(log_likelihood, 1.0)
    expected = arviz_loo(log_likelihood)
    assert pareto_k.min() < 0.3 < 1 < pareto_k.max()
    np.testing.assert_allclose(pareto_k, loo_field(expected, "pareto_k"), atol=1e-8)
    np.testing.assert_allclose(left_out, loo_field(expected, "elpd_i"), atol=1e-8)


def test_constant_and_hopeless_rows_stay_finite():
    log_likelihood = np.stack([np.zeros(100), -np.geomspace(1, 1e12, 100)])
    left_out, fitted, pareto_k = leave_one_out(log_likelihood, 1.0)
    assert (left_out[0], fitted[0], pareto_k[0]) == (0, 0, 0)
    assert np.isfinite(left_out).all()
    assert pareto_k[1] > 1


def test_the_result_is_arviz_own():
    data, labels = blobs()
    fit = bm.identify(run_of(data, labels, draws=50))
    result, expected = fit.loo(), arviz_loo(fit.log_density_draws(data).to_numpy())
    assert type(result) is type(expected)
    assert str(result) == str(expected)
    for name in ("elpd", "se", "p"):
        assert loo_field(result, name) == pytest.approx(loo_field(expected, name))
    worse = bm.identify(run_of(data, np.minimum(labels, 1), draws=50)).loo()
    assert az.compare({"two": worse, "three": result}).index[0] == "three"
    with pytest.raises(ValueError, match="at least 25 draws"):
        fit.loo(n_draws=5)


def test_arviz_compares_weighted_rows_as_it_does_their_copies():
    data, labels = blobs((40, 30), gap=2.0)
    weights = np.arange(70) % 4 * 5
    weighted, repeated = {}, {}
    for name, groups in {"two": labels, "one": 0 * labels}.items():
        run = groups_of(data, groups, weights=weights)
        weighted[name] = bm.identify(arviz_api.container(run)).loo()
        run["observed_data"] = run["observed_data"].isel(row=np.arange(70).repeat(weights))
        run["constant_data"] = run["constant_data"].drop_vars("row_weights")
        repeated[name] = bm.identify(arviz_api.container(run)).loo()
    pd.testing.assert_frame_equal(az.compare(weighted), az.compare(repeated), atol=1e-6)
    for name in ("elpd", "se", "p", "n_data_points", "elpd_i", "pareto_k"):
        np.testing.assert_allclose(
            loo_field(weighted["two"], name), loo_field(repeated["two"], name)
        )
