"""A hook is checked against its field when assigned and when called, and hides no error."""

from collections.abc import Callable
from typing import Self

import pytest
from numba.core.errors import TypingError

from bayesmix.compiled.jit import entry
from bayesmix.compiled.records import Record
from bayesmix.compiled.sweep import Sweep, run_sweeps, step
from bayesmix.compiled.variates import Stream


class Counter(Record):
    count: int = 0
    add: Callable[[Self, int], float] | None = None


class Doubler(Counter):
    factor: int = 2


@entry
def add(counter: Counter, amount: int) -> float:
    if amount < 0:
        raise ValueError("a count cannot fall")
    counter.count += amount
    return float(counter.count)


@entry
def add_twice(counter: Doubler, amount: int) -> float:
    return add(counter, counter.factor * amount)


@entry
def takes_a_float(counter: Counter, amount: float) -> float:
    return amount


@entry
def returns_nothing(counter: Counter, amount: int) -> float:
    counter.count += amount


@entry
def subtract_one(counter: Counter) -> None:
    counter.add(counter, -1)


@entry
def add_if_set(counter: Counter, amount: int) -> float:
    return counter.add(counter, amount) if counter.add else -1.0


def test_a_hook_takes_its_record_or_a_base_of_it():
    assert add_if_set(Doubler(add=add), 3) == 3
    assert add_if_set(Doubler(add=add_twice), 3) == 6
    assert add_if_set(Counter(), 3) == -1


@pytest.mark.parametrize("hook", [add_twice, takes_a_float, returns_nothing, subtract_one])
def test_a_hook_of_another_signature_is_refused(hook):
    with pytest.raises(TypeError, match=f"add must be .* but {hook.__name__}"):
        Counter(add=hook)


def test_a_record_of_another_class_is_refused():
    with pytest.raises(TypeError, match="subtract_one runs on"):
        step(subtract_one, Stream())
    with pytest.raises(TypeError, match="steps must hold"):
        Sweep(steps=(Stream(),))


@pytest.mark.parametrize(
    "call",
    [
        lambda counter, stream: counter.add(counter, 0.5),
        lambda counter, stream: counter.add(stream, 1),
        lambda counter, stream: counter.add(counter),
    ],
    ids=["float for integer", "other record", "too few"],
)
def test_a_wrong_call_does_not_compile(call):
    with pytest.raises(TypingError, match="was called with"):
        entry(call)(Counter(add=add), Stream())


def test_an_error_passes_through_two_hooks():
    with pytest.raises(ValueError, match="cannot fall"):
        run_sweeps(Sweep(steps=(step(subtract_one, Counter(add=add)),)), 1)
