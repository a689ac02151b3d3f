"""Fit a grid of models, and widen it until the best one is inside."""

import math
import warnings
from collections.abc import Iterable
from concurrent.futures import Executor, ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import Any

from bayesmix.arguments import available_cores, whole_number
from bayesmix.data.table import as_table
from bayesmix.kernels.structures import STRUCTURES, Structure, structure_named
from bayesmix.progress import progress_bar
from bayesmix.selection.arguments import (
    checked_options,
    component_counts,
    require_room,
)
from bayesmix.selection.em_fit import EMFit
from bayesmix.selection.job import COLLAPSE, Options, Outcome, fit_structures
from bayesmix.selection.rows import Prepared, prepare
from bayesmix.selection.selection import Model, Selection

_FIRST_TOP = 9
_LAST_TOP = 100
# Evidence need not rise on the way to a large count: on a lattice of groups it first falls.
_PROBES = (16, 32, 64)
_ROWS_PER_PROBED_COMPONENT = 8
_PROBE_STEPS = 8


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
    data : array, or pandas, polars or xarray object
        A row per observation. Missing cells are integrated out.
    n_components : iterable of int, optional
        The counts to try. By default 1 to 9, and then more, up to 100, while the Laplace
        criterion asks for them.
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
    estimable_only = covariance is None
    too_wide = estimable_only and table.total_weight <= len(table.schema.continuous)
    rows = prepare(table, not too_wide and any(structure.dense for structure in structures))
    with ExitStack() as stack:
        if executor is None:
            executor = ThreadPoolExecutor(cores)
            stack.callback(executor.shutdown, wait=False, cancel_futures=True)
        grid = _Grid(rows, structures, estimable_only, options, executor, cores, progressbar)
        if counts is None:
            grid.grow()
        else:
            grid.fit(counts)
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


@dataclass
class _Grid:
    rows: Prepared
    structures: tuple[Structure, ...]
    estimable_only: bool
    options: Options
    executor: Executor
    cores: int
    progressbar: bool
    outcomes: dict[Model, Outcome] = field(default_factory=dict)
    failures: dict[Model, str] = field(default_factory=dict)

    def grow(self) -> None:
        n_rows = int(self.rows.strips.total_weight)
        top, last = min(_FIRST_TOP, n_rows), min(_LAST_TOP, n_rows)
        self.fit(range(1, top + 1))
        probed_count, probed_value = self._probe()
        while top < last:
            best_count, best_value = _leader(self.outcomes)
            if best_count < top - 1 and (best_value <= probed_value or probed_count <= top):
                break
            counts = range(top + 1, min(top + max(3, top // 4), last) + 1)
            self.fit(counts)
            top = counts[-1]

    def fit(self, counts: Iterable[int]) -> None:
        tasks = {}
        for count in counts:
            for structure in self.structures:
                if self._lacks_rows(count, structure):
                    self.failures[count, structure.name] = "too few rows"
            tasks[count] = self._feasible(count, self.structures)
        for model, outcome in self._run(tasks, self.options).items():
            if outcome is None:
                self.failures[model] = COLLAPSE
            else:
                self.outcomes[model] = outcome

    def _probe(self) -> tuple[int, float]:
        """The best of a few rough fits far beyond the grid, under its two best structures."""
        ranked = sorted(self.outcomes, key=lambda model: self.outcomes[model].criteria["laplace"])
        leading = [STRUCTURES[name] for name in dict.fromkeys(name for _, name in ranked)]
        n_rows = self.rows.strips.total_weight
        tasks = {
            count: self._feasible(count, leading[:2])
            for count in _PROBES
            if count * _ROWS_PER_PROBED_COMPONENT <= n_rows
        }
        rough = replace(self.options, n_init=1, split_merge=False, max_iter=_PROBE_STEPS)
        outcomes = self._run(tasks, rough)
        return _leader({model: outcome for model, outcome in outcomes.items() if outcome})

    def _feasible(self, count: int, structures: Iterable[Structure]) -> tuple[Structure, ...]:
        return tuple(each for each in structures if not self._lacks_rows(count, each))

    def _lacks_rows(self, count: int, structure: Structure) -> bool:
        r, needed = self.rows.n_variables, count
        if structure.dense and self.estimable_only:
            needed += r if structure.shared else count * r
        return self.rows.strips.total_weight < needed

    def _run(
        self, tasks: dict[int, tuple[Structure, ...]], options: Options
    ) -> dict[Model, Outcome | None]:
        models = [(count, structure) for count in tasks for structure in tasks[count]]
        require_room(self.rows, models, min(self.cores, len(tasks)))
        futures = {
            self.executor.submit(fit_structures, self.rows, count, tasks[count], options): count
            for count in sorted(tasks, reverse=True)  # The slowest first.
            if tasks[count]
        }
        results: dict[Model, Outcome | None] = {}
        label = f"EM, up to {max(tasks, default=0)} components"
        try:
            with progress_bar(label, len(models), self.progressbar and bool(models)) as show:
                for future in as_completed(futures):
                    results |= {(futures[future], name): to for name, to in future.result().items()}
                    show(len(results))
        finally:
            for future in futures:
                future.cancel()
        return dict(sorted(results.items()))


def _leader(outcomes: dict[Model, Outcome]) -> tuple[int, float]:
    """The count and the value of the best Laplace criterion."""
    scored = ((outcome.criteria["laplace"], count) for (count, _), outcome in outcomes.items())
    value, count = min(scored, default=(math.inf, 0))
    return count, value
