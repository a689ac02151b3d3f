"""The sweep as a PyMC step method."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import pymc as pm
from pymc.step_methods.compound import BlockedStep, Competence, StepMethodState
from pymc.util import get_random_generator, get_value_vars_from_user_vars

from bayesmix.data.constant_data import store_of
from bayesmix.families.base.spec import Layout
from bayesmix.gibbs.chain import Chain
from bayesmix.gibbs.schedule import check_start
from bayesmix.gibbs.warm_up.stages import warm_up
from bayesmix.model.sampling.describing import describe
from bayesmix.model.sampling.graph import find_roles, is_role
from bayesmix.model.sampling.prior_draws import PriorDraws
from bayesmix.model.sampling.reader import (
    Point,
    PointFunction,
    fixed_value,
    read_problem,
    varying_inputs,
)


class MixtureGibbs(BlockedStep):
    """One Gibbs sweep over a mixture's variables. A bare ``pm.sample()`` chooses it by itself.

    Each chain starts from its own warm-up, or from `initvals` that tell components apart.

    Parameters
    ----------
    vars : list of variables, optional
        The variables to draw; by default all of the mixture's own.
    model : pymc.Model, optional
        By default the enclosing model.
    initial_clusters : int, optional
        The number of clusters that the warm-up starts from; by default it differs between chains.
    split_merge : bool, default True
        Whether each sweep also tries to split or merge clusters.

    Raises
    ------
    ValueError
        If something that the sweep does not account for depends on one of these variables.
    """

    name = "mixture_gibbs"
    default_blocked = True
    stats_dtypes_shapes: ClassVar[dict[str, Any]] = {
        "sizes": (object, []),
        "n_clusters": (np.int64, []),
        "data_log_likelihood": (np.float64, []),
    }
    _state_class = StepMethodState

    def __init__(
        self,
        vars: Sequence[Any] | None = None,
        *,
        model: pm.Model | None = None,
        initial_clusters: int | None = None,
        split_merge: bool = True,
        rng: Any = None,
        blocked: bool = True,
        initial_point: Point | None = None,
        compile_kwargs: Any = None,
    ) -> None:
        self._model = model = pm.modelcontext(model).root
        if vars is not None:
            vars = [model.values_to_rvs[v] for v in get_value_vars_from_user_vars(vars, model)]
        self._roles = roles = find_roles(model, vars)
        store = store_of(model.coords, fixed_value(model, roles.likelihood))
        store.require_all_rows(
            "pm.sample", "Use bm.sample, on a model with no variables of your own."
        )
        self.vars = [model.rvs_to_values[variable] for variable in roles.claimed]
        self.rng = get_random_generator(rng)
        check_start(initial_clusters, roles.layout.max_clusters)
        self._initial_clusters, self._split_merge = initial_clusters, split_merge

        varying = varying_inputs(model, roles)
        self._varying_roles = list(varying)
        self._varying_values = PointFunction(model, list(varying.values())) if varying else None
        self._chain_rng: np.random.Generator | None = None
        describe(model, roles)

    @staticmethod
    def competence(var: Any, has_grad: bool) -> Competence:
        return Competence.IDEAL if is_role(var) else Competence.INCOMPATIBLE

    def __getstate__(self) -> dict[str, Any]:
        """A chain lives in one process; a copy of the step starts its own."""
        return self.__dict__ | {"_chain": None, "_chain_rng": None}

    def step(self, point: Point) -> tuple[dict[str, Any], list[dict[str, Any]]]:
        inputs = self._inputs_at(point)
        # PyMC gives each chain a new generator, and chains that run in turn share this object.
        if self._chain_rng is not self.rng:
            self._start_chain(point, inputs)
        drawn = self._roles.drawn
        values = inputs | {role: point[rv.name] for role, rv in drawn.items()}
        changed = {r: x for r, x in values.items() if not np.array_equal(x, self._seen[r])}
        if changed:
            self._chain.update(changed)

        self._chain.sweep()
        values = {role: np.asarray(self._chain.get(role), rv.dtype) for role, rv in drawn.items()}
        self._remember(inputs | values)
        point = {**point, **{drawn[role].name: value for role, value in values.items()}}
        return self._prior_draws.redraw(point, self.rng), [dict(self._chain.statistics())]

    def _inputs_at(self, point: Point) -> dict[str, Any]:
        values = self._varying_values(point) if self._varying_values else []
        return dict(zip(self._varying_roles, values, strict=True))

    def _remember(self, values: dict[str, Any]) -> None:
        self._seen = {role: np.array(value) for role, value in values.items()}

    def _start_chain(self, point: Point, inputs: dict[str, Any]) -> None:
        problem = read_problem(self._model, self._roles, inputs)
        seed = np.random.SeedSequence(self.rng.integers(2**63, size=2))
        self._chain = Chain(problem, seed, split_merge=self._split_merge)
        warm_up(self._chain, self._initial_clusters)
        self._prior_draws = PriorDraws(self._model, self._roles)

        start = {role: point[rv.name] for role, rv in self._roles.drawn.items()}
        if _is_users_start(start, self._roles.layout):
            self._chain.update(start)
        self._remember(inputs | start)
        self._chain_rng = self.rng


def _is_users_start(start: dict[str, Any], layout: Layout) -> bool:
    """PyMC starts from the support point, where all components are alike, unless told otherwise."""
    for role, value in start.items():
        if layout.dims(role)[:1] == ("component",):
            components = value[np.isfinite(value)] if role == "log_weights" else value
            if (components != components[0]).any():
                return True
    return False


pm.step_methods.STEP_METHODS.insert(0, MixtureGibbs)
