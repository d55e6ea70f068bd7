"""Time each command and Python entry on some trials, and on ten times as many.

python -m benchmarks.commands --help    The options time a part of the table, or other sizes.

The recordings are simulated. Times are processor time in one warm process, so that no import hides
the growth, and each entry starts with an empty cache. A network trains for one epoch.
"""

import argparse
import gc
import io
import os
import shutil
import tempfile
import warnings
from collections.abc import Callable, Sequence
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from statistics import fmean
from time import process_time
from typing import Any
from unittest.mock import patch

import mne
import numpy as np
import pandas as pd
import yaml

import mieeg_bench
from mieeg_bench.cli import app
from mieeg_bench.core.electrodes import parse_electrode
from mieeg_bench.core.resources import one_quiet_thread
from mieeg_bench.datasets import Epoched, Recordings, Simulated
from mieeg_bench.datasets.head import electrode_directions
from mieeg_bench.datasets.physionet import PHYSIONET_CHANNELS
from mieeg_bench.datasets.simulated import CHANNELS_2A
from mieeg_bench.paradigms import ImageryTrials, PhaseLocking, RegionMVMD
from mieeg_bench.signal import kplv, mvmd
from mieeg_bench.tracking import log_results

CHANNELS = (3, 22, 64, 128)
TRIALS = 10  # of each subject, in the small input
PIPELINE = "Best"
GROWTH, LIMIT = 10, 11

_SUBJECTS, _SFREQ, _SECONDS = 2, 100, 2
_EVENTS = {name: name for name in ("left_hand", "right_hand")}
# Windows are many, so they get the cheapest decoder, and the time is that of the work around it.
_VARIANCE = {
    "name": "Variance",
    "pipeline": [
        {"name": "LogVariance", "from": "moabb.pipelines.features"},
        {"name": "LogisticRegression", "from": "sklearn.linear_model"},
    ],
}
_FROM_RESULTS = "report", "compare", "load_report", "log_results"  # which no channel reaches
_ENOUGH, _MOST_REPEATS = 0.2, 20  # seconds, below which an entry is timed again


def cap(n_channels: int) -> list[str]:
    """Return a usual cap of this size, or else positions of the 10-05 system all over the head."""
    for names in ("C3", "Cz", "C4"), CHANNELS_2A, PHYSIONET_CHANNELS:
        if len(names) == n_channels:
            return list(names)
    sites = [name for name in electrode_directions() if parse_electrode(name)]
    sites = list(dict.fromkeys(parse_electrode(name).name for name in sites))
    return [sites[index] for index in np.linspace(0, len(sites) - 1, n_channels).astype(int)]


@dataclass
class Lab:
    """Recordings of one size in a folder, and what the entries have made of them."""

    folder: Path
    channels: list[str]
    n_subjects: int
    n_trials: int
    pipeline: str = PIPELINE
    seconds: dict[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        (self.folder / "eeg").mkdir()
        for subject, sessions in self.simulated().items():
            sessions["0"]["0"].save(self.folder / "eeg" / f"S{subject}_raw.fif")
        self.recording = self.folder / "eeg" / "S1_raw.fif"
        self.files = {"files": str(self.folder / "eeg" / "S{subject}_raw.fif"), "events": _EVENTS}
        study = {
            "datasets": [{"name": "Recordings", "parameters": self.files}],
            "evaluation": {"name": "CrossSubject", "folds": 2},
            "trials": {"sfreq": _SFREQ, "tmax": _SECONDS},
            "pipelines": [self.pipeline],
            "training": {"max_epochs": 1},
        }
        rule = {"threshold": 0.6, "smoothing": 0, "dwell": 0, "refractory": 2}
        online = study | {"trials": {"sfreq": _SFREQ}, "pipelines": ["Variance.yml"]}
        online["online"] = {"window": _SECONDS, "step": _SECONDS} | rule
        for name, content in ("cued", study), ("online", online), ("Variance", _VARIANCE):
            (self.folder / f"{name}.yml").write_text(yaml.safe_dump(content))

    def simulated(self) -> dict:
        size = self.n_subjects, 1, 1, self.n_trials // 2
        return Simulated(*size, channels=self.channels, sfreq=_SFREQ).get_data()

    def through(self, paradigm: type[ImageryTrials], dataset: object = None) -> tuple:
        return paradigm(tmax=_SECONDS, resample=_SFREQ).get_data(
            dataset or Recordings(**self.files)
        )

    @cached_property
    def trials(self) -> tuple:
        return self.through(ImageryTrials)

    def measure(self, name: str) -> float:
        """Return an entry's mean processor time. What it needs is made first, and only once."""
        if name not in self.seconds:
            entry, times = ENTRIES[name], list[float]()
            if entry.needs:
                self.measure(entry.needs)
            while sum(times) < _ENOUGH and len(times) < _MOST_REPEATS:
                for stale in "cache", name:
                    shutil.rmtree(self.folder / stale, ignore_errors=True)
                start = process_time()
                entry.work(self, self.folder / name, self.folder / entry.needs)
                times.append(process_time() - start)
            self.seconds[name] = fmean(times)  # the least would favour what is repeated more
        return self.seconds[name]


@dataclass(frozen=True)
class Entry:
    """`work` takes the lab, the path for its own output, and that of the entry that it `needs`."""

    work: Callable[[Lab, Path, Path], object]
    needs: str = ""


def command(line: str, needs: str = "") -> Entry:
    """Return the entry for a command line, in which `{given}` is the output of what it needs."""

    def work(lab: Lab, out: Path, given: Path) -> None:
        places = {"lab": lab.folder, "recording": lab.recording, "out": out, "given": given}
        if "{out}/" in line:
            out.mkdir()
        app(
            [word.format(**places, pipeline=lab.pipeline) for word in line.split()],
            standalone_mode=False,
        )

    return Entry(work, needs)


def _pushes(lab: Lab, _: Path, model: Path) -> None:
    stream = mieeg_bench.load_decoder(model).stream(lab.channels, _SFREQ)
    volts = mne.io.read_raw(lab.recording).get_data()
    for start in range(0, volts.shape[1], 2 * _SFREQ):
        stream.push(volts[:, start : start + 2 * _SFREQ])


def _logging(lab: Lab, out: Path, run: Path) -> None:
    out.mkdir()
    log_results(pd.read_csv(run / "results.csv"), "results", folder=out)


def _epoched(lab: Lab, *_: Path) -> None:
    x, labels, _ = lab.trials
    given = {1: (np.asarray(x), labels)}
    about = {"channel_names": lab.channels, "axes": ["trial", "channel", "time"]}
    lab.through(ImageryTrials, Epoched(given, _EVENTS, sfreq=_SFREQ, unit="uV", **about))


def _estimator(name: str) -> Entry:
    def work(lab: Lab, *_: Path) -> None:
        x, labels, _ = lab.trials
        x = mieeg_bench.with_channels(np.asarray(x), lab.channels, _SFREQ)
        mieeg_bench.get_pipeline(name, training={"max_epochs": 1}).fit(x, labels).predict(x)

    return Entry(work, "ImageryTrials")


ENTRIES: dict[str, Entry] = {
    "run --dry-run": command("run {lab}/cued.yml --out {out} --dry-run"),
    "run": command("run {lab}/cued.yml --out {out} --jobs 1"),
    "report": command("report {given} --out {out}", "run"),
    "compare": command("compare {given} {given} --out {out}", "run"),
    "explain": command("explain {given}", "run"),
    "inspect": command("inspect {lab}/eeg --out {out}"),
    "train": command("train {lab}/cued.yml --pipeline {pipeline} --out {out}"),
    "adapt": command("adapt {given} {recording} --out {out}", "train"),
    "predict": command("predict {given} {recording} --out {out}/table.csv", "train"),
    "export": command("export {given} --for {recording} --out {out}/model.onnx", "train"),
    "run online": command("run {lab}/online.yml --out {out} --jobs 1"),
    "train online": command("train {lab}/online.yml --pipeline Variance --out {out}"),
    "adapt online": command("adapt {given} {recording} --out {out}", "train online"),
    "replay": command("replay {given} {recording} --out {out}/table.csv", "train online"),
    "Stream.push": Entry(_pushes, "train online"),
    "load_report": Entry(lambda lab, out, run: mieeg_bench.load_report(run), "run"),
    "log_results": Entry(_logging, "run"),
    "Simulated": Entry(lambda lab, *_: lab.simulated()),
    "ImageryTrials": Entry(lambda lab, *_: vars(lab).update(trials=lab.through(ImageryTrials))),
    "Epoched": Entry(_epoched, "ImageryTrials"),
    "RegionMVMD": Entry(lambda lab, *_: lab.through(RegionMVMD)),
    "PhaseLocking": Entry(lambda lab, *_: lab.through(PhaseLocking)),
    "mvmd": Entry(lambda lab, *_: mvmd(np.asarray(lab.trials[0])), "ImageryTrials"),
    "kplv": Entry(lambda lab, *_: kplv(lab.trials[0], _SFREQ), "ImageryTrials"),
    **{f"fit {name}": _estimator(name) for name in ("RMFNet", "MFMSRNet", "MBFT")},
}


def measure(names: Sequence[str], n_channels: int, *setting: Any) -> dict[str, float]:
    """Return the processor seconds of these entries in a new lab, whose other fields follow."""
    with (
        tempfile.TemporaryDirectory() as folder,
        patch.dict(os.environ, MIEEG_BENCH_CACHE=f"{folder}/cache", MLFLOW_TRACKING_URI=""),
        one_quiet_thread(),
        redirect_stdout(io.StringIO()),
        redirect_stderr(io.StringIO()),
    ):
        warnings.simplefilter("ignore")
        lab = Lab(Path(folder), cap(n_channels), *setting)
        return {name: lab.measure(name) for name in names}


def table(
    names: Sequence[str] = tuple(ENTRIES),
    channels: Sequence[int] = CHANNELS,
    n_trials: int = TRIALS,
    more_subjects: bool = False,
    pipeline: str = PIPELINE,
) -> str:
    """Return both times and their ratio as a Markdown table, with a column for each cap."""
    small = _SUBJECTS, n_trials
    large = (GROWTH * _SUBJECTS, n_trials) if more_subjects else (_SUBJECTS, GROWTH * n_trials)
    measure(names, min(CHANNELS), _SUBJECTS, TRIALS, pipeline)  # which imports and compiles
    gc.freeze()  # or a search through the libraries' objects would fall on some entry by chance
    rows = {name: [f"`{name}`"] for name in names}
    for n in channels:
        due = [name for name in names if n == channels[0] or name not in _FROM_RESULTS]
        few, many = (measure(due, n, *size, pipeline) for size in (small, large))
        for name, row in rows.items():
            row.append(_cell(few[name], many[name]) if name in due else "")
    gc.unfreeze()
    total = _SUBJECTS * n_trials
    head = [f"Seconds for {total} → {GROWTH * total} trials", *(f"{n} channels" for n in channels)]
    return "\n".join(f"| {' | '.join(r)} |" for r in [head, ["---"] * len(head), *rows.values()])


def _cell(small: float, large: float) -> str:
    digits = 3 if small < 0.1 else 2 if small < 1 else 1
    text = f"{small:.{digits}f} → {large:.{digits}f}, {large / small:.1f}×"
    return f"**{text}, over {LIMIT}**" if large > LIMIT * small else text


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--only", nargs="+", choices=ENTRIES, default=list(ENTRIES), metavar="NAME", dest="names")
    add("--channels", nargs="+", type=int, default=CHANNELS, metavar="N")
    add("--trials", type=int, default=TRIALS, dest="n_trials", help="of a subject, at first")
    add("--more-subjects", action="store_true", help="grow by subjects, not by their trials")
    add("--pipeline", default=PIPELINE, help="of the commands for cued trials")
    print(table(**vars(parser.parse_args())))
