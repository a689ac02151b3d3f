import numpy as np
import pytest


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def blobs(rng):
    """Three unit Gaussians of 100 rows each."""
    return np.repeat([[0, 0], [6, 0], [0, 6.0]], 100, axis=0) + rng.normal(size=(300, 2))
