"""The two-step estimates are right: against the truth, and against other ways to compute them."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import log_softmax, logsumexp
from scipy.stats import binomtest, t

import bayesmix as bm
from bayesmix.posterior.after.estimates import of_shares
from bayesmix.posterior.after.evidence import Counts, Evidence
from bayesmix.posterior.after.logit import fit_logit
from tests.after.conftest import rows_of, study_of
from tests.frontends.examples import example, fit_of
from tests.posterior.synthetic import blobs


def is_near(table, truth):
    return bool((np.abs(table["mean"] - truth) < 3.5 * table["sd"]).all())


def test_effects_are_unbiased(large):
    table = large.fit.membership_effects(large.outside[["x", "site"]])
    assert list(table) == ["mean", "sd", "lower", "upper"]
    assert table.index.tolist() == [(1, "intercept"), (1, "x"), (1, "site=b")]
    assert is_near(table, [-1.4, 1, 0.8])
    assert table["sd"].max() < 0.06


@pytest.mark.parametrize("kind", ["normal", "skewed", "unequal", "yes/no", "lost by cluster"])
def test_outcome_means_are_unbiased_where_those_by_label_are_not(large, kind):
    rng, labels = np.random.default_rng(1), large.labels
    noise, chance = rng.normal(size=len(labels)), rng.random(len(labels))
    outcome, truth = {
        "normal": (labels + noise, [0, 1]),
        "skewed": ((1 + 2 * labels) * np.exp(noise - 0.5), [1, 3]),
        "unequal": (labels + noise * (0.1 + 2 * labels), [0, 1]),
        "yes/no": (chance < 0.1 + 0.6 * labels, [0.1, 0.7]),
        "lost by cluster": (np.where(chance < 0.8 * labels, np.nan, labels + noise / 4), [0, 1]),
    }[kind]
    with pytest.warns(bm.DataWarning) if kind == "lost by cluster" else np.errstate():
        table, gap = large.fit.outcome_means(outcome), large.fit.outcome_means(outcome, True)
    assert is_near(table, truth)
    assert gap.index.tolist() == [1]
    assert is_near(gap, np.diff(truth))
    assert not is_near(
        table.assign(mean=pd.Series(outcome).groupby(large.fit.labels).mean()), truth
    )


@pytest.mark.parametrize("share", [0.9, 0.1, 0.0])
def test_a_new_sample_has_shares_of_its_own(large, share):
    rng = np.random.default_rng(2)
    labels = (rng.random(2000) < share).astype(int)
    table = large.fit.proportions(rows_of(labels, rng), probability=0.999)
    assert table.loc[1, "lower"] <= share <= table.loc[1, "upper"] < table.loc[1, "lower"] + 0.1
    assert table["mean"].sum() == pytest.approx(1)


def test_shares_by_level_and_in_all(large):
    fit, site = large.fit, large.outside["site"]
    table = fit.proportions(by=site)
    assert table.index.names == ["site", "cluster"]
    assert is_near(table.xs(1, level="cluster"), pd.Series(large.labels).groupby(site).mean())
    pd.testing.assert_frame_equal(fit.proportions(large.data.join(site), "site"), table)
    assert fit.proportions()["mean"].to_numpy() == pytest.approx(fit.weights)
    assert fit.proportions()["sd"][0] == pytest.approx(
        fit.summary().loc[0, "weight"]["sd"][""], 0.2
    )


def test_the_mode_and_its_covariance_are_those_of_the_likelihood():
    rng, n = np.random.default_rng(0), 3000
    x, weights = rng.normal(size=(2, n)), rng.integers(1, 4, n).astype(float)
    labels = np.argmax(np.array([0 * x[0], x[0], x[1] - 1]) + rng.gumbel(size=(3, n)), axis=0)
    logs = -0.5 * (rng.normal(2 * labels) - 2 * np.arange(3)[:, None]) ** 2
    some = np.arange(1)
    counts = Counts(weights, np.ones(n))
    model = fit_logit(Evidence(np.exp(logs), counts, some, np.ones(1), np.ones((2, 3, 1))), x)

    def loss(flat):
        linear = np.vstack([np.zeros(3), flat.reshape(2, 3)]) @ np.vstack([np.ones(n), x])
        return -weights @ logsumexp(log_softmax(linear, axis=0) + logs, axis=0)

    mode, steps = minimize(loss, model.coefficients.ravel()).x, 1e-3 * np.eye(6)
    hessian = [
        [
            loss(mode + a + b) - loss(mode + a - b) - loss(mode - a + b) + loss(mode - a - b)
            for a in steps
        ]
        for b in steps
    ]
    assert model.coefficients.ravel() == pytest.approx(mode, abs=0.005)
    assert model.own_covariance == pytest.approx(4e-6 * np.linalg.inv(hessian), rel=0.02, abs=1e-5)


def test_with_certain_labels_the_intervals_are_the_textbook_ones():
    data, labels = blobs((60, 12), gap=30.0)
    fit, z = fit_of(data, labels), np.random.default_rng(0).normal(size=72)
    table, groups = fit.outcome_means(z, probability=0.9), pd.Series(z).groupby(labels)
    assert table["mean"].to_numpy() == pytest.approx(groups.mean())
    assert table["sd"].to_numpy() == pytest.approx(groups.sem())
    reach = (table["upper"] - table["mean"]).to_numpy()
    assert reach == pytest.approx(groups.sem() * t.ppf(0.95, [59, 11]), rel=0.03)
    never = fit.outcome_means((z > 0) & (labels == 0)).loc[1]
    wilson = binomtest(0, 12).proportion_ci(0.94, "wilson")
    assert [never["lower"], never["upper"]] == pytest.approx(list(wilson), abs=1e-9)


@settings(max_examples=100, deadline=None, derandomize=True, database=None)
@given(st.floats(-0.2, 1.2), st.floats(0, 1), st.floats(1, 1e9), st.floats(0.5, 0.999))
def test_the_interval_of_a_share_holds_it(share, variance, size, probability):
    found = of_shares(np.array([share]), np.array([variance]), size, probability)
    assert 0 <= found.lower <= found.mean <= found.upper <= 1
    assert found.sd > 0


def test_repeats_count_as_rows(small):
    weights = np.arange(400) % 3
    weighted, copies = (
        fit_of(small.data, small.labels, weights=weights),
        np.arange(400).repeat(weights),
    )
    table = replace(weighted.table, values=weighted.table.values[copies], weights=None)
    expanded = replace(weighted, table=replace(table, index=pd.RangeIndex(len(copies))))
    outside = small.outside.iloc[copies].reset_index(drop=True)
    for ask in (
        lambda fit, rest: fit.membership_effects(rest[["x", "site"]]),
        lambda fit, rest: fit.outcome_means(rest["z"]),
        lambda fit, rest: fit.proportions(by=rest["site"]),
        lambda fit, rest: fit.mean_membership,
    ):
        pd.testing.assert_frame_equal(
            ask(weighted, small.outside), ask(expanded, outside), atol=1e-3
        )
    new = small.fit.proportions(small.data.assign(n=weights), weights="n")
    pd.testing.assert_frame_equal(new, small.fit.proportions(small.data.iloc[copies]), atol=1e-4)


def test_survey_weights_give_the_designs_errors():
    """The small cluster is sampled five times as often. With certain labels there are formulas."""
    (data, labels), rng = blobs((600, 400), gap=30.0), np.random.default_rng(0)
    weights, z = np.where(labels, 1e3, 5e3) * rng.uniform(0.3, 1.7, 1000), rng.normal(size=1000)
    fit = fit_of(data, labels)
    surveyed = replace(fit, table=replace(fit.table, survey_weights=weights))

    def by_design(values, w):
        mean = np.average(values, weights=w)
        return np.array([mean, np.linalg.norm(w * (values - mean)) / w.sum()])

    found = surveyed.outcome_means(z).loc[1, ["mean", "sd"]].to_numpy()
    assert found == pytest.approx(by_design(z[600:], weights[600:]), rel=0.01)
    share = by_design(labels, weights)
    assert surveyed.proportions()["sd"][1] == pytest.approx(share[1], rel=0.02)
    for table in (fit.proportions(data, survey_weights=weights), surveyed.proportions(by=0 * z)):
        assert table.iloc[1, :2].to_numpy() == pytest.approx(share, rel=0.02)


def test_separation_is_named_and_stays_finite():
    data, labels = blobs(gap=20.0)
    fit, noise = fit_of(data, labels), np.random.default_rng(0).normal(size=300)
    with pytest.warns(bm.DataWarning, match="'island=b' in cluster 1 and 2: a covariate separates"):
        table = fit.membership_effects({"island": np.where(labels == 2, "b", "a"), "x": noise})
    assert np.isfinite(table).all(axis=None)
    assert table.loc[(2, "island=b"), "lower"] > 2
    assert not fit.membership_effects(noise + labels).attrs["notes"]


def test_units_and_an_outlier_do_not_change_an_effect(small):
    x = small.outside["x"]
    plain = small.fit.membership_effects(x).loc[(1, "x")]
    moved = small.fit.membership_effects(1e12 + 1e6 * x).loc[(1, "x")]
    assert 1e6 * moved.to_numpy() == pytest.approx(plain.to_numpy(), rel=1e-4)
    stretched = small.fit.membership_effects(x.mask(x == x.max(), 1e6)).loc[(1, "x")]
    assert stretched["mean"] == pytest.approx(plain["mean"], abs=0.05)


def test_a_tiny_cluster_spoils_no_other():
    data, labels = blobs((100, 50, 3), gap=30.0)
    fit, z = fit_of(data, labels), np.arange(153.0)
    for n_kept, mean in ((1, 150), (0, np.nan)):
        with pytest.warns(bm.DataWarning, match="Too few rows of cluster 2"):
            table = fit.outcome_means(np.where(z < 150 + n_kept, z, np.nan))
        assert table["mean"].tolist() == pytest.approx([49.5, 124.5, mean], nan_ok=True)
        assert table["sd"].isna().tolist() == [False, False, True]


def test_one_cluster():
    fit, z = fit_of(*blobs((50,))), np.arange(50.0)
    assert fit.outcome_means(z).loc[0, ["mean", "sd"]].tolist() == pytest.approx(
        [24.5, 2.0616], 1e-4
    )
    assert fit.proportions(fit.data).loc[0].tolist() == [1, 0, 1, 1]
    assert np.isnan(fit.entropy)
    for ask in (lambda: fit.membership_effects(z), lambda: fit.outcome_means(z, True)):
        with pytest.raises(ValueError, match="one cluster"):
            ask()


@pytest.mark.parametrize("kind", ["mixed", "joined", "em"])
def test_a_loaded_fit_repeats_every_result(kind, tmp_path):
    fit, z = example(kind), np.random.default_rng(0).normal(size=300)
    fit.save(tmp_path / "fit.nc")
    loaded = bm.load(tmp_path / "fit.nc")
    for name, argument in [
        *((name, z) for name in ("membership_effects", "outcome_means")),
        *((name, fit.data) for name in ("proportions", "typicality")),
        ("allocations", 5),
    ]:
        assert getattr(fit, name)(argument).equals(getattr(loaded, name)(argument))


def test_clusters_that_are_not_identified_are_refused():
    with pytest.raises(ValueError, match="not identified"):
        example("unidentified").outcome_means(np.arange(120))


@pytest.mark.slow
@pytest.mark.parametrize("method", ["posterior", "em"])
def test_intervals_count_the_first_step_once(method):
    """The errors over their standard deviations have a spread of 1, to 3 standard errors."""
    scores, n_studies = [], 30
    for seed in range(n_studies):
        study = study_of(2000, seed)
        if method == "em":
            fit = bm.fit_em(study.data, 2, covariance="tied", init=study.labels, tol=1e-8)
        else:
            model = bm.sparse_mixture(
                study.data, max_clusters=2, concentration=4, covariance="tied"
            )
            run = {"draws": 100, "thin": 3, "tune": 100, "chains": 1, "progressbar": False}
            fit = bm.identify(bm.sample(model, random_seed=seed, **run))
        # Without noise in the outcome, most of the uncertainty is the first step's.
        new = rows_of(np.arange(20_000) % 10 > 0, np.random.default_rng(seed))
        table = pd.concat([fit.outcome_means(2.0 * study.labels, True), fit.proportions(new)[1:]])
        scores.append((table["mean"] - [2, 0.9]) / table["sd"])
    assert np.sqrt(np.mean(np.square(scores), axis=0)) == pytest.approx(
        1, abs=3 / (2 * n_studies) ** 0.5
    )
