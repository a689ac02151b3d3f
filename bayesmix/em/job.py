"""The unit of work: fit one number of components under some covariance structures."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import chain
from typing import Any

import numpy as np

from bayesmix.em import criteria, scaling, search, starts
from bayesmix.em.engine import Engine, Parameters, Run
from bayesmix.em.given_start import starting_parameters
from bayesmix.em.prior import Prior
from bayesmix.em.pruning import prune
from bayesmix.em.rows import Floats, Prepared
from bayesmix.families.gaussian.structures import STRUCTURES, Structure

# Simple structures have few maxima, and their fits are good starts for the richer ones.
SIMPLEST_FIRST = tuple(STRUCTURES[name] for name in ("spherical", "diagonal", "tied", "full"))
COLLAPSE = "a component collapsed onto too few distinct rows"


@dataclass(frozen=True, eq=False)
class Options:
    """The arguments that `fit_em` and `select` share, once checked."""

    prior: Prior | None
    init: Any
    n_init: int
    split_merge: bool
    max_iter: int
    tol: float
    seed: int
    prune: bool = False
    n_triples: int = search.N_TRIPLES


@dataclass(frozen=True, eq=False)
class Outcome:
    """A fit, with means about `origin`."""

    structure: Structure
    origin: Floats
    prior: Prior | None
    run: Run
    criteria: dict[str, float]
    seed: int


def fit_structures(
    rows: Prepared, n_components: int, structures: tuple[Structure, ...], options: Options
) -> dict[str, Outcome | None]:
    """None stands for a collapse. The result depends on the seed and on nothing about the run."""
    job = _Job(rows, n_components, structures, options)
    helps = options.n_init > 1 and options.init == "auto"
    richest = max(map(SIMPLEST_FIRST.index, structures))
    outcomes = {}
    for structure in SIMPLEST_FIRST[: richest + 1]:
        if structure in structures:
            start = job.find_start(structure, options.split_merge)
            outcomes[structure.name] = job.finish(structure, start) if start else None
        elif helps and not structure.isotropic:
            job.find_start(structure, split_merge=False)
    return outcomes


def refit(
    rows: Prepared,
    n_components: int,
    structure: Structure,
    options: Options,
    neighbours: list[Parameters],
) -> dict[str, Outcome | None]:
    """As `fit_structures`, but starting from fits with one component more or fewer."""
    job = _Job(rows, n_components, (structure,), options)
    engine = job.sample_engine(structure)
    shares = chain.from_iterable(search.around(engine, each, job.rng) for each in neighbours)
    run = search.best_of(engine, shares)
    return {structure.name: job.finish(structure, run.parameters) if run else None}


class _Job:
    def __init__(
        self, rows: Prepared, n_components: int, wanted: tuple[Structure, ...], options: Options
    ) -> None:
        self.rows, self.n_components, self.wanted = rows, n_components, wanted
        self.options, self.rng = options, np.random.default_rng([options.seed, n_components])
        self._pilot = cache(partial(starts.pilot, rows))
        self._priors: dict[tuple[Structure, int], Prior] = {}
        self._lent: list[Floats] = []

    def sample_engine(self, structure: Structure) -> Engine:
        prior = self.options.prior and self._prior(structure, self.n_components)
        return Engine(self.rows, self.rows.sample.strips, structure, self.n_components, prior, True)

    def find_start(self, structure: Structure, split_merge: bool) -> Parameters | None:
        options, engine = self.options, self.sample_engine(structure)
        if not isinstance(options.init, str):
            start = starting_parameters(options.init, engine)
            if not split_merge:
                return start
            engine.load(start)
            run = engine.run(search.LONG_STEPS, search.TOLERANCE)
        elif self.n_components == 1 or (options.n_init == 1 and not split_merge):
            engine.load_shares(next(self._shares()))
            return engine.parameters()
        else:
            run = search.best_of(engine, chain(self._shares(), self._lent))
        if run is None:
            return None
        if split_merge:
            run = search.split_and_merge(engine, run, self.rng, options.n_triples)
        if options.n_init > 1:
            self._lent.append(engine.shares_under(run.parameters))
        return run.parameters

    def finish(self, structure: Structure, start: Parameters) -> Outcome | None:
        rows, options = self.rows, self.options
        if options.prior is None:
            engine = Engine(rows, rows.strips, structure, self.n_components, None)
        else:
            engine = self._map_engine(structure, start)
        prior = engine.prior
        if options.prune:
            run = prune(engine, start, options.max_iter, options.tol)
        else:
            engine.load(start)
            run = engine.run(options.max_iter, options.tol)
        if run is None:
            return None
        k, log_evidence = len(run.parameters.weights), run.log_evidence
        if prior is None or options.prune:
            # The evidence is read off a posterior mode, which is one MAP step away.
            bayesian = self._map_engine(structure, run.parameters)
            bayesian.load(run.parameters)
            nearby = bayesian.run(1, 0.0)
            log_evidence = nearby.log_evidence if nearby else -math.inf
            engine = engine.resized(k)
        n_rows, certainty = rows.strips.total_weight, engine.log_certainty(run.parameters)
        scores = criteria.score(run, structure, n_rows, certainty, log_evidence)
        order = np.argsort(-run.parameters.weights, kind="stable")
        run = replace(run, parameters=run.parameters.take(order), precisions=run.precisions[order])
        return Outcome(structure, rows.origin, prior, run, scores, options.seed)

    def _map_engine(self, structure: Structure, parameters: Parameters) -> Engine:
        rows, k = self.rows, len(parameters.weights)
        on_sample = Engine(rows, rows.sample.strips, structure, k, self._prior(structure, k))
        prior = scaling.from_fit(on_sample, parameters, self.options.prior or Prior())
        return Engine(rows, rows.strips, structure, k, prior)

    @cached_property
    def _partitions(self) -> list[starts.Labels]:
        count = self.options.n_init if self.n_components > 1 else 1
        return starts.partitions(self.rows, self.n_components, self.options.init, count, self.rng)

    def _shares(self) -> Iterator[Floats]:
        return (starts.as_shares(labels, self.n_components) for labels in self._partitions)

    def _prior(self, structure: Structure, k: int) -> Prior:
        """For maximum likelihood, the default: the Laplace criterion still needs one."""
        if (structure, k) not in self._priors:
            given = (self.options.prior if structure in self.wanted else None) or Prior()
            defaults = scaling.from_cells(self.rows, structure, self._pilot(k))
            self._priors[structure, k] = given.with_defaults(defaults)
        return self._priors[structure, k]
