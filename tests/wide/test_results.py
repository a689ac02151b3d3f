"""A fit on axes speaks of the original columns."""

import pickle
import tracemalloc

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import bayesmix as bm
from tests.wide.examples import fit_on_axes, three_groups, with_holes

FRAME, LABELS, MEANS = three_groups()


@pytest.fixture(scope="module")
def fit():
    return fit_on_axes(FRAME)


def true_means(fit):
    return MEANS[[LABELS[fit.labels == k][0] for k in range(3)]]


def test_intervals_cover_the_columns_means(fit):
    rows, truth = fit.summary().xs("mean", level="parameter"), true_means(fit).ravel()
    assert list(rows.loc[0].index) == list(FRAME)
    assert 0.91 < ((rows["lower"] < truth) & (truth < rows["upper"])).mean() < 0.985
    np.testing.assert_allclose(fit.means, FRAME.groupby(fit.labels).mean(), atol=0.1)


def test_spreads_are_within_two_standard_errors_of_the_samples(fit):
    rows = fit.summary().xs("spread", level="parameter").loc[0]
    np.testing.assert_allclose(rows["sd"].median(), (2 * 87) ** -0.5, rtol=0.1)
    assert (abs(rows["mean"] - FRAME.groupby(LABELS).var().mean() ** 0.5) < 2 * rows["sd"]).all()


def test_relevance_has_each_columns_share(fit):
    between = FRAME.groupby(LABELS).mean().var(ddof=0) / FRAME.var(ddof=0)
    found = fit.relevance.loc[FRAME.columns]
    assert between.between(found["lower"], found["upper"])[:60].all()
    assert abs(found["score"] - between).mean() < 0.025


def test_covariances_and_simulated_rows_agree(fit):
    spreads = fit.summary().xs("spread", level="parameter")["mean"].to_numpy().reshape(3, -1)
    np.testing.assert_allclose(np.einsum("kjj->kj", fit.covariances) ** 0.5, spreads, rtol=0.02)
    rows = fit.simulate(3000, random_seed=0)
    first = rows[fit.predict(rows) == 0]
    np.testing.assert_allclose(first.mean(), fit.means.loc[0], atol=0.2)
    np.testing.assert_allclose(first.std(), spreads[0], rtol=0.15)


def test_new_rows_are_matched_by_name_and_filled_in(fit):
    expected = true_means(fit).repeat(20, axis=0)
    rows = pd.DataFrame(np.random.default_rng(5).normal(expected), columns=FRAME.columns)
    holed = with_holes(rows, 0.5)
    assert fit.predict(holed.iloc[:, ::-1]).tolist() == np.arange(3).repeat(20).tolist()
    assert (fit.impute(holed) - expected)[holed.isna()].stack().std() < 0.35


def test_it_survives_saving_and_pickling(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    for copy in (bm.load(tmp_path / "fit.nc"), pickle.loads(pickle.dumps(fit))):
        pd.testing.assert_frame_equal(copy.summary(), fit.summary())
        pd.testing.assert_series_equal(copy.log_density(FRAME), fit.log_density(FRAME))


def test_the_report_names_columns(fit, tmp_path):
    bm.report(fit, tmp_path / "report.html")
    assert fit.relevance.index[0] in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_rows_in_a_dask_collection():
    frame, labels, _ = three_groups(900, 50, 30)
    with dask.config.set({"bayesmix.sample-rows": 300}):
        fit = fit_on_axes(dd.from_pandas(with_holes(frame, 0.05), npartitions=3))
    assert (fit.raw["sample_stats"]["sizes"].sum("component") == 900).all()
    assert adjusted_rand_score(labels, fit.labels.compute()) == 1


@pytest.mark.slow
def test_fifty_thousand_columns_take_little_memory():
    frame, labels, _ = three_groups(30, 50_000, 10_000)
    fit = fit_on_axes(frame)
    tracemalloc.start()
    try:
        assert len(fit.summary()) == 3 * 100_001
        assert "50,000 variables" in repr(fit)
        assert fit.idata["posterior"].nbytes < 2**22
        assert tracemalloc.get_traced_memory()[1] < 2**27
    finally:
        tracemalloc.stop()
    assert adjusted_rand_score(labels, fit.labels) == 1
    with pytest.raises(ValueError, match=r"50,000 by 50,000.*spread"):
        _ = fit.covariances


@pytest.mark.parametrize(
    "call",
    [
        bm.sparse_mixture,
        lambda data: bm.mixture_of_mixtures(data, axes=False),
        lambda data: bm.fit_em(data, 2),
    ],
)
def test_full_covariances_on_thousands_of_columns_are_refused(call):
    with pytest.raises(ValueError, match=r"2,001 by 2,001.*diagonal"):
        call(three_groups(12, 2001)[0])


def test_diagonal_covariances_are_not():
    frame, labels, _ = three_groups(30, 2001, 1000)
    fit = bm.fit_em(frame, 3, covariance="diagonal", random_seed=1)
    assert adjusted_rand_score(labels, fit.labels) == 1
