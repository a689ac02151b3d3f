"""Choose a number of components and a covariance structure."""

import warnings
from collections.abc import Iterable
from concurrent.futures import Executor
from contextlib import ExitStack
from typing import Any

from bayesmix.em.options import (
    NO_COVARIANCE,
    checked_options,
    component_counts,
    covariance_names,
    is_all,
    prepared,
)
from bayesmix.em.results.em_fit import EMFit
from bayesmix.em.results.selection import Selection
from bayesmix.em.search.grid import Grid
from bayesmix.families.tables import as_table
from bayesmix.support.arguments import available_cores, whole_number
from bayesmix.support.threads import one_blas_thread, stoppable_pool


def select(
    data: Any,
    n_components: Iterable[int] | int | None = None,
    *,
    covariance: Iterable[str] | str | None = None,
    weights: Any = None,
    prior: Any = "default",
    init: str = "auto",
    n_init: int = 5,
    split_merge: bool = True,
    max_iter: int = 500,
    tol: float = 1e-5,
    random_seed: Any = None,
    cores: int | None = None,
    executor: Executor | None = None,
    progressbar: bool = True,
    **declared: Any,
) -> Selection:
    """Fit mixtures by EM, and compare them by AIC, AICc, BIC, ICL, MML and Laplace.

    Parameters
    ----------
    data : array, or pandas, polars, xarray or Dask object
        A row per observation. Missing cells are integrated out.
    n_components : iterable of int, optional
        The counts to try. By default 1 to 9, and then as many up to 100 as it takes to bracket
        the choice of `best()`.
    covariance : str or iterable of str, optional
        Any names that `fit_em` takes, or "all" for mclust's fourteen. By default "full", "tied",
        "diagonal" and "spherical". "all" and the default leave out a model with too few rows to
        estimate its covariances.
    weights, prior, init, n_init, split_merge, max_iter, tol, random_seed
        As in `fit_em`; `init` names a kind of start.
    cores : int, optional
        The number of threads. One seed gives one result, however the work is run.
    executor : concurrent.futures.Executor, optional
        Runs the fits instead of threads: a task for each count, which carries the rows.
    progressbar : bool
    **declared : sequence of column names
        As in `fit`: under a family's keyword, such as `categorical`, the columns to model by it.

    Returns
    -------
    Selection

    Warns
    -----
    UserWarning
        If the choice of `best()` lies at an edge of the counts tried.
    """
    counts = None if n_components is None else component_counts(n_components)
    wanted = covariance_names(covariance)
    if not isinstance(init, str):
        raise ValueError("select takes a kind of start as init. Give your own start to fit_em.")
    options = checked_options(prior, init, n_init, split_merge, max_iter, tol, random_seed)
    cores = whole_number("cores", available_cores() if cores is None else cores, 1)
    table = as_table(data, weights=weights, **declared)
    if executor is not None:
        table.store.check_executor(executor)
    estimable_only = covariance is None or is_all(covariance)
    wanted = wanted if table.schema.continuous else (NO_COVARIANCE,)
    too_wide = estimable_only and table.total_weight <= len(table.schema.continuous)
    rows = prepared(table, wanted, options, dense=not too_wide)
    with ExitStack() as stack:
        stack.enter_context(one_blas_thread())
        if executor is None:
            executor = stack.enter_context(stoppable_pool(cores))
        grid = Grid(rows, wanted, estimable_only, options, executor, cores, progressbar)
        if counts is None:
            grid.grow()
        else:
            grid.fit(counts, wanted)
        if options.split_merge:
            grid.refine()
    if not grid.outcomes:
        raise ValueError(f"No model could be fitted: {'; '.join(set(grid.failures.values()))}.")
    fits = {model: EMFit._of(table, grid.outcomes[model]) for model in sorted(grid.outcomes)}
    selection = Selection(fits, grid.failures)
    if selection.at_edge:
        warnings.warn(
            f"The best number of components, {selection.best().n_components}, is at the edge of "
            "the range tried. A wider n_components may find a better one.",
            stacklevel=2,
        )
    return selection
