"""Which models `select` fits: a grid, widened until the best is inside and refined around it."""

import math
from collections.abc import Callable, Iterable
from concurrent.futures import Executor, as_completed
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from time import monotonic

from bayesmix.em.engine.prepared import Prepared
from bayesmix.em.search.climbing import IMPROVEMENT
from bayesmix.em.search.job import (
    COLLAPSE,
    Model,
    Options,
    Outcome,
    fit_structures,
    refit,
    require_room,
)
from bayesmix.support.progress import progress_bar

Task = tuple[int, Callable[[], dict[str, Outcome | None]]]

_FIRST_COUNTS = range(1, 10)
_LADDER = ((11, 13), (16, 20), (25, 32), (40, 50), (64, 80), (100,))
# Evidence need not rise on the way to a large count: on a lattice of groups it first falls.
_PROBES = (16, 32, 64)
_ROWS_PER_PROBED_COMPONENT = 8
_PROBE_STEPS = 8
_PROBE_STEPS_ON_MANY_ROWS = 1
# A structure that trails by a nat a row is out of the running.
_HOPELESS = 2.0
_ROUNDS = 3
# After this many seconds, the stages after the first get a progress bar too.
_PATIENCE = 2.0


@dataclass
class Grid:
    """With `estimable_only`, a model needs the rows that maximum likelihood would."""

    rows: Prepared
    structures: tuple[str, ...]
    estimable_only: bool
    options: Options
    executor: Executor
    cores: int
    progressbar: bool
    outcomes: dict[Model, Outcome] = field(default_factory=dict)
    failures: dict[Model, str] = field(default_factory=dict)
    started: float = field(default_factory=monotonic)

    @cached_property
    def criterion(self) -> str:
        """What steers the search: one that every structure has."""
        fitters = (fitter for name in self.structures for fitter in self.rows.structures[name])
        return "laplace" if all(fitter.has_evidence for fitter in fitters) else "bic"

    def fit(self, counts: Iterable[int], structures: Iterable[str]) -> None:
        """Fit the models that have not been tried yet."""
        tried = self.outcomes.keys() | self.failures.keys()
        models = [(k, each) for each in structures for k in counts if (k, each) not in tried]
        self.failures |= dict.fromkeys(models, "too few rows")
        tasks = self._tasks(models, self.options)
        for model, outcome in self._run(tasks).items():
            self.failures[model] = COLLAPSE
            if outcome:
                self._keep(model, outcome)

    def grow(self) -> None:
        """Climb a ladder of counts while more seem better, then close in on the best by halves."""
        n_rows = self.rows.strips.total_weight
        self.fit([count for count in _FIRST_COUNTS if count <= n_rows], self.structures)
        if not self.outcomes:
            return
        probed_count, probed_value = self._probe()
        for rungs in _LADDER:
            (best, value), counts = self._leader(self.outcomes), self._counts()
            beaten = probed_value < value and probed_count > counts[-1]
            if best < counts[-2:][0] and not beaten:
                break
            self.fit([count for count in rungs if count <= n_rows], self._contenders())
        n_fitted = 0
        while n_fitted < len(self.outcomes):
            n_fitted, best, counts = (
                len(self.outcomes),
                self._leader(self.outcomes)[0],
                self._counts(),
            )
            beside = counts[max(counts.index(best) - 1, 0) : counts.index(best) + 2]
            self.fit({(best + count + 1) // 2 for count in beside}, self._contenders())
            if self._leader(self.outcomes)[0] == best:
                self.fit([best], self.structures)

    def refine(self) -> None:
        """Refit the models that decide the choice, from their neighbours in the count."""
        done: set[Model] = set()
        for _ in range(_ROUNDS):
            models = sorted(self._close_calls() - done)
            done.update(models)
            tasks: list[Task] = []
            for count, name in models:
                beside = filter(None, (self.outcomes.get((count + by, name)) for by in (-1, 1)))
                if neighbours := [outcome.parameters for outcome in beside]:
                    arguments = self.rows, count, name, self.options, neighbours
                    tasks.append((count, partial(refit, *arguments)))
            for model, outcome in self._run(tasks).items():
                if outcome and _loss(outcome) < _loss(self.outcomes.get(model)) - IMPROVEMENT:
                    self._keep(model, outcome)

    def _close_calls(self) -> set[Model]:
        """Each leading structure's choice by Laplace and by BIC, and the counts on either side."""
        centres = set()
        for structure in self._leading()[:2]:
            own = {model: fit for model, fit in self.outcomes.items() if model[1] == structure}
            centres |= {(self._leader(own, by)[0], structure) for by in (self.criterion, "bic")}
        near = {(count + by, name) for count, name in centres for by in (-1, 0, 1)}
        open_to_change = [model for model, reason in self.failures.items() if reason == COLLAPSE]
        return {model for model in near & {*self.outcomes, *open_to_change} if model[0] > 1}

    def _probe(self) -> tuple[int, float]:
        """The best of a few rough fits far beyond the grid."""
        most = self.rows.strips.total_weight / _ROWS_PER_PROBED_COMPONENT
        models = [(k, each) for each in self._leading()[:2] for k in _PROBES if k <= most]
        n_steps = _PROBE_STEPS if self.rows.sample.is_whole else _PROBE_STEPS_ON_MANY_ROWS
        rough = replace(self.options, n_init=1, split_merge=False, max_iter=n_steps)
        outcomes = self._run(self._tasks(models, rough))
        return self._leader({model: outcome for model, outcome in outcomes.items() if outcome})

    def _leader(self, outcomes: dict[Model, Outcome], by: str = "") -> tuple[int, float]:
        """The best fit's count and value."""
        scored = ((fit.facts[by or self.criterion], count) for (count, _), fit in outcomes.items())
        value, count = min(scored, default=(math.inf, 0))
        return count, value

    def _leading(self) -> list[str]:
        """The structures that are still in the running, best first."""
        values = sorted(
            (fit.facts[self.criterion], name) for (_, name), fit in self.outcomes.items()
        )
        margin = _HOPELESS * self.rows.strips.total_weight
        names = [name for value, name in values if value <= values[0][0] + margin]
        return list(dict.fromkeys(names))

    def _contenders(self) -> list[str]:
        leading, names = self._leading(), list(self.rows.structures)
        richer = names[names.index(leading[0]) :]
        return [each for each in self.structures if each in leading or each in richer]

    def _counts(self) -> list[int]:
        return sorted({count for count, _ in (*self.outcomes, *self.failures)})

    def _keep(self, model: Model, outcome: Outcome) -> None:
        self.outcomes[model] = outcome
        self.failures.pop(model, None)

    def _has_rows(self, count: int, name: str) -> bool:
        fitters = self.rows.structures[name] if self.estimable_only else ()
        needed = max((fitter.fewest_rows(count) for fitter in fitters), default=count)
        return self.rows.strips.total_weight >= needed

    def _tasks(self, models: list[Model], options: Options) -> list[Task]:
        models = [model for model in models if self._has_rows(*model)]
        counts = sorted({count for count, _ in models}, reverse=True)  # The slowest first.
        require_room(self.rows, models, min(self.cores, len(counts)))
        wanted = {count: tuple(each for k, each in models if k == count) for count in counts}
        return [(k, partial(fit_structures, self.rows, k, wanted[k], options)) for k in counts]

    def _run(self, tasks: list[Task]) -> dict[Model, Outcome | None]:
        futures = {self.executor.submit(task): count for count, task in tasks}
        results: dict[Model, Outcome | None] = {}
        is_slow = monotonic() - self.started > _PATIENCE
        shown = self.progressbar and bool(tasks) and (is_slow or not self.outcomes)
        label = f"EM, up to {max(futures.values(), default=0)} components"
        try:
            with progress_bar(label, len(futures), shown) as show:
                for n_done, future in enumerate(as_completed(futures), 1):
                    results |= {(futures[future], name): to for name, to in future.result().items()}
                    show(n_done)
        finally:
            for future in futures:
                future.cancel()
        return dict(sorted(results.items()))


def _loss(outcome: Outcome | None) -> float:
    """What ranks two fits of one model."""
    if outcome is None or outcome.merit[0] < 0:
        return math.inf
    return -2 * outcome.merit[1]
