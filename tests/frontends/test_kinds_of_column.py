"""Found and declared kinds of column, from each way in to each result."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.metrics import adjusted_rand_score

import bayesmix as bm
from bayesmix.cli import inputs, main
from bayesmix.cli.parser import build_parser
from bayesmix.estimator import BayesianMixture

pytestmark = pytest.mark.filterwarnings(
    "ignore::bayesmix.DataWarning", "ignore::bayesmix.FitWarning"
)

N = 400
CLASSES = np.arange(N) % 2


@pytest.fixture(scope="module")
def survey():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(8 * CLASSES), "lead": rng.normal(2, 1, N).clip(1.25)})
    return frame.assign(
        spend=rng.gamma(6, 10, N).round(2) * (rng.random(N) > 0.2 + 0.4 * CLASSES),
        q=np.where(rng.random(N) < 0.05, 99, rng.integers(1, 6, N)),
        site=rng.choice([1, 2, 9], N),
        **pd.get_dummies(rng.choice(list("abc"), N), prefix="is"),
    )


def test_the_flags_declare_what_the_arguments_do(survey, tmp_path):
    refusals = survey["x"].astype(object).mask(survey.index < 3, "refused")
    survey.assign(x=refusals, word=np.resize(["u", "v"], N)).to_csv(tmp_path / "d.csv", index=False)
    flags = (
        "--continuous site --ordinal q --categorical --circular spend=360 --limits lead=1.25: "
        "--missing -999 refused q=98,99"
    )
    options = build_parser().parse_args(["fit", str(tmp_path / "d.csv"), *flags.split()])
    table = inputs.read_for_fitting(options)[0](True)
    recordings = table.schema.recordings
    assert recordings["site"].is_plain
    assert recordings["q"].levels == (1, 2, 3, 4, 5)
    assert (recordings["spend"].period, recordings["lead"].limits) == (360, (1.25, np.inf))
    assert list(table.schema.categorical) == ["word", "is"]
    assert np.isnan(table.values[:, 0]).sum() == 3


def test_the_command_line_orders_answers_in_text(survey, tmp_path):
    answers = np.resize(["no", "yes", "?!", "meh"], N)
    survey.assign(q=answers, site=1.0 * survey["site"]).to_csv(tmp_path / "d.csv")

    def read(flags):
        options = build_parser().parse_args(["fit", str(tmp_path / "d.csv"), *flags.split()])
        return inputs.read_for_fitting(options)[0](True)

    table = read("--ordinal q=no,meh,yes --missing ?!")
    assert table.schema.recordings["q"].levels == ("no", "meh", "yes")
    np.testing.assert_equal(table.values[:4, table.schema.columns.index("q")], [0, 2, np.nan, 1])
    assert read("--ordinal site=9,1,2").schema.recordings["site"].levels == ("9", "1", "2")
    with pytest.raises(ValueError, match=r"'q' has '\?!' in row 2"):
        read("--ordinal q=no,meh,yes")


@pytest.fixture(scope="module")
def fit(survey):
    options = {"draws": 60, "tune": 100, "chains": 2, "cores": 1, "random_state": 0}
    return BayesianMixture(missing={3: [99]}, **options).fit(survey).fit_


@pytest.mark.slow
def test_results_are_in_the_columns_own_terms(survey, fit):
    assert adjusted_rand_score(CLASSES, fit.labels) > 0.95
    zeros = fit.summary().xs("spend = 0", level="variable")["mean"].to_numpy()
    np.testing.assert_allclose(zeros, (survey["spend"] == 0).groupby(fit.labels).mean(), atol=0.05)
    filled = fit.impute()
    pd.testing.assert_frame_equal(
        filled.astype(float).mask(survey == 99), survey.astype(float).mask(survey == 99)
    )
    for rows in (filled, fit.simulate(2000, 0), fit.impute(survey[:9].assign(spend=np.nan))):
        assert list(rows) == list(survey)
        assert rows["q"].isin(range(1, 6)).all()
        assert rows["lead"].min() >= 1.25
        assert rows["spend"].min() >= 0
        assert (rows[["is_a", "is_b", "is_c"]].sum(axis=1) == 1).all()


@pytest.mark.slow
def test_decisions_are_shown_saved_and_applied_to_a_file(survey, fit, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fit.save("fit.nc")
    loaded = bm.load("fit.nc")
    pd.testing.assert_frame_equal(loaded.decisions, fit.decisions)
    bm.report(loaded, "report.html")
    for text in (" ".join(str(loaded).split()), (tmp_path / "report.html").read_text("utf-8")):
        assert all(decision.what in text for decision in fit.schema.decisions)
    survey.to_csv("new.csv", index=False)
    assert main(["predict", "fit.nc", "new.csv", "--labels", "labels.csv"]) == 0
    np.testing.assert_array_equal(pd.read_csv("labels.csv")["cluster"], fit.labels)


@pytest.mark.slow
def test_zeros_are_drawn_and_replicated_as_they_were_observed(survey, fit):
    share = (survey["spend"] == 0).mean()
    ax = bm.plots.clusters(fit, "x", "spend", ax=Figure().subplots())
    assert (ax.collections[0].get_offsets()[:, 1] == 0).mean() == share
    ax = bm.plots.density(fit, "spend", ax=Figure().subplots())
    grid, heights = next(line for line in ax.lines if line.get_label() == "fitted").get_data()
    assert heights.sum() * (grid[1] - grid[0]) == pytest.approx(1, abs=0.05)
    replicates = fit.posterior_predictive(20, random_seed=0).posterior_predictive["y"]
    assert replicates.sel(column="spend").isnull().mean() == pytest.approx(share, abs=0.04)


def test_a_given_resolution_overrules_the_rounding():
    rows = np.random.default_rng(0).normal(size=(200, 2)).round()
    model = bm.sparse_mixture(rows, resolution=0)
    assert not model["resolution"].get_value().any()
    assert not model["data"].tag.schema.decisions
