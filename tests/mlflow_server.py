"""A real MLflow server for a run folder, on loopback."""

import re
import subprocess
import sys
from contextlib import contextmanager


@contextmanager
def serving(folder):
    """Give the server's process, its address, and the address of the study's page."""
    code = "import sys, mieeg_bench.tracking as t; t.serve(sys.argv[1], browser=False)"
    command = [sys.executable, "-c", code, folder]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = re.search(
                r"(http://127.0.0.1:\d+)/#/experiments/\d+/\S+", process.stdout.readline()
            )
            yield process, url[1], url[0]
        finally:
            process.kill()
