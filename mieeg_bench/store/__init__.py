"""The run folder. No other part knows its format."""

from mieeg_bench.store.folder import RunFolder
from mieeg_bench.store.records import (
    ControlRecord,
    DatasetRecord,
    Entry,
    FoldRecord,
    Manifest,
    PipelineRecord,
    SessionRecord,
    SkipRecord,
    SweepPoint,
)
from mieeg_bench.store.run import Run

__all__ = [
    "ControlRecord",
    "DatasetRecord",
    "Entry",
    "FoldRecord",
    "Manifest",
    "PipelineRecord",
    "Run",
    "RunFolder",
    "SessionRecord",
    "SkipRecord",
    "SweepPoint",
]
