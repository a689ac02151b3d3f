import numpy as np
import pytest

import bayesmix as bm


@pytest.mark.parametrize(
    ("name", "shape"),
    [("iris", (150, 5)), ("crabs", (200, 6)), ("galaxies", (82, 1)), ("faithful", (272, 2))],
)
def test_shipped_data_load(name, shape):
    frame = getattr(bm.datasets, name)()
    assert frame.shape == shape
    assert frame.equals(bm.datasets.load(name))


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match=r"'\.\./iris'.*crabs"):
        bm.datasets.load("../iris")
    with pytest.raises(ValueError, match="n_rows"):
        bm.datasets.four_shapes(0)


@pytest.mark.parametrize(
    ("simulate", "label", "mean", "covariance"),
    [
        (bm.datasets.slides_simulation, "B", [-2, 2, 0, 0], np.eye(4)),
        (bm.datasets.four_shapes, "ellipse", [6.5, 29], np.array([[2.25, 4.2], [4.2, 16]])),
    ],
)
def test_simulations_follow_their_design(simulate, label, mean, covariance):
    frame = simulate(20_000, random_seed=1)
    assert frame.equals(simulate(20_000, random_seed=1))
    assert (abs(frame["label"].value_counts() - 5000) < 4 * np.sqrt(20_000 * 3 / 16)).all()
    rows = frame[frame["label"] == label].drop(columns="label")
    errors = np.sqrt(np.diag(covariance) / 5000)
    assert (abs(rows.mean() - mean) < 4 * errors).all()
    assert (abs(rows.cov() - covariance) < 4 * np.sqrt(2 * 5000) * np.outer(errors, errors)).all(
        axis=None
    )
