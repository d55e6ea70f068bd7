"""The run folder. No other part knows its format."""

from mieeg_bench.store.folder import Run, RunFolder
from mieeg_bench.store.records import (
    ControlRecord,
    DatasetRecord,
    Entry,
    FoldRecord,
    Manifest,
    PipelineRecord,
    SessionRecord,
    SweepPoint,
)
