"""The parts of the nested warm-up: the tests for a gap, and the joining of pieces."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from bayesmix.gibbs.warm_up.nested.gaps import Profile, log_shortfall
from bayesmix.gibbs.warm_up.nested.islands import _pass_levels, join_pieces
from bayesmix.gibbs.warm_up.nested.pieces import Pieces
from bayesmix.gibbs.warm_up.nested.start import _most_typical


def pieces_of(*parts):
    return Pieces(
        rows=np.vstack(parts),
        labels=np.repeat(np.arange(len(parts)), [len(part) for part in parts]),
        sizes=np.array([len(part) for part in parts]),
        means=np.array([part.mean(axis=0) for part in parts]),
        covariances=np.array([np.atleast_2d(np.cov(part.T)) for part in parts]),
    )


def blobs(centres, sizes, seed=0):
    rng = np.random.default_rng(seed)
    return [c + rng.normal(size=(n, len(c))) for c, n in zip(centres, sizes, strict=True)]


@pytest.mark.parametrize(("beside", "within", "ratio"), [(40, 3, 0.9), (12, 0, 0.35), (7, 9, 20.0)])
def test_a_shortfall_is_a_binomial_likelihood_ratio(beside, within, ratio):
    n = beside + within
    best, null = stats.binom.logpmf(within, n, [within / n, ratio / (1 + ratio)])
    assert log_shortfall(beside, within, ratio) == pytest.approx(best - null)


def test_an_excess_is_no_shortfall():
    assert log_shortfall(10, 30, 0.9) == 0


def test_a_pass_is_the_saddle_that_a_grid_finds():
    one, other = blobs([[0, 0], [0, 0]], [300, 200])
    pieces = pieces_of(one * [2, 0.6], other * [0.6, 2] + [5, 5])
    axis = np.linspace(-2, 8, 300)
    grid = np.stack(np.meshgrid(axis, axis), axis=-1)
    near, far = (
        np.log(n) + stats.multivariate_normal(mean, covariance).logpdf(grid)
        for n, mean, covariance in zip(pieces.sizes, pieces.means, pieces.covariances, strict=True)
    )
    # Every path between the two crosses the curve on which they are equally dense.
    saddle = np.logaddexp(near, far)[np.abs(near - far) < 0.05].max()
    assert _pass_levels(pieces)[0, 1] == pytest.approx(saddle, abs=0.1)


def test_a_waist_shows_a_small_peak_that_leaves_hardly_a_dip():
    quantiles = (np.arange(3000) + 0.5) / 3000
    large, edges = stats.norm.ppf(quantiles), np.arange(-1, 4.6, 0.5)
    both = Profile.of(np.r_[large, large[2::5] + 3.3], edges)
    assert both.log_dip() < 1
    assert both.log_waist(2) > 10
    assert Profile.of(stats.gamma(2).ppf(quantiles) - 1, edges).log_waist(2) < 0.1


@pytest.mark.parametrize(("distance", "expected"), [(2.0, [0, 0]), (4.5, [0, 1]), (1e5, [0, 1])])
def test_two_gaussians_part_when_a_gap_opens(distance, expected):
    pieces = pieces_of(*blobs([[0, 0], [distance, 0]], [200, 200]))
    assert join_pieces(pieces, 10).tolist() == expected


def test_the_dips_between_the_tiles_of_an_even_group_are_no_gaps():
    rows = np.sort(np.random.default_rng(0).uniform(size=3000))[:, None]
    pieces = pieces_of(*np.split(rows, 3))
    assert np.exp(_pass_levels(pieces)[0, 1] - pieces.log_density(pieces.means[0])) < 0.5
    assert join_pieces(pieces, 10).tolist() == [0, 0, 0]


def test_a_wide_piece_does_not_bridge_two_groups():
    one, other, wide = blobs([[0, 0], [8, 0], [0, 0]], [200, 200, 30])
    clusters = join_pieces(pieces_of(one, other, wide * 2.5 + [4, 0]), 10)
    assert clusters[0] != clusters[1]
    assert clusters.max() == 1


def test_outliers_strewn_all_around_are_a_cluster_of_their_own():
    group, strewn = blobs([[0, 0], [0, 0]], [200, 15])
    assert join_pieces(pieces_of(group, strewn * 40), 10).tolist() == [0, 1]


def test_at_the_cap_the_smallest_group_joins_its_neighbour():
    pieces = pieces_of(*blobs([[0], [10], [20]], [200, 100, 50]))
    assert join_pieces(pieces, 2).tolist() == [0, 1, 1]


def test_the_vote_ignores_how_clusters_are_numbered():
    usual = np.arange(30) // 10
    votes = [np.zeros(30, int), np.arange(30) % 3, np.arange(30) // 5, usual, 2 - usual]
    assert _most_typical(votes) in (3, 4)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.integers(1, 4), st.integers(1, 6), st.integers(1, 6))
def test_joining_keeps_to_the_cap_and_ignores_a_rotation(seed, r, n_pieces, most):
    rng = np.random.default_rng(seed)
    parts = blobs(4 * rng.normal(size=(n_pieces, r)), rng.integers(10, 80, n_pieces), seed)
    clusters = join_pieces(pieces_of(*parts), most)
    assert set(clusters) == set(range(clusters.max() + 1))
    assert clusters.max() < most
    rotation = np.linalg.qr(rng.normal(size=(r, r)))[0]
    turned = join_pieces(pieces_of(*(part @ rotation + 3 for part in parts)), most)
    assert (np.equal.outer(clusters, clusters) == np.equal.outer(turned, turned)).all()
