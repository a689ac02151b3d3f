"""The rule that joins one draw's components, against a slow twin and against known shapes."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logsumexp
from scipy.stats import chi2, kstest, norm

from bayesmix.compiled.jit import entry
from bayesmix.posterior.identify import separation
from bayesmix.posterior.identify.dips import new_joining
from bayesmix.posterior.identify.joining import bars

SEEDS = st.integers(0, 2**32 - 1)
join_all = entry(separation.join_all.py_func)


def far_limit(p):
    return 10 * chi2.isf(1e-3, p)


def compiled(sizes, centres, scales, bar=0.3):
    """The merges as (keeper, absorbed, separation, stray), and the count at the bar."""
    n, p = np.shape(centres)
    work, merges = new_joining(n + 1, p + 2), np.zeros((n - 1, 4))
    work.n, work.p = n, p
    work.sizes[:n], work.centres[:n, :p], work.scales[:n, :p, :p] = sizes, centres, scales
    return merges, join_all(work, bar, far_limit(p), merges)


class Twin:
    def __init__(self, sizes, centres, scales):
        self.sizes, self.centres, self.scales = sizes, centres, scales
        self.speck = min(5, sizes.sum() / 4)

    def rows(self, group):
        return self.sizes[group].sum()

    def moments(self, group):
        shares = self.sizes[group] / self.rows(group)
        mean = shares @ self.centres[group]
        offsets = self.centres[group] - mean
        return mean, np.tensordot(shares, self.scales[group], 1) + offsets.T * shares @ offsets

    def log_confusion(self, a, b):
        terms = []
        for i in a:
            for j in b:
                gap = self.centres[i] - self.centres[j]
                blend = (self.scales[i] + self.scales[j]) / 2
                logs = np.linalg.slogdet([blend, self.scales[i], self.scales[j]])[1]
                distance = gap @ np.linalg.solve(blend, gap) / 8 + logs @ [0.5, -0.25, -0.25]
                terms.append(np.log(self.sizes[i] * self.sizes[j]) / 2 - distance)
        return np.log(0.3 / self.rows(b)) + logsumexp(terms)

    def depth(self, a, b):
        (mean_a, cov_a), (mean_b, cov_b) = self.moments(a), self.moments(b)
        gap = mean_b - mean_a
        v = np.linalg.solve(cov_a + cov_b, gap)
        for _ in range(2):
            v = np.linalg.solve(sum(c / np.sqrt(v @ c @ v) for c in (cov_a, cov_b)), gap)
        v /= v @ gap
        sd_a, sd_b = np.sqrt(v @ cov_a @ v), np.sqrt(v @ cov_b @ v)
        meeting = sd_a / (sd_a + sd_b)
        grid = np.r_[np.linspace(-sd_a / 2, meeting, 14), np.linspace(meeting, 1 + sd_b / 2, 14)]
        places, sizes = (self.centres[a + b] - mean_a) @ v, self.sizes[a + b]
        ripple = np.average((places - np.repeat([0, 1], [len(a), len(b)])) ** 2, weights=sizes)
        spreads = np.sqrt(self.scales[a + b] @ v @ v + 0.1 * ripple)
        logs = logsumexp(norm.logpdf(grid[:, None], places, spreads), axis=1, b=sizes)
        return max(min(logs[: i + 1].max(), logs[i:].max()) - logs[i] for i in range(len(grid)))

    def separation(self, a, b):
        n, depth = self.rows(b), self.depth(a, b)
        (mean_a, cov_a), (mean_b, cov_b) = self.moments(a), self.moments(b)
        logs, gap = np.linalg.slogdet([cov_a, cov_b])[1], mean_b - mean_a
        concentric = gap @ np.linalg.solve((cov_a + cov_b) / 2, gap) < 0.5 + 2 * len(gap) / n
        if np.exp(np.ptp(logs) / 2 / len(gap)) > 3 and n > self.rows(a) / 4 and concentric:
            depth = max(depth, min(np.log(0.22) - self.log_confusion(a, b), 1))
        half = 25 * self.rows(a) / self.rows(a + b)
        return depth * n**2 / (n**2 + half**2) * (n >= self.speck)

    def rank(self, a, b):
        confusion = self.log_confusion(a, b)
        tidies = self.rows(b) < self.speck and (
            self.rows(a) >= self.speck or confusion > np.log(0.01)
        )
        return self.separation(a, b), not tidies, -confusion

    def is_stray(self, a, b, groups):
        def distance(i, j):
            gap = self.centres[j] - self.centres[i]
            return np.trace(np.linalg.solve(self.scales[i], self.scales[j] + np.outer(gap, gap)))

        n, light = self.rows(b), self.rows(a) / 4
        if not (n <= light or n < self.speck <= self.rows(a)):
            return False
        others = [i for group in groups if self.rows(group) > max(n, light) for i in group]
        nearest = [min(distance(i, j) for i in others) for j in b]
        limit = far_limit(self.centres.shape[1]) * np.sqrt(min(n, 16))
        return np.average(nearest, weights=self.sizes[b]) > limit

    def join(self, bar=0.3):
        groups, merges, count = [[k] for k in range(len(self.sizes))], [], None
        while len(groups) > 1:
            pairs = [sorted(pair, key=self.rows, reverse=True) for pair in combinations(groups, 2)]
            a, b = min(pairs, key=lambda pair: self.rank(*pair))
            separation = self.separation(a, b)
            count = count or (len(groups) if separation > bar else None)
            stray = not count and self.is_stray(a, b, groups)
            merges.append((a[0], b[0], separation, stray))
            groups.remove(b)
            a += [] if stray else b
        return np.array(merges, dtype=float), count or 1


def components(seed):
    """Overlapping and separate, wide and narrow, with specks and the odd far one."""
    rng = np.random.default_rng(seed)
    n, p = rng.integers(2, 9), rng.integers(1, 6)
    sizes = np.exp(rng.uniform(0, 6, n))
    centres = rng.normal(0, 2, (n, p)) * rng.choice([1, 30], (n, 1), p=[0.85, 0.15])
    roots = rng.normal(size=(n, p, 2 * p + 2)) * np.exp(rng.normal(0, 0.7, (n, 1, 1)))
    return sizes, centres, roots @ roots.swapaxes(1, 2) / (2 * p + 2)


def assert_same_tree(one, other):
    np.testing.assert_allclose(one[0], other[0], rtol=1e-5, atol=1e-8)
    assert one[1] == other[1]


@pytest.mark.slow
def test_among_very_many_components_neighbours_give_the_groups_that_all_pairs_do():
    rng = np.random.default_rng(0)
    centres = rng.normal(0, 12, (9, 3)).repeat(3, axis=0) + rng.normal(0, 1, (27, 3))
    drawn = rng.uniform(3, 200, 27), centres, np.tile(np.eye(3), (27, 1, 1))
    (merges, count), (expected, its_count) = compiled(*drawn), Twin(*drawn).join()
    assert count == its_count >= 9 and len(set(merges[:, 1])) == 26
    np.testing.assert_allclose(merges[: 27 - count], expected[: 27 - count], rtol=1e-5, atol=1e-8)


def test_the_kernel_agrees_with_its_twin():
    found = [compiled(*components(seed)) for seed in range(40)]
    for seed, tree in enumerate(found):
        assert_same_tree(tree, Twin(*components(seed)).join())
    _, _, separations, strays = np.concatenate([merges for merges, _ in found]).T
    assert min(strays.sum(), (separations == 0).sum(), (separations > 1).sum()) >= 5


@settings(deadline=None, derandomize=True)
@given(SEEDS)
def test_no_linear_change_of_coordinates_changes_the_tree(seed):
    (sizes, centres, scales), rng = components(seed), np.random.default_rng(seed)
    p = centres.shape[1]
    change = np.linalg.qr(rng.normal(size=(p, p)))[0] * 10 ** rng.uniform(-8, 8, (p, 1))
    changed = compiled(sizes, (centres + 1e4) @ change.T, change @ scales @ change.T)
    assert_same_tree(changed, compiled(sizes, centres, scales))


@settings(deadline=None, derandomize=True)
@given(SEEDS)
def test_the_order_of_the_components_does_not_matter(seed):
    arrays = components(seed)
    order = np.random.default_rng(seed).permutation(len(arrays[0]))
    merges, count = compiled(*(each[order] for each in arrays))
    merges[:, :2] = order[merges[:, :2].astype(int)]
    assert_same_tree((merges, count), compiled(*arrays))


def on_a_line(sizes, places, spreads=1.0):
    scales = np.broadcast_to(np.square(spreads), len(sizes))[:, None, None]
    return compiled(sizes, np.array(places, float)[:, None], scales)


@pytest.mark.parametrize("gap", [10, 1e3, 1e6, 1e12])
def test_the_depth_of_a_far_pair_goes_on_growing(gap):
    merges, count = on_a_line([1e6, 1e6], [0, gap])
    assert merges[0, 2] == pytest.approx(gap**2 / 8 - np.log(2), rel=1e-3)
    assert count == 2


@pytest.mark.parametrize(
    ("sizes", "places", "spreads", "count"),
    [
        ([500, 500], [0, 2], 1, 1),
        ([500, 500], [0, 3.5], 1, 2),
        ([5000, 20], [0, 8], 1, 2),
        ([200] * 8, 2.6 * np.arange(8), 1, 1),
        ([500, 500], [0, 0], [1, 2], 1),
        ([500, 500], [0, 0], [1, 12], 2),
        ([500, 4], [0, 1e6], 1, 1),
        ([4, 4], [0, 100], 1, 2),
    ],
)
def test_what_stands_apart(sizes, places, spreads, count):
    assert on_a_line(sizes, places, spreads)[1] == count


@pytest.mark.parametrize(
    ("sizes", "places", "spreads", "n_strays"),
    [
        ([100, 1], [0, 1e6], 1, 1),
        ([100, 1, 1], [0, 1e6, -1e6], 1, 2),
        ([100, 5, 1], [0, 3, 1e6], 1, 1),
        ([100, 15], [0, 3], [1, 35], 1),
        ([300, 80, 20, 2], [0, 3, 9, 25], [1, 2, 5, 9], 0),
        ([1000, 30], [0, 500], 1, 0),
    ],
)
def test_strays_are_far_and_few_and_neither_tails_nor_rare_groups(sizes, places, spreads, n_strays):
    assert on_a_line(sizes, places, spreads)[0][:, 3].sum() == n_strays


def test_a_stray_does_not_fill_the_gap_between_groups():
    with_stray, without = on_a_line([100, 90, 1], [0, 5, 1e6]), on_a_line([100, 90], [0, 5])
    assert with_stray[0][-1, 2] == pytest.approx(without[0][-1, 2])


@pytest.mark.parametrize("start", [0, 250, 3000])
def test_any_stretch_of_draws_covers_the_prior_of_the_bar(start):
    levels = np.log(bars(start + np.arange(100)) / 0.14) / np.log(0.38 / 0.14)
    assert kstest(levels, "uniform").statistic < 0.03


def with_members(sizes, centres, spreads, owners):
    """The separation of the last merge, of components in one variable that have several members."""
    work, merges = new_joining(len(sizes), 1), np.zeros((len(set(owners)) - 1, 4))
    work.n, work.p, work.is_nested = len(sizes), 1, True
    work.sizes[:], work.centres[:, 0], work.scales[:, 0, 0] = sizes, centres, np.square(spreads)
    work.owners[:] = owners
    join_all(work, 0.3, far_limit(1), merges)
    return merges[-1, 2]


def test_a_shoulder_is_as_separate_as_the_density_sinks_below_a_heavy_tail():
    sizes, centres, spreads = np.array([6e5, 4e5]), [0, 5], [1, 4]
    density = norm.pdf(np.linspace(0, 5, 500)[:, None], centres, spreads) @ sizes
    tail = np.linspace(*density[[0, -1]] ** -0.7, 500) ** (-1 / 0.7)
    expected = 4 * 0.6 * 0.4 * np.log(tail / density).max()
    assert with_members(sizes, centres, spreads, [0, 1]) == pytest.approx(expected, abs=0.01)
    assert compiled(sizes, np.c_[centres], np.reshape([1, 16], (2, 1, 1)))[0][0, 2] < expected / 4


def test_the_members_of_a_component_stay_together_and_fill_its_gaps():
    assert with_members([500] * 3, [4, 6, 8], [1] * 3, [0, 0, 2]) < 0.05
    assert with_members([500] * 3, [0, 6, 14], [1] * 3, [0, 0, 2]) > 2
