"""From a file's channels and cues to the recording that a paradigm takes."""

from collections.abc import Mapping
from pathlib import Path

import mne
import numpy as np

from mieeg_bench.datasets.recordings.channels import eeg_info
from mieeg_bench.datasets.recordings.markers import bad_spans


def assemble(
    source: mne.io.BaseRaw,
    labels: Mapping[str, str],
    cues: Mapping[int, str],
    offset: float,
    path: Path | None,
) -> mne.io.BaseRaw:
    """Copy these channels, with the cues and bad spans. Trials start `offset` s after a cue."""
    annotations, sfreq = bad_spans(source), source.info["sfreq"]
    for sample, name in cues.items():
        # MOABB would move a trial that starts before the recording, and not drop it.
        if sample / sfreq + offset >= 0:
            annotations.append(sample / sfreq, 0, name)
    with mne.use_log_level("error"):
        # A new Raw starts at sample 0. MOABB misplaces bad spans in one that starts later.
        picks = [source.ch_names.index(label) for label in labels.values()]
        raw = mne.io.RawArray(_in_volts(source.get_data(picks)), eeg_info(source, labels))
        raw.filenames = [path]
        return raw.set_annotations(annotations)


def _in_volts(signals: np.ndarray) -> np.ndarray:
    """Mend microvolts that MNE took for volts, as it does when a file's unit is blank or unusual.

    No EEG moves by 10 mV from one sample to the next, and none by less than 10 nV.
    """
    return signals * 1e-6 if np.median(np.abs(np.diff(signals[:, :10_000]))) > 0.01 else signals
