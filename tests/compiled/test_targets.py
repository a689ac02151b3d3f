"""The kernels on other machines: with strips of 16 rows, or with no folder for their cache."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from bayesmix.compiled import jit

SCRIPT = """
import sys, pytest
from bayesmix.compiled.lanes import LANES
assert LANES == 16
sys.exit(pytest.main(["-q", "-p", "no:cacheprovider", *sys.argv[1:]]))
"""


def test_kernels_run_where_nothing_can_be_cached(monkeypatch, capsys):
    monkeypatch.setattr(jit.FunctionCache._impl_class, "_locator_classes", [])

    def double(x):
        return 2 * x

    assert jit.entry(double)(2) == 4
    assert "NUMBA_CACHE_DIR" in capsys.readouterr().err


@pytest.mark.slow
def test_the_twins_agree_on_a_generic_processor():
    """Numba's generic target has no wide vectors and, on x86, no fused multiply-add."""
    environment = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    result = subprocess.run(
        [sys.executable, "-c", SCRIPT, "tests/gibbs/test_rows.py"],
        cwd=Path(__file__).parents[2],
        env=environment,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr
