"""The chain loop. A sweep is a list of steps, and the loop knows nothing else about it."""

from collections.abc import Callable
from typing import Any, TypeVar

from bayesmix.compiled.hooks import compile_hook
from bayesmix.compiled.jit import entry
from bayesmix.compiled.records import Matrix, Record, Vector
from bayesmix.compiled.vectors import set_scaled

Subject = TypeVar("Subject", bound=Record)


class Step(Record):
    """A compiled function and the record that it runs on."""

    run: Callable[[Any], None]
    subject: Record


class Tap(Record):
    """Copies part of the state into a row of `out` after each retained sweep."""

    source: Vector
    out: Matrix


class Sweep(Record):
    steps: tuple[Step, ...]
    taps: tuple[Tap, ...] = ()


def step(run: Callable[[Subject], None], subject: Subject) -> Step:
    if (wanted := compile_hook(run)[0].args[0].name) not in subject._numba_type_.lineage:
        raise TypeError(f"{run.__name__} runs on {wanted}, not on {type(subject).__name__}")
    return Step(run=run, subject=subject)


@entry
def run_sweeps(sweep: Sweep, n_sweeps: int) -> None:
    for _ in range(n_sweeps):
        for current in sweep.steps:
            current.run(current.subject)


@entry
def run_and_record(sweep: Sweep, thin: int, first_draw: int, last_draw: int) -> None:
    for draw in range(first_draw, last_draw):
        run_sweeps(sweep, thin)
        for tap in sweep.taps:
            set_scaled(tap.out[draw], 1.0, tap.source, len(tap.source))
