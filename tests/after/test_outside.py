"""Outside variables reach the right rows, or the error says why not."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import bayesmix as bm


def with_index(fit, index):
    return replace(fit, table=replace(fit.table, index=index))


def test_pandas_goes_by_label_and_the_rest_by_position(small):
    fit, z = small.fit, small.outside["z"]
    expected, extra = fit.outcome_means(z), pd.concat([z, pd.Series({"other": 1e9})])
    for given in (z.sample(frac=1), extra, z.to_numpy(), z.tolist(), {"z": z[::-1]}, z.astype(str)):
        assert fit.outcome_means(given).to_numpy() == pytest.approx(expected.to_numpy())
    pairs = pd.MultiIndex.from_product([range(200), ["a", "b"]])
    assert with_index(fit, pairs).outcome_means(z.set_axis(pairs)[::-1]).equals(expected)


def test_repeated_labels_match_only_when_there_is_no_doubt(small):
    twice = pd.Index(np.arange(400) // 2)
    fit, z = with_index(small.fit, twice), small.outside["z"].set_axis(twice)
    assert fit.outcome_means(z).equals(fit.outcome_means(z.to_numpy()))
    assert fit.outcome_means(z[::2]).equals(fit.outcome_means(z.to_numpy()[::2].repeat(2)))
    with pytest.raises(ValueError, match="repeats 199"):
        fit.outcome_means(z[::-1])


def test_an_index_that_was_reset_is_not_taken_for_a_partial_one(small):
    fit = with_index(small.fit, pd.Index(2 * np.arange(400)))
    with pytest.raises(ValueError, match="lacks 400"):
        fit.outcome_means(small.outside["z"].reset_index(drop=True))


def test_rows_without_a_value_are_left_out_and_named(small):
    covariates = small.outside[["x", "site"]].copy()
    covariates.iloc[:5, 0], covariates.iloc[3:10, 1] = np.nan, [None, " ", "", *[None] * 4]
    with pytest.warns(bm.DataWarning, match="10 rows with no value for 'x' and 'site'"):
        gappy = small.fit.membership_effects(covariates)
    with pytest.warns(bm.DataWarning, match="10 rows") as caught:
        assert small.fit.membership_effects(covariates[10:]).equals(gappy)
    assert (gappy.attrs["n_rows"], caught[0].filename) == (390, __file__)


def test_levels_keep_a_categorys_order(small):
    site = small.outside["site"].astype(pd.CategoricalDtype(["unused", "b", "a"]))
    flipped, plain = map(small.fit.membership_effects, (site, small.outside["site"]))
    assert flipped.loc[(1, "site=a"), "mean"] == pytest.approx(
        -plain.loc[(1, "site=b"), "mean"], 0.02
    )
    assert small.fit.proportions(by=site).index.unique("site").tolist() == ["b", "a"]
    answers = small.outside["site"].map({"a": "no", "b": "yes"})
    assert small.fit.outcome_means(answers).equals(small.fit.outcome_means(answers == "yes"))


def test_a_fitted_column_is_no_outside_variable(small):
    with pytest.warns(bm.DataWarning, match="fitted to 'a'"):
        small.fit.outcome_means(small.data["a"])
    assert not small.fit.outcome_means(small.outside["z"].rename("a")).attrs["notes"]


@pytest.mark.parametrize(
    ("method", "make", "words"),
    [
        ("membership_effects", lambda d: d.assign(y=2 * d.x - d.z), "'y' follows from 'x' and 'z'"),
        ("membership_effects", lambda d: d.assign(b=d.site == "b"), "'b' follows from 'site=b'"),
        ("membership_effects", lambda d: d.assign(one=1), "'one' is the same in every row"),
        ("membership_effects", lambda d: d.assign(id=d.index), "'id' has 400 levels"),
        ("membership_effects", lambda d: d.assign(intercept=d.x**2), "Duplicate"),
        ("membership_effects", lambda d: d.assign(day=pd.Timestamp(0)), "'day' has.*Give dates"),
        ("outcome_means", lambda d: pd.to_timedelta(d.z, "D"), "'z' has.*Give durations"),
        ("membership_effects", lambda d: d[[]], "0 columns"),
        ("membership_effects", lambda d: ["x", "z"], "not their name"),
        ("outcome_means", lambda d: "z", "not their name"),
        ("outcome_means", lambda d: d, "one variable"),
        ("outcome_means", lambda d: d.z.to_numpy()[1:], "399 entries for 400 rows"),
        ("outcome_means", lambda d: d.z.reset_index(drop=True), "lacks 'row 0'"),
        ("outcome_means", lambda d: d.z * np.nan, "No row is left"),
        ("outcome_means", lambda d: d.z.mask(d.index == "row 7", np.inf), "row 'row 7'"),
        ("outcome_means", lambda d: d.z.astype(object).mask(d.index == "row 7", "<1"), "'<1' in"),
        ("outcome_means", lambda d: d.site.mask(d.x > 1, "c"), "two levels"),
        ("by", lambda d: d.x, "400 levels"),
    ],
)
def test_bad_input_is_named(small, method, make, words):
    ask = getattr(small.fit, method, lambda by: small.fit.proportions(by=by))
    with pytest.raises((ValueError, TypeError), match=words):
        ask(make(small.outside))


def test_a_code_for_missing_is_no_outcome(small):
    lost = np.arange(400) % 20 == 0
    with pytest.warns(bm.DataWarning, match="20 rows with no value"):
        expected = small.fit.outcome_means(small.outside["z"].mask(lost))
    with pytest.warns(bm.DataWarning, match="In 'z', -999 was read as missing"):
        found = small.fit.outcome_means(small.outside["z"].mask(lost, -999))
    pd.testing.assert_frame_equal(found, expected)
