"""The limits of a Linux container: of this process's control group and of those above it."""

from collections.abc import Iterator
from pathlib import Path

_MEMBERSHIP = Path("/proc/self/cgroup")
_ROOT = Path("/sys/fs/cgroup")


def memory_limits() -> list[int]:
    """In bytes."""
    found = _settings("memory", "memory.limit_in_bytes", "memory.max")
    return [limit for (limit,) in found]


def cpu_quotas() -> list[float]:
    """In cores."""
    found = _settings("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us", "cpu.max")
    return [quota / period for quota, period in found]


def _settings(controller: str, *names: str) -> Iterator[list[int]]:
    """For each group with a limit, the numbers in those files that its version of cgroups has."""
    for line in _words(_MEMBERSHIP, "\n"):
        _, controllers, path = line.split(":", 2)
        if controllers and controller not in controllers.split(","):
            continue
        group = Path(path.lstrip("/"))
        # Version 1 mounts each controller apart, or several together; version 2 has one tree.
        for mount in {controllers, controller} if controllers else {""}:
            for folder in (group, *group.parents):
                words = [word for name in names for word in _words(_ROOT / mount / folder / name)]
                if words and all(map(str.isdigit, words)):  # No limit is "max" or -1.
                    yield list(map(int, words))


def _words(path: Path, separator: str | None = None) -> list[str]:
    try:
        return list(filter(None, path.read_text().split(separator)))
    except OSError:
        return []
