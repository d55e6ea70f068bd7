"""Worker processes. Nothing heavy is imported here, so that they can start before the plan."""

import gc
import os
import signal
import threading
import time
from contextlib import suppress
from importlib import import_module

import joblib
import psutil
from joblib.externals.loky import ProcessPoolExecutor, process_executor

# A fold chooses its own thread count. These keep idle pools from being started at all.
_ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}
# By default glibc hands each large tensor back to the system and faults it in again at the next
# step, which takes up to half of a network's training time.
_KEEP_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**30)}
_MOST_EARLY = 2  # how many workers fit in memory is known only from the plan


class Processes(dict[int, ProcessPoolExecutor]):
    """One process for each slot, started when it is first asked for.

    Each has a pool to itself, because a death in a shared pool ends all its other fits.
    """

    def __missing__(self, slot: int) -> ProcessPoolExecutor:
        self[slot] = ProcessPoolExecutor(
            1, initializer=_follow_parent, initargs=(os.getpid(),), env=worker_environment()
        )
        return self[slot]

    def start_early(self, jobs: int | None) -> None:
        """Let the first workers import their libraries while this process imports its own."""
        wanted = joblib.cpu_count() if jobs in (None, -1) else jobs
        for slot in range(min(wanted, _MOST_EARLY)):
            self[slot].submit(_import_libraries)

    def end(self, slot: int) -> None:
        if slot in self:
            self.pop(slot).shutdown(kill_workers=True)

    def close(self) -> None:
        for slot in list(self):
            self.end(slot)


def worker_environment() -> dict[str, str]:
    """The user's own values win, except for the threads."""
    return {name: os.environ.get(name, value) for name, value in _KEEP_MEMORY.items()} | _ONE_THREAD


def _import_libraries() -> None:
    """The garbage collector would spend a quarter of this time on objects that all stay."""
    gc.disable()
    try:
        import_module("mieeg_bench.evaluation.workers")
    finally:
        gc.freeze()
        gc.enable()


def _follow_parent(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end with it however it ends."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # loky takes the memory that a worker keeps for a leak, and would restart it after most fits.
    process_executor._MAX_MEMORY_LEAK_SIZE = float("inf")

    def watch() -> None:
        # On Windows `os.getppid` goes on naming a parent that has died.
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while psutil.pid_exists(parent) and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
