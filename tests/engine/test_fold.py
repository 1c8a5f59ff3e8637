import threading
import time

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from residql.engine.clock import time_limit
from residql.engine.fold import add, fold, ordered_map
from residql.errors import ResidqlError


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_summaries_merge_in_block_order_whatever_finishes_first():
    def job(item):
        time.sleep(0.002 * (item % 3 == 0))
        return [item]

    assert fold(range(100), job, add) == list(range(100))


def test_one_block_runs_on_the_caller_s_thread():
    assert list(ordered_map([0], lambda _: threading.get_ident())) == [threading.get_ident()]


def test_blas_is_held_to_one_thread_and_then_restored():
    fold(range(2), lambda _: 0, add)  # loads both BLAS libraries
    with threadpool_limits(2, "blas"):
        assert fold(range(4), lambda _: blas_threads(), set.union) == {1}
        assert blas_threads() == {2}


def test_a_job_s_error_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        fold(range(9), lambda item: 1 // (item - 5), add)


def test_the_time_limit_reaches_the_threads():
    with pytest.raises(ResidqlError, match="time limit"), time_limit(1, time.monotonic() - 2):
        fold(range(9), np.sqrt, add)
