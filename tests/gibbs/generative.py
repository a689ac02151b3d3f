"""The models as generative stories, in NumPy and SciPy: exact draws of parameters and rows.

Nothing here calls the sampler. Every draw has a leading axis of independent replicates, and
matrices are whole (r, r) ones whatever the structure.
"""

from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from scipy import special, stats

from bayesmix.data.schema import Schema
from bayesmix.families import families_of
from bayesmix.families.base.spec import Layout
from bayesmix.gibbs.problem import Problem

MATRIX_ROLES = ("precisions", "precision_rate")
POOLED_ROLES = {"volumes", "pooled_covariance", "pooled_precisions", "variations"}
POOLED_CATEGORY_ROLES = {"common_probabilities", "category_pooling", "category_pooling_rate"}
POOLED_COUNT_ROLES = {"common_rates", "count_pooling", "count_pooling_rate"}
SHARED_BY_POOLING = POOLED_CATEGORY_ROLES | POOLED_COUNT_ROLES | {"dispersions"}


@dataclass(frozen=True)
class Story:
    """A role in `fixed` is a constant; the others that the model has are drawn.

    A role in `held` is drawn here but given to the sweep, whose other draws must condition on it.
    Fixing `blur` gives a target that no story generates, so it is for enumeration alone.
    """

    covariance: str = "full"
    r: int = 2
    n_rows: int = 8
    max_clusters: int = 4
    n_subcomponents: int | None = None
    n_levels: tuple = ()
    n_counts: int = 0
    shrinkage: bool = False
    prior_on_k: bool = False
    dynamic: bool = False
    missing: float = 0.0  # the share of cells
    resolution: tuple | None = None
    recordings: tuple = ()  # of the first columns, if they are ordinal, limited or circular
    fixed: dict = field(default_factory=dict)
    held: tuple = ()
    tails: str = "gaussian"
    pools: bool = False  # pooled categories and overdispersed counts

    @property
    def is_dense(self):
        return self.covariance in ("full", "tied", "pooled")

    @property
    def tells_slots_apart(self):
        return bool(set(self.held) - {"pooled_covariance"})

    @property
    def free(self):
        nested = self.n_subcomponents is not None
        roles = {"log_weights", "concentration"}
        if self.r:
            roles |= {"means", "precisions"}
            roles |= POOLED_ROLES if self.covariance == "pooled" else {"precision_rate"}
        roles -= {"pooled_precisions"} if "pooled_covariance" in self.fixed else set()
        roles |= {"degrees_of_freedom"} if self.tails == "student" else set()
        roles |= {"shrinkage", "mean_centre"} if self.shrinkage or nested else set()
        roles |= {"log_subweights"} if nested else set()
        roles |= {"n_components"} if self.prior_on_k else set()
        roles |= {"probabilities"} if self.n_levels else set()
        roles |= {"rates"} if self.n_counts else set()
        if self.pools:
            roles |= POOLED_CATEGORY_ROLES if self.n_levels else set()
            roles |= {"dispersions"} if self.n_counts else set()
            roles |= POOLED_COUNT_ROLES if self.n_counts and "rates" not in self.fixed else set()
        elif self.n_counts:
            roles |= {"count_rate"}
        return frozenset(roles - self.fixed.keys())

    @property
    def given(self):
        """No constant is 0 or 1, and none is the same in two columns, so that slips show."""
        given = {"concentration_prior": [3.0, 4.0, 0.0, 1.0]}
        if self.prior_on_k:
            masses = 0.7 ** np.arange(self.max_clusters)
            given["component_log_prior"] = np.log(masses / masses.sum())
        if self.n_subcomponents:
            given["subconcentration"] = 1.6
        if self.n_levels:
            given["category_concentration"] = np.linspace(0.4, 0.9, sum(self.n_levels))
        if self.n_counts:
            steps = 1 + np.arange(self.n_counts) / 2
            given |= {"count_shape": 0.8 * steps, "count_hypershape": 3 * steps}
            given["count_hyperrate"] = 9.0 * steps
        if self.pools:
            given |= self._pooling_constants()
            given.pop("count_shape", None)
        if self.r:
            given |= self._gaussian_constants()
        return {role: np.asarray(value, float) for role, value in (given | self.fixed).items()}

    def _pooling_constants(self):
        given, priors = {}, {"shape": 1.8, "hypershape": 3.0, "hyperrate": 2.6}
        for name in ["category"] * bool(self.n_levels) + ["count"] * bool(self.n_counts):
            given |= {f"{name}_pooling_{word}": value for word, value in priors.items()}
        if self.n_levels:
            given["category_concentration"] = np.linspace(1.4, 2.9, sum(self.n_levels))
        if self.n_counts:
            given |= {"count_hyperrate": 0.7, "dispersion_shape": 0.8, "dispersion_rate": 1.3}
        return given

    def _gaussian_constants(self):
        steps = 1 + np.arange(self.r) / 2
        correlated = (0.5 + 0.5 * np.eye(self.r)) * np.outer(steps, steps)
        extra = (self.r - 1) / 2 * self.is_dense
        given = {
            "mean_variance": 2.5 * steps,
            "precision_shape": 1.7 + extra,
            "precision_hypershape": 1.3 + extra,
            "precision_hyperrate": self.natural(1.5 * correlated),
        }
        if self.covariance == "pooled":
            given = {
                "mean_variance": 2.5 * steps,
                "variation_shape": [2.0, 2.5, 1.5],
                "variation_rate": [7.0, 6.0, 4.0],
                "pooled_precision_shape": 1.4,
                "pooled_precision_rate": 0.6 * steps,
            }
        if self.tails == "student":
            given |= {"degrees_shape": 1.3, "degrees_rate": 0.45}
        if not (self.shrinkage or self.n_subcomponents):
            return given | {"mean_centre": 3 - 4 * steps}
        return given | {
            "shrinkage_shape": 0.5 * steps,
            "shrinkage_rate": 0.7 / steps,
            "centre_mean": 3 - 4 * steps,
            "centre_covariance": 3 * correlated if self.n_subcomponents else 3 * steps,
        }

    @property
    def layout(self):
        levels = {f"c{j}": tuple(range(n)) for j, n in enumerate(self.n_levels)}
        details = (*self.recordings, *[0.0] * self.r)
        continuous = {f"x{j}": details[j] for j in range(self.r)}
        columns = {"continuous": continuous, "categorical": levels}
        schema = Schema.build(columns | {"counts": {f"n{j}": None for j in range(self.n_counts)}})
        options = {"covariance": self.covariance, "tails": self.tails}
        options |= {"pooled_categories": self.pools, "overdispersed": self.pools}
        families = families_of(schema, blurred="blur" in self.fixed, **options)
        return Layout(families, self.max_clusters, self.n_subcomponents, self.dynamic)

    def problem(self, rows, **options):
        given = self.given | ({"resolution": np.array(self.resolution)} if self.resolution else {})
        free = self.free - set(self.held)
        return Problem(np.asarray(rows, float), self.layout, given, free, **options)

    def whole(self, natural):
        """(..., r, r) matrices from the structure's own shape."""
        if self.covariance == "spherical":
            return natural[..., None, None] * np.eye(self.r)
        return natural[..., None] * np.eye(self.r) if self.covariance == "diagonal" else natural

    def natural(self, whole):
        if self.covariance == "spherical":
            return whole[..., 0, 0]
        return np.einsum("...ii->...i", whole) if self.covariance == "diagonal" else whole


def concentration_distribution(a, b, c, d):
    """x^(a-1) exp(-b x) (1 + x/d)^-c, for the two cases that have a name."""
    return stats.betaprime(a, c - a, scale=d) if c else stats.gamma(a, scale=1 / b)


def draw_log_dirichlet(rng, parameters):
    """A parameter of zero gives a weight of zero."""
    logs = stats.loggamma.rvs(np.where(parameters > 0, parameters, 1), random_state=rng)
    return special.log_softmax(np.where(parameters > 0, logs, -np.inf), axis=-1)


def draw_precisions(story, rng, shape, rates):
    """W(shape, rate) for a stack of whole rates."""
    if not story.is_dense:
        return story.whole(rng.gamma(shape, 1 / story.natural(rates)))
    count = rates.size // story.r**2
    standard = stats.wishart.rvs(2 * shape, np.eye(story.r), size=count, random_state=rng)
    factors = np.linalg.cholesky(np.linalg.inv(2 * rates))
    return factors @ standard.reshape(rates.shape) @ factors.mT


def wishart_shape(story, variation):
    return (story.r + 1 + 1 / variation) / 2


def _draw_about(story, rng, variations, centres):
    """Wishart matrices with the means `centres`. SciPy takes one shape at a time."""
    degrees, r = 2 * wishart_shape(story, variations)[..., None], story.r
    squares = rng.chisquare(np.broadcast_to(degrees - np.arange(r), centres.shape[:-1]))
    bartlett = np.tril(rng.normal(size=centres.shape), -1) + np.sqrt(squares)[..., None] * np.eye(r)
    roots = np.linalg.cholesky(centres) @ bartlett
    return roots @ roots.mT / degrees[..., None]


def _draw_pooled(story, rng, slots):
    given, r, n, drawn = story.given, story.r, slots[0], {}

    def settle(role, value):
        drawn[role] = np.broadcast_to(given.get(role, value), value.shape)
        return drawn[role]

    def gamma(name, size):
        return rng.gamma(given[f"{name}_shape"], 1 / given[f"{name}_rate"], (n, size))

    shape, volume, correlation = settle("variations", gamma("variation", 3)).T
    diagonal = np.eye(r) * settle("pooled_precisions", gamma("pooled_precision", r))[:, None]
    middle = np.linalg.inv(_draw_about(story, rng, correlation, diagonal))
    pooled = settle("pooled_covariance", _draw_about(story, rng, correlation, middle))
    volumes = settle("volumes", rng.gamma(1 / volume[:, None], volume[:, None], slots))
    centres = np.linalg.inv(pooled)[:, None] / volumes[..., None, None]
    return drawn | {"precisions": _draw_about(story, rng, shape[:, None], centres)}


def draw_parameters(story, rng, n):
    """The free roles, in the shapes of docs/architecture.md."""
    values, free, k = dict(story.given), story.free, story.max_clusters
    if "concentration" in free:
        prior = concentration_distribution(*values["concentration_prior"])
        values["concentration"] = prior.rvs(n, random_state=rng)
    if "n_components" in free:
        values["n_components"] = 1.0 + rng.choice(k, n, p=np.exp(values["component_log_prior"]))
    in_use = np.broadcast_to(values.get("n_components", k), n)
    each = values["concentration"] / (in_use if story.dynamic else np.ones(n))
    drawn = {
        "log_weights": draw_log_dirichlet(rng, each[:, None] * (np.arange(k) < in_use[:, None]))
    }
    slots = (n, k, story.n_subcomponents) if story.n_subcomponents else (n, k)
    if story.n_subcomponents:
        parameters = np.full(slots, values["subconcentration"])
        drawn["log_subweights"] = draw_log_dirichlet(rng, parameters)
    if story.pools:
        drawn |= _draw_pooled_discrete(story, rng, slots)
    if story.n_levels and not story.pools:
        columns = np.split(values["category_concentration"], np.cumsum(story.n_levels)[:-1])
        drawn["probabilities"] = np.concatenate([rng.dirichlet(c, slots) for c in columns], -1)
    if story.n_counts and not story.pools:
        size = (n, 1, story.n_counts)
        rate = rng.gamma(values["count_hypershape"], 1 / values["count_hyperrate"], size)
        drawn["count_rate"], rate = rate[:, 0], values.get("count_rate", rate)
        drawn["rates"] = rng.gamma(values["count_shape"], 1 / rate, (*slots, story.n_counts))
    if story.r:
        drawn |= _draw_gaussians(story, rng, slots)
    if "degrees_of_freedom" in free:
        excess = rng.gamma(values["degrees_shape"], 1 / values["degrees_rate"], n)
        drawn["degrees_of_freedom"] = 2 + excess
    return {role: (values | drawn)[role] for role in sorted(free)}


def _draw_pooled_discrete(story, rng, slots):
    given, n, drawn = story.given, slots[0], {}

    def gamma(role, a, b, *size):
        a, b = given[a], (given | drawn)[b]
        drawn[role] = rng.gamma(a, 1 / (b[:, None] if b.shape == (n,) else b), (n, *size))
        return drawn[role]

    def prior_rows(name, n_columns):
        gamma(f"{name}_rate", f"{name}_hypershape", f"{name}_hyperrate")
        return np.expm1(np.minimum(gamma(name, f"{name}_shape", f"{name}_rate", n_columns), 16))

    if story.n_levels:
        rows = prior_rows("category_pooling", len(story.n_levels))
        columns = np.split(given["category_concentration"], np.cumsum(story.n_levels)[:-1])
        common = [rng.dirichlet(c, n) for c in columns]
        alphas = [(rows[:, [j]] * m)[:, None].repeat(slots[1], 1) for j, m in enumerate(common)]
        logs = np.concatenate([draw_log_dirichlet(rng, each) for each in alphas], -1)
        drawn["probabilities"] = np.maximum(np.exp(logs), np.finfo(float).tiny)
        drawn["common_probabilities"] = np.concatenate(common, -1)
    if story.n_counts:
        rows = prior_rows("count_pooling", story.n_counts)[:, None]
        m = gamma("common_rates", "count_hypershape", "count_hyperrate", story.n_counts)[:, None]
        r = 1 / (gamma("dispersions", "dispersion_shape", "dispersion_rate", story.n_counts) + 1e-8)
        a, b, size = rows * m, rows * r[:, None] + 1, (*slots, story.n_counts)
        odds = stats.betaprime.rvs(a, b, size=size, random_state=rng)
        drawn["rates"] = np.maximum(r[:, None] * odds, 1e-300)
    return drawn


def _draw_gaussians(story, rng, slots):
    given, r, groups, drawn = story.given, story.r, slots[:-1], {}
    if "shrinkage" in story.free:
        scale = 1 / given["shrinkage_rate"]
        drawn["shrinkage"] = rng.gamma(given["shrinkage_shape"], scale, (*groups, r))
    if "mean_centre" in story.free:
        spread = given["centre_covariance"]
        spread = spread if spread.ndim == 2 else np.diag(spread)
        drawn["mean_centre"] = rng.multivariate_normal(given["centre_mean"], spread, groups)
    values = given | drawn
    spreads = np.sqrt(values.get("shrinkage", 1) * given["mean_variance"])
    centres = values["mean_centre"]
    drawn["means"] = rng.normal(centres[..., None, :], spreads[..., None, :], (*slots, r))
    if story.covariance == "pooled":
        return drawn | _draw_pooled(story, rng, slots)
    hyperrate = np.broadcast_to(story.whole(given["precision_hyperrate"]), (*groups, r, r))
    rates = draw_precisions(story, rng, given["precision_hypershape"], hyperrate)
    drawn["precision_rate"] = story.natural(rates)
    if "precision_rate" in given:
        rates = np.broadcast_to(story.whole(given["precision_rate"]), rates.shape)
    rates = rates + np.eye(r) * given.get("precision_floor", 0)
    if story.covariance != "tied":
        rates = np.broadcast_to(rates[..., None, :, :], (*slots, r, r))
    precisions = draw_precisions(story, rng, given["precision_shape"], rates)
    return drawn | {"precisions": story.natural(precisions)}


def by_slot(story, parameters):
    """Every role of the model, free or fixed, as (replicate, flat slot, ...)."""
    n, k, members = len(next(iter(parameters.values()))), story.max_clusters, story.n_subcomponents
    values = {role: np.broadcast_to(v, (n, *v.shape)) for role, v in story.given.items()}
    values |= parameters
    shared = {"mean_centre", "shrinkage", "precision_rate", "count_rate", "degrees_of_freedom"}
    shared |= POOLED_ROLES - {"volumes"} | SHARED_BY_POOLING
    shared |= {"precisions"} if story.covariance == "tied" else set()
    own = {"log_subweights", "means", "precisions", "volumes", "probabilities", "rates"} - shared
    result = {}
    for role in (shared | own | {"log_weights"}) & values.keys():
        value = story.whole(values[role]) if role in MATRIX_ROLES else values[role]
        if not members:
            result[role] = np.repeat(value[:, None], k, axis=1) if role in shared else value
        elif role in own:
            result[role] = value.reshape(n, k * members, *value.shape[3:])
        else:
            result[role] = np.repeat(value, members, axis=1)
    return result


def draw_rows(story, rng, parameters):
    """Each row's slot and exact values, before any is rounded or lost."""
    slots = by_slot(story, parameters)
    log_weights = slots["log_weights"] + slots.get("log_subweights", 0)
    n, n_slots = log_weights.shape
    labels = np.argmax(log_weights[:, None] + rng.gumbel(size=(n, story.n_rows, n_slots)), axis=-1)
    own = {role: values[np.arange(n)[:, None], labels] for role, values in slots.items()}
    columns = []
    if story.r:
        factors = np.linalg.cholesky(np.linalg.inv(own["precisions"]))
        noise = rng.normal(size=(n, story.n_rows, story.r, 1))
        if story.tails == "student":
            nu = own["degrees_of_freedom"]
            noise *= np.sqrt(nu / rng.chisquare(nu))[..., None, None]
        columns.append(own["means"] + (factors @ noise)[..., 0])
    if story.n_levels:
        noisy = np.log(own["probabilities"]) + rng.gumbel(size=own["probabilities"].shape)
        for column in np.split(noisy, np.cumsum(story.n_levels)[:-1], axis=-1):
            columns.append(column.argmax(axis=-1, keepdims=True))
    if story.n_counts and story.pools:
        r = 1 / (own["dispersions"] + 1e-8)
        columns.append(rng.negative_binomial(r, r / (r + own["rates"])))
    elif story.n_counts:
        columns.append(rng.poisson(own["rates"]))
    return labels, np.concatenate(columns, axis=-1).astype(float)


def intervals(story, recorded):
    """Between which ends each continuous cell's value lies, up to whole turns of an angle."""
    cells = recorded[..., : story.r]
    half = np.divide(story.resolution or 0, 2)
    lows, highs = cells - half, cells + half
    for j, how in enumerate(story.recordings):
        lows[..., j][cells[..., j] == how.lower] = -np.inf
        highs[..., j][cells[..., j] == how.upper] = np.inf
        for level, ends in zip(how.levels, pairwise((-np.inf, *how.cuts, np.inf)), strict=False):
            lows[..., j][cells[..., j] == level], highs[..., j][cells[..., j] == level] = ends
    return np.where(np.isnan(cells), -np.inf, lows), np.where(np.isnan(cells), np.inf, highs)


def record(story, rng, rows):
    """What an observer writes down. The same cells are missing in every replicate."""
    recorded = rows.copy()
    for j, step in enumerate(story.resolution or ()):
        if step:
            recorded[..., j] = step * np.round(rows[..., j] / step)
    for j, how in enumerate(story.recordings):
        cells = recorded[..., j]
        if how.levels:
            cells[:] = np.array(how.levels)[(cells[..., None] > how.cuts).sum(axis=-1)]
        cells[:] = cells % how.period if how.period else cells.clip(*how.limits)
    lost = rng.permutation(rows[0].size).reshape(rows[0].shape) < story.missing * rows[0].size
    lost[-1] |= story.missing > 0
    recorded[:, lost] = np.nan
    return recorded
