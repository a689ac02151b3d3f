import os
import sys

import psutil
import pytest

from bayesmix.support import cgroups, limits
from bayesmix.support.arguments import available_cores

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


@pytest.fixture
def container(monkeypatch, tmp_path):
    def container(membership, files):
        for name, text in (files | {"cgroup": f"9:cpuset:/\n{membership}"}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")
        monkeypatch.setattr(cgroups, "_MEMBERSHIP", tmp_path / "cgroup")
        monkeypatch.setattr(cgroups, "_ROOT", tmp_path)

    return container


@linux
@pytest.mark.parametrize(
    ("line", "file"),
    [("0::/a/b", "a/memory.max"), ("4:memory:/a", "memory/a/memory.limit_in_bytes")],
)
def test_a_control_group_limit_counts(container, line, file):
    container(line, {"memory.max": "max", file: psutil.Process().memory_info().rss + 10**8})
    assert limits.available_memory() == pytest.approx(10**8, rel=0.2)


def version_1(folder, quota):
    return {f"{folder}/cpu.cfs_quota_us": quota, f"{folder}/cpu.cfs_period_us": 100_000}


@pytest.mark.parametrize(
    ("line", "files", "cores"),
    [
        ("0::/", {"cpu.max": "200000 100000"}, 2),
        ("0::/", {"cpu.max": "max 100000"}, 64),
        ("0::/", {"cpu.max": "5000 50000"}, 1),
        ("0::/", {"cpu.max": "9900000 100000"}, 64),
        ("0::/", {}, 64),
        ("0::/a/b", {"a/cpu.max": "250000 100000", "a/b/cpu.max": "800000 100000"}, 3),
        ("1:cpu:/a", version_1("cpu/a", 400_000), 4),
        ("1:cpu:/a", version_1("cpu/a", -1), 64),
        ("2:cpu,cpuacct:/docker/unseen", version_1("cpu,cpuacct", 150_000), 2),
        ("2:cpuacct,cpu:/\n0::/", version_1("cpu", 300_000), 3),
    ],
)
def test_the_default_threads_respect_a_cpu_quota(container, monkeypatch, line, files, cores):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(64), raising=False)
    container(line, files)
    assert available_cores() == cores
