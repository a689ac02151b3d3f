import arviz as az
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

import bayesmix as bm
from bayesmix.present.comparison.scores import adjusted_rand_index
from tests.frontends.examples import example, fit_of, mixed_table
from tests.posterior.oracle import loo_field
from tests.posterior.synthetic import blobs, run_of

pytestmark = pytest.mark.filterwarnings("ignore:Pareto k", "ignore:Set aside")


def lumped(**options):
    data, labels = blobs()
    return fit_of(data, np.minimum(labels, 1), **options)


def test_ranking_and_errors_agree_with_arviz():
    fits = {"two": lumped(), "three": example("plain")}
    table = bm.compare(fits).table
    assert list(table.index) == ["three", "two"]
    assert list(table["n_clusters"]) == [3, 2]
    scores = {name: fit.loo() for name, fit in fits.items()}
    assert table.loc["two", "elpd_loo"] == pytest.approx(loo_field(scores["two"], "elpd"))
    theirs = az.compare(scores).loc["two"]
    # ArviZ 1 rounds its table.
    assert -table.loc["two", "elpd_diff"] == pytest.approx(abs(theirs["elpd_diff"]), rel=0.05)
    assert table.loc["two", "diff_se"] == pytest.approx(theirs["dse"], rel=0.05)


def test_weighted_rows_count_as_repeated_rows():
    weights = np.arange(300) % 4
    fits = {"two": lumped(weights=weights), "three": example("weighted")}
    two, three = (loo_field(fit.loo(), "elpd_i").to_numpy() for fit in fits.values())
    gaps = two - three
    assert len(gaps) == weights.sum()
    row = bm.compare(fits).table.loc["two"]
    assert row["elpd_diff"] == pytest.approx(gaps.sum())
    assert row["diff_se"] == pytest.approx(gaps.std() * np.sqrt(len(gaps)))


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 2), st.integers(1, 3)), min_size=2))
def test_the_rand_index_is_scikit_learns(rows):
    first, second, weights = np.array(rows).T
    wanted = adjusted_rand_score(first.repeat(weights), second.repeat(weights))
    assert adjusted_rand_index(first, second, weights) == pytest.approx(wanted)


def test_a_list_of_every_kind_of_result():
    comparison = bm.compare([example("selection"), example("plain"), example("em"), lumped()])
    assert list(comparison.table.index) == ["sparse mixture 1", "sparse mixture 2", "EM 1", "EM 2"]
    assert comparison.table["elpd_loo"].isna().tolist() == [False, False, True, True]
    assert comparison.choices.loc[("EM 1", "bic"), "n_components"] == 3
    assert comparison.agreement.loc["EM 2", "sparse mixture 1"] > 0.95
    text = " ".join(comparison.findings)
    assert "disagree on the number" in text
    assert "'sparse mixture 1' predicts new rows best" in text
    assert comparison.findings[0] in repr(comparison)


def test_a_small_gap_names_no_winner():
    comparison = bm.compare({"a": example("plain"), "b": fit_of(*blobs(), seed=1)})
    assert "about equally well" in comparison.findings[1]


@pytest.mark.parametrize(
    ("change", "options", "words"),
    [
        (lambda data: data.iloc[1:], {}, "300 and 299 rows"),
        (lambda data: data[["x0"]], {}, "only one of them has the column 'x1'"),
        (lambda data: data.iloc[::-1], {}, "column 'x0' differs"),
        (lambda data: data * [1, 2], {}, "column 'x1' differs"),
        (lambda data: data.mask(data == data.iloc[7, 1]), {}, "'x1' differs.* position 7"),
        (lambda data: data, {"weights": np.full(300, 2)}, "weights differ"),
    ],
)
def test_different_data_are_refused(change, options, words):
    other = bm.fit_em(change(blobs()[0]), 2, progressbar=False, **options)
    with pytest.raises(ValueError, match=f"'a' and 'b' are fits of different data: .*{words}"):
        bm.compare({"a": example("plain"), "b": other})


def test_the_order_of_columns_does_not_matter():
    data, labels = blobs()
    comparison = bm.compare([example("plain"), fit_of(data[["x1", "x0"]], labels)])
    assert comparison.table["elpd_diff"].notna().all()


@pytest.mark.parametrize("options", [{"categorical": ["kind"]}, {"counts": ["visits"]}])
def test_scores_in_other_units_are_left_out(options):
    comparison = bm.compare({"a": example("mixed"), "b": fit_of(*mixed_table(), **options)})
    assert np.isnan(comparison.table.loc["b", "elpd_loo"])
    assert "'b' cannot be compared" in comparison.caveats[0]
    assert "predict" not in " ".join(comparison.findings)


def test_a_run_too_short_for_loo_is_named():
    comparison = bm.compare({"short": bm.identify(run_of(*blobs(), draws=3)), "b": lumped()})
    assert "'short' has too few draws" in comparison.caveats[0]


def test_names_stay_text_in_a_notebook():
    html = bm.compare({"<script>": example("plain"), "b": example("selection")})._repr_html_()
    assert "<script>" not in html
    assert "&lt;script&gt;" in html


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match="no fits"):
        bm.compare({})
    with pytest.raises(TypeError, match="dict or a list"):
        bm.compare(example("plain"))
    with pytest.raises(TypeError, match="not int"):
        bm.compare({"a": example("plain"), "b": 3})
