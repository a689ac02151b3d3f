"""Many columns at once are read as they would be one by one."""

import warnings

import numpy as np
import pandas as pd
import pytest

import bayesmix as bm
from bayesmix.data.scales import measure
from bayesmix.families.tables import as_table


def awkward(n_rows):
    rng, columns = np.random.default_rng(0), []
    for _ in range(12):
        x = rng.normal(size=n_rows)
        first, some = np.arange(n_rows) == 0, rng.random(n_rows) < rng.random()
        columns += [x, x**3, np.exp(3 * x), 1e9 + x, 1 + 1e-16 * x, np.where(first, 1e4, x)]
        columns += [x.round(digits) + 0.5 for digits in (0, 1, 2)]
        columns += [np.where(some & ~first, fill, x) for fill in (0, np.nan)]
        columns += [np.log1p(rng.poisson(4, n_rows)), (x > 0) * 0.3, (x * 30).round()]
    return np.column_stack(columns)


@pytest.mark.parametrize("n_rows", [6, 40, 400])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_a_glance_changes_no_finding(monkeypatch, n_rows, is_weighted):
    def findings():
        weights = (1 + np.arange(n_rows)) % 4 if is_weighted else None
        with warnings.catch_warnings(action="ignore", category=bm.DataWarning):
            table = as_table(awkward(n_rows), weights=weights)
        return table.schema, vars(measure(table))

    schema, scales = findings()
    monkeypatch.setattr("bayesmix.data.screening.glance._MANY_COLUMNS", 10**9)
    slow_schema, slow_scales = findings()
    assert schema == slow_schema
    for name in scales.keys() - {"_table"}:
        np.testing.assert_allclose(scales[name], slow_scales[name], 1e-9, 1e-12, err_msg=name)


@pytest.mark.parametrize("decimal", [".", ","])
def test_columns_of_a_file_are_read_at_once_as_one_by_one(tmp_path, monkeypatch, decimal):
    frame = pd.DataFrame(awkward(6)).add_prefix("c")
    frame = frame.assign(n=range(6), code=10**17 + np.arange(6), word="a", price="3 €", blank=None)
    frame.to_csv(path := tmp_path / "wide.csv", index=False, sep=";", decimal=decimal)
    found = bm.read_table(path, text=["c0"])
    monkeypatch.setattr("bayesmix.io.numerals._UNADORNED", "matches no cell")
    pd.testing.assert_frame_equal(found, bm.read_table(path, text=["c0"]))
    np.testing.assert_array_equal(found["c1"], frame["c1"])


@pytest.mark.parametrize("sep", [",", "\t"])
def test_a_line_may_be_longer_than_the_longest_cell(tmp_path, sep):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(3, 8000))).add_prefix("gene ")
    frame.to_csv(tmp_path / "wide.csv", index=False, sep=sep)
    np.testing.assert_array_equal(bm.read_table(tmp_path / "wide.csv"), frame)


def test_a_wide_file_may_not_mix_decimal_marks(tmp_path):
    frame = pd.DataFrame(awkward(6)).add_prefix("c").assign(other="1,5")
    frame.to_csv(tmp_path / "wide.csv", index=False, sep=";")
    with pytest.raises(ValueError, match="mixes decimal marks"):
        bm.read_table(tmp_path / "wide.csv")
