"""Importing what a study names."""

from importlib import import_module
from typing import Any

from mieeg_bench.errors import InputError, did_you_mean


def import_object(module_name: str, name: str) -> Any:
    try:
        module = import_module(module_name)
    except ImportError as error:
        raise InputError(
            f'Cannot import "{module_name}": {error}. Install it, or add its folder to PYTHONPATH.'
        ) from error
    if not hasattr(module, name):
        public = [other for other in dir(module) if not other.startswith("_")]
        raise InputError(f'{module_name} has no "{name}". {did_you_mean(name, public)}')
    return getattr(module, name)
