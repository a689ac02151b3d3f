import dask
import pytest
from distributed import Client, LocalCluster

from tests.dask.examples import SAMPLE_ROWS


@pytest.fixture(autouse=True, scope="module")
def small_sample():
    with dask.config.set({"bayesmix.sample-rows": SAMPLE_ROWS}):
        yield


@pytest.fixture
def client(request):
    """Two workers that talk over sockets. They are threads unless the test is marked slow."""
    processes = request.node.get_closest_marker("slow") is not None
    options = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": None}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, processes=processes, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client
