"""A worker process. Nothing heavy is imported here, so that one can start before all else."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import cloudpickle
import psutil

# A fold chooses its own thread count. These keep idle pools from being started at all.
# Apple's Accelerate heeds nothing else: threadpoolctl cannot limit it.
ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)

_is_command = False


def mark_as_command() -> None:
    """Called by the command. Its process has no thread pool and no module that is out of date."""
    global _is_command
    if "numpy" not in sys.modules:
        os.environ.update(ONE_THREAD)
        _is_command = True


def is_command() -> bool:
    """Tell whether this process is the command's, and not a script's or a notebook's."""
    return _is_command


def can_fork() -> bool:
    """A forked worker imports nothing again. Neither threads nor CUDA survive a fork."""
    if not (_is_command and sys.platform == "linux" and threading.active_count() == 1):
        return False
    return "torch" not in sys.modules or not sys.modules["torch"].cuda.is_available()


class Worker:
    """Runs one call at a time. It shares no pool, in which a death would end the others' work."""

    def __init__(self) -> None:
        if can_fork():
            context: Any = multiprocessing.get_context("fork")
            options = {}
        else:  # unlike Python's own, loky's processes do not run the user's script again
            from joblib.externals.loky.backend import get_context

            context, options = get_context("loky"), {"env": ONE_THREAD}
        self.connection, theirs = context.Pipe()
        self.process = context.Process(target=_serve, args=(theirs, os.getpid()), **options)
        self.process.start()
        theirs.close()

    def submit(self, call: Callable[[], Any], reply: bool = True) -> None:
        """Start a call. With `reply`, its `result` must be fetched."""
        with suppress(BrokenPipeError, ConnectionResetError):  # `result` tells of a death
            self.connection.send_bytes(cloudpickle.dumps((call, reply)))

    def result(self) -> Any:
        """Wait for what the call returns. Raises EOFError if the worker has died."""
        try:
            return cloudpickle.loads(self.connection.recv_bytes())
        except (ConnectionResetError, BrokenPipeError):
            raise EOFError from None

    def close(self) -> None:
        """End the process, and all that it has started."""
        if self.process.is_alive():
            with suppress(psutil.NoSuchProcess):
                parent = psutil.Process(self.process.pid)
                for process in [parent, *parent.children(recursive=True)]:
                    process.kill()
        self.process.join()
        self.connection.close()


def _serve(connection: Any, parent: int) -> None:
    _follow_parent(parent)
    gc.set_threshold(50_000)  # the libraries make a million lasting objects
    with suppress(EOFError):
        while True:
            call, reply = cloudpickle.loads(connection.recv_bytes())
            value = call()
            if reply:
                connection.send_bytes(cloudpickle.dumps(value))


def _follow_parent(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end with it however it ends."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        # On Windows `os.getppid` goes on naming a parent that has died.
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while psutil.pid_exists(parent) and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
