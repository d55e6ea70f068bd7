"""The threads and the memory that numerical code uses. Threads can change its last digits."""

import ctypes
import platform
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import mne
from threadpoolctl import ThreadpoolController, threadpool_limits

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _MMAP_MAX = -1, -3, -4  # the numbers of glibc's `mallopt`
_KEEP = {_MMAP_MAX: 0, _TRIM_THRESHOLD: 2**30}
# Where glibc arrives by itself once it has seen large arrays. It cannot be asked for its values.
_USUAL = {_MMAP_MAX: 2**16, _MMAP_THRESHOLD: 2**25, _TRIM_THRESHOLD: 2**26}


@cache
def thread_pools() -> ThreadpoolController:
    """Finding the pools takes longer than decoding a trial."""
    return ThreadpoolController()


def allowed_threads() -> int:
    """Return how many threads BLAS may use now."""
    return min(
        (pool["num_threads"] for pool in thread_pools().select(user_api="blas").info()), default=1
    )


@contextmanager
def one_quiet_thread() -> Iterator[None]:
    """Compute on one thread, without MNE's log and libraries' notices of future changes."""
    with threadpool_limits(1), mne.use_log_level("error"), warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        yield


@contextmanager
def keeping_memory() -> Iterator[None]:
    """Otherwise glibc hands each large tensor back to the system and faults it in again at the
    next step, which takes up to half of a network's training time."""
    _set(_KEEP)
    try:
        yield
    finally:
        _set(_USUAL)


def _set(options: dict[int, int]) -> None:
    if platform.libc_ver()[0] == "glibc":
        for option in options.items():
            ctypes.CDLL(None).mallopt(*option)
