"""pickle and skops look for a function's home by asking every loaded module for its name."""

from importlib import import_module
from pathlib import Path

import pytest

import mieeg_bench

PACKAGE = Path(mieeg_bench.__file__).parent
LAZY = [
    ".".join(file.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")
    for file in sorted(PACKAGE.rglob("*.py"))
    if b"\ndef __getattr__" in file.read_bytes()
]


@pytest.mark.parametrize("name", LAZY)
def test_a_module_that_loads_on_demand_lacks_other_names_as_any_module_does(name):
    assert not hasattr(import_module(name), "agm")
