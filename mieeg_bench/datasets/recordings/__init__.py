"""A lab's own files as a MOABB dataset."""

from mieeg_bench.datasets.recordings.dataset import Recordings
from mieeg_bench.datasets.recordings.epoched import Epoched

__all__ = ["Epoched", "Recordings"]
