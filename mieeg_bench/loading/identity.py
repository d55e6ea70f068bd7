"""The columns by which a trial's signal is known again, in another fold or in another file."""

from typing import Any

import numpy as np
import pandas as pd

from mieeg_bench.core.digests import digest
from mieeg_bench.core.trial_set import TrialSet
from mieeg_bench.preprocessing.settings import TrialSettings
from mieeg_bench.signal.fingerprints import MAY_SHARE, fingerprints, lengthened

_MARGIN = MAY_SHARE / 2  # the part at each end of a trial that it may share with a neighbour


def identities(trials: TrialSet, values: np.ndarray, settings: TrialSettings) -> dict[str, Any]:
    """Return the `checksum`, `fingerprint` and `landmarks` of one subject's unaligned `values`."""
    prints = fingerprints(values, trials.info.sfreq, settings.edges)
    return {
        "checksum": [digest(trial) for trial in values],
        "fingerprint": prints if trials.are_windows else lengthened(prints),
        "landmarks": _take_landmarks(trials, settings.tmin),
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
