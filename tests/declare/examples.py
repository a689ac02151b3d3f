"""A small instance of every model, and its joint density written with SciPy alone."""

from functools import partial

import numpy as np
import pandas as pd
import pymc as pm
from scipy import stats
from scipy.special import logsumexp

from bayesmix.model.declare.constructors import (
    mixture_of_finite_mixtures,
    mixture_of_mixtures,
    sparse_mixture,
)
from bayesmix.model.declare.evaluation import INTERPRETED, constant_value

K = 3
MIXED = {"categorical": ["colour", "size"], "counts": ["visits"]}


def frame(columns="xyz", missing=False, n_rows=12):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(n_rows, 3)) * [1, 3, 0.5] + [0, 5, -2], columns=[*"xyz"])
    table["colour"] = rng.permutation(np.arange(n_rows) % 3)
    table["size"] = rng.permutation(np.arange(n_rows) % 2)
    table["visits"] = rng.poisson(3, n_rows)
    table = table[list(columns)].astype(float)
    if missing:
        table = table.mask(rng.random(table.shape) < 0.2)
        table.iloc[4] = np.nan
    return table


def _sparse(data, **options):
    return sparse_mixture(data, max_clusters=K, **options)


EVERYTHING = [*"xyz", "colour", "size", "visits"]
ROUGH = {"resolution": [0.5, 0, 0.2], "weights": np.arange(12) % 3 + 1}
FLOOR = {"precision_floor": 0.05}
MODELS = {
    "full": lambda: _sparse(frame(), **FLOOR),
    "shrinkage": lambda: _sparse(frame(), shrinkage=True, concentration=0.3),
    "one variable": lambda: _sparse(frame("x"), concentration=pm.Gamma.dist(2, 3)),
    "as many rows as variables": lambda: _sparse(frame(n_rows=3)),
    **{
        f"{name}, rough": lambda name=name: _sparse(
            frame(missing=True), covariance=name, **ROUGH, **FLOOR
        )
        for name in ("full", "tied", "diagonal", "spherical")
    },
    "mixed": lambda: _sparse(frame(EVERYTHING, missing=True), category_concentration=2, **MIXED),
    "pooled Student": lambda: _sparse(
        frame(missing=True), covariance="pooled", tails="student", blur=[0.3, 0.5, 0.1], **ROUGH
    ),
    "tied, blur": lambda: _sparse(frame(missing=True), covariance="tied", blur=True),
    "discrete": lambda: _sparse(frame(EVERYTHING[3:]), **MIXED),
    "discrete, pooled": lambda: _sparse(
        frame(EVERYTHING[3:], missing=True), pooled_categories=True, overdispersed=True, **MIXED
    ),
    "nested": lambda: mixture_of_mixtures(
        frame(), max_clusters=K, subcomponents=2, concentration=0.3
    ),
    "nested, rough": lambda: mixture_of_mixtures(
        frame(missing=True), max_clusters=K, subcomponents=3, concentration=0.3, **ROUGH
    ),
    "dynamic": lambda: mixture_of_finite_mixtures(frame(), max_clusters=4),
    "static": lambda: mixture_of_finite_mixtures(
        frame(), max_clusters=4, dynamic=False, n_components=pm.Poisson.dist(2)
    ),
}


def layout_of(model):
    return model["y"].owner.op.layout


def n_columns(layout, kind):
    return len(layout.family(kind).columns) if layout.family(kind) else 0


def level_slices(layout):
    return layout.family("categorical").level_slices if layout.family("categorical") else []


def constants(model):
    return {variable.name: constant_value(variable) for variable in model.data_vars}


def random_point(model, rng):
    """Any point of the support, made without the model's own random draws."""
    layout, point = layout_of(model), {}
    n_used = rng.integers(2, layout.max_clusters) if "n_components" in model else None
    for variable in model.free_RVs:
        name, shape = variable.name, layout.shape(variable.name)
        if name == "n_components":
            value = n_used
        elif name.startswith("log_"):
            value = np.full(shape, -np.inf)
            n = n_used or shape[-1]
            value[..., :n] = np.log(rng.dirichlet(np.full(n, 2), size=shape[:-1]))
        elif name.endswith("probabilities"):
            n_levels = layout.family("categorical").n_levels
            value = np.hstack([rng.dirichlet(np.ones(n), shape[:-1]) for n in n_levels])
        elif layout.is_matrix(name):
            root = rng.normal(size=(*shape[:-1], 8))
            value = root @ root.swapaxes(-1, -2) / 8
        else:
            value = rng.normal(size=shape) if "mean" in name else rng.gamma(3, 0.3, size=shape)
        point[name] = np.asarray(value + 2 * (name == "degrees_of_freedom"))
    return point


def model_terms(model):
    """A function from a point to each variable's logp, as PyMC computes it."""
    names = [variable.name for variable in model.basic_RVs]
    function = model.compile_fn(
        model.logp(model.basic_RVs, sum=False),
        inputs=model.value_vars,
        on_unused_input="ignore",
        mode=INTERPRETED,
    )

    def evaluate(point):
        with np.errstate(divide="ignore", invalid="ignore"):
            return dict(zip(names, function(point), strict=True))

    return evaluate


def wishart_logpdf(x, c, rate, layout):
    if not layout.family("continuous").structure.dense:
        return stats.gamma.logpdf(x, c, scale=1 / rate).sum()
    r = n_columns(layout, "continuous")
    rates = np.broadcast_to(rate, x.shape).reshape(-1, r, r)
    return sum(
        stats.wishart.logpdf(matrix, 2 * c, np.linalg.inv(2 * rate))
        for matrix, rate in zip(x.reshape(-1, r, r), rates, strict=True)
    )


def log_dirichlet_logpdf(x, alpha):
    x = x[np.isfinite(x)]
    return stats.dirichlet.logpdf(np.exp(x), np.broadcast_to(alpha, x.shape)) + x.sum()


def full_rate(v, layout):
    floor = (
        np.diag(v["precision_floor"])
        if layout.family("continuous").structure.dense
        else v["precision_floor"]
    )
    rate = v["precision_rate"] + floor
    return rate[:, None] if layout.nested else rate


def covariances(v, layout):
    """One (r, r) matrix per flat component, widened by the rounding."""
    r, precisions = n_columns(layout, "continuous"), v["precisions"]
    n = layout.max_clusters * (layout.n_subcomponents or 1)
    if layout.family("continuous").structure.dense:
        matrices = np.broadcast_to(np.linalg.inv(precisions).reshape(-1, r, r), (n, r, r))
    else:
        matrices = np.eye(r) / precisions.reshape(n, 1, -1)
    return matrices + np.diag(v["resolution"] ** 2 / 12)


def continuous_logpdf(v, layout, k, row, seen):
    """Blur adds tr(Q D) to the squared distance, even that of a row with no cells."""
    r, nu, blurring = n_columns(layout, "continuous"), v.get("degrees_of_freedom"), 0.0
    if "blur" in v:
        precisions = np.broadcast_to(v["precisions"], (layout.max_clusters, r, r))
        blurring = np.diag(precisions[k]) @ v["blur"] ** 2
    offsets = (row[:r] - v["means"].reshape(-1, r)[k])[seen]
    scale = covariances(v, layout)[k][np.ix_(seen, seen)]
    if nu is None:
        plain = stats.multivariate_normal.logpdf(offsets, cov=scale) if len(seen) else 0.0
        return plain - blurring / 2
    plain = stats.multivariate_t.logpdf(offsets, 0 * offsets, scale, nu) if len(seen) else 0.0
    distance = offsets @ np.linalg.solve(scale, offsets)
    return plain - (nu + len(seen)) / 2 * np.log1p(blurring / (nu + distance))


def scores(v, layout):
    """log weight + log density, over (rows, flat components)."""
    r, log_weights = n_columns(layout, "continuous"), v["log_weights"]
    if layout.nested:
        log_weights = (log_weights[:, None] + v["log_subweights"]).ravel()
    result = np.tile(log_weights, (len(v["data"]), 1))
    for i, k in np.ndindex(result.shape):
        row = v["data"][i]
        (seen,) = np.nonzero(~np.isnan(row[:r]))
        if r:
            result[i, k] += continuous_logpdf(v, layout, k, row, seen)
        for code, levels in zip(row[r:], level_slices(layout), strict=False):
            result[i, k] += (
                0 if np.isnan(code) else np.log(v["probabilities"][k, levels][int(code)])
            )
        if n := n_columns(layout, "counts"):
            result[i, k] += np.nansum(count_distribution(v, k).logpmf(row[-n:]))
    return result


def count_distribution(v, k):
    if "dispersions" not in v:
        return stats.poisson(v["rates"][k])
    r = 1 / (v["dispersions"] + 1e-8)
    return stats.nbinom(r, r / (r + v["rates"][k]))


def pooled_rates(v):
    rows, r = np.expm1(v["count_pooling"]), 1 / (v["dispersions"] + 1e-8)
    return stats.betaprime(rows * v["common_rates"], rows * r + 1, scale=r)


def dirichlets_logpdf(values, alphas, layout):
    alphas = np.broadcast_to(alphas, values.shape[-1:])
    return sum(
        stats.dirichlet.logpdf(p[at], alphas[at])
        for p in np.atleast_2d(values)
        for at in level_slices(layout)
    )


def scipy_terms(v, layout):
    """Functions that give each role's log density at the values `v`."""
    n = v.get("n_components", 1)
    variance = v.get("mean_variance", 1) * v.get("shrinkage", np.ones(layout.shape("shrinkage")))

    def concentration():
        a, b, c, d = v["concentration_prior"]
        if c:
            return stats.f.logpdf(v["concentration"], 2 * a, 2 * (c - a), scale=d * a / (c - a))
        return stats.gamma.logpdf(v["concentration"], a, scale=1 / b)

    def gamma(role, a, b):
        return stats.gamma.logpdf(v[role], v[a], scale=1 / v[b]).sum()

    def centre():
        covariance = v["centre_covariance"]
        return stats.multivariate_normal.logpdf(
            v["mean_centre"], v["centre_mean"], covariance
        ).sum()

    def about(x, variation, mean):
        nu = len(mean) + 1 + 1 / v["variations"][variation]
        return stats.wishart.logpdf(x, nu, mean / nu)

    def pooled_covariance():
        """p(Psi | H) p(H) / p(H | Psi), at one H."""
        psi, middle = v["pooled_covariance"], np.diag(v["pooled_precisions"])
        nu, centre = len(psi) + 1 + 1 / v["variations"][2], np.linalg.inv(middle)
        given_psi = stats.wishart.logpdf(middle, 2 * nu, np.linalg.inv(psi + centre) / nu)
        return about(psi, 2, centre) + about(middle, 2, middle) - given_psi

    def precisions():
        if "volumes" not in v:
            return wishart_logpdf(
                v["precisions"], v["precision_shape"], full_rate(v, layout), layout
            )
        means = np.linalg.inv(v["volumes"][:, None, None] * v["pooled_covariance"])
        return sum(about(x, 0, mean) for x, mean in zip(v["precisions"], means, strict=True))

    def probabilities():
        alphas = v["category_concentration"]
        if "category_pooling" in v:
            rows = np.expm1(v["category_pooling"]).repeat(layout.family("categorical").n_levels)
            alphas = rows * v["common_probabilities"]
        return dirichlets_logpdf(v["probabilities"], alphas, layout)

    return {
        "concentration": concentration,
        "n_components": lambda: v["component_log_prior"][n - 1],
        "log_weights": lambda: log_dirichlet_logpdf(
            v["log_weights"], v["concentration"] / (n if layout.dynamic else 1)
        ),
        "log_subweights": lambda: sum(
            log_dirichlet_logpdf(x, v["subconcentration"]) for x in v["log_subweights"]
        ),
        "means": lambda: stats.norm.logpdf(
            v["means"], v["mean_centre"][..., None, :], np.sqrt(variance)[..., None, :]
        ).sum(),
        "mean_centre": centre,
        "shrinkage": lambda: gamma("shrinkage", "shrinkage_shape", "shrinkage_rate"),
        "precisions": precisions,
        "volumes": lambda: stats.gamma.logpdf(
            v["volumes"], 1 / v["variations"][1], scale=v["variations"][1]
        ).sum(),
        "pooled_covariance": pooled_covariance,
        "pooled_precisions": lambda: gamma(
            "pooled_precisions", "pooled_precision_shape", "pooled_precision_rate"
        ),
        "variations": lambda: gamma("variations", "variation_shape", "variation_rate"),
        "degrees_of_freedom": lambda: stats.gamma.logpdf(
            v["degrees_of_freedom"], v["degrees_shape"], 2, 1 / v["degrees_rate"]
        ),
        "precision_rate": lambda: wishart_logpdf(
            v["precision_rate"], v["precision_hypershape"], v["precision_hyperrate"], layout
        ),
        "probabilities": probabilities,
        "common_probabilities": lambda: dirichlets_logpdf(
            v["common_probabilities"], v["category_concentration"], layout
        ),
        **{
            name + own: partial(gamma, name + own, f"{name}_{above}shape", f"{name}_{above}rate")
            for name in ("category_pooling", "count_pooling")
            for own, above in (("", ""), ("_rate", "hyper"))
        },
        "rates": lambda: (
            pooled_rates(v).logpdf(v["rates"]).sum()
            if "dispersions" in v
            else gamma("rates", "count_shape", "count_rate")
        ),
        "common_rates": lambda: gamma("common_rates", "count_hypershape", "count_hyperrate"),
        "dispersions": lambda: gamma("dispersions", "dispersion_shape", "dispersion_rate"),
        "count_rate": lambda: gamma("count_rate", "count_hypershape", "count_hyperrate"),
        "y": lambda: logsumexp(scores(v, layout), axis=1) * v.get("row_weights", 1),
    }
