"""Seeds, threads, interrupts and arguments."""

import json
import signal
import threading
import time

import numpy as np
import pytest
import xarray as xr

import bayesmix as bm
from bayesmix.em.search import climbing
from bayesmix.gibbs import drivers
from bayesmix.gibbs.warm_up.placing import start_from_labels
from bayesmix.support import arviz_api


def draws(model, **options):
    options = {"draws": 20, "tune": 10, "random_seed": 3, "progressbar": False} | options
    return arviz_api.group(bm.sample(model, **options), "posterior")


@pytest.fixture(scope="module")
def model():
    return bm.sparse_mixture(bm.datasets.faithful())


def test_one_seed_gives_one_result_on_any_cores(model):
    one = draws(model, cores=1)
    xr.testing.assert_equal(one, draws(model, cores=3))
    assert not one.equals(draws(model, random_seed=4))
    assert not one["means"][0].drop_vars("chain").equals(one["means"][1].drop_vars("chain"))


def test_threads_over_rows_do_not_change_the_result():
    data = bm.datasets.slides_simulation(40_000, random_seed=0).drop(columns="label")
    large = bm.sparse_mixture(data.mask(np.random.default_rng(0).random(data.shape) < 0.05))
    one = draws(large, chains=1, cores=1, thin=2)
    for cores in (2, 3):
        xr.testing.assert_equal(one, draws(large, chains=1, cores=cores, thin=2))


def test_the_recorded_seed_repeats_an_unseeded_run(model):
    first = draws(model, random_seed=None)
    seed = json.loads(first.attrs["settings"])["random_seed"]
    xr.testing.assert_equal(first, draws(model, random_seed=seed))


def test_thinning_keeps_every_nth_sweep(model):
    every, third = draws(model, draws=30), draws(model, draws=10, thin=3)
    np.testing.assert_array_equal(every["means"][:, 2::3], third["means"])


def interrupt_after(monkeypatch, is_due):
    """Ctrl-C reaches the main thread, which is reporting progress."""
    count_sweeps = drivers._sweeps_done

    def interrupted(jobs, schedule):
        if is_due(jobs):
            raise KeyboardInterrupt
        return count_sweeps(jobs, schedule)

    monkeypatch.setattr(drivers, "_sweeps_done", interrupted)


def test_an_interrupt_keeps_the_draws_of_every_chain(model, monkeypatch):
    interrupt_after(monkeypatch, lambda jobs: all(job.n_draws > 20 for job in jobs))
    kept = draws(model, draws=20_000, thin=100, cores=1)
    monkeypatch.undo()
    assert 20 < kept.sizes["draw"] < 20_000 and kept.sizes["chain"] == 4
    assert json.loads(kept.attrs["settings"])["interrupted"]
    xr.testing.assert_equal(kept.isel(draw=slice(20)), draws(model, thin=100))


def test_an_interrupt_before_any_draw_is_raised(model, monkeypatch):
    interrupt_after(monkeypatch, lambda jobs: True)
    with pytest.raises(KeyboardInterrupt):
        draws(model, tune=10**9)


def test_progress_is_shown_unless_turned_off(model, capsys):
    draws(model)
    assert "Sampling" not in capsys.readouterr().err
    draws(model, progressbar=True)
    assert "Sampling: 100%" in "".join(capsys.readouterr())


@pytest.mark.parametrize(
    "option",
    [
        {"draws": 0},
        {"tune": -1},
        {"thin": 1.5},
        {"chains": 0},
        {"cores": "all"},
        {"random_seed": -1},
        {"initial_clusters": 16},
    ],
    ids=str,
)
def test_impossible_arguments_are_named(model, option):
    with pytest.raises(ValueError, match=next(iter(option))):
        draws(model, **option)


def test_a_run_beyond_the_memory_is_refused(model):
    with pytest.raises(MemoryError, match="fewer draws"):
        draws(model, draws=10**11)


@pytest.mark.parametrize("work", ["warm-up", "EM"])
def test_an_interrupt_ends_the_work_on_other_threads(work, monkeypatch, request):
    """Work that would go on for a minute is interrupted at its start."""
    deadline, main = time.monotonic() + 60, threading.main_thread().ident
    once = threading.Lock()
    # A shell's background job starts with the signal ignored.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, handler))

    def endless(step):
        if once.acquire(blocking=False):
            time.sleep(0.1)
            signal.pthread_kill(main, signal.SIGINT)
        while time.monotonic() < deadline:
            step()

    def climb(engine, starts):
        engine.load_shares(shares := next(iter(starts)))
        endless(lambda: (engine.load_shares(shares), engine.run(1, 0.0)))

    def warm(chain, n_start):
        start_from_labels(chain, np.zeros(chain.packed.n_rows, int))
        endless(chain.sweep)

    monkeypatch.setattr(drivers, "warm_up", warm)
    monkeypatch.setattr(climbing, "best_of", climb)
    before = set(threading.enumerate())
    with pytest.raises(KeyboardInterrupt):
        if work == "EM":
            bm.select(bm.datasets.faithful(), [2, 3], progressbar=False)
        else:
            bm.sample(bm.sparse_mixture(bm.datasets.faithful()), progressbar=False)
    assert time.monotonic() < deadline
    assert not [each for each in set(threading.enumerate()) - before if not each.daemon]
