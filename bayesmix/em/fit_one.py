"""Fit one mixture by EM."""

from dataclasses import replace
from typing import Any

from bayesmix.em.options import (
    NO_COVARIANCE,
    checked_options,
    component_count,
    covariance_name,
    prepared,
)
from bayesmix.em.results.em_fit import EMFit
from bayesmix.em.search.given_start import start_names
from bayesmix.em.search.job import COLLAPSE, fit_structures, require_room
from bayesmix.families.tables import as_table
from bayesmix.posterior.clustering import Clustering
from bayesmix.support.progress import progress_bar


def fit_em(
    data: Any,
    n_components: int,
    *,
    covariance: str = "full",
    weights: Any = None,
    prior: Any = "default",
    init: Any = "auto",
    n_init: int = 12,
    split_merge: bool | None = None,
    prune: bool = False,
    max_iter: int = 500,
    tol: float = 1e-6,
    random_seed: Any = None,
    progressbar: bool = False,
    **declared: Any,
) -> EMFit:
    """Fit a mixture by MAP or maximum-likelihood EM.

    A search on at most a few thousand rows finds a start, and EM then runs from it on all rows.

    Parameters
    ----------
    data : array, or pandas, polars, xarray or Dask object
        A row per observation. Missing cells are integrated out.
    n_components : int
    covariance : str
        Of the continuous columns: "full", "tied", "diagonal", "spherical", or one of mclust's
        fourteen names, such as "VVE".
    weights : array, Series or column name, optional
        How many times each row occurred. Sampling weights go in `survey_weights`.
    prior : "default", Prior or None
        None is maximum likelihood, which also takes rounded values as exact.
    init : str, array, dict or fit
        "auto" takes turns among "kmeans", "sphered", "principal", "random" and "background".
        Or one start: a label per row, memberships, means, an earlier fit, or a dict of `weights`,
        `means`, `covariances` and any other family's parameters.
    n_init : int
        How many starts to try.
    split_merge : bool, optional
        Leave local maxima by split-and-merge EM. By default, unless `init` is a start of your own.
    prune : bool
        Use Figueiredo and Jain's component-wise EM, which deletes components: the result has at
        most `n_components`, and the least `mml_jeffreys` that it met.
    max_iter : int
        The most steps on all rows.
    tol : float
        Stop when a step gains less than this per row. With 0, exactly `max_iter` steps run.
    random_seed : int or numpy.random.Generator, optional
    progressbar : bool
    **declared
        What columns hold, as in `fit`: `continuous`, `categorical`, `counts` and `missing`.

    Returns
    -------
    EMFit
    """
    n_components = component_count(n_components)
    name = covariance_name(covariance)
    options = checked_options(prior, init, n_init, split_merge, max_iter, tol, random_seed)
    options = replace(options, prune=bool(prune), thorough=True)
    table = as_table(data, weights=weights, **declared)
    name = name if table.schema.continuous else NO_COVARIANCE
    rows = prepared(table, (name,), options)
    keys = start_names(rows.structures[name])
    if all(hasattr(type(init), key) for key in keys):
        options = replace(options, init={key: getattr(init, key) for key in keys})
    elif isinstance(init, Clustering):
        options = replace(options, init=init.predict_proba(table))
    if n_components > rows.strips.total_weight:
        raise ValueError(
            f"n_components is {n_components}, but there are only "
            f"{rows.strips.total_weight:.0f} rows to fit."
        )
    require_room(rows, [(n_components, name)], 1)
    with progress_bar("EM", 1, progressbar) as show:
        outcome = fit_structures(rows, n_components, (name,), options)[name]
        show(1)
    if outcome is None:
        remedy = "the default prior, " if prior is None else ""
        raise ValueError(
            f"EM failed: {COLLAPSE}. Use {remedy}fewer components or a simpler covariance."
        )
    return EMFit._of(table, outcome)
