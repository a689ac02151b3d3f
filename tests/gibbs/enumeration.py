"""The exact posterior over all partitions of a few rows, and a chain's distance from it.

The sampler integrates out the means and proposes the precisions. This oracle goes the other way
round, or uses plain quadrature, so that the two share no formula.
"""

from functools import cache
from itertools import product

import numpy as np
from scipy import special, stats

from bayesmix.compiled.jit import entry
from bayesmix.compiled.records import Indices, Matrix, Record
from bayesmix.compiled.rows import Rows
from bayesmix.compiled.sweep import Sweep, run_sweeps, step
from bayesmix.gibbs.chain import Chain
from bayesmix.gibbs.warm_up.placing import start_from_labels
from tests.gibbs import insides
from tests.gibbs.generative import concentration_distribution, wishart_shape
from tests.gibbs.scores import Scores

N_BATCHES = 200


@cache
def partitions(n_rows):
    """Each as labels in order of first appearance."""
    found = [(0,)]
    for _ in range(n_rows - 1):
        found = [(*labels, label) for labels in found for label in range(max(labels) + 2)]
    return np.array(found)


def exact_posterior(story, rows, seed=0):
    """The probability of each partition. Hyperparameters of the components must be fixed."""
    n_rows, labels = len(rows), partitions(len(rows))
    subsets = (np.arange(2**n_rows)[:, None] >> np.arange(n_rows) & 1).astype(bool)
    blocks = labels[:, None, :] == np.arange(n_rows)[:, None]
    log_node_weights, gaussian = _gaussian_evidence(story, rows[:, : story.r], subsets, seed)
    evidence = gaussian + [[_discrete_evidence(story, rows[s, story.r :])] for s in subsets]
    per_node = sum(evidence[block] for block in (blocks @ 2 ** np.arange(n_rows)).T)
    log_likelihood = special.logsumexp(per_node + log_node_weights, axis=1)
    return special.softmax(log_likelihood + log_partition_prior(story, blocks.sum(axis=2)))


def log_partition_prior(story, sizes):
    """Summed over K and the labellings, and integrated over the concentration."""
    given, n_rows, n_filled = story.given, sizes[0].sum(), np.count_nonzero(sizes, axis=1)
    values = given.get("concentration", np.ones(1)).reshape(1)
    if "concentration" in story.free:
        prior = concentration_distribution(*given["concentration_prior"])
        values = prior.ppf((np.arange(400) + 0.5) / 400)
    shapes, inverse = np.unique(np.sort(sizes), axis=0, return_inverse=True)
    mass = np.zeros(len(sizes))
    for k in range(1 if story.prior_on_k else story.max_clusters, story.max_clusters + 1):
        each = values / k if story.dynamic else values
        sequence = special.poch(each, shapes[..., None]).prod(axis=1) / special.poch(
            k * each, n_rows
        )
        of_k = np.exp(given["component_log_prior"][k - 1]) if story.prior_on_k else 1
        mass += of_k * special.perm(k, n_filled) * sequence.mean(axis=1)[inverse.ravel()]
    with np.errstate(divide="ignore"):
        return np.log(mass)


def _discrete_evidence(story, rows):
    """Row by row, from the predictive distributions."""
    given, result, starts = story.given, 0.0, np.cumsum((0, *story.n_levels))
    for j, column in enumerate(rows.T):
        seen = column[~np.isnan(column)].astype(int)
        if j < len(story.n_levels):
            urn = given["category_concentration"][starts[j] : starts[j + 1]].copy()
            for level in seen:
                result += np.log(urn[level] / urn.sum())
                urn[level] += 1
        else:
            shape, rate = (given[f"count_{n}"][j - len(story.n_levels)] for n in ("shape", "rate"))
            shapes, rates = shape + seen.cumsum() - seen, rate + np.arange(len(seen))
            result += stats.nbinom.logpmf(seen, shapes, rates / (rates + 1)).sum()
    return result


def _gaussian_evidence(story, rows, subsets, seed):
    """Log weights of the nodes for what clusters share, and each subset's evidence at each node."""
    if not story.r:
        return np.zeros(1), np.zeros((len(subsets), 1))
    if story.covariance == "pooled" or story.tails == "student":
        return np.zeros(1), _sampled_evidence(story, rows, subsets, seed)
    if story.covariance == "tied":
        return _tied_evidence(story, rows, subsets)
    given, r = story.given, story.r
    grid = np.array(list(product(np.linspace(-5, 5, 81), repeat=r)))
    means = given["mean_centre"] + grid * np.sqrt(given["mean_variance"])
    log_prior = special.log_softmax(-0.5 * (grid**2).sum(axis=1))
    residuals = rows[:, None, :] - means
    noise = np.eye(r) * given.get("blur", 0) ** 2
    scatter = np.tensordot(subsets, residuals[..., :, None] * residuals[..., None, :] + noise, 1)
    n, shape, rate = subsets.sum(axis=1)[:, None], given["precision_shape"], given["precision_rate"]

    def log_integral(count, scatter):
        """Of the Wishart's kernel, or of the Gammas', times the rows' likelihood."""
        if story.covariance == "full":
            log_determinant = np.linalg.slogdet(rate + scatter / 2)[1]
            power = shape + count / 2
            return special.multigammaln(power, r) - power * log_determinant
        squares, power = np.einsum("...ii->...i", scatter), shape + count / 2
        if story.covariance == "spherical":
            squares, power = squares.sum(axis=-1, keepdims=True), shape + count * r / 2
        terms = special.gammaln(power)[..., None] - power[..., None] * np.log(rate + squares / 2)
        return terms.sum(axis=-1)

    given_mean = log_integral(n, scatter) - log_integral(n[:1], scatter[:1])
    return np.zeros(1), special.logsumexp(given_mean + log_prior, axis=1, keepdims=True)


def _tied_evidence(story, rows, subsets):
    """Two variables: a grid over the precision's log scales and its correlation."""
    given, axis = story.given, np.linspace(-3.5, 3.5, 17)
    a, b, z = np.array(list(product(axis, axis, 0.7 * axis))).T
    off = np.tanh(z) * np.exp((a + b) / 2)
    precisions = np.array([[np.exp(a), off], [off, np.exp(b)]])
    prior = stats.wishart(2 * given["precision_shape"], np.linalg.inv(2 * given["precision_rate"]))
    log_weights = prior.logpdf(precisions) + 1.5 * (a + b) - 2 * np.log(np.cosh(z))
    covariances, evidence = np.linalg.inv(precisions.T), np.zeros((len(subsets), len(a)))
    for n in range(1, len(rows) + 1):
        between = np.kron(np.ones((n, n)), np.diag(given["mean_variance"]))
        joint = np.kron(np.eye(n), covariances) + between
        chosen = np.flatnonzero(subsets.sum(axis=1) == n)
        stacked = np.array([(rows[s] - given["mean_centre"]).ravel() for s in subsets[chosen]]).T
        distances = (stacked * (np.linalg.inv(joint) @ stacked)).sum(axis=1).T
        evidence[chosen] = -0.5 * (distances + np.linalg.slogdet(joint)[1])
    blurring = np.einsum("iin,i->n", precisions, given.get("blur", np.zeros(2)) ** 2) / 2
    return log_weights, evidence - subsets.sum(axis=1)[:, None] * blurring


def _sampled_evidence(story, rows, subsets, seed):
    """Two variables: importance sampling on Sobol points, with no conjugacy.

    Half of the precisions come from the prior, and half from a Wishart shaped like all the rows.
    """
    given, points = story.given, stats.qmc.Sobol(6, seed=seed).random_base2(17).T + 2.0**-31
    means = given["mean_centre"] + stats.norm.ppf(points[:2].T) * np.sqrt(given["mean_variance"])
    if story.covariance == "pooled":
        shape, spread = wishart_shape(story, given["variations"][0]), given["variations"][1]
        rate = shape * given["pooled_covariance"]
        volumes = stats.gamma.ppf(points[5], 1 / spread, scale=spread)[:, None, None]
    else:
        shape, rate, volumes = given["precision_shape"], given["precision_rate"], 1.0
    first, second = (stats.chi.ppf(points[2 + j], 2 * shape - j) for j in range(2))
    bartlett = np.array([[first, stats.norm.ppf(points[4])], [0 * first, second]]).T
    rates = np.array([rate, shape * np.cov(rows[~np.isnan(rows).any(axis=1)].T)])
    roots = np.linalg.cholesky(np.linalg.inv(2 * rates))[:, None] @ bartlett
    matrices = roots @ roots.mT
    kernels = shape * np.linalg.slogdet(rates)[1] - np.tensordot(matrices, rates, ((2, 3), (1, 2)))
    weights = special.softmax(kernels, axis=-1)[..., 0].ravel()
    precisions, means = (matrices / volumes).reshape(-1, 2, 2), np.tile(means, (2, 1))
    scales = np.linalg.inv(precisions)
    blurring = np.einsum("nii,i->n", precisions, given.get("blur", np.zeros(2)) ** 2)

    def log_density(row):
        seen = ~np.isnan(row)
        d, scale, m = (row - means)[:, seen], scales[:, seen][:, :, seen], seen.sum()
        distances = np.einsum("ni,nij,nj->n", d, np.linalg.inv(scale), d) + blurring
        if story.tails == "student":  # Less a factor that depends on the row alone.
            nu = given["degrees_of_freedom"]
            distances = (nu + m) * np.log1p(distances / nu)
        return -0.5 * (distances + np.linalg.slogdet(scale)[1])

    logs = np.array([log_density(row) for row in rows])
    return np.log([[np.exp(subset @ logs) @ weights / weights.sum()] for subset in subsets])


class LabelLog(Record):
    rows: Rows
    out: Matrix
    starts: Indices  # per stored row, its first copy
    count: int = 0


@entry
def _log_labels(log: LabelLog) -> None:
    rows, out = log.rows, log.out[log.count]
    for row in range(rows.n_rows):
        place = log.starts[rows.sources[row]] if len(rows.copies) else row
        while out[place] >= 0:
            place += 1
        for copy in range(int(rows.weights[row]) if len(rows.copies) else 1):
            out[place + copy] = rows.labels[row]
    log.count += 1


def sample_partitions(problem, steps=insides.whole_sweep, split_merge=True, n=100_000, seed=0):
    """The index in `partitions` of each of n draws."""
    chain, burn_in = Chain(problem, np.random.SeedSequence(seed), split_merge), 500
    n_rows, copies = chain.packed.n_copies, chain.packed.copies
    start_from_labels(chain, np.zeros(chain.packed.n_rows, dtype=np.int64))
    ends = np.zeros(0, dtype=np.int64) if copies is None else copies.cumsum()
    out = np.full((burn_in + n, n_rows), -1.0)
    log = LabelLog(rows=chain.allocation.rows, out=out, starts=np.append(0, ends))
    run_sweeps(Sweep(steps=(*steps(chain).steps, step(_log_labels, log))), burn_in + n)
    for own in np.split(out, ends, axis=1)[:-1]:  # A parcel does not say which copies it holds.
        chain.rng.permuted(own, axis=1, out=own)
    known = _keys(partitions(n_rows))
    order = np.argsort(known)
    return order[np.searchsorted(known[order], _keys(log.out[burn_in:]))]


def _together(labels):
    first, second = np.triu_indices(labels.shape[1], 1)
    return labels[:, first] == labels[:, second]


def _keys(labels):
    together = _together(labels)
    return together @ 2 ** np.arange(together.shape[1])


def events_of(exact, n_rows, n_draws):
    """P(K+), pairs and partitions, with those too rare for a normal approximation pooled."""
    labels = partitions(n_rows)
    n_clusters, least = labels.max(axis=1) + 1, 400 / n_draws
    events = {f"K+ = {k}": n_clusters == k for k in range(1, n_rows + 1)}
    events |= {f"pair {i}": together for i, together in enumerate(_together(labels).T)}
    ranked = np.argsort(-exact)
    pools = np.empty(len(exact), int)
    pools[ranked] = (exact[ranked].cumsum() - exact[ranked]) // (2 * least)
    events |= {f"partitions from {labels[pools == p][0]}": pools == p for p in np.unique(pools)}
    return {name: e for name, e in events.items() if least < exact @ e < 1 - least}


def compare(drawn, exact, n_rows):
    """Standard errors come from batch means, and are at least those of independent draws."""
    events = events_of(exact, n_rows, len(drawn))
    indicators = np.array(list(events.values()), dtype=float).T
    counts = [np.bincount(batch, minlength=len(exact)) for batch in drawn.reshape(N_BATCHES, -1)]
    batches, truth = np.array(counts) @ indicators * N_BATCHES / len(drawn), exact @ indicators
    variances = np.maximum(
        batches.var(axis=0, ddof=1) / N_BATCHES, truth * (1 - truth) / len(drawn)
    )
    return Scores(zip(events, (batches.mean(axis=0) - truth) / np.sqrt(variances), strict=True))


def cluster_count_error(drawn, exact, n_rows):
    """The total variation between the sampled and the exact P(K+)."""
    n_clusters = partitions(n_rows).max(axis=1)
    sampled = np.bincount(n_clusters[drawn], minlength=n_rows) / len(drawn)
    return np.abs(sampled - np.bincount(n_clusters, exact)).sum() / 2
