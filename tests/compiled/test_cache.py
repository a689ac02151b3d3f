"""Whatever happens to a file of compiled code, the cost is one compilation."""

import gc
import runpy

import pytest
from numba import config

SOURCE = """
from bayesmix.compiled.jit import entry

@entry
def scaled(x):
    return 3 * x
"""
DAMAGE = {
    "emptied": lambda data: b"",
    "cut short": lambda data: data[: len(data) // 2],
    "zeroed within": lambda data: data[:400] + bytes(len(data[400:2400])) + data[2400:],
    "one bit flipped": lambda data: data[:-9] + bytes([data[-9] ^ 1]) + data[-8:],
    "overwritten": lambda data: b"not compiled code\n" * 9,
}


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Define the function anew, as a new process would; return its result and if it compiled."""
    monkeypatch.setattr(config, "CACHE_DIR", str(tmp_path / "cache"))
    path = tmp_path / "scaling.py"
    path.write_text(SOURCE)

    def run():
        scaled = runpy.run_path(str(path), run_name=__name__)["scaled"]
        return scaled(2), bool(scaled.stats.cache_misses)

    return run


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_compiled_and_written_again(run, tmp_path, damage):
    assert (run(), run()) == ((6, True), (6, False))
    files = [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]
    assert files
    for path in files:
        path.write_bytes(DAMAGE[damage](path.read_bytes()))
        assert (run(), run()) == ((6, True), (6, False))


def test_a_file_that_can_be_neither_read_nor_written_is_passed_over(run, tmp_path):
    run()
    for path in list((tmp_path / "cache").rglob("*.nb?")):
        path.unlink()
        path.mkdir()
    assert run() == (6, True)


@pytest.mark.parametrize("is_collecting", [True, False])
def test_compiling_leaves_the_collector_as_it_was(run, is_collecting):
    (gc.enable if is_collecting else gc.disable)()
    try:
        assert run() == (6, True) and gc.isenabled() == is_collecting
    finally:
        gc.enable()
