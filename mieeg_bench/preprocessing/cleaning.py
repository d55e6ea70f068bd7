"""Checking a recording and cleaning it, before its filter."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import mne
import numpy as np

from mieeg_bench.core.digests import digest
from mieeg_bench.core.electrodes import electrode_key
from mieeg_bench.core.trials import channel_indices
from mieeg_bench.datasets.notes import notes
from mieeg_bench.errors import InputError
from mieeg_bench.preprocessing.breaks import NO_SIGNAL, breaks
from mieeg_bench.preprocessing.settings import TrialSettings
from mieeg_bench.signal.amplitude import dropouts, spans, unchanging
from mieeg_bench.signal.fingerprints import landmarks
from mieeg_bench.signal.quality import Quality

# In metres. A fit to a few central electrodes would misplace it.
HEAD_CENTRE = (0.0, 0.0, 0.04)
_USUAL = ("C3", "C4", "Cz")  # by which a recording is known, whatever else a study takes of it
_FLAT = 1.0  # seconds for which one channel does not change
_MOST_NAMED = 8


def name_recording(raw: mne.io.BaseRaw) -> str:
    """Return what messages call a recording."""
    return str(raw.filenames[0] or "a recording")


def good_eeg(info: mne.Info) -> list[str]:
    """Return the names of the EEG channels that are not marked as bad."""
    return [info.ch_names[index] for index in mne.pick_types(info, eeg=True)]


def respell(raw: mne.io.BaseRaw, wanted: Sequence[str]) -> None:
    """Give an electrode the spelling that is wanted, as Fp1 for another dataset's FP1."""
    spellings = {electrode_key(name): name for name in wanted if name not in raw.ch_names}
    if spellings:
        raw.rename_channels(lambda name: spellings.get(electrode_key(name), name), verbose="error")


def add_lacking(raw: mne.io.BaseRaw, wanted: Sequence[str]) -> list[str]:
    """Add the wanted channels that a recording lacks, empty, and return their names."""
    if lacking := [name for name in wanted if name not in raw.ch_names]:
        info = mne.create_info(lacking, raw.info["sfreq"], "eeg")
        empty = mne.io.RawArray(np.zeros((len(lacking), raw.n_times)), info, verbose="error")
        raw.load_data(verbose="error").add_channels([empty], force_update_info=True)
        raw.set_montage(None, verbose="error")  # so that all get standard places
    return lacking


def clean(raw: mne.io.BaseRaw, settings: TrialSettings, unit_factor: float = 1e6) -> mne.io.BaseRaw:
    """Mark where a recording has no signal, interpolate bad channels and set the reference."""
    if set(settings.bad_channels or ()) - {"all"}:
        raise InputError("Bad channels by subject need the paradigm's arrays, not `Epochs`.")
    where, channels = name_recording(raw), settings.channels
    bads, sites = settings.bad_for_all, settings.reference_sites
    for key, names in settings.named_channels.items():
        if left_out := set(names) & set(notes(raw)["left_out"]):
            raise InputError(
                f"trials.{key}: {min(left_out)} of {where} was left out, as it is not an "
                "electrode. List it under the dataset's `include`."
            )
        channel_indices(names, raw.ch_names, f"trials.{key}: {where}")
    raw.load_data(verbose="error")
    # With `bad_channels`, those that the file itself marks are interpolated too.
    raw.info["bads"] = sorted({*raw.info["bads"], *bads})
    good = good_eeg(raw.info)
    marked = [name for name in channels or () if name in raw.info["bads"]]
    if marked and not bads:
        raise InputError(
            f"{where} marks {marked[0]} as bad. List it under `trials.bad_channels` to "
            "interpolate it, or leave it out of `trials.channels`."
        )
    if not good:
        raise InputError(f"{where} has no good EEG channel.")
    all_matter = channels is None or bads or settings.reference == ["average"]
    used = [*(good if all_matter else ()), *(channels or ()), *sites]
    _check_samples(raw, [name for name in dict.fromkeys(used) if name not in bads])
    if any(settings.edges) or settings.sfreq:  # a control's bare second before the cue has neither
        _note_quality(raw, quality_of(raw, unit_factor), used, settings.notch or ())
    _note_reading(raw)
    _mix(raw, settings)
    if len(sites) == 1 and channels is None:
        raw.info["bads"] = sorted({*raw.info["bads"], *sites})  # it is all zeros now
    return raw


def _mix(raw: mne.io.BaseRaw, settings: TrialSettings) -> None:
    if settings.bad_for_all:
        _interpolate(raw)
    if settings.reference:
        raw.set_eeg_reference(settings.reference_sites or "average", ch_type="eeg", verbose="error")


def mixing_matrix(info: mne.Info, settings: TrialSettings) -> np.ndarray:
    """Return what `clean` makes of each sample of all channels."""
    unit = mne.io.RawArray(np.eye(len(info.ch_names)), info.copy(), verbose="error")
    unit.info["bads"] = sorted({*info["bads"], *settings.bad_for_all})
    _mix(unit, settings)
    return unit.get_data()


def _check_samples(raw: mne.io.BaseRaw, names: list[str]) -> None:
    """Refuse NaN, which a filter would spread over the recording, and note what is flat."""
    still, sfreq = {}, raw.info["sfreq"]
    for name in names:
        signal = raw.get_data([raw.ch_names.index(name)])[0]
        broken = ~np.isfinite(signal)
        if broken.any():
            raise InputError(
                f"{name_recording(raw)}: channel {name} has {broken.sum()} NaN or infinite "
                f"samples, the first at {raw.times[broken.argmax()]:.2f} s. Repair the file, list "
                "the channel under `trials.bad_channels`, or leave it out of `trials.channels`."
            )
        still[name] = unchanging(signal)
    dropout = np.all(list(still.values()), axis=0)
    silent = [*dropouts(dropout, sfreq)]
    # An input that was never in use says nothing about a moment.
    in_use = [is_still for is_still in still.values() if (~is_still).sum() > _FLAT * sfreq]
    mostly_dead = are_most(np.sum(in_use, axis=0), len(in_use))
    for start, stop in spans(np.atleast_1d(mostly_dead), _FLAT * sfreq):
        silent = [span for span in silent if not start <= span[0] < stop] + [(start, stop)]
        dropout[start : stop - 1] = True
    for start, stop in np.array(silent) / sfreq:
        raw.annotations.append(raw.first_time + start, stop - start, NO_SIGNAL)
    for name, is_still in still.items():
        flat = spans(is_still & ~dropout, min(_FLAT * sfreq, raw.n_times))
        if len(flat):
            throughout = bool(is_still.all())
            onset = 0.0 if throughout else float(flat[0, 0] / sfreq)
            notes(raw)["flat"].append({"channel": name, "onset": onset, "throughout": throughout})


def are_most(n_flat: Any, n_chans: int) -> Any:
    """Tell whether so many channels are flat that the others are not worth a trial."""
    return n_flat >= max(n_chans / 2, 2)


def quality_of(raw: mne.io.BaseRaw, unit_factor: float) -> Quality:
    """Measure the EEG channels that are not known to be bad."""
    picks, names = mne.pick_types(raw.info, eeg=True), good_eeg(raw.info)
    signals = raw.load_data(verbose="error")._data  # `get_data` would copy it
    return Quality(
        [signals[pick] for pick in picks], raw.info["sfreq"], names, breaks(raw), unit_factor
    )


def _note_quality(
    raw: mne.io.BaseRaw, quality: Quality, used: list[str], notch: Sequence[float]
) -> None:
    flat = {row["channel"] for row in notes(raw)["flat"]}
    notes(raw)["spectra"].append({"decibels": quality.typical_spectrum()} | _identity(raw))
    notes(raw)["problems"] += [
        asdict(found) for found in quality.findings(notch) if found.channel in {"", *used} - flat
    ]


def signature_of(raw: mne.io.BaseRaw, rows: Mapping[str, int]) -> str:
    """Return a digest of one electrode's ups and downs, or "" if it has too few to be told apart.

    `rows` has each electrode's position in `raw`.
    """
    row = next((rows[name] for name in _USUAL if name in rows), next(iter(rows.values())))
    rises = np.diff(raw.get_data([row])) > 0
    return digest(rises) if rises.mean() > 0.05 else ""


def _identity(raw: mne.io.BaseRaw) -> dict[str, Any]:
    """Return what a recording and its parts are known by, whatever their name, unit and study."""
    sfreq, eeg = raw.info["sfreq"], mne.pick_types(raw.info, eeg=True, exclude=())
    usual = [raw.ch_names.index(name) for name in _USUAL if name in raw.ch_names]
    for index in (*usual, *sorted(eeg, key=raw.ch_names.__getitem__)):  # the first that is not dead
        stretches, codes = landmarks(np.nan_to_num(raw.get_data([index])[0]), sfreq)
        if len(codes):
            break
    return {
        "signature": signature_of(raw, {name: row for row, name in enumerate(raw.ch_names)}),
        "landmarks": (stretches / sfreq, codes, raw.first_time),
    }


def _note_reading(raw: mne.io.BaseRaw) -> None:
    """Our readers have said where they took the unit and the cues from. MOABB's loaders do not."""
    cues = "the trigger channel" if "stim" in raw else "the annotations"
    (row,) = notes(raw)["readings"][-1:] or [{"unit": "the loader's unit", "cues": cues}]
    notes(raw)["readings"] = [row | {"rate": f"{raw.info['sfreq']:g} Hz"}]


def in_one_line(noted: Mapping[str, Any], ch_names: Sequence[str]) -> str:
    """Return the rate, the unit, the channels and the source of the cues of some runs."""
    rate, unit, cues = (
        " or ".join(dict.fromkeys(row[key] for row in noted["readings"]))
        for key in ("rate", "unit", "cues")
    )
    names = ", ".join(ch_names[:_MOST_NAMED]) + (", …" if len(ch_names) > _MOST_NAMED else "")
    return f"{rate}; values in {unit}; {len(ch_names)} channels ({names}); cues from {cues}."


def _interpolate(raw: mne.io.BaseRaw) -> None:
    def unplaced() -> list[str]:
        channels = [raw.info["chs"][i] for i in mne.pick_types(raw.info, eeg=True, exclude=())]
        return [ch["ch_name"] for ch in channels if not np.nan_to_num(ch["loc"][:3]).any()]

    if unplaced() and "A3" not in raw.ch_names:  # on a cap numbered A1, A2, A3, C3 lies elsewhere
        raw.set_montage("colin27_1005", match_case=False, on_missing="ignore", verbose="error")
    if lost := sorted(set(unplaced()) & set(raw.info["bads"])):
        raise InputError(
            f"{name_recording(raw)}: {', '.join(lost)} cannot be interpolated without a standard "
            "10-05 name. Rename it, or leave it out of `trials.channels`."
        )
    raw.interpolate_bads(origin=HEAD_CENTRE, exclude=unplaced(), verbose="error")
