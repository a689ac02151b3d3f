"""Collections as users bring them, and what they get back."""

import gc
import pickle
import subprocess
import sys

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bayesmix as bm
from bayesmix.dask.workers import segment_edges
from bayesmix.data.table import DataWarning
from bayesmix.families.tables import as_table
from bayesmix.support import arviz_api
from tests.dask.examples import (
    QUICK,
    SAMPLE_ROWS,
    cut_at,
    groups,
    mixed,
    same_draws,
    unsampled_row,
)

pytestmark = pytest.mark.filterwarnings("ignore::bayesmix.fitting.FitWarning")
FRAME, LABELS = groups()
ROW = unsampled_row(len(FRAME))


@pytest.fixture(scope="module")
def fit(small_sample):
    return bm.fit(bm.sparse_mixture(dd.from_pandas(FRAME, npartitions=4), max_clusters=5), **QUICK)


def sampled(data, **options):
    return bm.sample(bm.sparse_mixture(data, max_clusters=5, **options), **QUICK)


def test_the_default_fit_finds_groups_in_a_collection(small_sample):
    fit = bm.fit(dd.from_pandas(FRAME, npartitions=4), **QUICK)
    assert (fit.n_clusters, fit.covariance) == (3, "pooled")
    assert (fit.labels.compute() == LABELS).mean() > 0.99


def test_a_collection_is_joined_and_cut_lazily(fit):
    joined = bm.identify(fit.raw, join=True)
    assert joined.tree["rows"].iloc[-1] == len(FRAME)
    assert (joined.labels.compute() == LABELS).mean() > 0.99
    assert joined.cut(2).labels.compute().nunique() == 2
    assert joined.in_memory.cut(2).labels.nunique() == 2 and joined.in_memory.strays.empty
    with pytest.raises(ValueError, match=r"in_memory\.strays"):
        _ = joined.strays


def test_what_follows_the_clustering_is_lazy_or_rests_on_the_sample(fit):
    lazy = dd.from_pandas(FRAME, npartitions=3)
    assert fit.typicality(lazy).compute().to_numpy() == pytest.approx(fit.typicality(FRAME))
    assert fit.proportions(FRAME)["mean"].tolist() == pytest.approx(fit.weights.tolist(), abs=0.01)
    assert fit.proportions()["sd"].max() < 0.02 and fit.entropy > 0.9
    outcome = pd.Series(np.random.default_rng(0).normal(size=len(FRAME)), FRAME.index)
    for refused in (fit.outcome_means, fit.membership_effects, fit.allocations):
        with pytest.raises(ValueError, match=f"{refused.__name__} needs all"):
            refused(outcome)
    with pytest.raises(TypeError, match="in memory"):
        fit.proportions(lazy)
    # The sample's weights are not repeats, so its errors are those of its own few rows.
    errors = fit.in_memory.outcome_means(outcome)["sd"].to_numpy()
    assert errors == pytest.approx((SAMPLE_ROWS * fit.weights.to_numpy()) ** -0.5, rel=0.3)


def test_a_fit_rests_on_all_rows_and_holds_few(fit):
    assert fit.n_clusters == 3
    assert (fit._run.draws.sizes.sum(axis=-1) == len(FRAME)).all()
    assert SAMPLE_ROWS <= len(fit.table.values) <= SAMPLE_ROWS + 4
    assert "in 3,000 rows" in repr(fit)
    assert (fit.labels.compute() == LABELS).mean() > 0.99


@settings(max_examples=8, deadline=None, derandomize=True)
@given(edges=st.lists(st.sampled_from([0, 1, 700, 1500, 2999, 3000]), max_size=5).map(sorted))
def test_the_draws_do_not_depend_on_the_partitions(fit, edges):
    assert same_draws(sampled(cut_at(FRAME, edges)), fit.raw)


def test_parquet_and_arrays_of_unknown_length_give_the_same_draws(fit, tmp_path):
    wide = dd.from_pandas(FRAME.assign(c=0.0, d=0.0, e=0.0, f=0.0), npartitions=9)
    wide.to_parquet(tmp_path, write_index=False)
    everything = dd.read_parquet(tmp_path)
    rows = everything[["a", "b"]]  # Dask may now read several files as one partition.
    assert same_draws(sampled(rows), fit.raw)
    for frame in (rows, everything):
        labelled = frame.assign(cluster=fit.predict(rows)).compute()
        np.testing.assert_array_equal(labelled["cluster"], fit.predict(labelled))
    for array in (
        everything.to_dask_array()[:, :2],
        da.from_array(FRAME.to_numpy(), chunks=(999, 1)),
    ):
        means = arviz_api.group(sampled(array), "posterior")["means"]
        np.testing.assert_array_equal(means, arviz_api.group(fit.raw, "posterior")["means"])


@pytest.mark.parametrize("method", ["predict", "predict_proba", "log_density"])
def test_predictions_are_lazy_and_of_the_inputs_kind(fit, method):
    new = FRAME[:50].set_axis([f"row {i}" for i in range(50)]).mask(lambda f: f > 7)
    padded = da.from_array(np.vstack([np.zeros((9, 3)), np.c_[np.ones(50), new]]), (9, 3))
    for result in (fit, bm.fit_em(FRAME, 3, random_seed=0)):
        predict = getattr(result, method)
        expected, lazy = predict(new), predict(cut_at(new[["b", "a"]], [0, 20, 20]))
        assert isinstance(lazy, dd.Series | dd.DataFrame)
        assert list(lazy.compute().index) == list(new.index)
        np.testing.assert_allclose(lazy.compute(), expected)
        for array in (da.from_array(new.to_numpy(), (7, 1)), padded[:, 1:][padded[:, 0] > 0]):
            assert isinstance(predict(array), da.Array)
            np.testing.assert_allclose(predict(array).compute(), expected)


def test_one_dimension_and_small_collections():
    values = FRAME["a"].to_numpy()[:SAMPLE_ROWS]
    small = bm.fit(da.from_array(values, chunks=150), **QUICK)
    whole = bm.fit(values, **QUICK)
    assert same_draws(small.raw, whole.raw)
    np.testing.assert_allclose(small.uncertainty.compute(), whole.uncertainty)
    assert len(small.partition) == SAMPLE_ROWS
    series = bm.fit_em(dd.from_pandas(FRAME["a"], npartitions=2), 2)
    assert len(series.uncertainty.compute()) == len(FRAME)


def spoiled(frame, column, value):
    frame = frame.copy()
    frame.loc[ROW, column] = value
    return dd.from_pandas(frame, npartitions=4)


def test_a_bad_cell_outside_the_sample_is_named():
    with pytest.raises(ValueError, match=f"'b' has -inf in row {ROW}"):
        as_table(spoiled(FRAME, "b", -np.inf))
    with pytest.raises(ValueError, match=f"'x1' has inf in row {ROW}"):
        as_table(spoiled(FRAME, "b", np.inf).to_dask_array())
    with pytest.raises(ValueError, match=f"'b' has 'ten' in row {ROW}"):
        sampled(spoiled(FRAME.astype(str), "b", "ten"))
    with pytest.raises(ValueError, match=rf"'n' has 2\.5 in row {ROW}"):
        sampled(spoiled(mixed().drop(columns="kind").astype(float), "n", 2.5), counts=["n"])


def test_a_rare_cell_outside_the_sample_is_modelled():
    rows = spoiled(mixed(), "kind", "rare")
    assert as_table(rows, categorical=["kind"]).schema.categorical["kind"] == ("rare", *"xyz")

    holed = bm.identify(sampled(spoiled(FRAME, "b", np.nan)))
    assert not np.isnan(holed.table.values).any()
    assert (holed._run.draws.sizes.sum(axis=-1) == len(FRAME)).all()
    assert np.isfinite(holed.impute().compute().loc[ROW, "b"])

    labels = bm.identify(sampled(spoiled(FRAME, "a", 1e6))).labels.compute()
    assert (labels == labels[ROW]).sum() == 1
    assert (labels == LABELS).mean() > 0.99


def test_a_group_with_no_row_in_the_sample_is_found():
    frame = groups(gap=15.0)[0]
    rare = [unsampled_row(len(frame), position) for position in range(12)]
    frame.loc[rare] = np.random.default_rng(3).normal(13, 0.7, (12, 2))
    rows = dd.from_pandas(frame, npartitions=3)
    assert as_table(rows).values.min(axis=1).max() < 6
    labels = bm.identify(sampled(rows)).labels.compute()
    assert list(labels.index[labels == 3]) == rare


def test_columns_are_set_aside_as_in_memory():
    frame = FRAME.assign(id=range(len(FRAME)), one=1.0, batch=np.arange(len(FRAME)) // 100)
    rows = dd.from_pandas(frame, npartitions=4).astype({"batch": "category"})
    with pytest.warns(DataWarning):
        assert list(as_table(rows).schema.set_aside) == ["id", "one", "batch"]


def test_unusable_collections_are_refused(fit):
    rows = dd.from_pandas(FRAME, npartitions=2)
    with pytest.raises(ValueError, match="no rows"):
        bm.fit(rows[rows.a > 1e9])
    with pytest.raises(ValueError, match="shape"):
        bm.fit(da.ones((5, 5, 5)))
    with pytest.raises(TypeError, match="Dask array or DataFrame"):
        bm.fit(dask.delayed(FRAME))
    with pytest.raises(ValueError, match="weights="):
        bm.fit(rows, weights="a")
    with pytest.raises(ValueError, match="missing the column 'b'"):
        fit.predict(rows[["a"]])
    lengths = iter(range(1000, 0, -1))
    with pytest.raises(ValueError, match="same rows whenever"):
        bm.fit(rows.map_partitions(lambda part: part[: next(lengths)], meta=FRAME[:0]))


def test_what_needs_all_rows_here_is_refused(fit):
    rows = dd.from_pandas(FRAME, npartitions=2)
    model = bm.sparse_mixture(rows)
    for refused in (
        fit.loo,
        lambda: fit.partition,
        lambda: fit.data,
        lambda: bm.compare([fit, fit]),
        lambda: pm.sample(10, model=model),
        lambda: bm.sample(bm.sparse_mixture(rows, concentration=pm.LogNormal.dist())),
    ):
        with pytest.raises(ValueError, match="needs all 3,000 rows"):
            refused()
    with pytest.raises(ValueError, match="no labels"):
        bm.fit_em(rows, 3, init=LABELS)


def test_the_handle_outlives_the_model_and_follows_interventions():
    model = bm.sparse_mixture(dd.from_pandas(FRAME, npartitions=2), max_clusters=4)
    raw = bm.sample(pm.do(model, {"concentration": 0.01}), **QUICK)
    pm.set_data({"data": FRAME[:200].to_numpy()}, model)
    replaced = bm.identify(bm.sample(model, **QUICK))
    assert isinstance(replaced.labels, pd.Series)
    assert replaced.table.total_weight == replaced._run.draws.sizes[0, 0].sum() == 200
    del model
    gc.collect()
    assert len(bm.identify(raw).labels.compute()) == len(FRAME)


def test_a_saved_fit_knows_its_rows_are_elsewhere(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    fit.raw.to_netcdf(tmp_path / "raw.nc", engine="h5netcdf")
    for copy in (bm.load(tmp_path / "fit.nc"), pickle.loads(pickle.dumps(fit))):
        assert repr(copy) == repr(fit)
        assert (
            copy.predict(dd.from_pandas(FRAME, npartitions=4))
            .compute()
            .equals(fit.labels.compute())
        )
        with pytest.raises(ValueError, match="Pass the collection again"):
            _ = copy.labels


@pytest.mark.slow
def test_a_report_says_that_it_shows_a_sample(fit, tmp_path):
    bm.report(fit, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "have 3,000 rows" in page
    assert f"a sample of {SAMPLE_ROWS}" in page


@given(st.integers(101, 10**10))
@settings(deadline=None, derandomize=True)
def test_segments_cover_the_rows_and_stay_small(n_rows):
    edges = segment_edges(n_rows)
    assert (edges[0], edges[-1]) == (0, n_rows)
    assert 0 < np.diff(edges).min() <= np.diff(edges).max() <= 2_000_000


@pytest.mark.slow
def test_nothing_else_needs_dask():
    script = (
        "import sys; from importlib.machinery import PathFinder as F; find = F.find_spec\n"
        "F.find_spec = lambda name, *a: None if name == 'dask' else find(name, *a)\n"
        "import bayesmix as bm, numpy as np\n"
        "rows = np.random.default_rng(0).normal(size=(50, 2))\n"
        "bm.fit(rows, draws=20, tune=5, progressbar=False).labels, bm.fit_em(rows, 1).labels\n"
        "assert not {'dask', 'bayesmix.dask'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-W", "ignore", "-c", script], check=True)
