"""The chain loop. A sweep is a list of steps, and the loop knows nothing else about it."""

from bayesmix.compiled.jit import entry
from bayesmix.compiled.records import Hook, Matrix, Record, Vector, call
from bayesmix.compiled.vectors import set_scaled


class Step(Record):
    """A compiled function and the record that it runs on."""

    run: Hook
    subject: Record


class Tap(Record):
    """Copies part of the state into a row of `out` after each retained sweep."""

    source: Vector
    out: Matrix


class Sweep(Record):
    steps: tuple[Step, ...]
    taps: tuple[Tap, ...] = ()


def step(run: Hook, subject: Record) -> Step:
    return Step(run=run, subject=subject)


@entry
def run_sweeps(sweep: Sweep, n_sweeps: int) -> None:
    for _ in range(n_sweeps):
        for current in sweep.steps:
            call(current.run, current.subject)


@entry
def run_and_record(sweep: Sweep, thin: int, first_draw: int, last_draw: int) -> None:
    for draw in range(first_draw, last_draw):
        run_sweeps(sweep, thin)
        for tap in sweep.taps:
            set_scaled(tap.out[draw], 1.0, tap.source, len(tap.source))
