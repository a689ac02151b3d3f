"""Count columns in the sweep, Poisson or overdispersed."""

from typing import Any

import numpy as np

from bayesmix.compiled.records import Cube, Vector
from bayesmix.compiled.sweep import step
from bayesmix.families.base.gibbs import Given, Part, Setting, absorb_sums
from bayesmix.families.base.pooling import effective_rows, wire_pooling
from bayesmix.families.base.roles import Role
from bayesmix.families.counts import overdispersed, poisson
from bayesmix.families.counts.spec import Counts, size_of
from bayesmix.support.arrays import Floats, Integers

_HYPERPARAMETERS = ("count_shape", "count_rate", "count_hypershape", "count_hyperrate")
_FIRST_DISPERSION = 0.1


class CountPart(Part):
    prior: Any

    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        self.conditionals: Any = overdispersed if setting.family.overdispersed else poisson
        hooks = ("draw", "estimate", "seed", "evidence", "derive")
        fields = setting.prior_fields() | {name: getattr(self.conditionals, name) for name in hooks}
        fields |= {"absorb": absorb_sums, "is_free": "rates" in setting.free}
        self.roles = {"rates": Role(setting.density.rates[: setting.layout.n_slots])}
        (self._wire_overdispersed if setting.family.overdispersed else self._wire_poisson)(fields)

    def _wire_poisson(self, fields: dict[str, Any]) -> None:
        ones = np.ones((len(_HYPERPARAMETERS), self.setting.density.n_columns))
        hyperparameters: dict[str, Any] = dict(zip(_HYPERPARAMETERS, ones, strict=True))
        self.prior = poisson.PoissonPrior(**fields, **hyperparameters)
        self.roles |= {name: Role(values) for name, values in hyperparameters.items()}
        if "count_rate" in self.setting.free:
            self.shared_steps.append(step(poisson.draw_count_rate, self.prior))

    def _wire_overdispersed(self, fields: dict[str, Any]) -> None:
        setting, n = self.setting, self.setting.density.n_columns
        self.prior = prior = overdispersed.OverdispersedPrior(
            **fields,
            common_rates=np.ones(n),
            dispersions=np.full(n, _FIRST_DISPERSION),
            pooling=np.ones(n),
            counts=np.zeros(0),
            frequencies=np.zeros(0),
            count_starts=np.zeros(n + 1, dtype=np.int64),
        )
        cells = setting.rows.values[:, setting.family.columns.span]
        self.take_census([self.census(setting.family, cells, setting.rows.weights)])
        marginal, whole = overdispersed.log_marginal, overdispersed.log_whole_marginal
        roles, self.opening_steps = wire_pooling(
            "count_pooling", setting, prior, prior.pooling, marginal
        )
        self.roles |= roles
        for role, shape, rate, judge in (
            ("common_rates", "count_hypershape", "count_hyperrate", marginal),
            ("dispersions", "dispersion_shape", "dispersion_rate", whole),
        ):
            walk = overdispersed.CountWalk(
                stream=setting.stream,
                prior=prior,
                log_marginal=judge,
                values=getattr(prior, role),
                shape=np.ones(n),
                rate=np.ones(n),
            )
            self.roles |= {role: Role(walk.values), shape: Role(walk.shape), rate: Role(walk.rate)}
            if role in setting.free:
                self.opening_steps.append(step(overdispersed.draw_role, walk))

    @staticmethod
    def census(family: Counts, cells: Cube, weights: Vector) -> list[Floats]:
        """For each column, the distinct counts above zero, over how often each occurs."""
        columns = (cells[:, j].ravel() for j in range(cells.shape[1] * family.overdispersed))
        return [
            _histogram(each, weights if len(weights) else np.ones(len(each))) for each in columns
        ]

    def take_census(self, pieces: list[Any]) -> None:
        if columns := [_histogram(*np.hstack(each)) for each in zip(*pieces, strict=True)]:
            self.prior.counts, self.prior.frequencies = np.hstack(columns)
            self.prior.count_starts[1:] = np.cumsum([each.shape[1] for each in columns])

    def coordinates(self, values: Floats, whiten: bool) -> Floats:
        return np.sqrt(np.nan_to_num(values))

    def guesses(self, values: Floats, slots: Integers) -> dict[str, Floats]:
        """A prior worth one event or less, so that the first rates follow their own rows."""
        means = (0.5 + np.nansum(values, axis=0)) / (1 + np.isfinite(values).sum(axis=0))
        return {"common_rates": means, "count_pooling": np.log1p(1 / np.clip(means, 1, 10))}

    def state_gain(self) -> float:
        """The coefficients, and Laplace's charge for common rates fitted to these very rows."""
        if not self.setting.family.overdispersed:
            return 0.0
        prior, n = self.prior, self.prior.density.n_columns
        gain = sum(overdispersed.log_coefficients(prior, j) for j in range(n))
        if "common_rates" in self.setting.free:
            rows = effective_rows(prior.pooling, prior.tally[: prior.n_slots, :1])
            variances = 1 / prior.common_rates + 1 / size_of(prior.dispersions)
            gain -= 0.5 * np.log1p(rows / variances).sum()
        return gain

    def parameters(self, slots: Integers) -> dict[str, Floats]:
        rates = self.roles["rates"].get()[slots]
        if not self.setting.family.overdispersed:
            return {"rates": rates}
        shared = np.broadcast_to(self.roles["dispersions"].get(), rates.shape)
        return {"rates": rates, "dispersions": shared}

    def loose_prior(self) -> tuple[Given, set[str]]:
        if self.setting.family.overdispersed:
            return {}, {"rates", "dispersions", "common_rates", "count_pooling"}
        return {}, {"rates", "count_rate"}

    def allow_exchange(self) -> None:
        self.prior.moved_fit = self.conditionals.moved_fit


PART = CountPart


def _histogram(counts: Floats, weights: Floats) -> Floats:
    distinct, places = np.unique(counts[counts > 0], return_inverse=True)
    return np.array([distinct, np.bincount(places, weights[counts > 0])])
