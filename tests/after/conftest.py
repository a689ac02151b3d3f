from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from tests.frontends.examples import fit_of


def rows_of(labels, rng, gap=1.65):
    return pd.DataFrame(
        rng.normal(size=(len(labels), 2)) + gap * labels[:, None], columns=["a", "b"]
    )


def study_of(n_rows, seed=0):
    """Two overlapping clusters of about 70% and 30%, with log odds -1.4 + x + 0.8 (site = b)."""
    rng = np.random.default_rng(seed)
    outside = pd.DataFrame({"x": rng.normal(size=n_rows), "site": rng.choice(["a", "b"], n_rows)})
    chances = expit(-1.4 + outside["x"] + 0.8 * (outside["site"] == "b")).to_numpy()
    labels = (rng.random(n_rows) < chances).astype(int)
    outside["z"] = labels + rng.normal(size=n_rows)
    return SimpleNamespace(data=rows_of(labels, rng), labels=labels, outside=outside)


@pytest.fixture(scope="session")
def large():
    """More rows than are followed through the draws."""
    study = study_of(20_000)
    study.fit = fit_of(study.data, study.labels)
    return study


@pytest.fixture(scope="session")
def small():
    study = study_of(400)
    study.data.index = study.outside.index = [f"row {i}" for i in range(400)]
    study.fit = fit_of(study.data, study.labels)
    return study
