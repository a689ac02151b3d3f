"""Rows that stay in a Dask collection, of which a `Table` holds only a sample.

This is all that the other packages know of Dask. The implementation is a plug-in, loaded when a
collection first arrives, so nothing needs Dask until then.
"""

import json
import zlib
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

_PLUG_IN = "bayesmix.dask"


class Source(Protocol):
    """What `distributed.collection.Collection` offers."""

    def table(self, weights: Any, declared: dict[str, Any]) -> Any: ...
    def apply(self, function: Callable[..., Any], schema: Any) -> Any: ...
    def run_chains(self, work: Any) -> int: ...
    def prepare_em(self, rows: Any, schema: Any) -> Any: ...


def is_collection(data: Any) -> bool:
    return type(data).__module__.partition(".")[0] == "dask"


def open_collection(data: Any) -> Source:
    return import_module(_PLUG_IN).Collection(data)


@dataclass(frozen=True, eq=False)
class Remote:
    """Where a table's rows came from.

    The table's first `n_drawn` rows were drawn at random from `n_rows`. Any others were picked for
    an extreme value or a rare level. `source` is None once the table has been saved or pickled.
    """

    n_rows: int
    n_drawn: int
    source: Source | None = None

    @property
    def is_sample(self) -> bool:
        return self.n_drawn < self.n_rows

    def reach(self) -> Source:
        if self.source is None:
            raise ValueError(
                f"The {self.n_rows:,} rows were in a Dask collection, which is not saved or "
                "pickled. Pass the collection again: to fit.predict or fit.predict_proba for "
                "labels, or to the model's constructor."
            )
        return self.source

    def refuse(self, what: str, advice: str) -> None:
        """Raise if `what` would see only the sample."""
        if self.is_sample:
            raise ValueError(
                f"{what} needs all {self.n_rows:,} rows in this process, but they are in a Dask "
                f"collection. {advice}"
            )

    def __reduce__(self) -> tuple[Any, ...]:
        return Remote, (self.n_rows, self.n_drawn)


class Ticket(str):
    """A `Remote` as text, which models and results can hold. In memory it keeps the source too."""

    source: Source | None = None

    @classmethod
    def of(cls, remote: Remote, sample: NDArray[np.float64]) -> Self:
        ticket = cls(json.dumps([remote.n_rows, remote.n_drawn, _checksum(sample)]))
        ticket.source = remote.source
        return ticket

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)

    def __deepcopy__(self, memo: Any) -> Self:
        return self


def redeem(ticket: str, rows: NDArray[np.float64]) -> Remote | None:
    """None unless these rows are the ticket's sample: `pm.set_data` may have replaced them."""
    n_rows, n_drawn, checksum = json.loads(ticket)
    if checksum != _checksum(rows):
        return None
    return Remote(n_rows, n_drawn, getattr(ticket, "source", None))


def check_executor(executor: Any, remote: Remote | None) -> None:
    if not isinstance(executor, Executor):
        raise TypeError(
            f"executor must be a concurrent.futures.Executor, not a {type(executor).__name__}. "
            "For a Dask client, pass client.get_executor()."
        )
    if remote:
        remote.refuse("executor=", "Leave it out: the rows' own workers do the work.")


def _checksum(rows: NDArray[np.float64]) -> int:
    return zlib.crc32(np.ascontiguousarray(rows).data)
