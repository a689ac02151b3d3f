"""The unit of work: fit one number of components under some structures."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import chain
from typing import Any

import numpy as np

from bayesmix.em import criteria
from bayesmix.em.engine.prepared import Fitters, Prepared
from bayesmix.em.engine.runs import Engine, Parameters
from bayesmix.em.search import climbing, first_labels
from bayesmix.em.search.given_start import starting_parameters
from bayesmix.em.search.pruning import prune
from bayesmix.families.base.spec import Family, Layout
from bayesmix.support.arrays import Floats, Integers
from bayesmix.support.limits import require_memory

COLLAPSE = "a component collapsed onto too few distinct rows"

# A number of components, and the name of a structure.
Model = tuple[int, str]

_RESCALINGS = 12
_STEPS_PER_RESCALING = 2
# On so few rows maxima are many and starts are cheap, and the more so without a prior.
_FEW_ROWS = 500
_SEARCHES_WITHOUT_PRIOR = 3


@dataclass(frozen=True, eq=False)
class Options:
    """The arguments that `fit_em` and `select` share, once checked."""

    prior: Any  # None for maximum likelihood
    init: Any
    n_init: int
    split_merge: bool
    max_iter: int
    tol: float
    seed: int
    prune: bool = False
    thorough: bool = False  # One fit can afford a wider search than each fit of a grid.


@dataclass(frozen=True, eq=False)
class Outcome:
    """A fit, with its components by falling weight, and in `facts` what JSON can hold of it."""

    layout: Layout
    roles: dict[str, Floats]
    prior: Any
    facts: dict[str, Any]
    parameters: Parameters
    merit: tuple[int, float]


def fit_structures(
    rows: Prepared, n_components: int, wanted: tuple[str, ...], options: Options
) -> dict[str, Outcome | None]:
    """None stands for a collapse. The result depends on the seed and on nothing about the run."""
    job, names = _Job(rows, n_components, wanted, options), list(rows.structures)
    # Simple structures have few maxima, and their fits are good starts for the richer ones.
    # The simplest adds little to k-means.
    helpers = rows.guides[1:] if options.n_init > 1 and options.init == "auto" else ()
    last = max(map(names.index, wanted))
    n_guides = 1 + sum(names.index(name) < last for name in rows.guides)
    outcomes = {}
    for name in (*rows.guides[:n_guides], *(name for name in names if name not in rows.guides)):
        if name in wanted:
            outcomes[name] = job.fit(name)
        elif name in helpers:
            job.find_start(name, split_merge=False)
    return outcomes


def refit(
    rows: Prepared, n_components: int, name: str, options: Options, neighbours: list[Parameters]
) -> dict[str, Outcome | None]:
    """As `fit_structures`, but starting from fits with one component more or fewer."""
    job = _Job(rows, n_components, (name,), options)
    engine = job.sample_engine(name)
    starts = (climbing.around(engine, rows.sample, each, job.rng) for each in neighbours)
    run = climbing.best_of(engine, chain.from_iterable(starts))
    return {name: job.finish(name, run.parameters) if run else None}


def require_room(rows: Prepared, models: list[Model], n_jobs: int) -> None:
    """A fit keeps four numbers a parameter, and a running one about fifty and its shares."""
    kept, running, (n_sampled, width) = 0, 0, rows.sample.scores.shape
    for count, name in models:
        cells = count * sum(fitter.n_own + fitter.n_shared for fitter in rows.structures[name])
        kept, running = kept + 4 * cells, max(running, 48 * cells + 8 * (count + width) * n_sampled)
    advice = "Use covariance='diagonal', fewer components or fewer columns."
    require_memory(8 * (kept + n_jobs * running), "EM", advice)


def _families(fitters: Fitters) -> tuple[Family, ...]:
    return tuple(fitter.family for fitter in fitters)


class _Job:
    def __init__(
        self, rows: Prepared, n_components: int, wanted: tuple[str, ...], options: Options
    ) -> None:
        self.rows, self.n_components, self.wanted = rows, n_components, wanted
        self.options, self.rng = options, np.random.default_rng([options.seed, n_components])
        self._residuals = cache(lambda k: rows.sample.residuals(first_labels.pilot(rows.sample, k)))
        self._priors: dict[Model, Fitters] = {}
        self._last: dict[tuple[Family, ...], Fitters] = {}
        self._lent: dict[str, Floats] = {}
        self._engines: dict[bool, Engine] = {}
        self._partitions: dict[int, list[Integers]] = {}
        self._has_few_rows = len(rows.sample.scores) <= _FEW_ROWS

    def fit(self, name: str) -> Outcome | None:
        options = self.options
        if not (options.thorough or self._has_few_rows) and (lent := self._beside(name)):
            return self._follow_guides(name, lent)
        searches = isinstance(options.init, str) and options.split_merge and self.n_components > 1
        again = searches and self._has_few_rows and not options.prior
        turns = range(_SEARCHES_WITHOUT_PRIOR if again else 1)
        starts = (self.find_start(name, options.split_merge, turn) for turn in turns)
        outcomes = (self.finish(name, start) for start in starts if start)
        return max(filter(None, outcomes), key=lambda outcome: outcome.merit, default=None)

    def sample_engine(self, name: str) -> Engine:
        k, rows = self.n_components, self.rows
        fitters = self._with_priors(name, k) if self.options.prior else rows.structures[name]
        return self._engine(fitters, on_sample=True)

    def find_start(self, name: str, split_merge: bool, turn: int = 0) -> Parameters | None:
        """Each `turn` has partitions of its own, and only the first borrows other fits."""
        options, engine = self.options, self.sample_engine(name)
        if not isinstance(options.init, str):
            start = starting_parameters(options.init, engine, self.rows)
            if not split_merge:
                return start
            engine.load(start)
            run = engine.run(climbing.LONG_STEPS, climbing.TOLERANCE)
        elif self.n_components == 1 or (options.n_init == 1 and not split_merge):
            engine.load_shares(next(self._shares(turn)))
            return engine.parameters()
        else:
            lent = () if turn else self._lent.values()
            run = climbing.best_of(engine, chain(self._shares(turn), lent))
        if run is None:
            return None
        if split_merge:
            n_triples = climbing.N_TRIPLES * (2 if options.thorough else 1)
            run = climbing.split_and_merge(engine, self.rows.sample, run, self.rng, n_triples)
        if options.n_init > 1 and not turn:
            self._lent[name] = engine.shares_under(run.parameters)
        return run.parameters

    def finish(self, name: str, start: Parameters, fitters: Fitters = ()) -> Outcome | None:
        rows, options = self.rows, self.options
        if not fitters:
            fitters = self._scaled_to(name, start) if options.prior else rows.structures[name]
            self._last[_families(fitters)] = fitters
        searched = isinstance(options.init, str) or options.split_merge
        if searched and any(fitter.can_stick and not fitter.is_map for fitter in fitters):
            # What a component never met in the sample must not be impossible in the other rows.
            engine = self.sample_engine(name)
            engine.load_shares(engine.shares_under(start))
            start = engine.parameters()
        engine = self._engine(fitters, on_sample=False)
        if options.prune:
            run = prune(engine, start, options.max_iter, options.tol)
        else:
            engine.load(start)
            run = engine.run(options.max_iter, options.tol)
        if run is None:
            return None
        k = len(run.parameters.weights)
        if not all(fitter.has_evidence for fitter in fitters):
            log_evidence = math.nan
        elif options.prior and not options.prune:
            log_evidence = engine.log_evidence()
        else:
            # The evidence is read off a posterior mode, which is one MAP step away.
            nearby = Engine(self._scaled_to(name, run.parameters), rows.strips, k)
            nearby.load(run.parameters)
            log_evidence = nearby.log_evidence() if nearby.converge(1, 0.0) else -math.inf
        engine = engine if k == engine.n_components else engine.resized(k)
        facts = criteria.score(engine, run, log_evidence) | {
            "covariance": name,
            "log_likelihood": run.log_likelihood,
            "objective": run.objective,
            "n_parameters": criteria.count_parameters(fitters, k),
            "n_iter": run.n_iter,
            "converged": run.converged,
            "random_seed": options.seed,
        }
        ordered = run.parameters.take(np.argsort(-run.parameters.weights, kind="stable"))
        roles = {"log_weights": np.log(ordered.weights)}
        for fitter in fitters:
            roles |= fitter.roles(ordered.estimates)
        layout = Layout(_families(fitters), k)
        prior = next((fitter.prior for fitter in fitters if fitter.prior), options.prior)
        return Outcome(layout, roles, prior, facts, ordered, run.merit)

    def _follow_guides(self, name: str, starts: list[Floats]) -> Outcome | None:
        """A short search, under the priors of the guide that holds this structure if it has any."""
        guide = self._last.get(_families(self.rows.structures[name]), ())
        fitters = tuple(fitter.under(name) for fitter in guide)
        engine = self._engine(fitters, on_sample=True) if guide else self.sample_engine(name)
        run = climbing.best_of(engine, starts)
        return self.finish(name, run.parameters, fitters) if run else None

    def _engine(self, fitters: Fitters, on_sample: bool) -> Engine:
        """The last one again if it has the same families: making one costs many steps of EM."""
        engine = self._engines.get(on_sample)
        if engine is None or _families(engine.fitters) != _families(fitters):
            strips = self.rows.sample.strips if on_sample else self.rows.strips
            engine = Engine(fitters, strips, self.n_components, keep=on_sample)
            self._engines[on_sample] = engine
        elif engine.fitters != fitters:
            engine.use(fitters)
        return engine

    def _beside(self, name: str) -> list[Floats]:
        """The shares under the next simpler guide and the next richer; none for a guide."""
        if name in self.rows.guides:
            return []
        line = [each for each in self.rows.structures if each in (name, *self.rows.guides)]
        near = line[max(line.index(name) - 1, 0) : line.index(name) + 2]
        return [self._lent[each] for each in near if each in self._lent]

    def _shares(self, turn: int) -> Iterator[Floats]:
        k, options, sample = self.n_components, self.options, self.rows.sample
        if turn not in self._partitions:
            count = options.n_init if k > 1 else 1
            self._partitions[turn] = first_labels.partitions(
                sample, k, options.init, count, self.rng
            )
        return (first_labels.as_shares(labels, k) for labels in self._partitions[turn])

    def _with_priors(self, name: str, k: int) -> Fitters:
        """For the search. Maximum likelihood gets the defaults, for the Laplace criterion."""
        if (k, name) not in self._priors:
            given = self.options.prior if name in self.wanted else None
            self._priors[k, name] = tuple(
                fitter.with_prior(given, self._residuals(k)[:, span], k)
                for fitter, span in zip(
                    self.rows.structures[name], self.rows.sample.spans, strict=True
                )
            )
        return self._priors[k, name]

    def _scaled_to(self, name: str, parameters: Parameters) -> Fitters:
        """The priors for a final run, from the components themselves.

        They then hardly change when a component is added, so that they do not steer the choice.
        """
        k, given = len(parameters.weights), self.options.prior
        fitters, strips = self._with_priors(name, k), self.rows.sample.strips
        is_pruned = k < self.n_components
        engine = Engine(fitters, strips, k) if is_pruned else self._engine(fitters, on_sample=True)
        engine.load(parameters)
        for turn in range(_RESCALINGS):
            before, parameters = engine.fitters, engine.parameters()
            after = tuple(each.rescaled(given, to, parameters.weights) for each, to in engine.pairs)
            settled = turn and all(new.is_near(old) for new, old in zip(after, before, strict=True))
            if settled or after == before:
                return after
            engine.use(after)
            engine.load(parameters)
            if not engine.converge(_STEPS_PER_RESCALING, 0.0):
                break
        return engine.fitters
