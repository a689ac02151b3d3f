"""Run EM for one model on one set of rows."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import gammaln, xlogy

from bayesmix.compiled.row_pass import share_rows
from bayesmix.compiled.rows import new_block, new_mixture, new_rows, new_tally
from bayesmix.em.engine import iteration
from bayesmix.em.engine.iteration import COLLAPSED, CONVERGED, RUNNING, State
from bayesmix.em.engine.prepared import Fitters
from bayesmix.em.engine.strips import Strips
from bayesmix.families.base.em import Estimates
from bayesmix.families.base.rows import new_densities
from bayesmix.support.arrays import Floats
from bayesmix.support.threads import stop_if_asked

# Python gets a turn, and so sees Ctrl-C, after about this many multiplications.
_WORK_PER_CALL = 2e9
_FEWEST_ROWS = 2.5
_CHANCE_OF_A_STRAY = 1e-4


@dataclass(frozen=True, eq=False)
class Parameters:
    """A mixture: its weights, and the estimates of all its families."""

    weights: Floats
    estimates: Estimates

    def take(self, components: Any) -> "Parameters":
        estimates = {name: array[components] for name, array in self.estimates.items()}
        return Parameters(self.weights[components], estimates)

    def without(self, component: int) -> "Parameters":
        kept = self.take(np.delete(np.arange(len(self.weights)), component))
        return replace(kept, weights=kept.weights / kept.weights.sum())


@dataclass(frozen=True, eq=False)
class Run:
    """Where a run of EM ended."""

    parameters: Parameters
    log_likelihood: float
    objective: float
    n_iter: int
    converged: bool
    n_spurious: int
    optimism: float

    @property
    def merit(self) -> tuple[int, float]:
        """What ranks two maxima of one model; larger is better.

        Neither the posterior density nor the evidence would do: with few rows per parameter, both
        are highest where one component takes nearly all the rows.
        """
        return -self.n_spurious, self.log_likelihood - self.optimism


class Engine:
    """Reusable working memory for runs of EM. With `keep`, it holds every row's shares."""

    def __init__(
        self, fitters: Fitters, strips: Strips, n_components: int, keep: bool = False
    ) -> None:
        self.strips, self.n_components = strips, n_components
        densities = new_densities(tuple(fitter.family for fitter in fitters), n_components)
        mixture = new_mixture(densities, n_components)
        rows = new_rows(strips.values, strips.n_rows, strips.weights)
        self.block = new_block(rows, mixture, new_tally(mixture), keep=keep)
        self.state = State(
            block=self.block,
            updates=(),
            share_rows=share_rows,
            update=iteration.update,
            advance=iteration.advance,
            weights=np.ones(n_components),
        )
        self.use(fitters)

    def use(self, fitters: Fitters) -> None:
        """Take the same families under other priors. Load parameters afterwards."""
        self.fitters, updates = fitters, []
        for fitter, density in zip(fitters, self.block.mixture.densities, strict=True):
            has_missing = bool(self.strips.has_missing[fitter.family.columns.span].any())
            density.allow_missing(has_missing)
            updates.append(fitter.new_update(density, self.block, has_missing))
        self.state.updates = tuple(updates)
        self._collapsing = max(fitter.collapsing_rows for fitter in fitters)
        self.pairs = list(zip(fitters, updates, strict=True))
        self._estimates = {name: to for each in updates for name, to in each.estimates().items()}

    def resized(self, n_components: int, keep: bool = False) -> "Engine":
        return Engine(self.fitters, self.strips, n_components, keep)

    @property
    def shares(self) -> Floats:
        """The last E step's responsibilities times row weights, as (component, row)."""
        return self.block.shares[:, : self.strips.n_rows]

    def parameters(self) -> Parameters:
        estimates = {name: array.copy() for name, array in self._estimates.items()}
        return Parameters(self.state.weights.copy(), estimates)

    def load(self, parameters: Parameters) -> None:
        self.state.status, self.state.weights[:] = RUNNING, parameters.weights
        for name, array in parameters.estimates.items():
            self._estimates[name][:] = array
        iteration.update(self.state, iteration.ADOPT)

    def load_shares(self, shares: Floats) -> None:
        """Start from an M step on (component, row) shares, which include any row weights."""
        neutral = {name: to for fitter in self.fitters for name, to in fitter.neutral().items()}
        self.load(Parameters(np.ones(1), neutral))
        self.shares[:] = shares
        # The first step anchors each component at its rows; later ones refine the missing cells.
        for _ in range(4 if self.strips.has_missing.any() else 2):
            self.state.status = RUNNING
            iteration.update(self.state, iteration.FROM_SHARES)

    def shares_under(self, parameters: Parameters) -> Floats:
        self.load(parameters)
        share_rows(self.block, 0)
        return self.shares.copy()

    def overlap(self, parameters: Parameters) -> Floats:
        """The sums over rows of the log of the largest responsibility, and of their entropy."""
        if self.strips.segments:
            return np.sum(self.strips.segments.ask(_overlap, self.fitters, parameters), axis=0)
        self.load(parameters)
        iteration.measure_overlap(self.state)
        return np.array([self.state.log_certainty, self.state.entropy])

    def step(self, parameters: Parameters) -> tuple[Floats, Parameters]:
        """One E step and one M step: the components' rows, and the new parameters."""
        self.load(parameters)
        self.expect()
        sizes = self.block.tally[:, 0].copy()
        iteration.update(self.state, iteration.FROM_TALLY)
        return sizes, self.parameters()

    def expect(self) -> None:
        """The E step: add to the block's tally, and set its log likelihood."""
        if not self.strips.segments:
            share_rows(self.block, 1)
            return
        answers = self.strips.segments.ask(_expect, self.fitters, self.parameters())
        self.block.tally += sum(tally for tally, _ in answers)
        self.block.log_likelihood = sum(log_likelihood for _, log_likelihood in answers)

    def iterate(self) -> None:
        """Alternate `expect` and `iteration.advance` for a while, without the GIL."""
        if self.strips.segments:
            self.expect()
            iteration.advance(self.state)
        else:
            work = self.strips.n_rows * self.block.tally.size
            iteration.iterate(self.state, 1 + int(_WORK_PER_CALL / work))

    def converge(self, max_iter: int, tol: float) -> bool:
        """Go on from what was loaded until the gain per row is below `tol`. False is a collapse."""
        state = self.state
        state.n_iter, state.max_iter, state.tolerance = 0, max_iter, tol * self.strips.total_weight
        while state.status == RUNNING:
            stop_if_asked()
            self.iterate()
        return state.status != COLLAPSED

    def run(self, max_iter: int, tol: float) -> Run | None:
        """`converge`, and keep the result."""
        if not self.converge(max_iter, tol):
            return None
        state, sizes = self.state, self.strips.total_weight * self.state.weights
        return Run(
            parameters=self.parameters(),
            log_likelihood=self.block.log_likelihood,
            objective=state.objective,
            n_iter=state.n_iter,
            converged=state.status == CONVERGED,
            n_spurious=self._count_spurious(sizes) + int((sizes < self._collapsing).sum()),
            optimism=sum(each.optimism(to, sizes) for each, to in self.pairs if each.is_map),
        )

    def log_evidence(self) -> float:
        """Where a MAP run has just ended: log likelihood + log prior - log posterior.

        Where components do not overlap, the posterior is the conjugate one given the rows' shares,
        once for each of the K! labellings.
        """
        k, n, weights = self.n_components, self.strips.total_weight, self.state.weights
        result = gammaln(n * weights + 1).sum() - xlogy(n * weights, weights).sum()
        result += math.lgamma(k) - math.lgamma(n + k) + math.lgamma(k + 1)
        result += sum(fitter.log_evidence(update, n * weights) for fitter, update in self.pairs)
        return float(self.state.objective + result)

    def _count_spurious(self, sizes: Floats) -> int:
        """Components of next to no rows, except those of rows far from every real cluster."""
        n_rows = self.strips.total_weight
        small = sizes < min(_FEWEST_ROWS, n_rows / 2)
        if small.all() or not small.any():
            return int(small.sum())
        far = np.zeros(((~small).sum(), small.sum()), dtype=bool)
        for fitter in self.fitters:
            far |= fitter.is_far(self._estimates, small, _CHANCE_OF_A_STRAY / n_rows)
        return int((~far.all(axis=0) | (sizes[small] < 0.5)).sum())


def _overlap(segment: Strips, fitters: Fitters, parameters: Parameters) -> Floats:
    return Engine(fitters, segment, len(parameters.weights)).overlap(parameters)


def _expect(segment: Strips, fitters: Fitters, parameters: Parameters) -> tuple[Floats, float]:
    engine = Engine(fitters, segment, len(parameters.weights))
    engine.load(parameters)
    engine.expect()
    return engine.block.tally, engine.block.log_likelihood
