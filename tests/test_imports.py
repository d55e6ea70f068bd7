"""A command imports no large library that it leaves unused."""

import subprocess
import sys

import pytest

from tests.studies import write_study

# One process serves all commands, so each may add to what those before it have imported.
COMMANDS = """
import sys
from mieeg_bench.cli import main
from mieeg_bench.execution.processes import is_command

def run(*arguments, without):
    sys.argv[1:] = arguments
    try:
        main()
    except SystemExit as end:
        assert not end.code, arguments
    assert not (found := without & sys.modules.keys()), (arguments, found)

study, out = sys.argv[1:]
for_networks = {"braindecode", "spd_learn", "torch._dynamo", "mieeg_bench.kernels.compiler"}
for_results = {"mlflow", "sqlalchemy", "mieeg_bench.report.page"}
run("list", without={"numpy", "yaml"})
run("list", "EEGNet", without={"numpy", "yaml"})
assert is_command(), "Workers are forked only if the command starts before NumPy."
run("run", study, "--dry-run", "--out", out, without={"skops", "dask", *for_networks, *for_results})
run("train", study, "--pipeline", "TangentSpace", "--out", out, without=for_networks | for_results)
"""


@pytest.mark.slow
def test_commands_leave_out_the_libraries_that_they_do_not_use(tmp_path):
    command = [sys.executable, "-c", COMMANDS, write_study(tmp_path), tmp_path / "out"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
