"""No display states more about the count than the run supports, and its advice can be followed."""

import json
import re
from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import bayesmix as bm
from bayesmix.cli import main
from bayesmix.posterior.diagnose.claim import CountClaim
from bayesmix.support import arviz_api
from tests.frontends.examples import QUICK, mixed_table
from tests.posterior.oracle import with_members
from tests.posterior.synthetic import blobs, groups_of
from tests.posterior.test_diagnostics import merged, spliced

STATED = re.compile(r"probability\W+(over 99%|\d)")


def fit_with(change=None, **options):
    groups = groups_of(*blobs(), **{"chains": 4} | options)
    if change:
        change(groups)
    return bm.identify(arviz_api.container(groups))


def interrupt(groups):
    settings = {"draws": 100, "tune": 100, "thin": 1, "interrupted": True}
    groups["posterior"].attrs["settings"] = json.dumps(settings)


def in_two_modes(groups):
    groups["sample_stats"]["data_log_likelihood"][2:] -= 10


def drifting(groups):
    groups["sample_stats"]["data_log_likelihood"][:] += np.linspace(0, 10, 100)


DOUBTFUL = {
    "the cap of 3 binds": lambda: fit_with(slots=3),
    "the chains disagree": lambda: fit_with(in_two_modes),
    "too few draws": lambda: fit_with(draws=7),
    "interrupted": lambda: fit_with(interrupt),
    "mixture of mixtures": lambda: fit_with(with_members),
    "too seldom": lambda: spliced(merged, np.s_[:, 120:]),
}


@pytest.mark.parametrize("reason", DOUBTFUL)
def test_a_doubtful_count_comes_with_its_reason_and_no_probability(reason):
    fit = DOUBTFUL[reason]()
    assert reason in repr(fit).splitlines()[0]
    assert "probability" not in repr(fit) + fit._repr_html_()
    comparison = bm.compare([fit])
    assert comparison.table["probability"].isna().all()
    assert comparison.caveats
    ax = bm.plots.n_clusters(fit, prior=False, ax=Figure().subplots())
    assert ax.get_ylabel() == "share of draws"
    assert reason in ax.get_title("right")


def test_a_sound_run_states_its_probability():
    fit = fit_with()
    assert repr(fit).startswith("3 clusters (probability 1.00)")
    assert bm.compare([fit]).table["probability"].item() == 1
    assert (
        fit.diagnostics.count.sentence
        == "The rows most likely form 3 clusters (probability over 99%)."
    )


def test_a_count_without_a_majority_is_not_called_most_likely():
    claim = CountClaim(1, pd.Series({1: 0.35, 2: 0.33, 3: 0.32}), ())
    assert claim.sentence == (
        "The number of clusters is uncertain. The rows are shown as 1 cluster (probability 35%). "
        "Also possible: 2 (33%) and 3 (32%)."
    )


@pytest.mark.parametrize("counts", [[1, 2], [1], [3], [1, 3, 9]])
def test_a_selection_without_the_best_counts_neighbours_has_no_probability(counts):
    at_edge = pytest.warns(UserWarning, match="best number of components")
    with at_edge if counts == [1, 2] else nullcontext():
        selection = bm.select(blobs()[0], counts, random_seed=0, progressbar=False)
    assert "posterior" not in repr(selection)
    assert bm.compare([selection]).table["probability"].isna().all()
    assert "edge" in bm.plots.n_clusters(selection, ax=Figure().subplots()).get_title("right")


def test_a_saved_fit_and_its_report_say_that_it_was_interrupted(tmp_path):
    fit_with(interrupt).save(tmp_path / "fit.nc")
    fit = bm.load(tmp_path / "fit.nc")
    assert not fit.diagnostics.healthy
    page = bm.report(fit, tmp_path / "report.html").read_text()
    assert "interrupted after 100 draws" in page
    assert not STATED.search(page)


def test_only_chains_that_move_are_told_to_run_longer():
    assert "Sample for longer" in str(fit_with(drifting).diagnostics)
    stuck = str(fit_with(in_two_modes).diagnostics)
    assert "longer" not in stuck
    assert "its own mode" in stuck


def test_a_model_that_would_refuse_the_table_is_not_advised():
    groups = groups_of(*mixed_table(), chains=4, categorical=["kind"], counts=["visits"])
    in_two_modes(groups)
    assert "mixture_of_mixtures" not in str(bm.identify(arviz_api.container(groups)).diagnostics)
    assert "mixture_of_mixtures" in str(fit_with(in_two_modes).diagnostics)


def advised(warned):
    return {name: int(n) for name, n in re.findall(r"`(\w+)=(\d+)`", str(warned[0].message))}


def test_following_the_advice_on_a_table_mends_the_fit():
    data, options = blobs()[0], QUICK | {"max_clusters": 2, "draws": 5}
    with pytest.warns(bm.FitWarning) as warned:
        bm.fit(data, **options)
    assert "mixture_of_mixtures" not in str(warned[0].message)
    fit = bm.fit(data, **options | advised(warned))
    assert (fit.n_clusters, fit.diagnostics.healthy) == (3, True)


def test_the_cap_of_a_model_is_raised_where_it_is_declared():
    with pytest.warns(bm.FitWarning, match="Declare the model with `max_clusters=15`"):
        bm.fit(bm.sparse_mixture(blobs()[0], max_clusters=2), **QUICK)


def test_the_estimator_is_advised_only_its_own_parameters():
    estimator = bm.estimator.BayesianMixture(draws=5, tune=20, chains=2, random_state=0)
    with pytest.warns(bm.FitWarning) as warned:
        estimator.fit(blobs()[0])
    assert estimator.set_params(**advised(warned)).fit(blobs()[0]).fit_.diagnostics.healthy


def test_the_command_line_prints_its_own_flags(tmp_path, capsys):
    blobs()[0].to_csv(tmp_path / "data.csv", index=False)
    command = ["fit", str(tmp_path / "data.csv"), "--seed", "0", "--chains", "2"]
    assert main([*command, "--max-clusters", "2", "--draws", "5"]) == 0
    printed = capsys.readouterr().out
    assert "`" not in printed
    assert not STATED.search(printed)
    assert main([*command, *" ".join(re.findall(r"--[\w-]+ \d+", printed)).split()]) == 0
    assert capsys.readouterr().out.startswith("3 clusters (probability")
