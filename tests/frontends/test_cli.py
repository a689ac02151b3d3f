import csv
import io
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import bayesmix as bm
from bayesmix.cli import commands, main
from tests.frontends.examples import example, fit_of, mixed_table
from tests.posterior.synthetic import blobs

QUICK = "--draws 40 --tune 40 --chains 2 --seed 1"
DATA, LABELS = blobs(gap=10.0)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    DATA.to_csv("data.csv", index=False)

    def command(line, *more):
        try:
            status = main([*line.split(), *more])
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return command


def cells(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


def test_fit_writes_everything_and_predict_repeats_its_labels(run, tmp_path):
    status, out, _ = run(f"fit data.csv --report r.html --labels l.csv --save f.nc {QUICK}")
    assert status == 0
    assert out.startswith("3 clusters")
    labels = pd.read_csv("l.csv")
    assert adjusted_rand_score(labels["cluster"], LABELS) == 1
    assert "Clusters in data.csv" in (tmp_path / "r.html").read_text(encoding="utf-8")
    DATA[["x1", "x0"]].to_parquet("new.parquet")
    status, out, _ = run("predict f.nc new.parquet")
    predicted = pd.read_csv(io.StringIO(out))
    typicality = bm.load("f.nc").typicality(DATA).to_numpy()
    assert predicted.pop("typicality").to_numpy() == pytest.approx(typicality, rel=1e-5)
    pd.testing.assert_frame_equal(predicted, labels, check_like=True)
    assert run(f"fit data.csv --labels again.csv --quiet --cores 1 {QUICK}")[1] == ""
    assert cells("again.csv") == cells("l.csv")


def test_the_labels_file_keeps_the_cells_and_runs_no_formula(run):
    table = DATA.set_axis(["=1+1", "$x^$"], axis=1)
    table["id"] = [f"{row:020d}" for row in range(300)]
    table["cluster"] = ["=cmd()", "@SUM(A1)", "-1+2", "+5", "-3.5", "NA"] * 50
    table.to_csv("data.csv", index=False)
    assert run(f"fit data.csv --labels l.csv --exclude cluster {QUICK}")[0] == 0
    header, *rows = cells("l.csv")
    assert header[:6] == ["'=1+1", "$x^$", "id", "cluster_input", "cluster", "uncertainty"]
    assert [row[:3] for row in rows] == [row[:3] for row in cells("data.csv")[1:]]
    assert [row[3] for row in rows[:6]] == ["'=cmd()", "'@SUM(A1)", "'-1+2", "+5", "-3.5", "NA"]


def test_any_stored_cell_survives_the_labels_file(run):
    example("plain").save("f.nc")
    notes = ['a, "b"', "two\nlines", None]
    rows = DATA.head(3).assign(note=notes, day=pd.Timestamp("2020-01-02"), pair=[[1, 2]] * 3)
    rows.set_axis(pd.Index(["=a", "b", "c"], name="key")).to_parquet("new.parquet")
    assert run("predict f.nc new.parquet --labels l.csv")[0] == 0
    labels = pd.read_csv("l.csv", dtype={"x0": str})
    assert labels["key"].tolist() == ["'=a", "b", "c"]
    assert labels["note"].dropna().tolist() == notes[:2]
    assert labels["day"].tolist() == ["2020-01-02"] * 3
    assert list(map(float, labels["x0"])) == rows["x0"].tolist()


def test_a_european_file_gives_the_same_labels(run, tmp_path):
    run(f"fit data.csv --labels clean.csv {QUICK}")
    text = DATA.rename(columns={"x0": "größe"}).to_csv(sep=";", decimal=",", index=False)
    (tmp_path / "data.csv").write_text(f"A title\n\n{text}", encoding="cp1252", newline="\r\n")
    status, _, error = run("fit data.csv")
    assert status == 1
    assert "--encoding" in error
    run(f"fit data.csv --labels other.csv --encoding cp1252 {QUICK}")
    assert [row[2:] for row in cells("other.csv")] == [row[2:] for row in cells("clean.csv")]


def test_columns_are_chosen_and_declared(run):
    table = mixed_table()[0].assign(n=2, **{"a, b": DATA["x1"], "broken": [1.5] * 299 + ["oops"]})
    table.to_csv("data.csv", index=False)
    flags = "--categorical kind --counts visits --weights n --covariance diagonal --max-clusters 7"
    assert run(f"fit data.csv --save f.nc {flags} {QUICK} --columns x0,x1", "a, b")[0] == 0
    fit = bm.load("f.nc")
    assert fit.schema.columns == ("x0", "x1", "a, b", "kind", "visits")
    assert (fit.table.total_weight, fit.covariance, fit.max_clusters) == (600, "diagonal", 7)
    assert run("predict f.nc data.csv --labels l.csv")[0] == 0
    assert pd.read_csv("l.csv")["cluster"].tolist() == fit.labels.tolist()


def test_compare_fits_every_model_that_suits(run, tmp_path):
    status, out, _ = run(f"compare data.csv --report r.html --covariance full {QUICK}")
    assert status == 0
    assert out.startswith("4 fits of 300 rows")
    assert "Fit: nested" in (tmp_path / "r.html").read_text(encoding="utf-8")
    mixed_table()[0].to_csv("data.csv", index=False)
    assert run(f"compare data.csv --categorical kind {QUICK}")[1].startswith("3 fits")


def test_an_interrupted_run_stops_a_comparison(run, monkeypatch):
    stopped = fit_of(DATA, LABELS)
    stopped._run.posterior.attrs["settings"] = '{"interrupted": true}'
    monkeypatch.setattr("bayesmix.fitting.fit_preset", lambda *_, **__: stopped)
    assert run("compare data.csv --quiet") == (130, "", "bayesmix: interrupted\n")


def test_warnings_take_one_line(run):
    DATA.assign(name="text").to_csv("data.csv", index=False)
    status, _, error = run(f"fit data.csv {QUICK}")
    assert status == 0
    assert all(line.startswith("bayesmix: ") for line in error.splitlines())
    assert "'name'" in error
    assert "--categorical" in error


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("fit absent.csv", "absent.csv: No such file"),
        ("fit data.csv --columns nope", "--columns names 'nope'"),
        ("fit data.csv --exclude x0 x1", "no column"),
        ("fit data.csv --labels ./data.csv", "would overwrite an input"),
        ("fit data.csv --labels twin.csv", "would overwrite an input"),
        ("fit data.csv --labels a --report a", "would overwrite the file for --labels"),
        ("fit data.csv --report absent/r.html", "no folder"),
        ("fit data.csv --save .", "folder"),
        ("fit data.csv --labels out.xlsx", "writes CSV"),
        ("fit data.csv --model nested --covariance tied", "does not take --covariance"),
        ("fit data.csv --draws 0", "--draws"),
        ("fit data.csv --thin 0", "argument --thin"),
        ("predict data.csv data.csv", "not a saved bayesmix fit"),
        ("", "required"),
    ],
)
def test_errors_take_one_line_and_come_before_the_fit(run, monkeypatch, line, words):
    monkeypatch.setattr(bm, "fit", lambda *_, **__: pytest.fail("It began to fit."), raising=False)
    os.link("data.csv", "twin.csv")
    before = cells("data.csv")
    status, out, error = run(line)
    assert status in (1, 2)
    assert not out
    assert error.startswith("bayesmix: error: ")
    assert error.count("\n") == 1
    assert words in error
    assert cells("data.csv") == before


def test_unused_bytes_and_lists_reach_the_labels_whole(run):
    example("plain").save("f.nc")
    DATA[:2].assign(shape=[b"\x01\xff", None], list=[np.arange(2000), []]).to_parquet("new.parquet")
    assert run("predict f.nc new.parquet --labels l.csv")[0] == 0
    written = pd.read_csv("l.csv", dtype=str, keep_default_na=False)
    assert written["shape"].tolist() == ["01ff", ""]
    assert written["list"].tolist() == [str(list(range(2000))), "[]"]


def test_a_word_among_numbers_gets_advice_that_works(run):
    DATA.assign(n=["rotary", *["4", "6"] * len(DATA)][: len(DATA)]).to_csv("data.csv", index=False)
    assert "--categorical" in run("fit data.csv")[2]
    assert run("fit data.csv --categorical n --draws 20 --tune 20 --chains 1")[0] == 0


def test_predict_names_a_missing_column(run):
    example("plain").save("f.nc")
    DATA.rename(columns={"x0": "other"}).to_csv("data.csv", index=False)
    assert "missing the column 'x0'" in run("predict f.nc data.csv")[2]


def test_an_unexpected_error_offers_its_traceback(run, monkeypatch):
    monkeypatch.setattr(commands, "fit", lambda _: 1 / 0)
    assert "--traceback" in run("fit data.csv")[2]
    with pytest.raises(ZeroDivisionError):
        run("fit data.csv --traceback")


@pytest.mark.parametrize(
    ("line", "heavy"),
    [("--help", "numpy"), pytest.param("predict f.nc data.csv", "pymc", marks=pytest.mark.slow)],
)
def test_a_command_imports_no_more_than_it_needs(run, line, heavy):
    example("plain").save("f.nc")
    environment = os.environ | {"PYTHONPATH": os.path.dirname(bm.__path__[0])}
    command = [sys.executable, "-X", "importtime", "-m", "bayesmix", *line.split()]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    imported = {entry.rpartition("|")[2].strip() for entry in done.stderr.splitlines()}
    assert "argparse" in imported
    assert heavy not in imported
