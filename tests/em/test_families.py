"""EM on categorical, count and mixed columns, against slow twins; and what every EM fit can do."""

import math
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import logsumexp
from scipy.stats import nbinom, norm, poisson
from sklearn.metrics import adjusted_rand_score

import bayesmix as bm

KINDS = {
    "categorical": (["a", "b", "c"], {"categorical": ["a", "b", "c"]}),
    "counts": (["m", "n"], {"counts": ["m", "n"]}),
    "mixed": (
        ["x", "a", "b", "c", "m", "n"],
        {"categorical": ["a", "b", "c"], "counts": ["m", "n"]},
    ),
}
each_kind = pytest.mark.parametrize("kind", KINDS)


def mixed(kind, n_rows=200, missing=0.15):
    rng = np.random.default_rng(0)
    truth, (names, declared) = rng.integers(2, size=n_rows), KINDS[kind]
    columns = {name: rng.binomial(2, 0.2 + 0.5 * truth) for name in "abc"}
    columns |= {"m": rng.poisson(1 + 4 * truth), "n": rng.poisson(9 - 3 * truth)}
    frame = pd.DataFrame(columns | {"x": rng.normal(2 * truth)})[names]
    return frame.mask(rng.random(frame.shape) < missing), declared


def start_for(frame):
    start = {"weights": np.array([0.4, 0.6])}
    if "x" in frame:
        start |= {"means": np.array([[0.0], [1.0]]), "covariances": np.ones((2, 1, 1))}
    if "a" in frame:
        start["probabilities"] = np.tile([[0.5, 0.3, 0.2], [0.2, 0.3, 0.5]], 3)
    if "m" in frame:
        start["rates"] = np.array([[2.0, 8.0], [3.0, 7.0]])
    return start


def twin_scores(frame, state):
    scores = np.tile(np.log(state["weights"]), (len(frame), 1))
    for i, row in enumerate(frame.to_dict("records")):
        for name, cell in row.items():
            if math.isnan(cell):
                continue
            if name == "x":
                spreads = state["covariances"].ravel() ** 0.5
                scores[i] += norm.logpdf(cell, state["means"].ravel(), spreads)
            elif name in "abc":
                scores[i] += np.log(state["probabilities"][:, 3 * "abc".index(name) + int(cell)])
            else:
                scores[i] += poisson.logpmf(cell, state["rates"][:, "mn".index(name)])
    return scores


def twin_step(frame, state, is_map):
    scores = twin_scores(frame, state)
    shares = np.exp(scores - logsumexp(scores, axis=1, keepdims=True)).T
    new = {"weights": shares.mean(axis=1)}
    if "x" in frame:
        filled = np.where(frame["x"].isna(), state["means"], frame["x"])
        unknown = frame["x"].isna().to_numpy() * state["covariances"][:, 0]
        new["means"] = np.average(filled, 1, shares)[:, None]
        squares = (filled - new["means"]) ** 2 + unknown
        new["covariances"] = np.average(squares, 1, shares)[:, None, None]
    if "a" in frame:
        seen = [shares @ (frame[[name]].to_numpy() == range(3)) + is_map for name in "abc"]
        new["probabilities"] = np.hstack([each / each.sum(axis=1)[:, None] for each in seen])
    if "m" in frame:
        cells, shape = frame[["m", "n"]], 0.1 * is_map
        exposure = shares @ cells.notna().to_numpy() + shape / cells.mean().to_numpy()
        new["rates"] = (shares @ cells.fillna(0).to_numpy() + shape) / exposure
    return new


@pytest.mark.parametrize(
    ("kind", "prior"),
    [*((kind, None) for kind in KINDS), ("categorical", "default"), ("counts", "default")],
)
def test_steps_agree_with_a_slow_twin(kind, prior):
    frame, declared = mixed(kind, 120)
    state = start_for(frame)
    fit = bm.fit_em(frame, 2, init=state, prior=prior, tol=0, max_iter=4, **declared)
    frame = frame.dropna(how="all")
    for _ in range(4):
        state = twin_step(frame, state, prior is not None)
    densities = logsumexp(twin_scores(frame, state), axis=1)
    np.testing.assert_allclose(fit.log_density(frame), densities, rtol=1e-9)
    np.testing.assert_allclose(fit.weights, np.sort(state["weights"])[::-1], rtol=1e-9)
    n_parameters = {"categorical": 13, "counts": 5, "mixed": 21}[kind]
    assert fit.bic == pytest.approx(n_parameters * math.log(len(frame)) - 2 * densities.sum())


@each_kind
@pytest.mark.parametrize("prior", [None, "default"])
def test_the_objective_never_falls(kind, prior):
    frame, declared = mixed(kind)
    options = {"prior": prior, "init": start_for(frame), "tol": 0} | declared
    objectives = [bm.fit_em(frame, 2, max_iter=n, **options).objective for n in range(1, 7)]
    assert (np.diff(objectives) > 0).all()


@pytest.mark.parametrize("kind", ["categorical", "counts"])
def test_laplace_is_the_exact_evidence_of_separated_components(kind):
    rng, truth = np.random.default_rng(0), np.repeat([0, 1], [30, 50])
    shape, high = (80, 25), truth[:, None]
    cells = (
        rng.binomial(2, 0.1 + 0.8 * high, shape)
        if kind == "categorical"
        else rng.poisson(1 + 9 * high, shape)
    )
    frame = pd.DataFrame(cells).add_prefix("v").mask(rng.random(shape) < 0.1)
    exact = math.lgamma(31) + math.lgamma(51) - math.lgamma(82) + math.log(2)
    for _, column in frame.items():
        for _, group in column.groupby(truth):
            # By the chain rule: each cell's predictive probability given those before it.
            group = group.dropna().to_numpy()
            for n, cell in enumerate(group):
                if kind == "categorical":
                    exact += math.log((1 + (group[:n] == cell).sum()) / (column.nunique() + n))
                else:
                    rate = 0.1 / column.mean() + n
                    exact += nbinom.logpmf(cell, 0.1 + group[:n].sum(), rate / (rate + 1))
    fit = bm.fit_em(frame, 2, random_seed=0, **{kind: list(frame)})
    assert -fit.laplace / 2 == pytest.approx(exact, abs=0.01)


@pytest.mark.parametrize("kind", ["categorical", "counts"])
def test_select_finds_three_groups(kind):
    rng, truth = np.random.default_rng(0), np.repeat([0, 1, 2], 150)
    high = np.arange(12) % 3 == truth[:, None]
    cells = (
        rng.binomial(1, 0.1 + 0.8 * high) if kind == "categorical" else rng.poisson(1 + 4 * high)
    )
    frame = pd.DataFrame(cells).add_prefix("v")
    selection = bm.select(frame, random_seed=0, progressbar=False, **{kind: list(frame)})
    assert selection.table["n_components"].tolist() == list(range(1, 10))
    assert selection.choices.loc[["bic", "laplace"], "n_components"].tolist() == [3, 3]
    assert adjusted_rand_score(truth, selection.best().labels) > 0.95
    assert repr(selection).startswith("3 components in 450 rows of 12 variables")
    assert (
        bm.fit_em(frame, 6, prune=True, random_seed=0, **{kind: list(frame)}).mml_jeffreys
        < math.inf
    )


def test_a_huge_count_stands_apart():
    rng, truth = np.random.default_rng(0), np.repeat([0, 1, 2], [100, 100, 1])
    frame = pd.DataFrame({"n": rng.poisson(np.array([2, 30, 10_000])[truth])})
    fit = bm.select(frame, counts=["n"], random_seed=0, progressbar=False).best()
    assert adjusted_rand_score(truth, fit.labels) == 1


@pytest.mark.parametrize("kind", ["categorical", "counts"])
def test_a_value_that_the_sample_lacks_stays_possible_without_a_prior(kind):
    rng, truth = np.random.default_rng(0), np.repeat([0, 1], 20_000)
    rare = np.where(truth, rng.integers(2, size=len(truth)), np.arange(len(truth)) < 2)
    frame = pd.DataFrame({"x": rng.normal(14 * truth), "rare": rare})
    fit = bm.fit_em(frame, 2, prior=None, random_seed=0, **{kind: ["rare"]})
    assert adjusted_rand_score(truth, fit.labels) == 1


@each_kind
def test_weights_are_repeated_rows(kind):
    frame, declared = mixed(kind)
    weights = np.random.default_rng(1).integers(3, size=len(frame))
    weighted = bm.fit_em(frame, 2, weights=weights, random_seed=0, **declared)
    repeated = bm.fit_em(frame.loc[frame.index.repeat(weights)], 2, random_seed=0, **declared)
    np.testing.assert_allclose(weighted.criteria, repeated.criteria, rtol=1e-9)


@each_kind
def test_a_start_may_be_a_fit_or_labels(kind):
    frame, declared = mixed(kind)
    fit = bm.fit_em(frame, 2, random_seed=0, **declared)
    for start in (fit, fit.labels):
        again = bm.fit_em(frame, 2, init=start, prior=fit.prior, **declared)
        assert again.log_likelihood == pytest.approx(fit.log_likelihood, abs=0.05)


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("counts", {"prior": bm.Prior(mean_strength=1)}, "continuous columns"),
        ("counts", {"init": {"weights": [1, 1]}}, "'rates'"),
        ("counts", {"init": {"weights": [1, 1], "rates": np.zeros((2, 2))}}, "positive"),
        ("categorical", {"init": {"weights": [1, 1], "probabilities": np.ones((2, 9))}}, "sum"),
        ("categorical", {"init": {"weights": [1, 1], "probabilities": np.ones((2, 3))}}, "shape"),
    ],
)
def test_impossible_arguments_are_named(kind, options, message):
    frame, declared = mixed(kind)
    with pytest.raises(ValueError, match=message):
        bm.fit_em(frame, 2, **options, **declared)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("categorical", {}),
        ("counts", {"prior": None}),
        *(("mixed", {"covariance": name}) for name in ("full", "tied", "diagonal", "spherical")),
    ],
)
def test_a_saved_or_pickled_fit_says_the_same(kind, options, tmp_path):
    frame, declared = mixed(kind)
    frame.index = "row " + frame.index.astype(str)
    fit = bm.fit_em(frame, 2, weights=np.arange(200) % 3, random_seed=0, **options, **declared)
    fit.save(tmp_path / "fit.nc")
    for other in (bm.load(tmp_path / "fit.nc"), pickle.loads(pickle.dumps(fit))):
        assert repr(other) == repr(fit)
        for read in (lambda f: f.membership, lambda f: f.impute(), lambda f: f.simulate(5, 0)):
            pd.testing.assert_frame_equal(read(other), read(fit), check_exact=True)
        pd.testing.assert_series_equal(other.criteria, fit.criteria, check_exact=True)
        np.testing.assert_equal(other.prior and vars(other.prior), fit.prior and vars(fit.prior))
    assert not fit.impute().isna().any(axis=None)
