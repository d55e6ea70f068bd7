"""Today's code against commit 4aab442, which is taken from this clone's history."""

import json
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import mne
import numpy as np
import pandas as pd
import yaml

from benchmarks.processes import ROOT, environment, timed_python
from benchmarks.timing import DATA, Case, Timed, real_trials
from benchmarks.training_step import BATCH, SFREQ
from mieeg_bench.datasets.simulated import CHANNELS_2A
from mieeg_bench.signal.phase_kernels import PhaseKernels
from mieeg_bench.signal.region_modes import RegionModes

COMMIT = "4aab442"
AGAINST = f"commit {COMMIT}"
PROBE = Path(__file__).with_name("earlier_probe.py")
ONLINE = {
    "datasets": [{"name": "PhysionetLeftRight", "subjects": [*range(1, 17)]}],
    "evaluation": {"name": "CrossSubject", "folds": 4},
    "trials": {"band": [8, 32], "align": "riemannian", "sfreq": 160, "channels": [*CHANNELS_2A]},
    "augment": "mirror",
    "online": {"window": 2, "step": 0.25},
    "pipelines": ["TangentSpace"],
}
CUES = {"T1": "left", "T2": "right"}
ONE_FILE = {
    "datasets": [{"name": "Recordings", "parameters": {"files": "{subject}.edf", "events": CUES}}],
    "evaluation": {"name": "WithinSession", "folds": 2},
    "trials": {"align": "riemannian"},
    "online": {"window": 2, "step": 0.25, "threshold": 0.6},
    "pipelines": ["TangentSpace"],
}


class Side:
    """One commit's code, with a folder and a cache of its own."""

    def __init__(self, code: Path, folder: Path) -> None:
        self.code, self.folder = code, folder
        folder.mkdir()

    def command(self, *arguments: object) -> Timed:
        """Time `mieeg-bench` with these arguments."""
        return timed_python(["-m", "mieeg_bench", *arguments], self.folder, self.code)

    def study(self, content: dict) -> str:
        """Write a study, and return its file's name."""
        (self.folder / "study.yml").write_text(yaml.safe_dump(content))
        return "study.yml"


def cases() -> Iterator[Case]:
    with TemporaryDirectory() as name:
        scratch = Path(name)
        subprocess.run(["git", "archive", "-o", scratch / "code.zip", COMMIT], cwd=ROOT, check=True)
        shutil.unpack_archive(scratch / "code.zip", scratch / "code")
        sides = Side(ROOT, scratch / "ours"), Side(scratch / "code", scratch / "earlier")
        yield from _steps(sides, scratch / "batch.npz")
        ours, earlier = (partial(side.command, "list") for side in sides)
        yield Case("`list`", AGAINST, 5, ours, earlier, 3, compare=_lists_no_less)
        ours, earlier = (partial(_online, side) for side in sides)
        work = "An online study of tangent space on one core: 16 subjects, 22 channels"
        yield Case(work, AGAINST, 3, ours, earlier, 1, compare=_same_windows)
        _write_edf(scratch / "1.edf")
        ours, earlier = (partial(_prepare, side, scratch / "1.edf") for side in sides)
        work = "Preparing an online study from one EDF file of 15 MB"
        yield Case(work, AGAINST, None, ours, earlier, 1, compare=_memory)
        _run_demo(*sides)
        ours, earlier = (partial(_explain, side) for side in sides)
        work = "`explain` on that commit's demo, with two cores"
        yield Case(work, AGAINST, 3, ours, earlier, 1, compare=_same_removals)


def _steps(sides: tuple[Side, Side], file: Path) -> Iterator[Case]:
    microvolts, ch_names = real_trials(BATCH, None)
    kernels = PhaseKernels()(microvolts, ch_names, SFREQ)
    modes = RegionModes()(microvolts / microvolts.std(), ch_names, SFREQ)
    for network, trials, x, target in (
        ("MFMSRNet", "trials", kernels, 2.5),
        ("MFMSRNet", "aligned trials", kernels - kernels.mean(0), 2.5),
        ("RMFNet", "trials", modes, 1.5),
    ):
        np.savez(file, x=x, ch_names=ch_names)
        with ExitStack() as processes:
            ours, earlier = (
                partial(_step, processes.enter_context(_trainer(side, network, file)))
                for side in sides
            )
            gap = np.abs([ours() - earlier() for _ in range(3)]).max()
            assert gap < 1e-3, gap
            work = f"{network} training step, {BATCH} {trials} of 64 × 1000"
            agreement = f"logits of three steps within {gap:.0e}"
            yield Case(work, AGAINST, target, ours, earlier, agreement=agreement)


def _trainer(side: Side, network: str, file: Path) -> subprocess.Popen:
    line, pipe = [sys.executable, "-P", PROBE, "steps", network, file], subprocess.PIPE
    settings = environment(side.folder, side.code)
    return subprocess.Popen(line, stdin=pipe, stdout=pipe, text=True, env=settings)


def _step(trainer: Any) -> np.ndarray:
    print(file=trainer.stdin, flush=True)
    return np.array(json.loads(trainer.stdout.readline()))


def _lists_no_less(ours: str, earlier: str) -> str:
    shipped = {path.stem for path in ROOT.glob("pipelines/*.yml")}
    assert shipped & set(earlier.split()) <= set(ours.split())
    return "all of its pipelines, and more"


def _online(side: Side) -> Timed:
    options = "--out", "online", "--data-dir", DATA, "--jobs", 1
    timed = side.command("run", side.study(ONLINE), *options)
    windows = pd.read_parquet(side.folder / "online/predictions.parquet")
    cached = sum(file.stat().st_size for file in (side.folder / "cache").rglob("*")) / 1e6
    return timed._replace(output=(windows.sort_values(["subject", "trial"]), cached))


def _same_windows(ours: tuple[pd.DataFrame, float], earlier: tuple[pd.DataFrame, float]) -> str:
    """The logistic regression stops early, so a rounding error in its input grows."""
    (first, second), sizes = zip(ours, earlier, strict=True)
    gap = np.abs(first.filter(regex="^p_").to_numpy() - second.filter(regex="^p_").to_numpy()).max()
    assert gap < 0.02, gap
    return "probabilities within {:.0e}; a cache of {:.0f} MB for {:.0f}".format(gap, *sizes)


def _write_edf(path: Path) -> None:
    """Write 460 s of noise at 256 Hz on PhysioNet's cap, with a cue every 8 s."""
    info = mne.create_info(real_trials(1, None)[1], 256, "eeg")
    noise = np.random.default_rng(0).normal(0, 1e-5, (64, 256 * 460))
    raw, onsets = mne.io.RawArray(noise, info, verbose="error"), np.arange(3, 455, 8)
    raw.set_annotations(mne.Annotations(onsets, 0, np.resize([*CUES], len(onsets))))
    raw.export(path, verbose="error")


def _prepare(side: Side, recording: Path) -> Timed:
    shutil.copy(recording, side.folder)
    return timed_python(["-P", PROBE, "memory", side.study(ONE_FILE)], side.folder, side.code)


def _memory(*printed: str) -> str:
    imports, peaks = np.array([text.split()[-2:] for text in printed], float).T
    text = "a peak of {:.0f} MB for {:.0f}, or {:.0f} MB for {:.0f} above the imports"
    return text.format(*peaks, *peaks - imports)


def _run_demo(ours: Side, earlier: Side) -> None:
    """Both sides explain the same models. How long those trained does not matter here."""
    demo = yaml.safe_load((earlier.code / "studies/demo.yml").read_bytes())
    demo["training"]["max_epochs"] = 1
    earlier.command("run", earlier.study(demo), "--out", "demo")
    shutil.copytree(earlier.folder / "demo", ours.folder / "demo")


def _explain(side: Side) -> Timed:
    timed = side.command("explain", "demo")
    return timed._replace(output=side.folder / "demo/report/explain")


def _same_removals(ours: Path, earlier: Path) -> str:
    tables = [file.name for file in earlier.glob("*.csv")]
    assert {file.name for file in ours.glob("*.csv")} == set(tables)
    removals = [name for name in tables if "removal" in name]
    for name in removals:
        first, second = pd.read_csv(ours / name), pd.read_csv(earlier / name)
        pd.testing.assert_frame_equal(first[second.columns], second, rtol=1e-3, atol=1e-5)
    return f"the same {len(tables)} analyses, of which the {len(removals)} removals are compared"
