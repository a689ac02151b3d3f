"""Masks, very large whole numbers, footnote marks and unseen categories, by every way in."""

import os
import subprocess
import sys

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import bayesmix as bm
from bayesmix.estimator import BayesianMixture

QUICK = {"draws": 40, "tune": 40, "chains": 2}
RNG = np.random.default_rng(0)
LABELS = np.arange(200) % 2
X = 8.0 * LABELS[:, None] + RNG.normal(size=(200, 2))
HOLES = RNG.random(X.shape) < 0.1
FRAME = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "colour": np.where(LABELS, "red", "blue")})


def rows_of(data, **declared):
    return bm.sparse_mixture(data, max_clusters=2, **declared)["data"].get_value()


def masked(hidden):
    return np.ma.array(np.where(HOLES, hidden, X), mask=HOLES)


@pytest.mark.parametrize(
    "wrap",
    [
        list,
        lambda x: x.astype(object),
        lambda x: x.astype(str),
        lambda x: x.view([("a", float), ("b", float)])[:, 0],
        lambda x: {"a": x[:, 0], "b": x[:, 1]},
        lambda x: da.from_array(x, (70, 1), asarray=False),
    ],
    ids=["rows", "objects", "text", "records", "columns", "dask"],
)
def test_a_mask_is_kept_in_any_container(wrap):
    np.testing.assert_array_equal(rows_of(wrap(masked(-999))), np.where(HOLES, np.nan, X))


@pytest.mark.parametrize("hidden", [-999, np.inf])
@pytest.mark.parametrize("wrap", [np.ma.copy, list, lambda x: da.from_array(x, asarray=False)])
def test_the_estimator_keeps_a_mask(wrap, hidden):
    with_nan, data = np.where(HOLES, np.nan, X), wrap(masked(hidden))
    estimator = BayesianMixture(max_clusters=4, covariance="full", random_state=0, **QUICK)
    np.testing.assert_array_equal(estimator.fit(data).fit_.data, with_nan)
    np.testing.assert_array_equal(estimator.score_samples(data), estimator.score_samples(with_nan))


CODES = [2**60 + 1, None, 2**60 + 2, 2**60 + 1]
SIZES = [0.5, 1.25, 2.0, 3.75]


@pytest.mark.parametrize(
    "data",
    [
        {"x0": SIZES, "x1": CODES},
        [{"x0": size, "x1": code} for size, code in zip(SIZES, CODES, strict=True)],
        [[size, code or np.nan] for size, code in zip(SIZES, CODES, strict=True)],
        pl.DataFrame({"x0": SIZES, "x1": CODES}),
        pa.table({"x0": SIZES, "x1": CODES}),
        np.ma.masked_equal([[n**2 + 1, code or 0] for n, code in enumerate(CODES)], 0),
    ],
    ids=["columns", "records", "rows", "polars", "arrow", "masked"],
)
def test_large_codes_stay_apart_beside_a_missing_cell(data):
    np.testing.assert_array_equal(rows_of(data, categorical="x1")[:, 1], [0, np.nan, 1, 0])


@pytest.mark.parametrize("dtype", ["int64", "uint64", "Int64", object, str])
def test_digits_that_float64_cannot_hold_are_never_lost_silently(dtype):
    def with_column(spread, name="n", offset=2**60):
        whole = offset + np.rint(spread * X[::-1, 0]).astype(np.int64)
        return FRAME[["a", "b"]].assign(**{name: pd.Series(whole).astype(dtype)})

    with pytest.warns(bm.DataWarning, match=r"'n' \(too many digits\).*subtract an offset"):
        assert rows_of(with_column(500)).shape[1] == 2
    with pytest.warns(bm.DataWarning, match=r"'id' \(an identifier\)"):
        rows_of(with_column(500, "id"))
    with pytest.warns(bm.DataWarning, match="'n' has whole numbers beyond.*rounded"):
        assert rows_of(with_column(1e12)).shape[1] == 3
    with pytest.raises(ValueError, match=r"'n' has '?\d{19}.*2\*\*53"):
        rows_of(with_column(500), counts="n")
    exact = with_column(500, offset=2**52 + 1)
    assert rows_of(exact, counts="n")[:, 2].tolist() == list(map(int, exact["n"]))


@pytest.mark.parametrize("cell", ["12.5¹", "12²", "¹12.5", "12.5₁", "12①", "12.5*", "12.5[1]"])
def test_a_footnote_mark_makes_no_other_number(cell):
    frame = FRAME[["a", "b"]].astype(object)
    frame.loc[7, "b"] = cell
    with pytest.raises(ValueError, match=r"'b' has .* in row 7: not a number"):
        rows_of(frame)


NEW = pd.DataFrame({"a": [4.0, 4.1, 8, 0], "b": 4.0, "colour": ["green", "red", " ", "green"]})
BLANKED = NEW.assign(colour=[None, "red", None, None])
NAMED = "'colour' has 'green' in 2 of the rows; the fit knows 'blue', 'red'"


@pytest.fixture(scope="module")
def estimator():
    options = {"max_clusters": 4, "covariance": "full", "categorical": "colour"}
    return BayesianMixture(random_state=0, **options, **QUICK).fit(FRAME)


@pytest.mark.parametrize("dtype", [object, "str", "category"])
def test_an_unseen_category_counts_as_missing_and_is_named(estimator, dtype):
    fit, new = estimator.fit_, NEW.astype({"colour": dtype})
    for method in (fit.predict, fit.log_density, fit.impute, estimator.predict_proba):
        with pytest.warns(bm.DataWarning, match=NAMED) as caught:
            found = method(new)
        np.testing.assert_array_equal(found, method(BLANKED))
        assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.slow
def test_the_command_line_on_a_cp1252_console(tmp_path):
    def run(line):
        command = [sys.executable, "-m", "bayesmix", *line.split()]
        environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, check=True
        )

    FRAME.rename(columns={"a": "λ"}).to_csv(tmp_path / "data.csv", index=False)
    NEW.rename(columns={"a": "λ"}).to_csv(tmp_path / "new.csv", index=False)
    fitted = run(
        "fit data.csv --categorical colour --save f.nc --labels l.csv --report r.html "
        "--draws 40 --tune 40 --chains 2 --seed 1"
    )
    assert "\\u03bb" in fitted.stdout.decode("cp1252")
    assert all("λ" in (tmp_path / name).read_text("utf-8") for name in ("l.csv", "r.html"))
    predicted = run("predict f.nc new.csv")
    header, *rows = predicted.stdout.decode("utf-8").splitlines()
    assert header.startswith("λ,b,colour,cluster")
    assert len(rows) == len(NEW)
    assert NAMED in predicted.stderr.decode("cp1252")
