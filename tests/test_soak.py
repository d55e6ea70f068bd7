import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow


@pytest.mark.skipif(not hasattr(os, "fork"), reason="the soak forks its attempts")
def test_a_run_killed_again_and_again_equals_an_undisturbed_one():
    done = subprocess.run(
        [sys.executable, "-m", "benchmarks.soak", "--kills", "8"],
        cwd=Path(__file__).parents[1],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith("8 kills")
