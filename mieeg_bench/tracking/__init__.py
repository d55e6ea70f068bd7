"""Copying a run folder's results to MLflow, and showing them there."""

from mieeg_bench.tracking.sync import log_results, log_run
from mieeg_bench.tracking.ui import serve

__all__ = ["log_results", "log_run", "serve"]
