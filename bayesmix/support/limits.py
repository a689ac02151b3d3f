"""Stated limits, checked before any heavy work."""

import sys

import psutil

from bayesmix.support import cgroups

MAX_VARIABLES = 50_000
# For what takes the square of their number in memory, and the cube in time.
MAX_CORRELATED = 2000
MAX_LEVELS = 1000


class NotEnoughMemoryError(MemoryError, ValueError):
    """A run was refused before it began, because it cannot fit in memory."""


def require_variables(n_variables: int) -> None:
    """Refuse a table with more than `MAX_VARIABLES` columns."""
    if n_variables > MAX_VARIABLES:
        raise ValueError(
            f"The table has {n_variables:,} columns and the limit is {MAX_VARIABLES:,}. Select "
            "fewer columns. If the observations are in columns, transpose the table."
        )


def require_square(n_variables: int, what: str, advice: str) -> None:
    """Refuse `what`, which has an entry for every pair of columns, if they are too many."""
    if n_variables > MAX_CORRELATED:
        raise ValueError(
            f"{what} would have {n_variables:,} by {n_variables:,} entries each, and the limit is "
            f"{MAX_CORRELATED:,} columns. {advice}"
        )


def require_memory(n_bytes: float, what: str, advice: str) -> None:
    """Refuse `what`, such as "This run", if the process cannot get `n_bytes` more."""
    if n_bytes < 2**24:  # Asking the system would cost more than so small a job.
        return
    available = available_memory()
    if n_bytes > available:
        raise NotEnoughMemoryError(
            f"{what} needs about {n_bytes / 1e9:,.2f} GB of memory, and "
            f"{available / 1e9:,.2f} GB is available. {advice}"
        )


def available_memory() -> int:
    """Bytes left under the tightest of the machine's, the container's and the process's limits."""
    process = psutil.Process()
    held = process.memory_info()
    room = [psutil.virtual_memory().available]
    if sys.platform == "linux":
        room += [limit - held.rss for limit in cgroups.memory_limits()]
        for kind, used in ((psutil.RLIMIT_AS, held.vms), (psutil.RLIMIT_DATA, held.data)):
            limit = process.rlimit(kind)[0]
            if limit != psutil.RLIM_INFINITY:
                room.append(limit - used)
    return max(min(room), 0)
