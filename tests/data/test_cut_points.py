"""An item's cuts are its true thresholds, up to scale, with or without groups."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtri

from bayesmix.families.tables import as_table


def first_item(*columns):
    frame = pd.DataFrame(np.column_stack(columns)).add_prefix("q")
    ordinal = [name for name in frame if frame[name].nunique() < 20]
    return as_table(frame, ordinal=ordinal).schema.recordings["q0"]


def gap_ratios(item, thresholds):
    ratios = np.diff(item.cuts) / np.diff(thresholds)
    return ratios / ratios.mean()


@pytest.mark.parametrize(
    "thresholds", [(-1.5, -0.2, 0.1, 1.4), (-1.8, -1.0, -0.05, 0.05, 1.0, 1.8), (0.2, 0.6, 1.5)]
)
def test_items_of_one_trait_keep_their_uneven_thresholds(thresholds):
    rng = np.random.default_rng(0)
    latent = 0.7**0.5 * rng.normal(size=(5000, 1)) + 0.3**0.5 * rng.normal(size=(5000, 5))
    item = first_item(np.searchsorted(thresholds, latent))
    np.testing.assert_allclose(gap_ratios(item, thresholds), 1, atol=0.2)


def test_groups_that_other_columns_show_keep_their_gap():
    rng = np.random.default_rng(0)
    centres = rng.choice([1.9, 4.6], (5000, 1))
    answers = (centres + 0.7 * rng.normal(size=(5000, 5))).round().clip(1, 5)
    np.testing.assert_allclose(gap_ratios(first_item(answers), range(4)), 1, atol=0.2)


@pytest.mark.parametrize("centres", [(2, 8), (3, 7), (1, 5, 9)])
def test_smooth_hills_on_a_long_scale_keep_their_gap_unaided(centres):
    rng = np.random.default_rng(0)
    answers = (rng.choice(centres, 1000) + 0.8 * rng.normal(size=1000)).round().clip(0, 10)
    item = first_item(answers, rng.normal(size=1000))
    np.testing.assert_allclose(item.cuts, item.midpoints)


@pytest.mark.parametrize(
    "shares",
    [
        (45, 10, 45),
        (10, 35, 5, 40, 10),
        (5, 15, 27, 5, 27, 15, 6),
        (20, 3, 4, 5, 4, 25, 5, 8, 10, 4, 12),
    ],
)
def test_an_idle_item_is_one_gaussian_whatever_its_shares(shares):
    rng = np.random.default_rng(0)
    answers = rng.permutation(np.repeat(np.arange(len(shares)), 30 * np.array(shares)))
    groups = rng.normal(6.0 * rng.integers(2, size=(3000, 2)))
    scores = ndtri(np.cumsum(shares)[:-1] / 100)
    np.testing.assert_allclose(gap_ratios(first_item(answers, groups), scores), 1, atol=0.01)
