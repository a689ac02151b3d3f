"""A joined fit reports groups. The draws are synthetic, with each group cut into components."""

import json
import pickle
import tracemalloc
import warnings
from functools import cache
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

import bayesmix as bm
from bayesmix.posterior.identify import identification
from bayesmix.posterior.identify.joining import grow_trees
from bayesmix.posterior.mixtures import filled_components
from bayesmix.posterior.predict.scoring import Scorer
from bayesmix.support import arviz_api
from tests.posterior.synthetic import blobs, groups_of, run_of


def tiled(sizes=(300, 200, 100), tiles=(3, 2, 1), r=2, gap=12.0):
    """Rows, their groups, and their components, which lie along a group one deviation apart."""
    data, groups = blobs(sizes, r, gap)
    within = np.arange(len(groups)) % np.array(tiles)[groups]
    data["x0"] += within
    return data, groups, np.cumsum([0, *tiles])[groups] + within


DATA, GROUPS, COMPONENTS = tiled()


def run(data=DATA, components=COMPONENTS, grouping=None, **options):
    found = groups_of(data, components, **{"slots": 12, "draws": 60} | options)
    if grouping is not None:
        asked = {"n_clusters": None, "max_clusters": None} | grouping
        found["posterior"].attrs["grouping"] = json.dumps(asked)
    return arviz_api.container(found)


@cache
def joined():
    return bm.identify(run(), join=True)


def with_rows(rows, component):
    data = pd.concat([DATA, pd.DataFrame(rows, columns=DATA.columns)], ignore_index=True)
    return data, np.append(COMPONENTS, np.broadcast_to(component, len(rows)))


def test_everything_reported_is_about_groups():
    fit, by_group = joined(), DATA.groupby(GROUPS)
    assert fit.joined and fit.diagnostics.chains_agree and fit.n_clusters_prior is None
    assert fit.n_clusters_probs.to_dict() == {3: 1.0}
    assert (fit.labels == GROUPS).all() and (fit.partition == GROUPS).all()
    assert (fit.predict(DATA) == GROUPS).all()
    assert (fit.cluster_log_density(DATA).idxmax(axis=1) == GROUPS).all()
    np.testing.assert_allclose(fit.co_clustering(), GROUPS[:, None] == GROUPS, atol=1e-6)
    np.testing.assert_allclose(fit.weights, [1 / 2, 1 / 3, 1 / 6], atol=0.01)
    np.testing.assert_allclose(fit.means, by_group.mean(), atol=0.03)
    np.testing.assert_allclose(fit.covariances.reshape(6, 2), by_group.cov(), atol=0.08)
    errors = fit.summary()["sd"].xs("mean", level="parameter").unstack()
    np.testing.assert_allclose(errors, by_group.sem(), rtol=0.2)
    between = by_group.transform("mean").var() / DATA.var()
    np.testing.assert_allclose(fit.relevance["score"][DATA.columns], between, atol=0.003)
    assert repr(fit).startswith("3 clusters (probability 1.00)")


def test_idata_has_the_groups_and_no_component():
    fit = joined()
    posterior, stats = (arviz_api.group(fit.idata, name) for name in ("posterior", "sample_stats"))
    np.testing.assert_allclose(posterior["means"].mean(["chain", "draw"]), fit.means)
    np.testing.assert_allclose(posterior["covariances"].mean(["chain", "draw"]), fit.covariances)
    assert (stats["sizes"] == [300, 200, 100]).all() and (stats["n_clusters"] == 3).all()
    assert "component" not in {*posterior.dims, *stats.dims}


def test_densities_use_every_component_whatever_is_joined():
    data, components = with_rows([[1e3, 1e3]], 6)
    one, other = (bm.identify(run(data, components), join=join) for join in (True, False))
    assert (one.n_clusters, other.n_clusters) == (3, 7)
    assert one.log_density(data).equals(other.log_density(data))
    assert one.simulate(50, 0).equals(other.simulate(50, 0))
    holes = data.assign(x1=np.nan)
    assert one.impute(holes).equals(other.impute(holes))


def test_scoring_skips_the_padding():
    assert Scorer.of(joined()._clusters).log_weights.shape[1] == 6


def test_join_follows_the_attribute_unless_it_is_given():
    assert (
        bm.identify(run()).n_clusters == bm.identify(run(grouping={}), join=False).n_clusters == 6
    )
    assert bm.identify(run(grouping={})).n_clusters == 3
    assert bm.identify(run(grouping={"n_clusters": 2})).n_clusters == 2
    assert bm.identify(run(grouping={"n_clusters": 2}), n_clusters=4).n_clusters == 4
    with pytest.raises(TypeError, match="join must be True, False or None"):
        bm.identify(run(), join="no")


@pytest.mark.parametrize("structure", ["tied", "diagonal", "spherical"])
@pytest.mark.parametrize("r", [1, 3, 40])
def test_every_structure_joins(structure, r):
    data, groups, components = tiled(r=r)
    assert (
        bm.identify(run(data, components, structure=structure), join=True).labels == groups
    ).all()


def test_joining_is_linear_in_uncorrelated_columns():
    (data, groups, components), r = tiled((40, 20), (2, 1), r=3000), 3000
    data += 3.0 * groups[:, None]
    raw = run(data, components, structure="diagonal", slots=4, draws=4)
    fit = bm.identify(raw, n_clusters=2, join=True)
    tracemalloc.start()
    grow_trees(fit._run.draws, fit.table)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (fit.labels == groups).all() and peak < 8 * r * r / 4


@pytest.mark.parametrize("kind", ["categorical", "counts"])
def test_other_families_keep_groups_apart(kind):
    rng, groups = np.random.default_rng(0), np.repeat([0, 1], [300, 200])
    cells = rng.poisson(2 + 20 * groups[:, None], (500, 3))
    data = pd.DataFrame(cells if kind == "counts" else cells > 9, columns=list("abc"))
    for table in (data, data.assign(x=rng.normal(size=500))):
        raw = run(table, 2 * groups + np.arange(500) % 2, **{kind: list("abc")})
        assert (bm.identify(raw, join=True).labels == groups).all()


def test_a_borderline_dip_splits_the_posterior():
    def chance_of_two(gap):
        data, groups = blobs((5000, 5000), r=1, gap=gap)
        return bm.identify(run(data, groups), join=True).n_clusters_probs.get(2, 0)

    chances = [chance_of_two(gap) for gap in (2.3, 2.7, 2.8, 2.9, 3.3)]
    assert chances == sorted(set(chances)) and (chances[0], chances[-1]) == (0, 1)


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.tuples(*[st.floats(-8, 8)] * 2), st.floats(-1e4, 1e4), st.integers(0, 99))
def test_units_and_row_order_change_nothing(powers, shift, seed):
    data, components = with_rows([[300.0, 0]], 6)
    groups, scale = groups_of(data, components, slots=9, draws=20), 10 ** np.array(powers)
    order = np.random.default_rng(seed).permutation(len(data))
    changed = groups_of(((data + shift) * scale).iloc[order], components[order], slots=9, draws=20)
    changed["posterior"] = groups["posterior"].assign(
        means=(groups["posterior"]["means"] + shift) * scale,
        precisions=groups["posterior"]["precisions"] / np.outer(scale, scale),
    )
    changed["sample_stats"] = groups["sample_stats"]
    one, other = (bm.identify(arviz_api.container(each), join=True) for each in (groups, changed))
    assert other.labels.sort_index().tolist() == one.labels.tolist()
    assert other.strays.tolist() == one.strays.tolist() == [600]
    pd.testing.assert_frame_equal(other.tree, one.tree, atol=1e-6)


# Cuts.


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.lists(st.integers(1, 60), min_size=3, max_size=7), st.floats(0.5, 15))
def test_cuts_are_nested_in_every_draw(sizes, gap):
    data, components = blobs([50, *sizes], gap=gap)
    fit = bm.identify(run(data, components, draws=10), join=True)
    cuts = [fit.cut(k)._clusters.draws for k in range(1, len(sizes) + 2)]
    for k, (coarse, fine) in enumerate(pairwise(cuts), 1):
        assert (coarse.n_clusters == k).all() and (fine.n_clusters == k + 1).all()
        for above, below in zip(coarse.labels, fine.labels, strict=True):
            assert all(len(set(above[below == group])) == 1 for group in range(k + 1))


def test_a_cut_joins_further_or_undoes_joins_and_claims_no_probability():
    fit = joined()
    assert fit.cut(3).membership.equals(fit.membership)
    assert fit.cut(2).labels.groupby(GROUPS).nunique().eq(1).all()
    assert pd.Series(GROUPS).groupby(fit.cut(5).labels).nunique().eq(1).all()
    assert fit.cut(1).cut(3).membership.equals(fit.membership)
    assert bm.identify(run()).cut(3).membership.equals(fit.membership)
    count = fit.cut(2).diagnostics.count
    assert np.isnan(count.probability) and count.phrase == "2 clusters (as asked for)"
    assert "probability" not in repr(fit.cut(2)) + count.sentence


@pytest.mark.parametrize(
    ("k", "words"), [(7, "only 6 components"), (0, "whole number"), (2.5, "whole number")]
)
def test_an_impossible_cut_is_refused(k, words):
    with pytest.raises(ValueError, match=words):
        joined().cut(k)


def test_the_cap_counts_groups():
    capped = bm.identify(run(grouping={"max_clusters": 2}))
    assert (capped.n_clusters, capped.max_clusters, capped.cap_binds) == (2, 2, True)
    assert "more than 2 groups" in capped.diagnostics.problems[0]
    assert np.isnan(capped.diagnostics.count.probability)
    assert not bm.identify(run(grouping={"max_clusters": 3})).cap_binds
    assert bm.identify(run(slots=6)).cap_binds
    assert not bm.identify(run(slots=6), join=True).cap_binds
    assert bm.identify(run(DATA, GROUPS, slots=3), join=True).cap_binds


def test_the_tree_adds_up_and_names_the_clusters():
    tree = joined().tree
    leaves, joins = tree[:6], tree[6:]
    assert leaves["cluster"].tolist() == [0, 0, 0, 1, 1, 2] and leaves["left"].isna().all()
    assert joins["n_groups"].tolist() == [5, 4, 3, 2, 1]
    assert joins["cluster"].isna().tolist() == [False] * 3 + [True] * 2
    assert (joins["separation"] > 1).tolist() == [False] * 3 + [True] * 2
    parts = tree["rows"].to_numpy()[joins[["left", "right"]].to_numpy(int)]
    assert (parts.sum(axis=1) == joins["rows"]).all() and tree["rows"].iloc[-1] == 600
    assert bm.identify(run()).tree["cluster"].dropna().tolist() == list(range(6))
    assert bm.identify(run(DATA, 0 * GROUPS), join=True).tree["rows"].tolist() == [600]


# Strays.


@pytest.mark.parametrize(
    "rows",
    [[[1e6, 1e6]], np.random.default_rng(0).uniform(100, 400, (15, 2)) * [1, -1] - [250, -250]],
)
def test_a_stray_is_named_and_is_in_no_cluster(rows):
    data, components = with_rows(rows, 6)
    fit = bm.identify(run(data.rename(index="row {}".format), components), join=True)
    assert fit.n_clusters == 3 and fit.labels.isin(range(3)).all()
    np.testing.assert_allclose(fit.means, DATA.groupby(GROUPS).mean(), atol=0.03)
    assert fit.strays.tolist() == [f"row {600 + i}" for i in range(len(rows))]
    assert "'row 600'" in repr(fit)
    assert fit.tree.query("stray")["rows"].tolist() == [len(rows)]
    assert fit.cut(6).weights.min() > 0.1
    assert fit.cut(7).weights.min() < 0.03


@pytest.mark.parametrize("structure", ["full", "diagonal"])
def test_strays_are_judged_on_their_observed_cells(structure):
    rows = [[np.nan, 50], [np.nan, 0], [np.nan, np.nan], [-50, np.nan], [6, 6]]
    data = with_rows(rows, 0)[0]
    groups = groups_of(DATA, COMPONENTS, structure, slots=8)
    other = groups_of(data, np.append(COMPONENTS, [0] * 5), structure, slots=8)
    raw = arviz_api.container(
        other | {name: groups[name] for name in ("posterior", "sample_stats")}
    )
    for join in (True, False):
        assert bm.identify(raw, join=join).strays.tolist() == [600, 603, 604]


def test_a_missing_cell_does_not_make_a_stray_of_a_row_in_a_thin_cluster():
    x = np.random.default_rng(0).normal(size=(2, 500))
    data = pd.DataFrame({"a": x[0], "b": x[0] + 0.01 * x[1]})
    fit = bm.fit_em(data.assign(b=data["b"].mask(data.index < 100)), 1, progressbar=False)
    assert fit.strays.empty and joined().strays.empty


# Draws that disagree.


def rival_chains(shares):
    """Four groups in a row, of which a chain has the first two as one, or else the last two."""
    data, groups = blobs((200, 150, 120, 100), gap=12.0)
    options = {"chains": 1, "draws": 60}
    ways = [np.array(way)[groups] for way in ([0, 0, 1, 2], [0, 1, 2, 2])]
    runs = [groups_of(data, ways[way], seed=i, **options) for i, way in enumerate(shares)]
    drawn = {
        name: xr.concat([each[name] for each in runs], "chain").assign_coords(
            chain=range(len(runs))
        )
        for name in ("posterior", "sample_stats")
    }
    return arviz_api.container(runs[0] | drawn), ways


def test_chains_that_disagree_still_give_parameters_and_say_so():
    raw, ways = rival_chains([1, 0, 0, 0])
    fit = bm.identify(raw, n_clusters=3, join=True)
    assert fit.identified and adjusted_rand_score(fit.labels, ways[0]) == 1
    np.testing.assert_allclose(fit.means, fit.data.groupby(fit.labels).mean(), atol=0.1)
    assert fit.diagnostics.dropped_chains == (0,) and not fit.diagnostics.chains_agree
    said = " ".join(fit.diagnostics.sentences)
    assert "75% have the reported ones" in said and "mixture_of_mixtures" not in said
    assert arviz_api.group(fit.idata, "posterior").sizes["chain"] == 3


def test_a_chain_that_seldom_has_the_reported_groups_still_has_its_say():
    groups, merged = groups_of(DATA, GROUPS), groups_of(DATA, np.minimum(GROUPS, 1))
    for name in ("posterior", "sample_stats"):
        for variable in groups[name]:
            groups[name][variable][1, 10:] = merged[name][variable][1, 10:]
    fit = bm.identify(arviz_api.container(groups), join=True)
    assert fit.diagnostics.dropped_chains == (1,) and len(fit._clusters) == 110
    assert arviz_api.group(fit.idata, "posterior")["weights"].shape == (1, 100, 3)


def test_matching_by_rows_agrees_with_relabelling_where_both_work(monkeypatch):
    expected = joined()
    monkeypatch.setattr(identification, "FEW_UNMATCHED", -1)
    fit = bm.identify(run(), join=True)
    assert fit._identification.agreement == 1 and fit.diagnostics.chains_agree
    pd.testing.assert_frame_equal(fit.summary(), expected.summary())


def test_only_what_is_reported_is_judged():
    groups = groups_of(DATA, COMPONENTS, slots=9)
    apart = np.random.default_rng(0).normal([[0], [50]], 1, (2, 100))
    groups["posterior"]["concentration"] = ("chain", "draw"), np.exp(apart)
    groups["sample_stats"]["data_log_likelihood"][:] = apart
    assert not bm.identify(arviz_api.container(groups)).diagnostics.chains_agree
    assert bm.identify(arviz_api.container(groups), join=True).diagnostics.chains_agree


def test_draws_with_different_counts_share_the_label_free_results():
    data, groups = blobs((400, 400, 100), r=1, gap=2.8)
    data.loc[groups == 2] += 20
    fit = bm.identify(run(data, groups), join=True)
    shares = fit.n_clusters_probs
    assert shares.index.tolist() == [2, 3]
    ends = data["x0"][groups < 2].agg(["idxmin", "idxmax"])
    assert fit.co_clustering().loc[*ends] == pytest.approx(shares[2], abs=0.01)
    assert np.isfinite(fit.relevance).all(axis=None)
    assert filled_components(fit._clusters.draws).sizes.sum(axis=1).tolist() == [900] * 120


# Keeping a fit.


@pytest.mark.parametrize("kind", ["joined", "cut", "capped", "matched", "single"])
def test_a_saved_fit_keeps_its_joining(kind, tmp_path, monkeypatch):
    fit = {
        "joined": joined,
        "cut": lambda: joined().cut(2),
        "capped": lambda: bm.identify(run(grouping={"max_clusters": 2})),
        "matched": lambda: bm.identify(rival_chains([0, 0, 1])[0], 3, join=True),
        "single": lambda: bm.identify(run(DATA, 0 * GROUPS), join=True),
    }[kind]()
    fit.save(tmp_path / "fit.nc")
    monkeypatch.delattr("bayesmix.posterior.fit.grow_trees")
    for loaded in (bm.load(tmp_path / "fit.nc"), pickle.loads(pickle.dumps(fit))):
        assert repr(loaded) == repr(fit) and loaded.membership.equals(fit.membership)
        assert loaded.tree.equals(fit.tree) and loaded.cut(1).means.equals(fit.cut(1).means)


def test_decisions_gather_the_choices_of_the_fit_and_of_the_schema(tmp_path):
    data = DATA.assign(x1=DATA["x1"].round(), kind=np.array(["a", "b"])[GROUPS % 2], same=1.5)
    choice = {"what": "joined components", "column": "", "why": "a table", "override": "join=False"}
    with warnings.catch_warnings(action="ignore", category=bm.DataWarning):
        raw = run_of(data, COMPONENTS, slots=8, draws=20)
        by_em = bm.fit_em(data, 3, random_seed=0, progressbar=False)
    raw["posterior"].attrs["decisions"] = json.dumps([choice])
    fit = bm.identify(raw, join=True)
    assert fit.decisions.drop(columns="why").to_numpy().tolist() == [
        ["joined components", "", "join=False"],
        ["read as rounded", "x1", "resolution=0"],
        ["set aside", "kind", "categorical=['kind']"],
        ["set aside", "same", ""],
    ]
    assert by_em.decisions.equals(fit.decisions[1:].reset_index(drop=True))
    assert "joined components" in repr(fit)
    assert all("'x1': read as rounded" in repr(each) for each in (fit, by_em))
    assert joined().decisions.shape == (0, 4)
    bm.report(fit, tmp_path / "report.html")
    assert "join=False" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_skewed_group_is_one_group_with_its_own_mean():
    values = np.random.default_rng(0).lognormal(0, 0.8, (1500, 2))
    options = {"draws": 100, "tune": 200, "chains": 2, "random_seed": 0, "progressbar": False}
    model = bm.sparse_mixture(values, covariance="pooled", tails="student")
    fit = bm.identify(bm.sample(model, **options), join=True)
    assert fit.n_clusters == 1 and len(fit.tree) > 5 and len(fit.strays) <= 2
    np.testing.assert_allclose(fit.means.iloc[0], values.mean(axis=0), atol=0.03)
