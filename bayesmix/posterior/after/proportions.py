"""The clusters' shares: in the fitted rows, in parts of them, or in a new sample."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayesmix.data.frames import as_frame, find_columns, named_columns
from bayesmix.data.schema import Schema
from bayesmix.data.store import as_lazy
from bayesmix.data.table import Table
from bayesmix.data.weights import as_survey_weights, as_weights
from bayesmix.families.tables import conform
from bayesmix.posterior.after import outside
from bayesmix.posterior.after.estimates import About, Estimates, cluster_index, of_shares
from bayesmix.posterior.after.evidence import Counts, Evidence, FirstStep
from bayesmix.posterior.after.logit import fit_logit
from bayesmix.support.arrays import Floats
from bayesmix.support.limits import MAX_LEVELS

_TITLE, _QUANTITY = "The clusters' shares", "share of the rows"
_FEW_LEVELS = 20
_MOST_STEPS, _LONGEST_FALL, _LEAST_GAIN = 100, 0.8, 0.01


def as_fitted(first: FirstStep, table: Table, probability: float) -> pd.DataFrame:
    """The first step has estimated these already, but its spread knows no survey's design."""
    shares, counts = first.clusters.weights.mean(axis=0), Counts.of(table)
    variances = first.weights.var(axis=0)
    if table.survey_weights is not None:
        variances = _shares(_of_all(first, table, counts), probability).sd ** 2
    about = About(_TITLE, _QUANTITY, first.names, probability, table.total_weight)
    found = _intervals(shares, variances, counts.size, probability)
    return found.table(cluster_index(len(shares)), about)


def new_sample(
    data: Any, schema: Schema, by: Any, weights: Any, survey_weights: Any
) -> tuple[Table, Any]:
    """The rows with their weights, and `by` as values."""
    if as_lazy(data):
        raise TypeError("proportions needs new rows in memory. Pass data.sample(frac).compute().")
    table = conform(data, schema)
    table.require_all_rows("proportions", "Pass a sample of them.")

    def values_of(given: Any, argument: str) -> Any:
        if not isinstance(given, str):
            return given
        columns = named_columns(as_frame(data))
        return columns[find_columns(given, list(columns), argument)[0]]

    if weights is not None:
        table = replace(table, weights=as_weights(values_of(weights, "weights"), table.index))
    if survey_weights is not None:
        given = values_of(survey_weights, "survey_weights")
        table = replace(table, survey_weights=as_survey_weights(given, table.index))
    return table, values_of(by, "by")


def proportions(
    first: FirstStep, table: Table, counts: Counts, by: Any, probability: float
) -> pd.DataFrame:
    clusters = cluster_index(first.clusters.n_clusters)
    if by is None:
        evidence = _of_all(first, table, counts)
        n_rows = round(counts.copies.sum())
        about = About(f"{_TITLE} in the new rows", _QUANTITY, first.names, probability, n_rows)
        return _shares(evidence, probability).table(clusters, about)
    (variable,), rows, counts, notes = outside.match(by, table, counts, "by", outside.as_levels)
    levels, n_rows = pd.Index(variable.levels, name=variable.name), round(counts.copies.sum())
    if len(levels) > min(MAX_LEVELS, max(_FEW_LEVELS, n_rows / 2)):
        raise ValueError(
            f"by has {len(levels):,} levels in {n_rows:,} rows. Put a measurement in bins with "
            "pd.cut, or give it to membership_effects."
        )
    evidence = Evidence.of(first, table, rows, counts)
    ends = np.bincount(variable.values.astype(int)).cumsum()
    parts = np.split(variable.values.argsort(kind="stable"), ends[:-1])
    found = Estimates(*np.hstack([_shares(evidence.take(part), probability) for part in parts]))
    title = f"{_TITLE}, by {variable.name}"
    about = About(
        title, _QUANTITY, first.names, probability, n_rows, notes=outside.announced(notes)
    )
    levels = levels.rename("by") if levels.name == clusters.name else levels
    return found.table(pd.MultiIndex.from_product([levels, clusters]), about)


def _of_all(first: FirstStep, table: Table, counts: Counts) -> Evidence:
    rows = np.arange(len(table.values))
    return Evidence.of(first, table, rows, counts.take(rows))


def _shares(evidence: Evidence, probability: float) -> Estimates:
    model = fit_logit(evidence)
    shares = model.chances[:, 0]
    slopes = (np.diag(shares) - np.outer(shares, shares))[:, 1:]
    variances = np.diag(slopes @ model.own_covariance @ slopes.T)
    # A share that is held at 0 or 1 has no slope, so each draw is fitted in full.
    stack = np.concatenate([evidence.densities[None, :, evidence.followed], evidence.drawn])
    centre, *drawn = _modes(stack, evidence.followed_weights, shares)
    variances = variances + np.square(drawn - centre).mean(axis=0) * (1 + 1 / len(drawn))
    return _intervals(shares, variances, evidence.counts.size, probability)


def _modes(densities: Floats, weights: Floats, start: Floats) -> Floats:
    """The shares that `fit_logit` finds, for each draw of (draw, cluster, row) at once.

    They maximise sum_i w_i log(shares . f_i) + mean(log shares) - (sum_i w_i + 1) sum(shares),
    which is concave, and highest where they add up to 1. Newton's steps are relative changes.
    """
    n_draws, n_clusters, _ = densities.shape
    shares, total = np.tile(start, (n_draws, 1)), weights.sum() + 1
    moving = np.arange(n_draws)
    for _ in range(_MOST_STEPS):
        membership = densities[moving] * shares[moving, :, None]
        membership /= membership.sum(axis=1, keepdims=True)
        gradient = membership @ weights + 1 / n_clusters - total * shares[moving]
        curvature = (membership * weights) @ membership.swapaxes(1, 2)
        step = np.linalg.solve(curvature + np.eye(n_clusters) / n_clusters, gradient[..., None])
        step = step[..., 0]
        shares[moving] *= (
            1 + step * _LONGEST_FALL / np.maximum(-step.min(1), _LONGEST_FALL)[:, None]
        )
        if not len(moving := moving[(step * gradient).sum(axis=1) > _LEAST_GAIN]):
            break
    return shares / shares.sum(axis=1, keepdims=True)


def _intervals(shares: Floats, variances: Floats, size: float, probability: float) -> Estimates:
    if len(shares) == 1:
        return Estimates(shares, 0 * shares, shares, shares)
    # A survey that oversamples a cluster knows its share better than its effective size says.
    sizes = np.maximum(size, shares * (1 - shares) / np.where(variances > 0, variances, np.inf))
    return of_shares(shares, variances, sizes, probability)
