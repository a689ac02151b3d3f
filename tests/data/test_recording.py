"""Declarations are checked against their column, and cells survive the trip to numbers and back."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from bayesmix.data.recording import Recording
from bayesmix.data.schema import Schema

WORDS = ["never", "sometimes", "often", "always"]


def test_cut_points_give_each_answer_its_share_under_one_gaussian():
    column = pd.Series([1, 2, 5, np.nan])
    recording = Recording.ordinal("q", column, weights=[70, 20, 10, 99])
    assert recording.levels == (1, 2, 5)
    answers = np.repeat([1, 2, 5], [70, 20, 10])
    below = stats.norm(answers.mean(), answers.std()).cdf(recording.cuts)
    np.testing.assert_allclose(below, [0.7, 0.9])


def test_ordered_text_keeps_its_order_and_its_unused_answers():
    column = pd.Series(pd.Categorical(["often", "never", None, "always"], WORDS, ordered=True))
    recording = Recording.ordinal("q", column)
    np.testing.assert_array_equal(codes := recording.read("q", column), [2, 0, np.nan, 3])
    pd.testing.assert_series_equal(pd.Series(recording.write(codes)), column)
    assert (np.diff(recording.cuts) > 0).all()
    np.testing.assert_array_equal(recording.read("q", pd.Series([" sometimes", ""])), [1, np.nan])
    with pytest.raises(ValueError, match="'q' has 'twice' in row 1: its answers are 'never'"):
        recording.read("q", pd.Series(["never", "twice"]))


def test_new_numbers_are_read_as_the_nearest_that_the_column_could_hold():
    item = Recording.ordinal("q", pd.Series([2, 3, 5]))
    np.testing.assert_array_equal(item.read("q", pd.Series([1, 3.2, 9, None])), [2, 3, 5, np.nan])
    single = pd.Series([0.1, 0.7], dtype="float32")
    limited = Recording.limited("x", single, (0.1, None))
    assert limited.read("x", single)[0] == limited.read("x", pd.Series([0.02]))[0] == 0.1
    for recording in (item, limited):
        with pytest.raises(ValueError, match=r"'x' has 0\.02 in row 1: it must"):
            recording.check("x", np.array([3, 0.02, np.nan]))


@pytest.mark.parametrize(
    ("declare", "cells", "argument", "message"),
    [
        (Recording.ordinal, ["low", "high"], None, "'low' in row 0.*text has no order"),
        (Recording.ordinal, range(200), None, "200 different answers"),
        (Recording.ordinal, [1, np.inf], None, "inf in row 1"),
        (Recording.limited, [1, 0.2], (0.5, None), "0.2 in row 1: it is beyond the lower limit"),
        (Recording.limited, [9, 1], (None, 5), "9 in row 0: it is beyond the upper limit"),
        (Recording.limited, [1, 2], (5, 0), r"must be \(lower, upper\)"),
        (Recording.limited, [1, 2], (np.nan, 3), r"must be \(lower, upper\)"),
        (Recording.limited, [1, 2], 0.5, r"must be \(lower, upper\)"),
        (Recording.circular, [3, 200], 2 * np.pi, "200 in row 1.*more than its period"),
        (Recording.circular, [3, 200], 0, "must be a positive number"),
        (Recording.circular, [3, 200], True, "must be a positive number"),
    ],
)
def test_a_declaration_that_the_column_contradicts_is_refused(declare, cells, argument, message):
    with pytest.raises(ValueError, match=message) as error:
        declare("x", pd.Series(cells), argument)
    assert "'x'" in str(error.value)


@pytest.mark.parametrize(("cells", "start"), [([0, 360], 0), ([-170, 20], -180), ([400, 700], 400)])
def test_angles_are_reported_in_the_turn_that_the_column_uses(cells, start):
    assert Recording.circular("a", pd.Series(cells), 360).start == start


RECORDINGS = {
    "exact": Recording(),
    "item": Recording.ordinal("q", pd.Series([1, 2, 2, 4, 7])),
    "text": Recording(levels=tuple(WORDS), cuts=(-1.0, 0.0, 2.5)),
    "limited": Recording(lower=-1.0, upper=2.0),
    "angle": Recording(period=3.0, start=-1.5),
}


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(st.floats(-20, 20), min_size=1, max_size=5).map(np.array))
def test_a_value_lies_in_the_interval_of_the_cell_that_records_it(values):
    for recording in RECORDINGS.values():
        recording.check("x", recorded := recording.record(values))
        lows, highs = recording.intervals(recorded)
        turns = recording.period and recording.period * np.rint((values - lows) / recording.period)
        assert ((lows - 1e-9 <= values - turns) & (values - turns <= highs + 1e-9)).all()


def test_recordings_are_stored_with_the_schema():
    schema = Schema.from_json(Schema.build({"continuous": RECORDINGS | {"coarse": 0.5}}).to_json())
    assert schema.recordings == RECORDINGS | {"coarse": Recording(step=0.5)}
    assert schema.resolution == (0, 0, 0, 0, 0, 0.5)
