"""What to do about a problem, in the terms of the call that made the fit."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from bayesmix.posterior.raw import Run
from bayesmix.support.wording import joined

_LONGER_BY = 4
_FEWEST_DRAWS = 250
_FEWEST_IN_ALL = 2000  # Even independent draws need some to spare, for the worst of many R-hats.


@dataclass(frozen=True)
class Caller:
    """How one way of fitting spells its arguments."""

    argument: str = "`{name}={value}`"
    thins: bool = True
    redeclare: str = "Declare the model with"
    nested: str = "`bm.mixture_of_mixtures`"

    def spell(self, **arguments: int) -> str:
        return joined(
            self.argument.format(name=name, flag=name.replace("_", "-"), value=value)
            for name, value in arguments.items()
        )


_CALLERS = {
    "model": Caller(),
    "pymc": Caller(thins=False),
    "table": Caller(redeclare="Try", nested="`bm.fit(bm.mixture_of_mixtures(data))`"),
    "estimator": Caller(thins=False, redeclare="Try", nested="`model='nested'`"),
    "command": Caller("--{flag} {value}", redeclare="Try", nested="--model nested"),
}
_FRONT_END: ContextVar[str | None] = ContextVar("front_end", default=None)


@contextmanager
def called_from(front_end: str) -> Iterator[None]:
    """Fits made meanwhile give advice in the terms of the "command" or the "estimator"."""
    token = _FRONT_END.set(front_end)
    try:
        yield
    finally:
        _FRONT_END.reset(token)


def record_caller(raw: Any, given: str) -> None:
    """Keep with the draws whether `bm.fit` got a "table" or a "model", or who called it."""
    raw["posterior"].attrs["caller"] = _FRONT_END.get() or given


def raise_cap(run: Run, cap: int) -> str:
    caller = _caller(run)
    return f"{caller.redeclare} {caller.spell(max_clusters=max(2 * cap, 15))}."


def add_components(run: Run, cap: int) -> str:
    """Where `bm.fit` declared the model, the components may have a cap of their own."""
    if not run.grouping:
        return raise_cap(run, cap)
    caller = _caller(run)
    return f"{caller.redeclare} {caller.spell(max_components=max(2 * cap, 20))}."


def run_longer(run: Run) -> str:
    """Name every argument, since `draws` alone turns thinning off and can shorten the run."""
    caller = _caller(run)
    draws = max(run.draws.n_draws, _FEWEST_DRAWS, _FEWEST_IN_ALL // run.draws.n_chains)
    thin = _LONGER_BY * run.settings.get("thin", 1)
    tuned = run.settings.get("tune", run.posterior.attrs.get("tuning_steps", 0))
    length = {"draws": draws, "thin": thin} if caller.thins else {"draws": draws * thin}
    tune = max(draws * thin // 4, int(tuned))
    return f"Sample for longer, with {caller.spell(**length, tune=tune)}."


def weigh_modes(run: Run) -> str:
    chains = _caller(run).spell(chains=max(2 * run.draws.n_chains, 8))
    return f"Each chain stays in its own mode; {chains} would show which modes are common."


def allow_any_shape(run: Run) -> Iterator[str]:
    """Only for a table that a mixture of mixtures takes."""
    caller, schema = _caller(run), run.table.schema
    if schema.continuous == schema.columns and not run.draws.layout.nested:
        yield (
            "If the groups are skewed or bent, Gaussians can cut them up in many ways. "
            f"{caller.redeclare} {caller.nested}."
        )


def _caller(run: Run) -> Caller:
    return _CALLERS[run.posterior.attrs.get("caller", "model" if run.settings else "pymc")]
