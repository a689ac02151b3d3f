"""What the default fit decides about a column, and that each override undoes it."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bayesmix.data.schema import ROUNDED, Schema
from bayesmix.families.tables import as_table, confined, conform, to_frame
from bayesmix.present.comparison.sameness import difference

pytestmark = pytest.mark.filterwarnings("ignore::bayesmix.data.table.DataWarning")

N = 600


def some(rng, values, share, value):
    return np.where(rng.random(N) < share, value, values)


def filled(rng, values, centre):
    lost = rng.random(N) < 0.15
    return np.where(lost, centre(values[~lost]), values)


def items(rng):
    return rng.integers(1, 6, N)


def beside_a_measurement(rng, **columns):
    return pd.DataFrame({"x": rng.normal(size=N), **columns})


def decided(data, **declared):
    return [
        each for each in as_table(data, True, **declared).schema.decisions if each[0] != ROUNDED
    ]


def arguments(override):
    return eval(f"dict({override})")


DAYS = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(N) ** 1.1 // 1, "D")
FOUND = {
    "booleans": ("c", lambda r: r.random(N) < 0.3, "categorical"),
    "two numbers": ("c", lambda r: r.choice([1.5, 7, np.nan], N), "categorical"),
    "a site": ("c", lambda r: r.choice([1, 2, 9], N), "categorical"),
    "long codes": ("c", lambda r: r.choice([101, 102, 205, 310], N), "categorical"),
    "a named code": ("region_code", lambda r: r.integers(1, 20, N), "categorical"),
    "an item": ("c", items, "ordinal"),
    "a neutral middle": ("c", lambda r: some(r, items(r), 0.3, 3), "ordinal"),
    "a centred item": ("c", lambda r: r.integers(-3, 4, N), "ordinal"),
    "small counts": ("c", lambda r: r.poisson(2, N), "counts"),
    "wide counts": ("c", lambda r: r.negative_binomial(1, 0.1, N), "counts"),
    "a floor": ("c", lambda r: r.normal(2, 1, N).clip(1.25), "lower limit at 1.25"),
    "a floor of zero": ("c", lambda r: r.normal(1, 2, N).clip(0), "lower limit at 0"),
    "top coding": ("c", lambda r: r.normal(85, 15, N).round().clip(0, 99), "upper limit at 99"),
    "zeros": ("c", lambda r: some(r, r.gamma(8, 10, N), 0.4, 0), "0 has a probability"),
    "no change": ("c", lambda r: some(r, r.normal(size=N), 0.3, 0), "0 has a probability"),
    "a norm": ("c", lambda r: some(r, r.normal(40, 9, N).round(), 0.5, 40), "40 has a prob"),
    "-999": ("c", lambda r: some(r, r.normal(size=N), 0.03, -999), "-999 read as missing"),
    "one -999": ("c", lambda r: np.r_[-999, r.normal(size=N - 1)], "-999 read as missing"),
    "float32": ("c", lambda r: some(r, r.normal(size=N), 0.1, -99.9).astype("f"), "-99.9 read"),
    "99 for an age": ("c", lambda r: some(r, r.integers(18, 80, N), 0.03, 99), "99 read as"),
    "the mean": ("c", lambda r: filled(r, r.normal(50, 9, N).round(), np.mean), "read as missing"),
    "the median": ("c", lambda r: filled(r, r.lognormal(size=N), np.median), "read as missing"),
    "visits": ("c", lambda r: r.permutation(N) // 4, "set aside"),
    "uneven visits": ("c", lambda r: np.arange(1, N).repeat(r.integers(1, 9, N - 1))[:N], "aside"),
    "a subject": ("patient", lambda r: r.choice(r.integers(10**6, size=90), N), "set aside"),
    "a row number": ("c", lambda r: np.arange(N), "set aside"),
    "a year": ("year_built", lambda r: r.integers(1900, 2020, N), "set aside"),
    "dates": ("c", lambda r: DAYS, "set aside"),
    "dates as text": ("c", lambda r: DAYS.strftime("%Y-%m-%d"), "set aside"),
    "text": ("c", lambda r: r.choice(list("uvw"), N), "set aside"),
    "a label of two": ("label", lambda r: r.random(N) < 0.5, "set aside"),
    "any label": ("label", lambda r: r.normal(size=N), "set aside"),
}


@pytest.mark.parametrize("case", FOUND)
def test_each_decision_is_recorded_and_its_override_undoes_it(rng, case):
    name, make, what = FOUND[case]
    frame = beside_a_measurement(rng, **{name: make(rng)})
    (decision,) = decided(frame)
    assert what in decision.what
    assert decision.column == name
    overruled = as_table(frame, True, **arguments(decision.override))
    assert decision not in overruled.schema.decisions
    assert name in overruled.schema.columns
    restored = to_frame(overruled)[name]
    dtype = str if frame[name].dtype == object else frame[name].dtype  # text, in pandas 2
    assert restored.astype(dtype).equals(frame[name])


LOOK_ALIKES = {
    "ages": lambda r: r.integers(18, 80, N),
    "sorted ages": lambda r: np.sort(r.integers(0, 91, N)),
    "a pyramid of ages": lambda r: r.triangular(0, 0, 95, N) // 1,
    "skewed": lambda r: r.lognormal(3, 1, N).round(),
    "rounded": lambda r: r.normal(12, 1.5, N).round(),
    "coarse": lambda r: (r.normal(size=N) / 2 + 3 * r.integers(2, size=N)).round(),
    "by tens": lambda r: r.normal(80, 10, N).round(-1),
    "heaped": lambda r: some(r, (x := r.normal(130, 18, N)).round(), 0.6, x.round(-1)),
    "a cluster at 99": lambda r: some(r, r.normal(10, 2, N), 0.1, r.normal(97, 2, N)).round(),
    "a cluster at -999": lambda r: some(r, r.normal(size=N), 0.1, r.normal(-999, 1, N)).round(1),
    "prices": lambda r: r.choice([*range(19, 300, 10), 999], N),
    "hours_per_year": lambda r: r.normal(1800, 60, N).round(),
    "sales_to_date": lambda r: r.normal(50_000, 300, N).round(),
    "staff_per_site": lambda r: r.normal(30, 4, N).round(),
}


@pytest.mark.parametrize("name", LOOK_ALIKES)
def test_plain_measurements_stay_so(rng, name):
    assert not decided(beside_a_measurement(rng, **{name: LOOK_ALIKES[name](rng)}))


def test_copies_and_histograms_are_no_piles(blobs, rng):
    corner = np.tile(blobs.min(axis=0) - 1, (200, 1))
    assert not decided(np.vstack([blobs, corner]))
    assert not decided(blobs, weights=rng.zipf(2, 300))
    assert not decided(np.arange(1, 11), weights=[9, 40, 90, 35, 6, 8, 30, 70, 33, 7])


def test_rows_of_answers_or_at_limits_are_not_called_repeats(rng):
    for data in (rng.normal(size=N).clip(0), np.maximum(rng.integers(-20, 6, (N, 5)), 1)):
        assert not as_table(data, True).schema.notes


@pytest.mark.parametrize("seed", range(3))
def test_the_other_columns_tell_zeros_for_none_from_zeros_at_a_limit(seed):
    rng = np.random.default_rng(seed)
    groups = rng.integers(2, size=(N, 1))
    # The amounts run down to zero as densely as censored values would.
    amounts = rng.gamma(1.5 + 18 * groups, 15, (N, 3)) * (rng.random((N, 3)) > 0.3)
    assert [each.what for each in decided(amounts)] == ["0 has a probability of its own"] * 3
    censored = rng.normal(3.5 * groups, 1, (N, 3)).clip(0)
    assert [each.what for each in decided(censored)] == ["lower limit at 0"] * 3


@pytest.mark.parametrize("edges", [[45], [65], [30, 45, 60]])
def test_bands_of_a_measurement_are_set_aside_until_they_are_declared(rng, edges):
    ages = rng.normal(45, 12, N).round()
    frame = beside_a_measurement(rng, age=ages, band=np.digitize(ages, edges))
    (decision,) = decided(frame)
    assert decision[:3] == ("set aside", "band", "bands of 'age'")
    assert "band" in as_table(frame, True, **arguments(decision.override)).schema.columns


def test_every_dummy_of_such_bands_is_set_aside(rng):
    ages = rng.normal(45, 12, N).round()
    dummies = pd.get_dummies(np.digitize(ages, [30, 45, 60]), prefix="band")
    schema = as_table(beside_a_measurement(rng, age=ages, **dummies), True).schema
    assert schema.set_aside == dict.fromkeys(dummies, "bands of 'age'")


def test_the_top_box_of_an_item_is_set_aside(rng):
    frame = beside_a_measurement(rng, q=(answers := items(rng)), agrees=answers > 3)
    assert as_table(frame, True).schema.set_aside == {"agrees": "bands of 'q'"}


def test_extra_zeros_among_counts_have_their_own_probability(rng):
    means = 2 + 10 * rng.integers(2, size=(N, 1))
    inflated = rng.poisson(means, (N, 3)) * (rng.random((N, 3)) > 0.25)
    assert [each.what for each in decided(inflated)] == ["0 has a probability of its own"] * 3
    spread = rng.negative_binomial(1, 1 / (1 + means), (N, 3))
    assert [each.what for each in decided(spread)] == ["counts"] * 3


def test_a_flag_that_is_no_cut_is_kept(rng):
    x, flag = rng.normal(size=N), rng.random(N) < 0.4
    for column, flags in (
        (x + 9 * flag, flag),  # two groups
        (x, x + rng.normal(0, 0.3, N) > 0),
        (x, x == x.max()),
        ((10 * x).round(), (10 * x).round() + (rng.random(N) < 0.4) > 0),  # The edge is not sharp.
        (some(rng, x, 0.3, np.nan), x > 0),  # It says more than the measurement.
    ):
        assert not as_table(pd.DataFrame({"x": column, "c": flags}), True).schema.set_aside


def test_a_common_minus_one_among_three_values_is_no_code(rng):
    frame = beside_a_measurement(rng, trend=rng.choice([-1, 0, 1], N, p=[0.7, 0.2, 0.1]))
    assert [each.what for each in decided(frame)] == ["ordinal"]


def test_a_code_is_no_answer_of_an_ordered_category(rng):
    answers = pd.Categorical.from_codes(items(rng) % 4, ["lo", "mid", "hi", "refused"], True)
    table = as_table(beside_a_measurement(rng, q=answers), ordinal=["q"], missing=["refused"])
    assert table.schema.recordings["q"].levels == ("lo", "mid", "hi")
    assert np.isnan(table.values[:, 1]).sum() == (answers == "refused").sum()


def test_a_code_that_one_item_shows_is_known_in_the_others(rng):
    frame = pd.DataFrame({"a": some(rng, items(rng), 0.05, 9), "b": np.r_[9, items(rng)[1:]]})
    whats = ["9 read as missing", "ordinal"] * 2
    assert [each.what for each in decided(frame)] == whats
    assert [each.what for each in decided(frame, ordinal=["a", "b"])] == whats[::2]


def test_the_constructors_find_no_kind(rng):
    frame = beside_a_measurement(rng, q=items(rng), c=some(rng, rng.normal(size=N), 0.1, -999))
    schema = as_table(frame.assign(flag=items(rng) > 2)).schema
    assert not schema.recodings
    assert all(each.is_plain for each in schema.recordings.values())
    assert schema.set_aside == {"flag": "only two values"}


@pytest.mark.parametrize("drop_first", [False, True])
@pytest.mark.parametrize("way", ["named", "declared", "shuffled", "words"])
def test_dummies_are_one_column(rng, drop_first, way):
    levels = {"a": rng.choice(list("uvwx"), N), "b": rng.choice(list("pqr"), N)}
    flags = pd.get_dummies(pd.DataFrame(levels), drop_first=drop_first, dtype=int)
    flags = flags.assign(smokes=rng.integers(2, size=N), rare=np.arange(N) < 2)
    if way == "shuffled":
        flags = pd.DataFrame(flags.sample(frac=1, axis=1, random_state=0).to_numpy(int))
    data = flags.astype(bool).astype(str) if way == "words" else flags
    table = as_table(data, True, categorical=list(flags) if way == "declared" else None)
    assert sorted(map(len, table.schema.categorical.values())) == [2, 2, 3, 4]
    restored = to_frame(table)
    np.testing.assert_array_equal(restored.astype(str).isin(["1", "True"]), flags)
    decision = next(each for each in table.schema.decisions if each.what == "one category")
    if way != "words":
        assert decision not in decided(data, **arguments(decision.override))


def test_text_is_taken_when_asked_for_or_alone(rng):
    words = {name: rng.choice(list("uvw"), N) for name in ("a", "b", "label")}
    text = pd.DataFrame(words).assign(remark=[f"r{i}" for i in range(N)])
    assert as_table(text, True).schema.columns == ("a", "b")
    assert as_table(text, True, categorical=["b"]).schema.columns == ("b",)
    mixed = text.assign(x=rng.normal(size=N))
    assert as_table(mixed, True).schema.columns == ("x",)
    schema = as_table(mixed, categorical=True).schema
    assert (schema.columns, list(schema.set_aside)) == (("x", "a", "b"), ["label", "remark"])


def test_columns_equal_only_on_complete_rows_are_kept(rng):
    price, is_cut = rng.normal(100, 10, N), rng.random(N) < 0.5
    frame = pd.DataFrame({"price": price, "paid": np.where(is_cut, 0.4, 1) * price})
    assert not decided(frame.assign(rating=np.where(is_cut, np.nan, rng.normal(size=N))))
    (decision,) = decided(frame := frame.assign(saved=price - frame["paid"]))
    assert not decided(frame, **arguments(decision.override))


def test_a_wide_table_keeps_only_a_few_large_piles(rng):
    x = rng.normal(size=(100, 120))
    x[:40, 0], x[:3, 1], x[:, 2] = -8, -999, x[:, 2] > 0
    assert [each.column for each in decided(x)] == ["x0", "x1", "x2"]
    assert not decided(rng.normal(size=(100, 120)).clip(0))


@pytest.fixture(scope="module")
def survey():
    rng = np.random.default_rng(0)
    return beside_a_measurement(
        rng,
        spend=some(rng, rng.gamma(8, 10, N), 0.4, 0),
        q=some(rng, items(rng), 0.05, 99),
        lead=rng.normal(2, 1, N).clip(1.25),
        site=rng.choice([1, 2, 9], N),
        **pd.get_dummies(rng.choice(list("abc"), N), prefix="is"),
    )


@pytest.fixture(scope="module")
def table(survey):
    return as_table(survey, True)


def test_recodings_are_stored_applied_to_new_rows_and_undone(survey, table):
    schema = Schema.from_json(table.schema.to_json())
    assert schema == table.schema
    assert schema.inputs == tuple(survey)
    for rows in (survey.iloc[:, ::-1], survey.to_numpy(object)):
        np.testing.assert_array_equal(conform(rows, schema).values, table.values)
    restored = to_frame(conform(survey, schema))
    pd.testing.assert_frame_equal(restored.astype(float), survey.mask(survey == 99).astype(float))
    assert difference(table, as_table(survey)) is None


def test_drawn_amounts_never_pass_their_zero(table):
    drawn = np.where(np.isnan(table.values), -3.0, table.values)
    assert confined(drawn, table.schema)[:, table.schema.columns.index("spend")].min() == 0


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"q": 7}, "'q' has 7.0 in 2 of the rows, read as the nearest answer"),
        ({"lead": 0.5}, "'lead' has 0.5 in 2 of the rows, read as the nearest limit"),
        ({"is_a": True, "is_b": True}, "counts as missing where several are 1"),
    ],
)
def test_new_cells_that_a_found_kind_cannot_hold_are_named(survey, table, cells, message):
    with pytest.warns(UserWarning, match=message):
        conform(survey[:2].assign(**cells), table.schema)


def test_a_dask_collection_gets_the_same_kinds(survey, table):
    rare = survey.assign(site=np.r_[survey["site"][:-1], 5])
    with dask.config.set({"bayesmix.sample-rows": 300, "scheduler": "synchronous"}):
        schema = as_table(dd.from_pandas(rare, 3), True).schema
    assert (schema.columns, schema.recodings) == (table.schema.columns, table.schema.recodings)
    assert schema.categorical["site"] == (1, 2, 5, 9)


def test_declared_codes_may_be_words_and_for_one_column():
    frame = pd.DataFrame({"a": [1.5, "refused", 0, 4, 2.5], "b": [0, 3, 7.5, -1, 2]})
    for missing, n_missing in [(["refused", 0], [2, 1]), ({"a": "refused", "b": [0, -1]}, [1, 2])]:
        assert np.isnan(as_table(frame, missing=missing).values).sum(axis=0).tolist() == n_missing


@pytest.mark.parametrize(
    ("declared", "error", "message"),
    [
        ({"limits": {"lead": (2, None)}}, ValueError, r"'lead' has .* in row \d+.*lower limit"),
        ({"circular": {"spend": 24}}, ValueError, r"'spend' has .* in row \d+.*period"),
        ({"counts": ["x"]}, ValueError, r"'x' has .* in row \d+.*negative"),
        ({"ordinal": ["word"]}, ValueError, "'word' has 'u' in row 0.*no order"),
        ({"continuous": ["word"]}, ValueError, "'word' has 'u' in row 0.*not a number"),
        ({"missing": {"age": 99}}, ValueError, "missing= names 'age'"),
        ({"limits": {"age": (0, 1)}}, ValueError, "limits= names 'age'"),
        ({"ordinal": ["q"], "continuous": ["q"]}, ValueError, "'q' cannot be in both"),
        ({"limits": {"q": (1, 5)}, "counts": ["q"]}, ValueError, "'q' cannot be in both"),
        ({"circular": ["x"]}, TypeError, "circular= takes a dict"),
        ({"ordinal": True}, TypeError, "ordinal= takes a list"),
        ({"missing": [None]}, TypeError, "missing= takes the numbers or words"),
    ],
)
def test_a_declaration_that_cannot_hold_names_the_cause(survey, declared, error, message):
    with pytest.raises(error, match=message):
        as_table(survey.assign(word="u"), True, **declared)


NUMERIC = [make for name, make, what in FOUND.values() if name == "c" and "aside" not in what]


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(st.lists(st.sampled_from(NUMERIC), min_size=1, max_size=4), st.integers(0, 999))
def test_weights_are_copies_and_only_codes_are_lost(makers, seed):
    rng = np.random.default_rng(seed)
    frame = beside_a_measurement(rng, **{f"c{j}": make(rng) for j, make in enumerate(makers)})
    frame = frame.astype(float).mask(rng.random(frame.shape) < 0.05)
    weights = rng.integers(1, 4, N)
    table = as_table(frame, True, weights=weights)
    assert table.schema == as_table(frame.loc[frame.index.repeat(weights)], True).schema
    restored = to_frame(table).astype(float)
    coded = [each.column for each in table.schema.decisions if "missing" in each.what]
    frame[coded] = frame[coded].mask(restored[coded].isna())
    pd.testing.assert_frame_equal(restored, frame)
