"""Choose a number of components and a covariance structure."""

import warnings
from collections.abc import Iterable
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any

from threadpoolctl import threadpool_limits

from bayesmix.em.arguments import (
    checked_options,
    component_counts,
)
from bayesmix.em.em_fit import EMFit
from bayesmix.em.grid import Grid
from bayesmix.em.rows import prepare
from bayesmix.em.selection import Selection
from bayesmix.families.gaussian.structures import STRUCTURES, Structure, structure_named
from bayesmix.families.tables import as_table
from bayesmix.support.arguments import available_cores, whole_number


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
) -> Selection:
    """Fit Gaussian mixtures by EM, and compare them by AIC, AICc, BIC, ICL, MML and Laplace.

    Parameters
    ----------
    data : array, or pandas, polars, xarray or Dask object
        A row per observation. Missing cells are integrated out.
    n_components : iterable of int, optional
        The counts to try. By default 1 to 9, and then as many up to 100 as it takes to bracket
        the Laplace criterion's choice.
    covariance : str or iterable of str, optional
        Any of "full", "tied", "diagonal" and "spherical". By default all four, leaving out a full
        or tied model with too few rows to estimate its covariances.
    weights, prior, init, n_init, split_merge, max_iter, tol, random_seed
        As in `fit_em`; `init` names a kind of start.
    cores : int, optional
        The number of threads. One seed gives one result, however the work is run.
    executor : concurrent.futures.Executor, optional
        Runs the fits instead of threads: a task for each count, which carries the rows.
    progressbar : bool

    Returns
    -------
    Selection

    Warns
    -----
    UserWarning
        If the Laplace criterion's choice lies at an edge of the counts tried.
    """
    counts = None if n_components is None else component_counts(n_components)
    structures = _structures(covariance)
    if not isinstance(init, str):
        raise ValueError("select takes a kind of start as init. Give your own start to fit_em.")
    options = checked_options(prior, init, n_init, split_merge, max_iter, tol, random_seed)
    cores = whole_number("cores", available_cores() if cores is None else cores, 1)
    table = as_table(data, weights=weights)
    if executor is not None:
        table.store.check_executor(executor)
    estimable_only = covariance is None
    too_wide = estimable_only and table.total_weight <= len(table.schema.continuous)
    rows = prepare(table, not too_wide and any(structure.dense for structure in structures))
    with ExitStack() as stack:
        stack.enter_context(threadpool_limits(1, "blas"))
        if executor is None:
            executor = ThreadPoolExecutor(cores)
            stack.callback(executor.shutdown, wait=False, cancel_futures=True)
        grid = Grid(rows, structures, estimable_only, options, executor, cores, progressbar)
        if counts is None:
            grid.grow()
        else:
            grid.fit(counts, structures)
        if options.split_merge:
            grid.refine()
    if not grid.outcomes:
        raise ValueError(f"No model could be fitted: {'; '.join(set(grid.failures.values()))}.")
    fits = {model: EMFit(table, grid.outcomes[model]) for model in sorted(grid.outcomes)}
    selection = Selection(fits, grid.failures)
    if selection.at_edge:
        warnings.warn(
            f"The best number of components, {selection.best().n_components}, is at the edge of "
            "the range tried. A wider n_components may find a better one.",
            stacklevel=2,
        )
    return selection


def _structures(covariance: Any) -> tuple[Structure, ...]:
    if covariance is None:
        return tuple(STRUCTURES.values())
    listed = isinstance(covariance, Iterable) and not isinstance(covariance, str)
    structures = tuple(dict.fromkeys(map(structure_named, covariance if listed else [covariance])))
    if not structures:
        raise ValueError("covariance is empty: name a structure, or leave it out for all four.")
    return structures
