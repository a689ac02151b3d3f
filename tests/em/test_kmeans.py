import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

from bayesmix.support.kmeans import kmeans


def test_finds_many_separated_groups_far_from_the_origin():
    rng = np.random.default_rng(0)
    truth = np.repeat(np.arange(25), 20)
    values = 1e9 + 30.0 * np.c_[truth // 5, truth % 5] + rng.normal(size=(500, 2))
    assert adjusted_rand_score(truth, kmeans(values, 25, rng)) == 1


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(1, 30), st.integers(1, 3), st.integers(1, 4), st.data())
def test_equal_rows_share_a_label_in_range(n_rows, n_variables, n_values, data):
    rng = np.random.default_rng(n_rows)
    values = rng.integers(n_values, size=(n_rows, n_variables)).astype(float)
    n_clusters = data.draw(st.integers(1, n_rows))
    labels = kmeans(values, n_clusters, rng)
    assert 0 <= labels.min() <= labels.max() < n_clusters
    assert len(np.unique(np.c_[values, labels], axis=0)) == len(np.unique(values, axis=0))
