"""A mixture of mixtures finds one cluster for each dense group, from any start."""

import numpy as np
import pytest
from sklearn.datasets import make_moons
from sklearn.metrics import adjusted_rand_score

import bayesmix as bm

# Whether the chains have mixed within the clusters is not the question here.
pytestmark = pytest.mark.filterwarnings("ignore::bayesmix.fitting.FitWarning")


def fit(values, declaring=None, **options):
    model = bm.mixture_of_mixtures(values, **declaring or {})
    return bm.fit(model, progressbar=False, **{"random_seed": 1, "draws": 500, "thin": 2} | options)


def assert_finds(result, groups, least_agreement=0.97):
    assert result.n_clusters_probs[len(set(groups))] > 0.95
    labels = result.labels.to_numpy()[: len(groups)]
    assert adjusted_rand_score(groups, labels) >= least_agreement


def skewed_groups(n_rows, shares, n_variables=2):
    rng = np.random.default_rng(0)
    groups = rng.choice(len(shares), n_rows, p=shares)
    return rng.exponential(size=(n_rows, n_variables)) + 10 * groups[:, None], groups


def check_four_shapes(seed, subcomponents, start):
    data = bm.datasets.four_shapes(random_seed=seed)
    result = fit(data[["x0", "x1"]], {"subcomponents": subcomponents}, initial_clusters=start)
    assert_finds(result, data["label"])


@pytest.mark.parametrize(("subcomponents", "start"), [(3, 1), (4, 10)])
def test_four_shapes(subcomponents, start):
    check_four_shapes(0, subcomponents, start)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(1, 10))
def test_four_shapes_on_other_data_sets(seed):
    check_four_shapes(seed, 3 + seed % 2, (1, 10)[seed // 2 % 2])


@pytest.mark.parametrize("n_rows", [70, 300])
def test_two_groups_of_exponential_noise(n_rows):
    values, groups = skewed_groups(n_rows, [0.5, 0.5])
    assert_finds(fit(values, draws=None, thin=None), groups)


@pytest.mark.parametrize(
    "shape",
    [
        lambda z: z,
        lambda z: np.exp(z),
        lambda z: np.exp(z[:, 0]),
        lambda z: np.c_[z[:, 0], z[:, 0] ** 2 + z[:, 1] / 2],
        lambda z: z * np.exp(z[::-1, :1] / 2),
    ],
    ids=["normal", "lognormal", "one variable", "banana", "heavy tails"],
)
def test_one_group_is_one_cluster(shape):
    result = fit(shape(np.random.default_rng(0).normal(size=(800, 2))), initial_clusters=10)
    assert result.n_clusters_probs[1] > 0.95


def test_interlocked_moons():
    values, groups = make_moons(600, noise=0.07, random_state=0)
    assert_finds(fit(values), groups)


def test_twenty_variables():
    values, groups = skewed_groups(300, [0.6, 0.3, 0.1], 20)
    assert_finds(fit(values, draws=100, thin=1, tune=100), groups)


def test_many_tight_groups_in_a_row_raise_the_default_share():
    groups = np.arange(320) % 8
    values = 7 * groups + np.random.default_rng(0).normal(size=320)
    assert_finds(fit(values), groups)
    assert fit(values, {"between_share": 0.5}).n_clusters < 8


@pytest.mark.parametrize(
    "values",
    [bm.datasets.four_shapes(random_seed=0)[["x0", "x1"]].to_numpy(), np.sqrt(np.c_[1:500])],
)
def test_ordinary_data_keep_the_published_share(values):
    given = bm.mixture_of_mixtures(values)["mean_variance"].eval()
    assert given == pytest.approx(0.1 * 0.5 * values.var(axis=0, ddof=1))


def test_rounded_and_missing_cells():
    values, groups = skewed_groups(400, [0.5, 0.5], 3)
    values[np.arange(0, 400, 4), np.arange(100) % 3] = np.nan
    assert_finds(fit(values.round()), groups)


@pytest.mark.parametrize("place", [300, 1e6])
def test_a_gross_outlier_is_a_cluster_of_its_own(place):
    values, groups = skewed_groups(3000, [0.5, 0.5])
    result = fit(np.vstack([values, [place, place]]))
    assert_finds(result, np.r_[groups, 2])
    assert result.means.iloc[2].to_numpy() == pytest.approx(place, abs=20)


@pytest.mark.slow
def test_a_rare_group_and_an_outlier_among_many_rows():
    values, groups = skewed_groups(120_000, [0.7, 0.298, 0.002])
    values[-1], groups[-1] = 1e4, 3
    # Four Gaussians fit 84,000 skewed rows so badly that the posterior borrows the rare cluster's.
    result = fit(values, {"subcomponents": 10}, draws=50, thin=1, tune=50, chains=2)
    assert_finds(result, groups)
