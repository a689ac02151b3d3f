"""Run EM for one model on one set of rows."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayesmix.compiled.records import aligned_zeros
from bayesmix.compiled.row_pass import share_rows
from bayesmix.compiled.rows import new_block, new_mixture, new_rows, new_tally
from bayesmix.data.schema import Columns
from bayesmix.em import covariances, missing, pooling, steps
from bayesmix.em.evidence import Evidence
from bayesmix.em.prior import Prior
from bayesmix.em.rows import Floats, Prepared, Strips
from bayesmix.em.state import COLLAPSED, CONVERGED, RUNNING, State
from bayesmix.families.gaussian.rows import new_density
from bayesmix.families.gaussian.rows.record import HALF_LOG_2PI
from bayesmix.families.gaussian.spec import Gaussian
from bayesmix.families.gaussian.structures import Structure

_SMALLEST_VARIANCE = 1e-22
# Python gets a turn, and so sees Ctrl-C, after about this many multiplications.
_WORK_PER_CALL = 2e9


@dataclass(frozen=True, eq=False)
class Parameters:
    """A mixture about the rows' origin, with covariances as blocks: see `Structure`."""

    weights: Floats
    means: Floats
    covariances: Floats

    def take(self, components: Any) -> "Parameters":
        return Parameters(*(part[components] for part in vars(self).values()))

    def without(self, component: int) -> "Parameters":
        kept = self.take(np.delete(np.arange(len(self.weights)), component))
        return replace(kept, weights=kept.weights / kept.weights.sum())


@dataclass(frozen=True, eq=False)
class Run:
    """Where a run of EM ended. `log_evidence` is NaN without a prior."""

    parameters: Parameters
    precisions: Floats
    log_likelihood: float
    objective: float
    log_evidence: float
    merit: float
    n_iter: int
    converged: bool


class Engine:
    """Reusable working memory for runs of EM. With `keep`, it holds every row's shares."""

    def __init__(
        self,
        rows: Prepared,
        strips: Strips,
        structure: Structure,
        n_components: int,
        prior: Prior | None,
        keep: bool = False,
    ) -> None:
        r, shape = rows.n_variables, structure.block_shape(rows.n_variables)
        self.rows, self.strips, self.structure, self.prior = rows, strips, structure, prior
        self.n_components = n_components
        self._evidence: Evidence | None = None
        family = new_density(
            Gaussian(Columns("continuous", ("",) * r), structure.name), n_components
        )
        family.allow_adding()
        if strips.has_missing:
            family.allow_missing(True)
            family.add_batch = missing.add_dense if structure.dense else missing.add_diagonal
        mixture = new_mixture((family,), n_components)
        pass_rows = new_rows(strips.values, strips.n_rows, strips.weights)
        self.block = new_block(pass_rows, mixture, new_tally(mixture), keep=keep)
        if strips.has_missing:
            self.block.scratch = aligned_zeros(missing.scratch_rows(r), self.block.scratch.shape[1])
        self.state = State(
            block=self.block,
            family=family,
            share_rows=share_rows,
            update=steps.update,
            advance=steps.advance,
            spread=covariances.dense_spread if structure.dense else covariances.diagonal_spread,
            invert=covariances.dense_invert if structure.dense else covariances.diagonal_invert,
            shared=structure.shared,
            isotropic=structure.isotropic,
            weights=np.ones(n_components),
            covariances=np.zeros((n_components, *shape)),
            work=np.zeros(shape),
            offset=np.zeros(r),
            prior_centre=np.zeros(r),
            prior_strength=0.0,
            prior_scale=np.zeros(shape),
            prior_rows=0.0,
            rounding=np.zeros(shape),
            smallest=_SMALLEST_VARIANCE * rows.variance,
        )
        if prior is not None:
            self.set_prior(prior)

    def set_prior(self, prior: Prior) -> None:
        """It takes effect at the next load."""
        state, r = self.state, self.rows.n_variables
        self.prior, self._evidence = prior, Evidence(prior, self.structure, r)
        state.prior_centre[:] = prior.mean - self.rows.origin
        state.prior_strength, state.prior_rows = prior.mean_strength, self._evidence.prior_rows
        state.prior_scale[:] = prior.scale / (r if self.structure.isotropic else 1)
        state.rounding[:] = self._as_block(self.rows.rounding)

    @property
    def shares(self) -> Floats:
        """The last E step's responsibilities times row weights, as (component, row)."""
        return self.block.shares[:, : self.strips.n_rows]

    def parameters(self) -> Parameters:
        state = self.state
        return Parameters(state.weights.copy(), state.family.means.copy(), state.covariances.copy())

    def load(self, parameters: Parameters) -> None:
        state = self.state
        state.status = RUNNING
        state.weights[:], state.covariances[:] = parameters.weights, parameters.covariances
        state.family.means[:] = parameters.means
        steps.update(state, steps.ADOPT)

    def load_shares(self, shares: Floats) -> None:
        """Start from an M step on (component, row) shares, which include any row weights."""
        self.load(Parameters(np.ones(1), np.zeros(1), self._as_block(self.rows.variance)))
        self.shares[:] = shares
        # The first step anchors each component at its rows; later ones refine the missing cells.
        for _ in range(4 if self.strips.has_missing else 2):
            self.state.status = RUNNING
            steps.update(self.state, steps.FROM_SHARES)

    def shares_under(self, parameters: Parameters) -> Floats:
        self.load(parameters)
        share_rows(self.block, 0)
        return self.shares.copy()

    def resized(self, n_components: int, keep: bool = False) -> "Engine":
        return type(self)(self.rows, self.strips, self.structure, n_components, self.prior, keep)

    def log_certainty(self, parameters: Parameters) -> float:
        """The sum over rows of the log of the largest responsibility."""
        if self.strips.elsewhere:
            return self.strips.elsewhere.log_certainty(self, parameters)
        self.load(parameters)
        return steps.log_certainty(self.state)

    def step(self, parameters: Parameters) -> tuple[Floats, Parameters]:
        """One E step and one M step: the components' rows, and the new parameters."""
        self.load(parameters)
        self.expect()
        sizes = self.block.tally[:, 0].copy()
        steps.update(self.state, steps.FROM_TALLY)
        return sizes, self.parameters()

    def expect(self) -> None:
        """The E step: add to the block's tally, and set its log likelihood."""
        if self.strips.elsewhere:
            self.strips.elsewhere.expect(self)
        else:
            share_rows(self.block, 1)

    def iterate(self) -> None:
        """Alternate `expect` and `steps.advance` for a while, without the GIL."""
        if self.strips.elsewhere:
            self.expect()
            steps.advance(self.state)
            return
        work = self.strips.n_rows * self.state.covariances.size
        steps.iterate(self.state, 1 + int(_WORK_PER_CALL / work))

    def converge(self, max_iter: int, tol: float) -> bool:
        """Go on from what was loaded until the gain per row is below `tol`. False is a collapse."""
        state = self.state
        state.n_iter, state.max_iter, state.tolerance = 0, max_iter, tol * self.strips.total_weight
        while state.status == RUNNING:
            self.iterate()
        return state.status != COLLAPSED

    def run(self, max_iter: int, tol: float) -> Run | None:
        """`converge`, and keep the result."""
        if not self.converge(max_iter, tol):
            return None
        state, n = self.state, self.strips.total_weight
        log_evidence, merit = math.nan, self.block.log_likelihood
        if self._evidence is not None:
            log_roots = state.family.log_peaks + self.rows.n_variables * HALF_LOG_2PI
            log_evidence = self._evidence(state.objective, n * state.weights, -2 * log_roots)
            if self.structure.dense and not self.structure.shared:
                merit -= pooling.optimism(
                    n * state.weights,
                    state.covariances,
                    state.family.precisions,
                    -2 * log_roots,
                    self.prior,
                    self.rows.variance,
                )
        return Run(
            parameters=self.parameters(),
            precisions=state.family.precisions.copy(),
            log_likelihood=self.block.log_likelihood,
            objective=state.objective,
            log_evidence=log_evidence,
            merit=merit,
            n_iter=state.n_iter,
            converged=state.status == CONVERGED,
        )

    def _as_block(self, variances: Floats) -> Floats:
        return np.diag(variances) if self.structure.dense else variances[None]
