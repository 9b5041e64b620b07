import pytest
import scipy.linalg  # noqa: F401  (loads its BLAS)
from threadpoolctl import threadpool_info, threadpool_limits

from robuststat._core.blas import one_blas_thread


def threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_the_limit_lasts_until_its_last_user_leaves_even_by_an_error():
    with threadpool_limits(2, "blas"):
        before = threads()
        with one_blas_thread():
            with pytest.raises(KeyError), one_blas_thread():
                raise KeyError
            assert threads() <= {1}
        assert threads() == before
