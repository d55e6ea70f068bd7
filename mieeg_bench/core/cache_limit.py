"""Keeping the cache within its size limit, without taking a file from work that is going on.

Whoever uses the cache holds a lock of their own meanwhile. Files are dropped only when no such lock
is held, and nobody can begin until that is over. The system releases the locks of a killed process.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from uuid import uuid4

from filelock import FileLock, Timeout

from mieeg_bench.core.cache import cache_folder, cached_files
from mieeg_bench.errors import InputError

LIMIT = "MIEEG_BENCH_CACHE_GB"
_USUAL_GB = 20
_MOST_WAITED = 20  # seconds
_NO_LOCKS = OSError, NotImplementedError  # as in a read-only cache, from which nothing is dropped


def cache_limit() -> float:
    """Return how many bytes the cache may keep between runs."""
    text = os.environ.get(LIMIT) or _USUAL_GB
    with suppress(ValueError):
        if float(text) >= 0:
            return float(text) * 1e9
    raise InputError(f'{LIMIT} is "{text}". Give the cache\'s limit in GB, such as 50, or inf.')


@contextmanager
def using_cache() -> Iterator[None]:
    """Keep every file during the block. The last user to end brings the cache within its limit."""
    limit, own = cache_limit(), _lock(f"{uuid4().hex}.user")
    with suppress(*_NO_LOCKS), _lock("gate"):
        own.acquire()
    try:
        yield
    finally:
        own.release()
        with suppress(*_NO_LOCKS):
            _shrink(limit)


def clear_cache() -> None:
    """Delete every cached file, unless a run is known to use them."""
    try:
        if not _shrink(-1):
            raise InputError("A run is using the cache. Clear it when that has ended.")
    except _NO_LOCKS:
        for file in cached_files():
            file.unlink()


def _shrink(limit: float) -> bool:
    """Drop the files that were used longest ago, down to `limit` bytes, unless any may be in use.

    Return whether the cache was free.
    """
    try:
        with _lock("gate"):
            for user in cache_folder().glob("*.user"):
                with _lock(user.name).acquire(timeout=0):
                    pass
                user.unlink(missing_ok=True)
            _drop_oldest(limit)
    except Timeout:  # an OSError, which callers would take for a system without locks
        return False
    return True


def _drop_oldest(limit: float) -> None:
    states = {file: file.stat() for file in cached_files()}
    for file in sorted(states, key=lambda file: -states[file].st_mtime_ns):
        limit -= states[file].st_size
        if limit < 0:
            file.unlink(missing_ok=True)


def _lock(name: str) -> FileLock:
    """All who share the cache must be able to open it. A node without locks would wait for ever."""
    return FileLock(cache_folder() / name, timeout=_MOST_WAITED, mode=0o666)
