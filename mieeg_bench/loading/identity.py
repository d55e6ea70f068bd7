"""The columns by which a trial's signal is known again, in another fold or in another file."""

from typing import Any

import numpy as np
import pandas as pd

from mieeg_bench.core.digests import digest
from mieeg_bench.core.trial_set import TrialSet
from mieeg_bench.preprocessing.settings import TrialSettings
from mieeg_bench.signal.amplitude import trial_amplitude
from mieeg_bench.signal.fingerprints import MAY_SHARE, fingerprints, lengthened

_MARGIN = MAY_SHARE / 2  # the part at each end of a trial that it may share with a neighbour
_AT_ONCE = 64  # trials


def identities(trials: TrialSet, settings: TrialSettings) -> dict[str, Any]:
    """Return the `checksum`, `fingerprint`, `landmarks` and `amplitude` of a subject's trials."""
    checksums, prints, amplitudes = list[str](), list[str](), list[float]()
    for rows in np.array_split(np.arange(len(trials)), 1 + len(trials) // _AT_ONCE):
        values = trials.gather(rows, trials.kind.dtype)
        checksums += map(digest, values)
        prints += fingerprints(values, trials.info.sfreq, settings.edges)
        amplitudes += trial_amplitude(values).tolist()
    return {
        "checksum": checksums,
        "fingerprint": prints if trials.are_windows else lengthened(prints),
        "landmarks": _take_landmarks(trials, settings.tmin),
        "amplitude": amplitudes,
    }


def signatures(table: pd.DataFrame, notes: dict[str, Any]) -> list[str]:
    """Return the signature of each trial's recording, from one subject's notes."""
    known = {(row["session"], row["run"]): row["signature"] for row in notes["spectra"]}
    return [known.get(run, "") for run in zip(table["session"], table["run"], strict=True)]


def _take_landmarks(trials: TrialSet, tmin: float) -> list[str]:
    """Move each landmark from the notes on its run to the last trial that holds it."""
    found, margin = [list[str]() for _ in range(len(trials))], _MARGIN * trials.seconds
    rows_of = trials.table.groupby(["session", "run"]).indices
    for run in trials.notes["spectra"]:
        stretches, codes, first_time = run.pop("landmarks")
        rows = rows_of.get((run["session"], run["run"]))
        if rows is None:
            continue
        starts = trials.table["onset"].to_numpy()[rows] + tmin + margin
        if not trials.are_windows:  # cued trials count their time as MNE does
            starts -= first_time
        last = np.searchsorted(starts, stretches[:, 0], "right") - 1
        is_inside = (last >= 0) & (stretches[:, 1] <= starts[last] + trials.seconds - 2 * margin)
        for row, code in zip(rows[last[is_inside]], codes[is_inside], strict=True):
            found[row].append(f"{code:x}")
    return [" ".join(codes) for codes in found]
