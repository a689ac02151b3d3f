"""Wide tables, and a quick fit on their axes."""

import numpy as np
import pandas as pd

import bayesmix as bm

QUICK = {"draws": 150, "tune": 60, "chains": 2, "random_seed": 1, "progressbar": False}
ROBUST = {"covariance": "pooled", "tails": "student", "blur": True, "shrinkage": True}


def three_groups(n_rows=90, n_columns=300, n_telling=60):
    """The first columns differ between the groups. Returns the table, labels and true means."""
    rng = np.random.default_rng(0)
    labels, means = np.arange(n_rows) % 3, np.zeros((3, n_columns))
    means[:, :n_telling] = 1.5 * rng.normal(size=(3, n_telling))
    cells = means[labels] + rng.normal(size=(n_rows, n_columns))
    return pd.DataFrame(cells).add_prefix("g"), labels, means


def with_holes(frame, share=0.2):
    return frame.mask(np.random.default_rng(1).random(frame.shape) < share)


def fit_on_axes(data, **options):
    model = bm.sparse_mixture(data, axes="auto", **ROBUST | options)
    return bm.identify(bm.sample(model, **QUICK), join=True)
