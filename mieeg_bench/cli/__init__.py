"""The command. It parses, calls and prints, and imports heavy libraries only when it needs them."""

import atexit
import errno
import gc
import os
import signal
import sys
import warnings

from mieeg_bench.cli import decoders, export, listing, studies
from mieeg_bench.cli.options import app
from mieeg_bench.errors import InputError, RunError
from mieeg_bench.execution.processes import mark_as_command

__all__ = ["app", "decoders", "export", "listing", "main", "studies"]


def _skip_last_collection() -> None:
    gc.freeze()
    # torch loads Triton when it trains, and Triton would now list its uncollected objects as leaks.
    if "triton" in sys.modules:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)


def main() -> None:
    """Run the command. Bad input ends it with code 2, and a failed fit or write with 1."""
    mark_as_command()
    for category in (DeprecationWarning, FutureWarning):
        warnings.simplefilter("ignore", category)
    # The libraries make a million lasting objects, and looking for garbage in them takes seconds.
    gc.set_threshold(50_000)
    atexit.register(_skip_last_collection)
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        app()
    except (InputError, RunError, OSError) as error:
        print(error, file=sys.stderr)
        is_full = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
        if is_full and sys.argv[1:2] not in (["train"], ["predict"], ["replay"], ["export"]):
            print(
                "Finished fits are safe. Make room for the run folder and the cache (see "
                "`mieeg-bench cache`), then run the study again.",
                file=sys.stderr,
            )
        sys.exit(2 if isinstance(error, InputError) else 1)
