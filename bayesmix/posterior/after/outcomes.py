"""The mean of an outside variable in each cluster.

E(z | y) = sum_k P(k | y) mean_k whatever the outcome's distribution, so the means are the slopes
of a regression on the memberships. A likelihood for z would be biased where its shape is wrong.
"""

from typing import Any

import numpy as np
import pandas as pd

from bayesmix.data.table import Table
from bayesmix.posterior.after import estimates, outside
from bayesmix.posterior.after.evidence import Counts, Evidence, FirstStep, between_draws
from bayesmix.posterior.after.logit import Logit, fit_logit
from bayesmix.support.arrays import Booleans, Floats
from bayesmix.support.wording import joined

# In rows: what a cluster needs for a mean, and for a spread.
_FOR_A_MEAN, _FOR_A_SPREAD = 0.5, 1.5


def outcome_means(
    first: FirstStep,
    table: Table,
    counts: Counts,
    outcome: Any,
    differences: bool,
    probability: float,
) -> pd.DataFrame:
    n_clusters = first.clusters.n_clusters
    if differences and n_clusters == 1:
        raise ValueError("There is one cluster, so there are no differences.")
    (variable,), rows, counts, notes = outside.match(
        outcome, table, counts, "outcome", outside.read
    )
    values, is_yes_no = variable.values, bool(np.isin(variable.values, (0, 1)).all())
    quantity = _quantity(variable, is_yes_no)
    # The shares are fitted afresh, since some clusters may lack the outcome more often.
    model = fit_logit(Evidence.of(first, table, rows, counts))
    sizes = _sizes(model.membership, counts)
    present = model.membership @ counts.copies >= min(_FOR_A_MEAN, 1 / n_clusters)
    means, covariance, influences = _regress(model, present, values)
    contrasts = (
        np.eye(n_clusters)[1:] - np.eye(n_clusters)[0] if differences else np.eye(n_clusters)
    )
    if is_yes_no:
        found = estimates.of_shares(means, np.diag(covariance), sizes, probability)
        if differences:
            found = estimates.less_first(found, covariance[0, 1:] / (found.sd[0] * found.sd[1:]))
    else:
        variances = np.einsum("ij,ij->i", contrasts @ covariance, contrasts).clip(0)
        most = np.where(contrasts, sizes - 1, np.inf).min(axis=1).clip(1)
        degrees = np.minimum(_degrees(contrasts @ influences, variances, counts), most)
        found = estimates.symmetric(contrasts @ means, variances, probability, degrees)

    has_spread = present & (is_yes_no | (sizes >= _FOR_A_SPREAD))
    for column, known in zip(found, (present, *[has_spread] * 3), strict=True):
        column[(contrasts != 0) @ ~known] = np.nan
    if few := joined(map(str, np.flatnonzero(~has_spread))):
        notes.append(f"Too few rows of cluster {few} have {variable.name!r} for an interval.")
    about = estimates.About(
        f"{variable.name} in each cluster",
        quantity + ", less that in cluster 0" * differences,
        first.names,
        probability,
        round(counts.copies.sum()),
        differences,
        outside.announced(notes),
    )
    return found.table(estimates.cluster_index(n_clusters, int(differences)), about)


def _quantity(variable: outside.Outside, is_yes_no: bool) -> str:
    """Of two levels, the later one is yes."""
    name, levels = variable.name, variable.levels
    if levels is None:
        return f"share with {name}=yes" if is_yes_no else f"mean of {name}"
    if len(levels) != 2:
        raise ValueError(
            f"The outcome {name!r} must be numbers or have two levels, but it has "
            f"{joined(map(repr, levels))}. Compare it with one level, as in outcome == "
            f"{levels.tolist()[0]!r}, or use proportions(by=outcome)."
        )
    return f"share with {name}={levels[1]}"


def _sizes(membership: Floats, counts: Counts) -> Floats:
    """Each cluster's effective number of rows."""
    squares = membership @ (counts.weights * counts.scales)
    return np.maximum((membership @ counts.weights) ** 2 / np.maximum(squares, 1e-300), 1e-9)


def _regress(model: Logit, present: Booleans, values: Floats) -> tuple[Floats, Floats, Floats]:
    """The means, their covariance, and one copy of each row's influence on them."""
    evidence, membership = model.evidence, model.membership
    counts, origin = evidence.counts, np.median(values)
    inverse = np.zeros((len(present), len(present)))
    products = (membership[present] * counts.weights) @ membership[present].T
    inverse[np.ix_(present, present)] = np.linalg.inv(products)
    solver = inverse @ membership
    means = solver @ (counts.weights * (values - origin))
    fitted = means @ membership
    leverages = np.einsum("kn,kn->n", solver, membership) * counts.scales
    residuals = (values - origin - fitted) / np.sqrt(np.maximum(1 - leverages, 1e-6))
    influences = solver * (counts.scales * residuals)

    # The means move against the fitted values, which move with the shares and with the draws.
    by_shares = -(solver * counts.weights) @ (membership * (means[:, None] - fitted))[1:].T
    by_rows = -solver[:, evidence.followed] * evidence.followed_weights
    shifts = np.array([by_rows @ (means @ each) for each in model.drawn_memberships()])
    covariance = (influences * counts.copies) @ influences.T
    covariance += by_shares @ model.own_covariance @ by_shares.T
    covariance += between_draws(shifts + model.shifts @ by_shares.T)
    return origin + means, covariance, influences


def _degrees(influences: Floats, variances: Floats, counts: Counts) -> Floats:
    """About the number of rows for a normal outcome, and fewer if a few rows set the variance."""
    shares = np.square(influences) / np.maximum(variances, 1e-300)[:, None]
    return 3 / np.maximum(np.square(shares) @ counts.copies, 1e-9)
