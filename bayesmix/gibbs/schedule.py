"""How long to run: checks on what the user asked for, and defaults that suit the data."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesmix.gibbs.problem import Problem
from bayesmix.support.arguments import whole_number
from bayesmix.support.limits import require_memory

# A default run keeps its draws under this size, by keeping fewer of the same sweeps.
_DEFAULT_TRACE_BYTES = 350e6
# Default sweeps by the table's size. Overlapping subcomponents mix slowly, and so get more.
_LOG10_CELLS = (3, 3.6, 5, 6.3, 7)
_FLAT_SWEEPS = (6_000, 3_000, 2_000, 1_000, 500)
_NESTED_SWEEPS = (30_000, 8_000, 2_000, 1_000, 500)


@dataclass(frozen=True)
class RunOptions:
    """The arguments of `bm.sample`. A number is checked, or None for a default that suits."""

    draws: int | None
    tune: int | None
    thin: int | None
    chains: int
    cores: int | None
    random_seed: int
    initial_clusters: int | None
    split_merge: bool
    progressbar: bool

    def __post_init__(self) -> None:
        for name, least in {"draws": 1, "tune": 0, "thin": 1, "chains": 1, "cores": 1}.items():
            if (given := getattr(self, name)) is not None or name == "chains":
                object.__setattr__(self, name, whole_number(name, given, least))


@dataclass(frozen=True)
class Schedule:
    draws: int
    tune: int
    thin: int


def plan(problem: Problem, n_rows: int, bytes_per_draw: int, options: RunOptions) -> Schedule:
    """Fill in what was left open. `bytes_per_draw` counts all the chains.

    A small table leaves the partition in doubt and makes sweeps cheap, so it gets many. On a large
    one the parameters mix in a few sweeps, each of which costs much.
    """
    n_cells = n_rows * max(problem.rows.shape[1], 2)
    # On a wide table's axes the longer run costs much, and leaves the chains no closer.
    lengths = _NESTED_SWEEPS if problem.layout.nested and not problem.source else _FLAT_SWEEPS
    slowness = max(family.slowness for family in problem.layout.families)
    n_sweeps = int(np.interp(np.log10(n_cells), _LOG10_CELLS, lengths)) // slowness
    draws, tune, thin = options.draws, options.tune, options.thin
    if draws is None:
        affordable = int(_DEFAULT_TRACE_BYTES // bytes_per_draw)
        draws = max(min(1000 // slowness, n_sweeps // 100 * 100, affordable // 50 * 50), 50)
        thin = max(round(n_sweeps / draws), 1) if thin is None else thin
    return Schedule(draws, n_sweeps // 4 if tune is None else tune, thin or 1)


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
