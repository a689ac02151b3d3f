import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import bayesmix as bm
from bayesmix.support import threads
from bayesmix.support.threads import one_blas_thread, stoppable_pool


def blas_threads():
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


@pytest.fixture(autouse=True)
def two_blas_threads():
    threads._libraries.cache_clear()
    with threadpool_limits(2, "blas"):
        yield


def test_blas_has_one_thread_beside_a_pool():
    with stoppable_pool(2) as pool:
        assert pool.submit(blas_threads).result() == {1}
    assert blas_threads() == {2}


def test_limits_that_overlap_end_with_the_last():
    first, second = one_blas_thread(), one_blas_thread()
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    assert blas_threads() == {1}
    second.__exit__(None, None, None)
    assert blas_threads() == {2}


def test_a_fit_and_an_error_both_leave_blas_as_it_was():
    fit = bm.fit(bm.datasets.faithful(), draws=20, tune=20, random_seed=1, progressbar=False)
    with pytest.raises(ValueError, match="cannot be cut"):
        bm.identify(fit.raw, n_clusters=19)
    assert blas_threads() == {2}
