"""The study file. Reading one imports no heavy library, so a typing mistake is answered at once."""

from mieeg_bench.study.files import load_study
from mieeg_bench.study.schema import Study

__all__ = ["Study", "load_study"]
