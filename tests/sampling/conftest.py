import pytensor
import pytest
from pytensor.compile.mode import Mode


@pytest.fixture(autouse=True)
def interpreted_graphs(request):
    """Fast tests skip the compiler; slow ones run PyMC as users do."""
    if request.node.get_closest_marker("slow"):
        yield
        return
    with pytensor.config.change_flags(mode=Mode(linker="py", optimizer="fast_compile")):
        yield
