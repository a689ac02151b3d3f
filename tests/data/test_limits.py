import sys

import psutil
import pytest

from bayesmix.support import limits

linux = pytest.mark.skipif(sys.platform != "linux", reason="These limits exist on Linux")


def test_a_run_larger_than_the_machine_is_refused_with_advice():
    limits.require_memory(2**25, "A small run", "Never shown.")
    with pytest.raises(MemoryError, match=r"This run needs about 1,000,000\.00 GB.*Thin it\."):
        limits.require_memory(1e15, "This run", "Thin it.")


@linux
def test_the_address_space_limit_counts(monkeypatch):
    cap = psutil.Process().memory_info().vms + 10**8
    monkeypatch.setattr(psutil.Process, "rlimit", lambda self, kind: (cap, cap))
    assert limits.available_memory() == pytest.approx(10**8, rel=0.2)


@linux
@pytest.mark.parametrize(
    ("line", "file"),
    [("0::/a/b", "a/memory.max"), ("4:memory:/a", "memory/a/memory.limit_in_bytes")],
)
def test_a_control_group_limit_counts(monkeypatch, tmp_path, line, file):
    (tmp_path / "cgroup").write_text(f"1:cpu:/\n{line}\n")
    (tmp_path / "memory.max").write_text("max\n")
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text(f"{psutil.Process().memory_info().rss + 10**8}\n")
    monkeypatch.setattr(limits, "_MEMBERSHIP", tmp_path / "cgroup")
    monkeypatch.setattr(limits, "_CGROUPS", tmp_path)
    assert limits.available_memory() == pytest.approx(10**8, rel=0.2)
