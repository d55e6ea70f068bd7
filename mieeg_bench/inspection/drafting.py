"""A first study for a folder or a file that has none."""

import json
import math
import os
from collections import Counter
from contextlib import suppress
from pathlib import Path
from statistics import mode
from typing import Any

import numpy as np
import yaml

from mieeg_bench.core.ledger import LEDGER
from mieeg_bench.core.read_options import ReadOptions
from mieeg_bench.datasets.recordings.channels import name_channels
from mieeg_bench.datasets.recordings.finding import bids_root_of, match_pattern
from mieeg_bench.datasets.recordings.formats import (
    CONTINUOUS,
    EPOCHED,
    open_recording,
    recordings_among,
)
from mieeg_bench.datasets.recordings.markers import find_markers, meaning
from mieeg_bench.datasets.recordings.reading import is_bad, is_break
from mieeg_bench.errors import InputError
from mieeg_bench.inspection.mending import asked_for, study_lines
from mieeg_bench.inspection.patterns import patterns_for
from mieeg_bench.inspection.survey import Survey
from mieeg_bench.study import Study
from mieeg_bench.study.datasets import Source, resolve_datasets

MAX_FILES = 100_000
_RANKS = (EPOCHED[0][1:], *CONTINUOUS[:2], EPOCHED[1], *CONTINUOUS[2:])
_SAMPLED, _FEWEST_CUES, _ALIKE, _MOST_CLASSES = 6, 4, 1.35, 6


class Draft:
    """The dataset that the files seem to be, and the markers that seem to be its classes."""

    def __init__(self, path: Path, out: Path) -> None:
        is_recording = path.is_file() or recordings_among([path], CONTINUOUS[1:2])
        root, paths = (path.parent, [path]) if is_recording else (path, _files_below(path, out))
        if not (found := recordings_among(paths, _RANKS)):
            raise InputError(f"{path} holds no recording of a known format. Name one that does.")
        suffix = mode(file.suffix for file in found)
        found = [file for file in found if file.suffix == suffix]
        self.parameters: dict[str, Any] = {"root": str(root)}
        self.name = "Epoched" if suffix.lower() in EPOCHED[1] else "Recordings"
        self.seconds, self.classes = 4.0, list[str]()
        if is_bids := bids_root_of(found[0]) == root:
            task = mode(file.name.partition("_task-")[2].partition("_")[0] for file in found)
            found = [file for file in found if f"_task-{task}_" in file.name] or found
            self.parameters |= {"files": "."} | ({"task": task} if task else {})
        else:
            found = self._without_events_files(found)
            self.parameters["files"] = _pattern(root, found, suffix)
        self._guess_classes(found[:: math.ceil(len(found) / _SAMPLED)], root if is_bids else None)

    def _without_events_files(self, found: list[Path]) -> list[Path]:
        first = min(found, key=lambda file: len(file.name))
        for table in recordings_among(sorted(first.parent.iterdir()), CONTINUOUS[-1:]):
            ending = table.name.removeprefix(first.stem)
            if ending != table.name and any(w in ending.lower() for w in ("event", "marker")):
                self.parameters["events_file"] = "{stem}" + ending
                return [file for file in found if not file.name.endswith(ending)]
        return found

    def _guess_classes(self, files: list[Path], bids_root: Path | None) -> None:
        """Classes are about equally frequent, and rarer than the markers that every trial has."""
        onsets: list[dict[str, np.ndarray]] = []
        for file in files:
            name = self.parameters.get("events_file", "").replace("{stem}", file.stem)
            options = ReadOptions(events_file=str(file.parent / name) if name else None)
            with suppress(InputError):  # the page names each file that cannot be read
                recording = open_recording(file, options, (), bids_root)
                self.name = "Epoched" if recording.epoch else "Recordings"
                channels = name_channels(recording, {}, ())
                found = find_markers(recording, [c for c, _, kind in channels if kind == "trigger"])
                onsets.append({m: times for own in found.values() for m, times in own.items()})
        counts = sum((Counter({m: len(t) for m, t in own.items()}) for own in onsets), Counter())
        usual = {m: n for m, n in counts.items() if not is_break(m) and not is_bad(m)}
        for fewest in sorted(n for n in usual.values() if n >= _FEWEST_CUES):
            alike = [marker for marker, n in usual.items() if fewest <= n <= _ALIKE * fewest]
            if not self.classes and 2 <= len(alike) <= _MOST_CLASSES:
                self.classes = sorted(alike)
        if self.name == "Epoched":
            self.classes = sorted(usual)
        cues = (np.sort([t for m in self.classes for t in own.get(m, ())]) for own in onsets)
        if len(gaps := [gap for own in cues for gap in np.diff(own) if np.isfinite(gap)]):
            self.seconds = float(np.clip(np.floor(2 * np.quantile(gaps, 0.1)) / 2, 1, 4))

    def _events(self) -> dict[str, str]:
        names = [meaning(marker).partition("/")[0] for marker in self.classes]
        names = names if len(set(names)) == len(names) else self.classes
        return {
            marker: name if name[:1].isalpha() and not is_bad(name) else f"class {name}"
            for marker, name in zip(self.classes, names, strict=True)
        }

    def _dataset(self, events: dict[str, str]) -> dict[str, Any]:
        window = {} if self.name == "Epoched" else {"interval": [0, self.seconds]}
        return {"name": self.name, "parameters": self.parameters | {"events": events} | window}

    def source(self) -> Source:
        events = self._events() if self.classes[1:] else {"none": "first", "neither": "second"}
        study = Study.model_validate(
            {"datasets": [self._dataset(events)], "evaluation": "WithinSession", "pipelines": "CSP"}
        )
        return resolve_datasets(study, Path())[0]

    def text(self, survey: Survey) -> str:
        """A marker could be a trial's start or end, so only a file's own labels are filled in."""
        is_labelled = self.name == "Epoched" and len(self.classes) > 1
        dataset = self._dataset(self._events() if is_labelled else {})
        dataset["parameters"] |= dict.fromkeys(asked_for(survey))
        markers = ", ".join(
            f"{marker} ({n})"
            for marker, n in survey.markers.most_common(30)
            if not is_break(marker)
        )
        example = dict(zip([*self.classes, "T1", "T2"], ("left_hand", "right_hand"), strict=False))
        people = ", ".join(str(row["subject"]) for row in survey.subjects[:30]) or "none"
        comments = [
            f"Check that each subject is another person, or correct `files`: {people}.",
            f"The markers are: {markers or 'none that could be read'}.",
            f"Name the class of each cue under `events`, as in {json.dumps(example)}.",
            *(f"The files do not settle `{key}`. Fill it in." for key in asked_for(survey)),
            *(["The recordings suggest these lines:"] * bool(mends := study_lines(survey))),
            *mends.splitlines(),
        ]
        sessions = {(row["subject"], row["session"]) for row in survey.runs}
        evaluation = "CrossSession" if len(sessions) > 1 else "WithinSession"
        study = {
            "datasets": [dataset],
            "evaluation": "CrossSubject" if len(survey.subjects) > 1 else evaluation,
            "trials": {"band": [8, 30], "align": "riemannian"},
            "pipelines": ["TangentSpace", "CSP", "Best"],
        }
        text = yaml.safe_dump(study, sort_keys=False, allow_unicode=True, default_flow_style=None)
        printable = ("".join(filter(str.isprintable, line)) for line in comments)
        return "".join(f"# {line}\n" for line in printable) + text


def _files_below(folder: Path, out: Path) -> list[Path]:
    paths: list[Path] = []
    for parent, folders, files in os.walk(folder):
        is_ours = Path(parent) != folder and (Path(parent) == out or LEDGER in files)
        names = [] if is_ours else [name for name in (*folders, *files) if name[0] != "."]
        folders[:] = [name for name in folders if name in names and name != "derivatives"]
        paths += [Path(parent, name) for name in names if name != "problems.csv"]
        if len(paths) > MAX_FILES:
            raise InputError(f"{folder} has over {MAX_FILES:,} files. Name the data's own folder.")
    return sorted(paths)


def _pattern(root: Path, found: list[Path], suffix: str) -> str:
    """Return the first pattern that gives each file a place of its own."""
    names = [file.relative_to(root).as_posix() for file in found]
    for pattern in patterns_for(names, suffix):
        with suppress(InputError):
            files = [file for file in match_pattern(root, pattern, _RANKS) if file.path in found]
            places = {(file.subject, file.session, file.run or file.path) for file in files}
            if len(places) == len(found):
                break
    return pattern
