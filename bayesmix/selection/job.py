"""The unit of work: fit one number of components under some covariance structures."""

import math
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from bayesmix.kernels.structures import STRUCTURES, Structure
from bayesmix.selection import criteria, search, starts
from bayesmix.selection.engine import Engine, Parameters, Run
from bayesmix.selection.given_start import starting_parameters
from bayesmix.selection.prior import Prior, resolve
from bayesmix.selection.pruning import prune
from bayesmix.selection.rows import Floats, Prepared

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


class _Job:
    def __init__(
        self, rows: Prepared, n_components: int, wanted: tuple[Structure, ...], options: Options
    ) -> None:
        self.rows, self.n_components, self.options = rows, n_components, options
        self.rng = np.random.default_rng([options.seed, n_components])
        self.cells = starts.pilot(rows, n_components)
        self.wanted = wanted
        self.priors: dict[Structure, Prior] = {}
        self.partitions = []
        if isinstance(options.init, str):
            count = options.n_init if n_components > 1 else 1
            self.partitions = starts.partitions(rows, n_components, options.init, count, self.rng)
        self.lent: list[Floats] = []

    def prior(self, structure: Structure) -> Prior:
        """For maximum likelihood, the default: the Laplace criterion still needs one."""
        if structure not in self.priors:
            given = (self.options.prior if structure in self.wanted else None) or Prior()
            self.priors[structure] = resolve(given, self.rows, structure, self.cells)
        return self.priors[structure]

    def find_start(self, structure: Structure, split_merge: bool) -> Parameters | None:
        rows, options, k = self.rows, self.options, self.n_components
        prior = options.prior and self.prior(structure)
        engine = Engine(rows, rows.sample.strips, structure, k, prior, keep=True)
        shares = (starts.as_shares(labels, k) for labels in self.partitions)
        if not self.partitions:
            start = starting_parameters(options.init, engine)
            if not split_merge:
                return start
            engine.load(start)
            run = engine.run(search.LONG_STEPS, search.TOLERANCE)
        elif k == 1 or (options.n_init == 1 and not split_merge):
            engine.load_shares(next(shares))
            return engine.parameters()
        else:
            run = search.best_of(engine, chain(shares, self.lent))
        if run is None:
            return None
        if split_merge:
            run = search.split_and_merge(engine, run, self.rng, options.n_triples)
        if options.n_init > 1:
            self.lent.append(engine.shares_under(run.parameters))
        return run.parameters

    def finish(self, structure: Structure, start: Parameters) -> Outcome | None:
        rows, options = self.rows, self.options
        prior = options.prior and self.prior(structure)
        engine = Engine(rows, rows.strips, structure, self.n_components, prior)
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
            engine = Engine(rows, rows.strips, structure, k, self.prior(structure))
            engine.load(run.parameters)
            nearby = engine.run(1, 0.0)
            log_evidence = nearby.log_evidence if nearby else -math.inf
            engine = Engine(rows, rows.strips, structure, k, prior)
        n_rows, certainty = rows.strips.total_weight, engine.log_certainty(run.parameters)
        scores = criteria.score(run, structure, n_rows, certainty, log_evidence)
        order = np.argsort(-run.parameters.weights, kind="stable")
        run = replace(run, parameters=run.parameters.take(order), precisions=run.precisions[order])
        return Outcome(structure, rows.origin, prior, run, scores)
