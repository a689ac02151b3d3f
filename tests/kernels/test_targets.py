"""The kernels on a processor with narrower registers, where a strip has 16 rows and not 32."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = """
import sys, pytest
from bayesmix.kernels.lanes import LANES
assert LANES == 16
sys.exit(pytest.main(["-q", "-p", "no:cacheprovider", *sys.argv[1:]]))
"""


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
