"""Categorical columns in the sweep, under a flat prior or a pooled one."""

from typing import Any

import numpy as np

from bayesmix.compiled.lanes import LANES
from bayesmix.compiled.records import aligned_zeros
from bayesmix.compiled.sweep import step
from bayesmix.families.base.gibbs import Part, Setting, absorb_sums
from bayesmix.families.base.pooling import effective_rows, wire_pooling
from bayesmix.families.base.roles import Role
from bayesmix.families.categorical import dirichlet, pooled
from bayesmix.families.categorical.risings import new_risings
from bayesmix.support.arrays import Floats, Integers


class CategoricalPart(Part):
    prior: dirichlet.CategoricalPrior

    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        room = -(-setting.density.n_statistics // LANES) * LANES
        fields: dict[str, Any] = setting.prior_fields() | {
            "draw": dirichlet.draw,
            "estimate": dirichlet.estimate,
            "seed": dirichlet.seed,
            "evidence": dirichlet.evidence,
            "absorb": absorb_sums,
            "concentration": np.ones(setting.density.n_statistics),
            "terms": new_risings(),
            "masses": aligned_zeros(room),
            "logs": aligned_zeros(room),
        }
        logs = setting.density.log_probabilities[: setting.layout.n_slots]
        self.roles = {"probabilities": Role(logs, _positive_exp, np.log)}
        if setting.family.pooled_categories:
            self._pool(fields)
        else:
            self.prior = dirichlet.CategoricalPrior(**fields)
            self.roles["category_concentration"] = Role(self.prior.concentration)

    def _pool(self, fields: dict[str, Any]) -> None:
        setting, n = self.setting, np.array(self.setting.family.n_levels)
        self.prior = prior = pooled.PooledPrior(
            **fields,
            derive=pooled.derive,
            common=np.repeat(1 / n, n),
            common_concentration=np.ones(n.sum()),
            pooling=np.log1p(n),
        )
        roles, steps = wire_pooling(
            "category_pooling", setting, prior, prior.pooling, pooled.log_marginal
        )
        self.roles |= roles
        self.roles["common_probabilities"] = Role(prior.common)
        self.roles["category_concentration"] = Role(prior.common_concentration)
        if "common_probabilities" in setting.free:
            steps.append(step(pooled.draw_common, prior))
        self.opening_steps += [*steps, step(pooled.derive, prior)]

    def coordinates(self, values: Floats, whiten: bool) -> Floats:
        n_levels = self.setting.family.n_levels
        return np.hstack([values[:, [j]] == np.arange(n) for j, n in enumerate(n_levels)]) * 1.0

    def guesses(self, values: Floats, slots: Integers) -> dict[str, Floats]:
        seen = [
            1 + np.bincount(codes[~np.isnan(codes)].astype(int), minlength=n)
            for codes, n in zip(values.T, self.setting.family.n_levels, strict=True)
        ]
        return {"common_probabilities": np.concatenate([each / each.sum() for each in seen])}

    def state_gain(self) -> float:
        """Laplace's charge for the common probabilities, which are fitted to these very rows."""
        if "common_probabilities" not in self.setting.free:
            return 0.0
        prior, n = self.prior, np.array(self.setting.family.n_levels)
        rows = effective_rows(
            self.roles["category_pooling"].get(), prior.tally[: prior.n_slots, :1]
        )
        return -0.5 * (n - 1) @ np.log1p(rows / n)

    def allow_exchange(self) -> None:
        self.prior.moved_fit = dirichlet.moved_fit


PART = CategoricalPart


def _positive_exp(logs: Floats) -> Floats:
    """A level that a component never sees can have a probability below the least float."""
    return np.maximum(np.exp(logs), np.finfo(float).tiny)
