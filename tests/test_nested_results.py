"""A mixture of mixtures finds one cluster for each group, from any start."""

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

import bayesmix as bm

# Whether the chains have mixed within the clusters is not the question here.
pytestmark = pytest.mark.filterwarnings("ignore::bayesmix.fitting.FitWarning")

QUICK = {"random_seed": 1, "draws": 200, "thin": 4, "tune": 200}


def fit(values, declaring=None, **options):
    model = bm.mixture_of_mixtures(values, **declaring or {})
    return bm.fit(model, progressbar=False, **QUICK | options)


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
    assert_finds(fit(values), groups)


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
    assert result.n_clusters_probs[1] > 0.6


def test_a_wide_group_on_the_shoulder_of_a_tight_one_is_a_cluster():
    rng, groups = np.random.default_rng(0), np.arange(900) % 3 // 2
    values = rng.normal(size=(900, 2))
    values[:, 0] = np.where(groups, 5.5 + 4 * values[:, 0], values[:, 0])
    result = fit(values)
    assert result.n_clusters_probs[2] > 0.8
    assert result.means.iloc[:, 0].to_numpy() == pytest.approx([0, 5.5], abs=1)


def test_twenty_variables():
    values, groups = skewed_groups(300, [0.6, 0.3, 0.1], 20)
    assert_finds(fit(values, draws=100, thin=1, tune=100), groups)


def test_many_tight_groups_in_a_row_raise_the_default_share():
    groups = np.arange(320) % 8
    values = 7 * groups + np.random.default_rng(0).normal(size=320)
    assert_finds(fit(values), groups)
    assert bm.mixture_of_mixtures(values)["mean_variance"].eval() < 0.03 * 0.05 * values.var()


@pytest.mark.parametrize(
    "values",
    [bm.datasets.four_shapes(random_seed=0)[["x0", "x1"]].to_numpy(), np.sqrt(np.c_[1:500])],
)
def test_ordinary_data_keep_the_published_share(values):
    given = bm.mixture_of_mixtures(values)["mean_variance"].eval()
    assert given == pytest.approx(0.03 * 0.5 * values.var(axis=0, ddof=1))


def test_rounded_and_missing_cells():
    values, groups = skewed_groups(400, [0.5, 0.5], 3)
    values[np.arange(0, 400, 4), np.arange(100) % 3] = np.nan
    assert_finds(fit(values.round()), groups)


@pytest.mark.parametrize("place", [300, 1e6])
def test_a_gross_outlier_is_a_stray_with_a_component_of_its_own(place):
    values, groups = skewed_groups(1000, [0.5, 0.5])
    result = fit(np.vstack([values, [place, place]]))
    assert_finds(result, groups)
    assert 1000 in result.strays
    assert np.sort(result.means.to_numpy()[:, 0]) == pytest.approx([1, 11], abs=0.2)


@pytest.mark.slow
def test_a_rare_group_and_an_outlier_among_many_rows():
    values, groups = skewed_groups(120_000, [0.7, 0.298, 0.002])
    values[-1] = 1e4
    result = fit(values, draws=50, thin=1, tune=50, chains=2)
    assert_finds(result, groups[:-1])
    assert result.weights[2] == pytest.approx(0.002, rel=0.2)
    assert 119_999 in result.strays


@pytest.mark.parametrize(("n_rows", "expected"), [(50, 10), (1_000, 10), (120_000, 12)])
def test_the_subcomponents_keep_up_with_the_rows(n_rows, expected):
    values, _ = skewed_groups(50, [0.5, 0.5])
    model = bm.mixture_of_mixtures(values, weights=np.full(50, n_rows // 50))
    assert len(model.coords["subcomponent"]) == expected


def test_a_hundred_variables_are_fitted_on_a_few_axes():
    rng, groups = np.random.default_rng(0), np.arange(600) % 3
    values = rng.normal(size=(3, 100))[groups] + rng.exponential(size=(600, 100))
    result = fit(values, draws=100, thin=1, tune=100)
    assert_finds(result, groups)
    assert result.means.shape == (3, 100)
    assert result.raw["posterior"].sizes["subcomponent"] == 4
    assert "axis" in result.raw["posterior"]["means"].dims
    assert (result.predict(values) == result.labels).mean() > 0.99
    for declaring in ({"axes": False}, {"mean_variance": np.ones(100)}):
        assert "axis" not in bm.mixture_of_mixtures(values, **declaring).coords


def test_clusters_are_joined_only_where_that_changes_something():
    normal = np.random.default_rng(0).normal(size=(800, 2))
    whole, in_parts = fit(normal[:200] + 10 * (np.c_[:200] % 2)), fit(np.exp(normal))
    assert not whole.joined and "subcomponent_means" in whole.idata["posterior"]
    assert bm.identify(whole.raw, join=True).joined
    assert in_parts.joined and in_parts.n_clusters == 1
    assert bm.identify(in_parts.raw, join=False).n_clusters > 1


@pytest.mark.slow
def test_the_count_has_a_probability_that_no_start_decides():
    values = np.random.default_rng(0).normal(size=120) + np.repeat([0, 3.2], 60)
    results = [fit(values, initial_clusters=start, draws=1000, thin=10) for start in (1, 10)]
    few, many = (result.n_clusters_probs for result in results)
    assert few.max() < 0.9
    assert few.sub(many, fill_value=0).abs().max() < 0.1
    assert [result.diagnostics.count.probability for result in results] == [few.max(), many.max()]


def test_without_the_moves_the_groups_are_found_but_the_count_has_no_probability():
    values, groups = skewed_groups(70, [0.5, 0.5])
    published, still = fit(values, {"published": True}), fit(values, split_merge=False)
    for result in (published, still):
        assert_finds(result, groups)
        assert np.isnan(result.diagnostics.count.probability)
