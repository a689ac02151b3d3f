import multiprocessing
import pickle
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import bayesmix as bm
from bayesmix.compiled import rows
from bayesmix.em.engine import iteration
from bayesmix.em.engine.runs import Engine
from benchmarks.workloads import workload

VALUES = workload("S")[0][:400]


def select(data=VALUES, *counts, **options):
    return bm.select(data, *counts, **{"random_seed": 0, "progressbar": False} | options)


@pytest.fixture(scope="module")
def selection():
    return select(pd.DataFrame(VALUES, columns=["<script>", "=1+1", "$x^$", "d"]))


class Pickling(ThreadPoolExecutor):
    """Tasks and results travel as they would to another process."""

    def submit(self, task):
        sent = pickle.dumps(task)
        return super().submit(lambda: pickle.loads(pickle.dumps(pickle.loads(sent)())))


def test_the_table_has_every_model_and_agrees_with_the_choices(selection):
    table = selection.table
    assert len(table) == 36
    assert table["converged"].all()
    for criterion, choice in selection.choices.iterrows():
        best = selection.best(criterion)
        assert getattr(best, criterion) == pytest.approx(table[criterion].min())
        assert (best.n_components, best.covariance) == tuple(choice[:2])
    assert (selection.best().n_components, selection.best().covariance) == (4, "spherical")
    assert selection.n_components_probs.sum() == pytest.approx(1)
    assert selection.n_components_probs[4] > 0.9


def test_one_seed_gives_one_result_however_the_work_is_run(selection):
    with Pickling(3) as executor:
        others = select(cores=1), select(executor=executor), pickle.loads(pickle.dumps(selection))
    for other in others:
        pd.testing.assert_frame_equal(other.table, selection.table, check_exact=True)


def test_workers_may_have_another_vector_width(monkeypatch):
    expected, width = select(VALUES, [1, 4, 5]), rows.LANES

    class OtherWidth(Executor):
        def submit(self, task):
            sent, future = pickle.dumps(task), Future()
            with monkeypatch.context() as worker:
                worker.setattr(rows, "LANES", width)
                future.set_result(pickle.loads(sent)())
            return future

    monkeypatch.setattr(rows, "LANES", 2 * width)
    other = select(VALUES, [1, 4, 5], executor=OtherWidth())
    pd.testing.assert_frame_equal(other.table, expected.table, check_exact=True)


@pytest.mark.slow
def test_a_worker_process_may_compile_for_another_processor(monkeypatch):
    expected = select(VALUES, 4, covariance="spherical").best()
    monkeypatch.setenv("NUMBA_CPU_NAME", "generic")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        other = select(VALUES, 4, covariance="spherical", executor=executor).best()
    np.testing.assert_allclose(other.means, expected.means, atol=1e-6)


def test_python_can_drive_the_e_step(selection, monkeypatch):
    def iterate(engine):
        engine.expect()
        iteration.advance(engine.state)

    monkeypatch.setattr(Engine, "iterate", iterate)
    pd.testing.assert_frame_equal(select().table, selection.table, check_exact=True)


def test_column_names_stay_text_in_a_notebook(selection):
    page = selection.best()._repr_html_() + selection._repr_html_()
    assert "<script>" not in page
    assert "&lt;script&gt;" in page
    assert "4 components with spherical covariances" in repr(selection)


def test_failed_fits_are_marked_and_the_search_goes_on():
    table = select(VALUES[:14], [1, 2, 5, 20], covariance="full", prior=None).table
    assert table["failure"].str[:11].tolist() == ["", "", "a component", "too few row"]
    assert table["bic"].isna().tolist() == [False, False, True, True]


@pytest.mark.parametrize("counts", [range(1, 3), range(5, 8)])
def test_a_choice_at_either_edge_of_a_given_range_is_flagged(counts):
    with pytest.warns(UserWarning, match="edge"):
        printed = repr(select(VALUES, counts, covariance="tied"))
    assert "edge" in printed
    assert "posterior" not in printed


def test_progress_is_shown_on_request_only(capsys):
    select(VALUES, 2)
    assert "EM" not in capsys.readouterr().err
    select(VALUES, 2, progressbar=True)
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_components": []}, "empty"),
        ({"n_components": range(3)}, "at least 1"),
        ({"n_components": range(1, 10**12)}, "limit"),
        ({"n_components": 500}, "too few rows"),
        ({"covariance": []}, "empty"),
        ({"covariance": ["full", "VIV"]}, "'VIV'"),
        ({"init": np.zeros(400)}, "fit_em"),
        ({"cores": 0}, "cores"),
    ],
)
def test_impossible_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        select(**options)


def test_an_unknown_criterion_is_named(selection):
    with pytest.raises(ValueError, match="'dic'"):
        selection.best("dic")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["M", "W"])
def test_the_workloads_come_out_right(name):
    values, truth, _ = workload(name)
    best = select(values).best()
    assert best.n_components == truth.max() + 1
    assert adjusted_rand_score(truth, best.labels) > 0.9
