"""The step that filters a whole recording."""

from collections.abc import Sequence

import mne
from moabb.datasets.preprocessing import FixedTransformer

from mieeg_bench.errors import InputError
from mieeg_bench.paradigms.breaks import breaks
from mieeg_bench.paradigms.cleaning import name_recording
from mieeg_bench.signal.causal_filter import CausalFilter


class Filter(FixedTransformer):
    """Remove line noise and band-pass a recording.

    "causal" only runs forwards here, and `CutTrials` runs it backwards over each trial. "iir" is
    MOABB's filter and "fir" MNE's Hamming design, which both draw on later samples.
    """

    def __init__(
        self, fmin: float | None, fmax: float | None, notch: Sequence[float], method: str
    ) -> None:
        self.fmin, self.fmax, self.notch, self.method = fmin, fmax, notch, method

    @property
    def causal(self) -> CausalFilter | None:
        return CausalFilter(self.fmin, self.fmax, self.notch) if self.method == "causal" else None

    def transform(self, raw: mne.io.BaseRaw, y: None = None) -> mne.io.BaseRaw:
        sfreq, highest = raw.info["sfreq"], self.fmax or self.fmin or 0
        if self.notch and max(self.notch) + 1 >= sfreq / 2:
            raise InputError(
                f"trials.notch: {name_recording(raw)} holds nothing from {sfreq / 2:g} Hz up. "
                f"Remove {max(self.notch):g} Hz."
            )
        if highest >= sfreq / 2:
            raise InputError(
                f"The band reaches {highest:g} Hz, but {name_recording(raw)} at {sfreq:g} Hz "
                f"holds nothing from {sfreq / 2:g} Hz up. Lower the band."
            )
        raw.load_data(verbose="error")
        if causal := self.causal:
            signals = [
                index for index, kind in enumerate(raw.get_channel_types()) if kind != "stim"
            ]
            return raw.apply_function(
                lambda values: causal.forwards(values, sfreq, breaks(raw)),
                signals,
                channel_wise=False,
                verbose="error",
            )
        if self.notch:
            raw.notch_filter(list(self.notch), picks="eeg", verbose="error")
        if highest:
            raw.filter(self.fmin or None, self.fmax, "data", method=self.method, verbose=False)
        return raw
