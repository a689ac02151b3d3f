"""Whole fits with ordinal, limited and circular columns."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import special, stats
from sklearn.metrics import adjusted_rand_score

import bayesmix as bm

WORDS = ["never", "sometimes", "often", "always"]
DECLARED = {"ordinal": ["q", "word"], "limits": {"lead": (1.0, None)}, "circular": {"wind": 360}}
SHORT = {"random_seed": 1, "progressbar": False, "cores": 1, "chains": 2, "draws": 150}


def survey(n=400):
    """The larger group lies across the angles' cut, and is mostly under the limit."""
    rng = np.random.default_rng(0)
    groups = (rng.random(n) < 0.4).astype(int)
    z = 0.5 * rng.normal(size=(n, 1)) + 0.75**0.5 * rng.normal(size=(n, 5))
    words = np.searchsorted([-1, 0, 1.5], z[:, 1] + groups)
    frame = pd.DataFrame(
        {
            "q": np.searchsorted([-1, 0, 0.4, 1.6], z[:, 0] + 2 * groups) + 1,
            "word": pd.Categorical.from_codes(words, WORDS, ordered=True),
            "lead": np.maximum(z[:, 2] + 4 * groups, 1.0),
            "wind": (20 * z[:, 3] + 150 * groups) % 360,
            "x": z[:, 4],
        }
    )
    return frame.mask(rng.random(frame.shape) < 0.03), groups


@pytest.fixture(scope="module")
def fit(tmp_path_factory):
    path = tmp_path_factory.mktemp("indirect") / "fit.nc"
    bm.fit(survey()[0], **DECLARED, **SHORT).save(path)
    return bm.load(path)


def test_the_groups_are_found_and_told_in_the_columns_own_terms(fit):
    frame, groups = survey()
    assert fit.n_clusters == 2
    assert adjusted_rand_score(groups, fit.labels) > 0.95
    assert fit.strays.empty
    pd.testing.assert_frame_equal(fit.data, frame)
    summary, first = fit.summary().loc[0], frame[groups == 0]

    def covers(parameter, variable, value):
        mean, sd = summary.loc[(parameter, variable), ["mean", "sd"]]
        return abs(mean - value) < 3 * sd

    assert covers("mean", "q", first["q"].mean())
    assert covers("probability", "word=often", (first["word"].dropna() == "often").mean())
    assert covers("mean", "lead", 0.0)
    assert covers("share at lower limit", "lead", stats.norm.cdf(1))
    assert covers("mean", "wind", 0.0) or covers("mean", "wind", 360.0)
    assert summary.loc[("mean", "wind"), "sd"] < 2
    assert covers("spread", "wind", 20.0)
    assert fit.relevance["score"]["wind"] > 0.7 > fit.relevance["score"]["q"] > 0.3


def test_simulated_and_imputed_cells_are_ones_that_the_columns_could_hold(fit):
    for rows in (fit.simulate(500, random_seed=1), fit.impute()):
        assert rows.notna().all(axis=None)
        assert set(rows["q"]) == {1, 2, 3, 4, 5}
        assert rows["word"].cat.categories.tolist() == WORDS
        assert rows["lead"].min() == 1.0
        assert rows["wind"].between(0, 360).all()
    errors = (fit.impute()["wind"] - 150 * survey()[1] + 180) % 360 - 180
    assert errors[fit.data["wind"].isna()].abs().mean() < 20  # One spread from the groups' means


def test_new_rows_are_scored_by_probabilities_and_whole_turns_change_nothing(fit):
    blank = pd.DataFrame(np.nan, index=range(5), columns=fit.data.columns)
    assert np.exp(fit.log_density(blank.assign(q=range(1, 6)))).sum() == pytest.approx(1, abs=0.01)
    at_limit = np.exp(fit.log_density(blank.assign(lead=1.0)))
    np.testing.assert_allclose(at_limit, (fit.data["lead"].dropna() == 1).mean(), atol=0.03)
    turned = fit.data.assign(wind=fit.data["wind"] - 720)
    np.testing.assert_allclose(fit.log_density(turned), fit.log_density(fit.data), atol=1e-8)


def test_plots_show_answers_by_name_and_no_spike_at_a_limit(fit):
    pyplot = pytest.importorskip("matplotlib.pyplot")
    ax = bm.plots.density(fit, "word")
    assert [label.get_text() for label in ax.get_xticklabels()] == WORDS
    heights, edges, _ = bm.plots.density(fit, "lead").patches[0].get_data()
    assert heights @ np.diff(edges) == pytest.approx((fit.data["lead"].dropna() > 1).mean())
    written = [text.get_text() for text in bm.plots.profiles(fit, max_variables=1).texts]
    assert min(float(written[0]), 360 - float(written[0])) <= 10
    bm.plots.clusters(fit, "wind", "q")
    pyplot.close("all")


def test_em_and_axes_refuse_by_name():
    frame = survey()[0][["lead", "wind", "x"]]
    with pytest.raises(ValueError, match="EM does not take limits=, as for 'lead'"):
        bm.fit_em(frame, 2, limits=DECLARED["limits"])
    with pytest.raises(ValueError, match="axes cannot hold the circular column 'wind'"):
        bm.sparse_mixture(frame, axes=2, circular=DECLARED["circular"])


@pytest.mark.slow
@pytest.mark.parametrize("covariance", ["full", "tied", "spherical"])
def test_the_models_logp_gives_a_cell_at_a_limit_its_tail(covariance):
    cells = np.maximum(np.random.default_rng(0).normal(size=30), -0.3)
    model = bm.sparse_mixture(
        pd.DataFrame({"x": cells}),
        limits={"x": (-0.3, None)},
        max_clusters=2,
        covariance=covariance,
    )
    names = ["weights", "means", "precisions", "y"]
    weights, means, precisions, simulated = pm.draw([model[n] for n in names], random_seed=1)
    fixed = pm.do(model, {"weights": weights, "means": means, "precisions": precisions})
    each = stats.norm(means.ravel(), precisions.ravel() ** -0.5)
    logs = np.where(cells[:, None] == -0.3, each.logcdf(-0.3), each.logpdf(cells[:, None]))
    found = pm.logp(fixed["y"], cells[:, None]).eval()
    np.testing.assert_allclose(found, special.logsumexp(logs, axis=1, b=weights), 1e-8, 1e-10)
    assert simulated.min() >= -0.3


def _trait(rng, n=1000):
    return 0.6**0.5 * rng.normal(size=(n, 1)) + 0.4**0.5 * rng.normal(size=(n, 6))


def _uneven_items(rng):
    answers = [np.searchsorted(np.sort(rng.normal(size=4)), z) for z in _trait(rng).T]
    return np.transpose(answers), np.zeros(1000), {"ordinal": [f"x{j}" for j in range(6)]}


def _long_scales(rng):
    groups = rng.integers(3, size=600)
    answers = np.array([[2, 2], [8, 8], [2, 8]])[groups] + rng.normal(size=(600, 2))
    return answers.round().clip(0, 10), groups, {"ordinal": ["x0", "x1"]}


def _idle_item_and_angle(rng):
    groups = rng.integers(2, size=600)
    idle = rng.choice(3, 600, p=[0.45, 0.1, 0.45]), rng.uniform(0, 1, 600)
    return (
        np.transpose([rng.normal(7.0 * groups), *idle]),
        groups,
        {"ordinal": ["x1"], "circular": {"x2": 1}},
    )


def _all_round_the_clock(rng):
    groups = rng.integers(4, size=600)
    return rng.normal(6.0 * groups, 0.8).round()[:, None] % 24, groups, {"circular": {"x0": 24}}


def _wholly_under_a_limit(rng):
    groups = rng.integers(3, size=600)
    values = np.maximum(rng.normal(8.0 * np.eye(3)[groups]), 4.0)
    return values, groups, {"limits": {f"x{j}": (4.0, None) for j in range(3)}}


@pytest.mark.slow
@pytest.mark.parametrize(
    "make",
    [
        _uneven_items,
        _long_scales,
        _idle_item_and_angle,
        _all_round_the_clock,
        _wholly_under_a_limit,
    ],
)
def test_no_cluster_is_made_of_the_recording_and_the_chains_agree(make):
    values, groups, declared = make(np.random.default_rng(0))
    fit = bm.fit(values, **declared, random_seed=1, progressbar=False, cores=1)
    assert fit.n_clusters == len(set(groups))
    assert adjusted_rand_score(groups, fit.labels) > 0.9
    assert fit.diagnostics.healthy, fit.diagnostics


@pytest.mark.slow
def test_a_wide_table_of_items_is_fitted_on_axes_and_gives_answers_back():
    rng = np.random.default_rng(0)
    groups = rng.integers(2, size=300)
    answers = rng.normal(3 + groups[:, None] * rng.choice([-1, 1.5], 50)).round().clip(1, 5)
    frame = pd.DataFrame(answers).add_prefix("q").mask(rng.random(answers.shape) < 0.01)
    fit = bm.fit(frame, ordinal=list(frame), **SHORT)
    assert adjusted_rand_score(groups, fit.labels) == 1
    for rows in (fit.simulate(50, random_seed=1), fit.impute()):
        assert set(rows.to_numpy().ravel()) == {1, 2, 3, 4, 5}
    found = fit.summary().loc[(0, "probability"), "mean"].iloc[:5]
    shares = frame["q0"][fit.labels == 0].value_counts(normalize=True)
    np.testing.assert_allclose(found, shares.reindex(range(1, 6), fill_value=0), atol=0.1)


@pytest.mark.slow
def test_a_mixture_of_mixtures_takes_them_too():
    frame, groups = survey()
    fit = bm.fit(bm.mixture_of_mixtures(frame, **DECLARED), **SHORT)
    assert adjusted_rand_score(groups, fit.labels) > 0.95
    assert np.isfinite(fit.summary()).all(axis=None)


@pytest.mark.slow
def test_dask_gives_the_same_groups_and_summary(fit):
    dask, dd = pytest.importorskip("dask"), pytest.importorskip("dask.dataframe")
    with dask.config.set({"bayesmix.sample-rows": 250, "scheduler": "synchronous"}):
        lazy = bm.fit(dd.from_pandas(survey()[0], npartitions=3), **DECLARED, **SHORT)
    assert not lazy.table.store.is_local
    assert adjusted_rand_score(fit.labels, lazy.labels.compute()) > 0.98
    ours, theirs = fit.summary(), lazy.summary()
    assert ((ours["mean"] - theirs["mean"]).abs() < 2 * ours["sd"] + 1e-3).all()
