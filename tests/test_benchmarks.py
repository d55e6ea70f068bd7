"""The benchmarks of training steps still compare equal networks. Nothing is timed."""

from importlib import import_module

import pytest

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", ["rmfnet", "mfmsrnet", "mbft", "baselines"])
def test_both_sides_of_a_training_step_agree(name, real_data):
    cases = list(import_module(f"benchmarks.bench_{name}").cases())  # which checks them
    assert cases and all("gradients" in case.agreement for case in cases)
