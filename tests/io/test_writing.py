"""A write that fails or is ended leaves the old file, the fit, and nothing else."""

import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import bayesmix as bm
from bayesmix.support.atomic import replacing

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Needs POSIX limits and signals")

SAVED = Path(__file__).parent / "format1" / "faithful.nc"
START = """
import os, resource, signal, sys
import bayesmix as bm
from bayesmix.cli import main
saved, rows, target = sys.argv[1:]
fit = bm.load(saved)
"""
WRITES = {
    "save": "fit.save(target)",
    "report": "bm.report(fit, target)",
    "labels": "main(['predict', saved, rows, '--labels', target])",
}


def run_beside_an_old_file(script, folder):
    rows, target = folder / "rows.csv", folder / "old"
    bm.load(SAVED).data.to_csv(rows, index=False)
    target.write_text("old")
    command = [sys.executable, "-c", START + script, SAVED, rows, target]
    root = Path(bm.__file__).parents[1]
    done = subprocess.run(command, capture_output=True, text=True, cwd=root, timeout=600)
    assert target.read_text() == "old"
    assert sorted(folder.iterdir()) == [target, rows]
    return done


def test_a_full_disk_is_an_error_and_the_fit_lives_on(tmp_path):
    script = """
before, limits = fit.summary(), resource.getrlimit(resource.RLIMIT_FSIZE)
for size in (0, 1000, 10_000, 40_000):
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        fit.save(target)
    except OSError as error:
        print(error)
resource.setrlimit(resource.RLIMIT_FSIZE, limits)
fit.save(rows)
assert bm.load(rows).summary().equals(before)
"""
    done = run_beside_an_old_file(script, tmp_path)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count(f"Cannot write {tmp_path / 'old'}: File too large") == 4


@pytest.mark.slow
@pytest.mark.parametrize("write", WRITES)
def test_sigterm_leaves_no_temporary_file(write, tmp_path):
    script = f"os.fsync = lambda file: os.kill(os.getpid(), signal.SIGTERM)\n{WRITES[write]}"
    done = run_beside_an_old_file(script, tmp_path)
    assert done.returncode == -signal.SIGTERM, done.stderr


@pytest.mark.parametrize("handler", [signal.SIG_DFL, signal.SIG_IGN, print])
def test_a_programs_own_handling_of_sigterm_is_kept(handler, tmp_path):
    before = signal.signal(signal.SIGTERM, handler)
    try:
        with replacing(tmp_path / "new"):
            assert handler == signal.SIG_DFL or signal.getsignal(signal.SIGTERM) == handler
        assert signal.getsignal(signal.SIGTERM) == handler
    finally:
        signal.signal(signal.SIGTERM, before)


def test_any_thread_can_save(tmp_path):
    fit = bm.load(SAVED)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(fit.save, tmp_path / "fit.nc").result()
    assert bm.load(tmp_path / "fit.nc").n_clusters == fit.n_clusters
