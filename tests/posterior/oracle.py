"""Densities from SciPy, one draw and one row at a time."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import stats

from bayesmix.families.manifest import DIMENSION, Manifest
from bayesmix.support.arviz_api import uses_datatree
from tests.posterior.synthetic import blobs, groups_of


def mixed_groups(structure="full", weights=None, draws=15, nested=False):
    """A small run with every kind of column, a rounded one, and missing cells."""
    rng = np.random.default_rng(3)
    data, labels = blobs((30, 20), r=3, gap=3.0)
    data["x0"] += 0.8 * data["x1"]
    data["x1"] = np.round(data["x1"])
    data["kind"] = np.where(rng.random(50) < 0.2 + 0.6 * labels, "a", rng.choice(["b", "c"], 50))
    data["visits"] = rng.poisson(1 + 4 * labels)
    data = data.mask(pd.DataFrame(rng.random(data.shape) < 0.12, columns=data.columns))
    data.iloc[7] = np.nan
    options = {"categorical": ["kind"], "counts": ["visits"], "weights": weights}
    groups = groups_of(data, labels, structure, draws=draws, slots=3, **options)
    return data, with_members(groups) if nested else groups


def with_members(groups):
    """Make each component two subcomponents, which change places from draw to draw."""
    rng, posterior = np.random.default_rng(4), groups["posterior"]
    dims = ("chain", "draw", "component", "subcomponent")
    flip = rng.random((*posterior["weights"].shape, 1)) < 0.5
    subweights, offsets = np.where(flip, [0.3, 0.7], [0.7, 0.3]), np.where(flip, [7, -3], [-3, 7])
    posterior["subweights"] = (dims, subweights)
    posterior["log_subweights"] = (dims, np.log(subweights))
    means = posterior["means"].values[:, :, :, None] + 0.2 * offsets[..., None]
    precisions = posterior["precisions"].values[:, :, :, None] / subweights[..., None, None]
    posterior["means"] = ((*dims, "feature"), means)
    posterior["precisions"] = ((*dims, "feature", "feature_bis"), precisions)
    flat = Manifest.from_json(groups["constant_data"][DIMENSION].item())
    added = ("subweights", "log_subweights")
    nested = Manifest(
        replace(flat.layout, n_subcomponents=2),
        flat.names | {role: role for role in added},
        flat.component_axes | {role: [0] for role in added},
    )
    ((_, _, text),) = nested.pack().values()
    groups["constant_data"] = groups["constant_data"].assign_coords(text)
    return groups


def members(draw, k, schema):
    """The weight, mean and covariance of each Gaussian in component k."""
    component, r = draw.isel(component=k), len(schema.continuous)
    parts = [component]
    if "subcomponent" in draw.dims:
        parts = [component.isel(subcomponent=m) for m in range(draw.sizes["subcomponent"])]
    for part in parts:
        precision = part["precisions"].values
        covariance = np.linalg.inv(precision if precision.ndim == 2 else np.eye(r) * precision)
        covariance += np.diag(np.square(schema.resolution) / 12)
        yield float(part.get("subweights", 1.0)), part["means"].values, covariance


def joint(posterior, table):
    """Weight times density over (draw, row, component), and E[continuous cells | row, that]."""
    r, values = len(table.schema.continuous), table.values
    draws = posterior.stack(sample=("chain", "draw"))
    shape = (draws.sizes["sample"], len(values), draws.sizes["component"])
    mass, expected = np.zeros(shape), np.zeros((*shape, r))
    seen = ~np.isnan(values)
    for d in range(shape[0]):
        draw = draws.isel(sample=d)
        for k in range(shape[2]):
            for weight, mean, covariance in members(draw, k, table.schema):
                for pattern in np.unique(seen[:, :r], axis=0):
                    rows = (seen[:, :r] == pattern).all(axis=1)
                    offsets = values[rows, :r][:, pattern] - mean[pattern]
                    inner = covariance[np.ix_(pattern, pattern)]
                    density = np.full(rows.sum(), weight)
                    if pattern.any():
                        density *= stats.multivariate_normal(cov=inner).pdf(offsets)
                    mass[d, rows, k] += density
                    given = mean + offsets @ np.linalg.solve(inner, covariance[pattern])
                    expected[d, rows, k] += density[:, None] * given
            expected[d, :, k] /= mass[d, :, k, None] + 1e-300
            codes = np.nan_to_num(values[:, r]).astype(int)
            mass[d, :, k] *= np.where(seen[:, r], draw["probabilities"].values[k, codes], 1)
            counts = stats.poisson.pmf(values[:, r + 1], draw["rates"].values[k, 0])
            mass[d, :, k] *= np.where(seen[:, r + 1], counts, 1) * draw["weights"].values[k]
    return mass, expected


def loo_field(result, name):
    """A field of either stack's LOO result, by its name in ArviZ 1, such as `elpd` or `elpd_i`."""
    older = {"elpd": "elpd_loo", "p": "p_loo", "elpd_i": "loo_i"}
    return result[name if uses_datatree() else older.get(name, name)]
