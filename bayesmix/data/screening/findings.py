"""The columns as they are being sorted, with the record of each decision."""

from dataclasses import dataclass, field

import pandas as pd

from bayesmix.data.declarations import CATEGORICAL, Declared
from bayesmix.data.frames import listed
from bayesmix.data.recodings import Recoding
from bayesmix.data.recording import Recording
from bayesmix.data.schema import CONTINUOUS, ROUNDED, SET_ASIDE, Decision
from bayesmix.data.screening import unusable
from bayesmix.data.screening.tally import Tally
from bayesmix.support.arrays import Floats, Integers


@dataclass
class Findings:
    """A column that is in use is either in `numbers`, or in `kinds` under its family's keyword."""

    columns: dict[str, pd.Series]  # after the recodings
    weights: Integers | None
    declared: Declared
    automatic: bool
    numbers: dict[str, Floats] = field(default_factory=dict)
    recordings: dict[str, Recording] = field(default_factory=dict)
    kinds: dict[str, str] = field(default_factory=dict)
    recodings: list[Recoding] = field(default_factory=list)
    decisions: list[Decision] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def is_free(self, name: str) -> bool:
        return name not in self.declared.kinds

    def is_used(self, name: str) -> bool:
        return name in self.numbers or name in self.kinds

    def tally(self, name: str) -> Tally:
        return observed(name, self.numbers[name], self.weights)

    def recode(self, recoding: Recoding) -> None:
        recoding.apply(self.columns, self.notes.append)
        self.recodings.append(recoding)

    def decide(self, what: str, name: str, why: str, override: str | None = None) -> None:
        override = naming(CONTINUOUS, name) if override is None else override
        self.decisions.append(Decision(what, name, why, override))

    def give(self, name: str, kind: str) -> None:
        """To a family other than that of measurements."""
        self.numbers.pop(name, None)
        self.kinds[name] = kind

    def set_aside(self, name: str, reason: str, override: str = "") -> None:
        is_number = self.numbers.pop(name, None) is not None
        self.kinds.pop(name, None)
        is_measurable = is_number or unusable.is_calendar(self.columns[name])
        decision = setting_aside(name, reason, is_measurable)
        self.decisions.append(decision._replace(override=override or decision.override))

    def standing_decisions(self) -> tuple[Decision, ...]:
        """Without those on columns that were later set aside or joined to others."""
        return tuple(
            each for each in self.decisions if (each.what == SET_ASIDE) != self.is_used(each.column)
        )

    def standing_recodings(self) -> tuple[Recoding, ...]:
        """Without those of a column that was later set aside, which new rows need not have."""
        return tuple(each for each in self.recodings if all(map(self.is_used, each.made)))

    def new_name(self, name: str) -> str:
        while name in self.columns:
            name += "'"
        return name


def naming(argument: str, *names: str) -> str:
    return f"{argument}=[{listed(names, len(names))}]"


def setting_aside(name: str, reason: str, is_measurable: bool) -> Decision:
    """With the argument that brings the column back. Nothing can be learned from a constant."""
    is_measurable &= reason not in unusable.MAY_BE_CATEGORICAL
    override = naming(CONTINUOUS if is_measurable else CATEGORICAL, name)
    return Decision(SET_ASIDE, name, reason, "" if reason == unusable.CONSTANT else override)


def rounding(name: str, step: float) -> Decision:
    why = f"its values lie {step:.4g} apart, which is coarse beside their spread"
    return Decision(ROUNDED, name, why, "resolution=0")


def observed(name: str, numbers: Floats, weights: Integers | None) -> Tally:
    """The column's tally, which must not be empty."""
    tally = Tally.of(numbers, weights)
    if not len(tally):
        raise ValueError(f"Column {name!r} has no values: every cell is missing (NaN). Drop it.")
    return tally
