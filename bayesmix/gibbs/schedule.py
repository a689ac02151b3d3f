"""How long to run: checks on what the user asked for, and defaults that suit the data."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayesmix.families.base.spec import Layout
from bayesmix.gibbs.problem import Problem
from bayesmix.support.arguments import repeatable_seed, whole_number
from bayesmix.support.limits import require_memory

# A default run keeps its draws under this size, by keeping fewer of the same sweeps.
_DEFAULT_TRACE_BYTES = 350e6
_MOST_DRAWS = 1000
# A first round's sweeps by the table's size. Overlapping subcomponents mix slowly, and get more.
_LOG10_CELLS = (3, 3.6, 5, 6.3, 7)
_FLAT_SWEEPS = (4_000, 3_000, 2_000, 500, 100)
_NESTED_SWEEPS = (30_000, 8_000, 2_000, 1_000, 500)
# A run may grow to this much work, in the units of `sweep_cost`.
_MOST_COST = 2.5e7
# Chains in different modes meet within about so many sweeps, if at all.
_SWEEPS_TO_MEET = 15_000
# Beyond this shortfall the chains disagree, and it says little about the length that they need.
_APART = 8
_LEAST_STEP, _MOST_STEP, _MARGIN = 1.5, 6, 1.3
# A step so large takes the first round as tuning, and later ones if the chains still disagree.
_FRESH_STEP = 4
# The run so far then becomes tuning, which goes on for this share as long again.
_MORE_TUNING = 0.25
# Many components in many columns shorten a slow family's first round, down to so many sweeps.
_FIRST_COST, _FEWEST_SWEEPS = 1e6, 300


@dataclass(frozen=True)
class RunOptions:
    """The arguments of `bm.sample`. A number is checked, or None for a default that suits."""

    draws: int | None = None
    tune: int | None = None
    thin: int | None = None
    chains: int = 4
    cores: int | None = None
    random_seed: Any = None
    initial_clusters: int | None = None
    split_merge: bool = True
    progressbar: bool = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "random_seed", repeatable_seed(self.random_seed))
        for name, least in {"draws": 1, "tune": 0, "thin": 1, "chains": 1, "cores": 1}.items():
            if (given := getattr(self, name)) is not None or name == "chains":
                object.__setattr__(self, name, whole_number(name, given, least))

    @property
    def automatic(self) -> list[str]:
        """The lengths that were left open."""
        return [name for name in ("draws", "tune", "thin") if getattr(self, name) is None]

    @property
    def is_open_ended(self) -> bool:
        return self.draws is None and self.thin is None


@dataclass(frozen=True)
class Schedule:
    """The lengths of a run, or of a round. Only one of `thin` and `draws_per_sweep` exceeds 1."""

    draws: int
    tune: int
    thin: int
    draws_per_sweep: int = 1

    @property
    def kept_sweeps(self) -> int:
        return self.sweeps_for(self.draws)

    def sweeps_for(self, n_draws: int) -> int:
        return -(-n_draws * self.thin // self.draws_per_sweep)


def plan(
    problem: Problem, n_rows: int, n_latent: float, bytes_per_draw: int, options: RunOptions
) -> Schedule:
    """The first round, with what was left open filled in. `bytes_per_draw` counts all the chains.

    A small table leaves the partition in doubt and makes sweeps cheap, so it gets many. On a large
    one the allocations settle little that the rows have not, and each sweep gives several draws.
    """
    n_cells = n_rows * max(problem.rows.shape[1], 2)
    # On a wide table's axes the longer run costs much, and leaves the chains no closer.
    lengths = _NESTED_SWEEPS if problem.layout.nested and not problem.source else _FLAT_SWEEPS
    slowness = max(family.slowness for family in problem.layout.families)
    n_sweeps = int(np.interp(np.log10(n_cells), _LOG10_CELLS, lengths)) // slowness
    draws = options.draws or _affordable(_MOST_DRAWS // slowness, bytes_per_draw)
    if not options.is_open_ended:
        tune = n_sweeps // 4 if options.tune is None else options.tune
        return Schedule(draws, tune, options.thin or 1)
    if slowness > 1 and n_sweeps > _FEWEST_SWEEPS and problem.store.is_local:
        n_filled = max(problem.layout.n_slots / 2, problem.layout.n_slots - 10)
        cost = options.chains * sweep_cost(problem.layout, n_rows, n_filled, n_latent)
        share = np.clip(_FIRST_COST / (cost * n_sweeps), _FEWEST_SWEEPS / n_sweeps, 1)
        # Joining a draw's components takes time for every pair.
        fewer = int(share * draws * min(10 / n_filled, 1) ** 2) // 50 * 50
        n_sweeps, draws = int(share * n_sweeps), max(fewer, min(draws, 100))
    return _spread(draws, n_sweeps // 4 if options.tune is None else options.tune, n_sweeps)


def lengthen(
    so_far: Schedule, shortfall: float, cost: float, bytes_per_draw: int, *, is_first: bool
) -> Schedule | None:
    """The whole of a run that was `shortfall` times too short, unless that is out of reach.

    `cost` is that of one sweep of every chain. A short run overrates its shortfall, so cheap sweeps
    get the benefit of the doubt.
    """
    room = (_MOST_COST / cost - so_far.tune) / so_far.kept_sweeps
    reach = min(room, _APART)
    if cost * _SWEEPS_TO_MEET <= _MOST_COST:
        reach = np.inf if is_first else 2 * room
    if not 1 < shortfall <= reach or room < _LEAST_STEP:
        return None
    growth = min(max(_MARGIN * shortfall, _LEAST_STEP), _MOST_STEP, room)
    tune = so_far.tune
    if growth >= _FRESH_STEP and (is_first or shortfall > _APART):
        growth = min(growth, room - 1 - _MORE_TUNING)
        tune += int((1 + _MORE_TUNING) * so_far.kept_sweeps)
    # Few of the draws may have the reported count, so more are kept as well.
    draws = max(_affordable(_MOST_DRAWS, bytes_per_draw), so_far.draws)
    if tune == so_far.tune:  # The earlier draws can be thinned, but not filled in.
        draws = min(draws, int(growth * so_far.draws) // 50 * 50)
    return _spread(draws, tune, int(growth * so_far.kept_sweeps))


def remainder(whole: Schedule, so_far: Schedule) -> Schedule:
    """The round that completes the whole. Its other draws are thinned from those so far."""
    if whole.tune > so_far.tune:  # It covers them all.
        return replace(whole, tune=whole.tune - so_far.tune - so_far.kept_sweeps)
    n_old = min(whole.draws * so_far.kept_sweeps // whole.kept_sweeps, so_far.draws)
    return replace(whole, draws=whole.draws - n_old, tune=0)


def sweep_cost(layout: Layout, n_rows: int, n_filled: float, n_latent: float) -> float:
    """Roughly in microseconds, but never measured, so that a seed still fixes a run's length."""
    entries = sum(math.prod(layout.shape(role)) for role in layout.parameters) / layout.n_slots
    per_row = 0.012 + n_filled * (1e-3 + 1.5e-5 * entries)
    of_parameters = 0.22 * entries + n_filled * (1 + 0.02 * entries)
    return 30 + of_parameters + n_rows * per_row + 0.02 * n_latent


def _affordable(draws: int, bytes_per_draw: int) -> int:
    return max(min(draws, int(_DEFAULT_TRACE_BYTES // bytes_per_draw) // 50 * 50), 50)


def _spread(draws: int, tune: int, n_sweeps: int) -> Schedule:
    plain = Schedule(draws, tune, max(round(n_sweeps / draws), 1))
    return replace(plain, draws_per_sweep=max(round(draws / n_sweeps), 1))


def check_start(initial_clusters: Any, max_clusters: int) -> None:
    if initial_clusters is None:
        return
    if whole_number("initial_clusters", initial_clusters, 1) > max_clusters:
        raise ValueError(
            f"initial_clusters={initial_clusters} is more than the model's {max_clusters=}."
        )


def require_room(bytes_per_draw: int, draws: Any) -> None:
    """Refuse to keep more draws than fit in memory."""
    if draws is not None:
        advice = "Keep fewer draws (thin= keeps the run as long), or lower max_clusters."
        needed = bytes_per_draw * whole_number("draws", draws, 1)
        require_memory(needed, "Keeping these draws", advice)
