"""Runs on a cluster, and runs that lose a worker."""

import gc
import pickle
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import dask.array as da
import dask.dataframe as dd
import psutil
import pytest

import bayesmix as bm
from bayesmix.dask import workers
from bayesmix.support.limits import NotEnoughMemoryError
from tests.dask.examples import QUICK, before_trips, forget, groups, mixed, same_draws, with_holes

pytestmark = pytest.mark.filterwarnings("ignore:Port 8787")
FRAME = groups(gap=4.0)[0]


@pytest.fixture(autouse=True)
def many_segments(monkeypatch):
    monkeypatch.setattr(workers, "_FEWEST_ROWS", 200)


def model_of(frame):
    return bm.sparse_mixture(dd.from_pandas(frame, npartitions=5), max_clusters=5)


@pytest.mark.parametrize(("frame", "n_extra"), [(FRAME, 2), (with_holes(FRAME), 21)])
def test_forgotten_labels_change_nothing(monkeypatch, frame, n_extra):
    model = model_of(frame)
    calm = bm.sample(model, cores=1, **QUICK)
    trips = before_trips(monkeypatch, {6, 21}, forget)
    assert same_draws(bm.sample(model, cores=3, **QUICK), calm)
    assert len(trips) == 41 + n_extra


def test_a_run_that_keeps_losing_latent_cells_gives_up(monkeypatch):
    before_trips(monkeypatch, range(10**6), forget)
    with pytest.raises(RuntimeError, match="each time a worker lost"):
        bm.sample(model_of(with_holes(FRAME)), **QUICK)


def test_an_interrupt_keeps_the_draws_so_far(monkeypatch):
    def interrupt(workers):
        raise KeyboardInterrupt

    before_trips(monkeypatch, {19}, interrupt)
    assert bm.sample(model_of(FRAME), **QUICK)["posterior"].sizes["draw"] == 7


def test_a_cluster_gives_the_results_of_threads_and_is_left_empty(request):
    rows = dd.from_pandas(FRAME, npartitions=5)
    options = {"covariance": "full", "random_seed": 0, "progressbar": False}
    draws, table = bm.sample(model_of(FRAME), **QUICK), bm.select(rows, [3], **options).table
    client = request.getfixturevalue("client")
    assert same_draws(bm.sample(model_of(FRAME), **QUICK), draws)
    assert bm.select(rows, [3], **options).table.equals(table)
    assert all(worker.state.executed_count > 40 for worker in client.cluster.workers.values())
    gc.collect()
    for _ in range(500):
        if not client.cluster.scheduler.tasks:
            break
        time.sleep(0.02)
    assert not client.cluster.scheduler.tasks


def test_rows_beyond_the_workers_memory_are_refused(client):
    model = bm.sparse_mixture(da.from_array(FRAME.to_numpy(), chunks=1000))
    for worker in client.cluster.scheduler.workers.values():
        worker.memory_limit = 50_000
    with pytest.raises(NotEnoughMemoryError, match="Add workers"):
        bm.sample(model, **QUICK)


def test_chains_on_an_executor_give_the_draws_of_threads(client):
    model = bm.sparse_mixture(with_holes(FRAME[:300]), max_clusters=5)
    expected = bm.sample(model, **QUICK)
    with ThreadPoolExecutor(1) as pool:
        for executor in (pool, client.get_executor()):
            assert same_draws(bm.sample(model, executor=executor, **QUICK), expected)
        with pytest.raises(ValueError, match="Leave it out"):
            bm.sample(model_of(FRAME), executor=pool)
    with pytest.raises(TypeError, match="get_executor"):
        bm.fit(FRAME, executor=client)


def test_an_unseen_category_counts_as_missing_and_the_client_hears_of_it(client):
    frame = mixed(300)
    fit = bm.fit(bm.sparse_mixture(frame, categorical="kind", counts="n", max_clusters=5), **QUICK)
    new = frame.assign(kind=frame["kind"].mask(frame.index == 250, "w"))
    with pytest.warns(bm.DataWarning, match="'kind' has 'w' in 1 of the rows"):
        labels = fit.predict(dd.from_pandas(new, npartitions=3)).compute()
    assert labels.equals(fit.predict(new.assign(kind=new["kind"].replace("w", None))))
    ((_, event),) = client.get_events("warn")
    assert "'w'" in pickle.loads(event["message"])


@pytest.mark.slow
def test_killed_workers_change_nothing(request, monkeypatch):
    models = [model_of(FRAME), model_of(with_holes(FRAME))]
    calm = [bm.sample(model, **QUICK) for model in models]
    client = request.getfixturevalue("client")

    def kill(n_killed, workers):
        for nanny in list(client.cluster.workers.values()):
            if nanny.worker_address in workers.holder.addresses[:n_killed]:
                psutil.Process(nanny.pid).kill()

    for model, expected, n_killed in zip(models, calm, (2, 1), strict=True):
        with monkeypatch.context() as patch:
            client.wait_for_workers(2)
            trips = before_trips(patch, {15}, partial(kill, n_killed))
            assert same_draws(bm.sample(model, **QUICK), expected)
        assert len(trips) > 41
