"""Where no one set of groups has half of the draws, a fit reports those on which they agree."""

import json
import pickle

import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from sklearn.metrics import adjusted_rand_score

import bayesmix as bm
from bayesmix.posterior.identify import consensus
from bayesmix.support import arviz_api
from tests.posterior.synthetic import blobs, groups_of

# Three pairs of blobs. Each chain has two pairs whole, or all, and parts the other.
EACH_PARTS_ANOTHER = [
    [0, 3, 1, 1, 2, 2],
    [0, 0, 1, 3, 2, 2],
    [0, 0, 1, 1, 2, 3],
    [0, 0, 1, 1, 2, 2],
]


def rivals(ways, sizes=(130, 120, 100, 90, 70, 60), most=None, n_draws=40):
    data, blob = blobs(sizes, gap=12.0)
    data["x0"] += 60 * (blob // 2)
    runs = [
        groups_of(data, np.unique(way, return_inverse=True)[1][blob], "full", 1, n_draws, 8, seed)
        for seed, way in enumerate(ways)
    ]
    drawn = {
        name: xr.concat([each[name] for each in runs], "chain").assign_coords(
            chain=range(len(runs))
        )
        for name in ("posterior", "sample_stats")
    }
    drawn["posterior"].attrs["grouping"] = json.dumps({"n_clusters": None, "max_clusters": most})
    return bm.identify(arviz_api.container(runs[0] | drawn)), blob


@pytest.fixture(scope="module")
def scattered():
    return rivals(EACH_PARTS_ANOTHER)


def test_a_division_that_one_chain_makes_is_not_reported(scattered):
    fit, blob = scattered
    assert fit.n_clusters_probs.to_dict() == {3: 0.25, 4: 0.75}
    assert fit.n_clusters == 3 and (fit.labels == blob // 2).all()
    np.testing.assert_allclose(fit.means, fit.data.groupby(blob // 2).mean(), atol=0.2)
    np.testing.assert_allclose(fit.weights, np.bincount(blob // 2) / len(blob), atol=0.01)
    assert arviz_api.group(fit.idata, "posterior")["weights"].shape == (4, 40, 3)


def test_it_says_so_and_claims_no_probability(scattered):
    found = scattered[0].diagnostics
    assert np.isnan(found.count.probability) and not found.healthy
    said = " ".join(found.sentences)
    assert "their consensus" in said and "88% of the rows" in said  # less 120, 90 and 60 of 4 x 570


def test_it_is_saved_and_cut_like_any_fit(scattered, tmp_path):
    fit = scattered[0]
    fit.save(tmp_path / "fit.nc")
    for loaded in (bm.load(tmp_path / "fit.nc"), pickle.loads(pickle.dumps(fit))):
        assert repr(loaded) == repr(fit) and loaded.summary().equals(fit.summary())
    assert fit.cut(2).n_clusters == 2 and set(fit.tree["cluster"].dropna()) == {0, 1, 2}


def test_relevance_and_the_report_are_about_the_consensus(scattered, tmp_path):
    fit = scattered[0]
    between = fit.data.groupby(fit.labels).transform("mean").var() / fit.data.var()
    np.testing.assert_allclose(fit.relevance["score"][between.index], between, atol=0.02)
    bm.report(fit, tmp_path / "report.html")
    assert "70% of the draws" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_longer_run_gives_more_draws(monkeypatch):
    monkeypatch.setattr(consensus, "_SHARES_AT_ONCE", 20_000)
    assert len(rivals(EACH_PARTS_ANOTHER, n_draws=100)[0]._clusters) == 200


def test_a_count_that_no_draw_has_can_be_reported():
    fit = rivals(EACH_PARTS_ANOTHER[:3])[0]
    assert fit.n_clusters == 3 and fit.n_clusters_probs.to_dict() == {4: 1.0}
    assert repr(fit).startswith("3 clusters (") and np.isnan(fit.diagnostics.count.probability)
    bm.plots.point_process(fit, axes=Figure().subplots(1, 2))
    bm.plots.n_clusters(fit, ax=Figure().subplots())


def test_a_rare_group_of_a_large_table_stays():
    fit, blob = rivals(
        [[*way, 4] for way in EACH_PARTS_ANOTHER], (20_000, 19_000, 15_000, 14_000, 9000, 8000, 12)
    )
    assert fit._clusters.is_consensus and (fit.labels == blob // 2).all()


def test_the_groups_of_most_draws_are_reported_as_they_are():
    fit, blob = rivals([EACH_PARTS_ANOTHER[0]] * 3 + EACH_PARTS_ANOTHER[1:2])
    assert not fit._clusters.is_consensus
    assert adjusted_rand_score(fit.labels, np.array(EACH_PARTS_ANOTHER[0])[blob]) == 1


def test_chains_that_agree_report_their_mode_however_unsure():
    raw = rivals(EACH_PARTS_ANOTHER)[0].raw
    groups = arviz_api.groups(raw)
    for name in ("posterior", "sample_stats"):
        for values in groups[name].values():  # Every chain gets every fourth draw of each.
            values[:] = values.to_numpy().reshape(40, 4, *values.shape[2:]).swapaxes(0, 1)
    fit = bm.identify(arviz_api.container(groups))
    assert fit.n_clusters == 4 and not fit._clusters.is_consensus


@settings(derandomize=True, max_examples=6, deadline=None)
@given(
    st.lists(st.lists(st.booleans(), min_size=3, max_size=3), min_size=4, max_size=4),
    st.sampled_from([None, 4]),
)
def test_what_all_chains_agree_on_is_kept(parted, most):
    fit, blob = rivals(
        [np.arange(6) // 2 + 3 * np.repeat(p, 2) * [0, 1, 0, 1, 0, 1] for p in parted], most=most
    )
    labels = fit.labels.groupby(blob).median().to_numpy().reshape(3, 2)
    is_apart = labels[:, 0] != labels[:, 1]
    assert fit.n_clusters == 3 + is_apart.sum() <= (most or 6)
    assert (is_apart <= np.any(parted, axis=0)).all()
    assert most or (is_apart >= np.all(parted, axis=0)).all()
