"""All that is needed to read run folders and decoders as earlier releases stored them.

A record's field that came later has a default in its model, and needs nothing here. How earlier
decoders read a recording is in `decoder/earlier_formats.py`.
"""

import base64
import html
import json
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from statistics import median_low
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

import pandas as pd
import pyarrow
import yaml
from pyarrow import parquet
from safetensors import SafetensorError, safe_open

from mieeg_bench.core.access import Access, alignment_access, most_access
from mieeg_bench.core.files import atomic
from mieeg_bench.core.ledger import LEDGER, Ledger, Say
from mieeg_bench.store.records import DatasetRecord, FoldRecord, Manifest, PipelineRecord

# The classifier's settings that older records lack, with the values that they trained with.
UNSTATED_TRAINING = {
    "recipe": "paper", "solver": "adam", "schedule": "constant", "loss": "CrossEntropyLoss",
    "label_smoothing": 0, "class_weights": None, "weight_averaging": 0, "time_shift": 0,
    "sign_flip": False,
    "channel_mixing": 0,
    "mirror_mean": False,
}  # fmt: skip
# The buffers that older weights lack, with the values that they trained with.
UNSTORED_BUFFERS = {"head_gain": 1.0}  # MFMSRNet's
_UNSTATED_MAX_ITER = 500  # the default of the releases that did not store it
_UNSTATED_TUNING_EPOCHS = 10

BACKUP = f"{LEDGER}-backup.zip"
_MARK = '<meta name="generator" content="mieeg-bench">'
_TABLES = ("summary", "subjects", "pairwise", "ablations", "cost", "published", "calibration")
_FIGURES = (
    *("subjects", "differences", "confusion", "curves", "cost", "calibration"),
    *("critical-difference", "forest"),
)
_ANALYSIS_FILES = (".png", ".pdf", ".csv")
_SLACK = 10  # seconds, within which the tables and the page were written or copied
_READERS: dict[str, Callable[[Path], object]] = {
    ".json": lambda path: FoldRecord.model_validate_json(path.read_bytes()),
    ".parquet": lambda path: parquet.ParquetFile(path).read(use_threads=False),
    ".skops": ZipFile,
    ".safetensors": lambda path: safe_open(path, "numpy"),
}


def network_settings(stored: dict[str, Any], reads_modes: bool) -> dict[str, Any]:
    """Complete a saved classifier's settings with what its release did without saying so."""
    settings: dict[str, Any] = UNSTATED_TRAINING | {"native_input": False} | stored
    if reads_modes:
        settings["model"] = {"max_iter": _UNSTATED_MAX_ITER} | (settings["model"] or {})
    return settings


def access_as_found(
    pipeline: PipelineRecord, fits: list[FoldRecord], is_online: bool
) -> Access | None:
    """Return a pipeline's test access, or None if it is unknown.

    Before it was declared, a probe looked at each fit, and such fits can still be part of a study.
    One can show that other test trials were used, and only all of them that they were not.
    """
    found = {fit.test_access for fit in fits}
    if pipeline.test_access:
        return most_access(pipeline.test_access, *found)
    aligning = alignment_access(pipeline.align, is_online)
    if "unlabelled" in found or found == {"none"} or (any(found) and aligning == "unlabelled"):
        return most_access(aligning, *found)
    return None


def calibrated_without_rule(manifest: Manifest) -> bool:
    """Tell whether a run is from before `CalibrationRule`, when a tuned network decided alone."""
    return manifest.revisions.get("calibration", 1) == 1


def with_earlier_defaults(manifest: Manifest) -> Manifest:
    """State in its study what the release that wrote it did by default."""
    calibration = manifest.study.calibration
    if calibration is None or "epochs" in calibration.model_fields_set:
        return manifest
    if calibrated_without_rule(manifest):
        calibration.epochs = _UNSTATED_TUNING_EPOCHS
    return manifest


def as_exported_then(manifest: Manifest, name: str, table: pd.DataFrame) -> pd.DataFrame:
    """Return a data file's table as the run's release wrote it, so that the file is known again."""
    if manifest.format == 1 and name not in ("results.csv", "sweeps.csv"):
        return table.drop(columns="evaluation")
    return table


def opens(path: Path) -> bool:
    """Check a file of a fold that has no checksums, as far as opening it can."""
    if not path.exists():
        return path.name not in ("record.json", "predictions.parquet")
    try:
        _READERS[path.suffix](path)
    except (ValueError, OSError, pyarrow.ArrowException, BadZipFile, SafetensorError):
        return False
    return True


def unedited_decoder_files(
    folder: Path, checksums_of: Callable[[Path, dict[str, Any]], dict[str, str | None]]
) -> list[str]:
    """Return those files of a decoder without a ledger that are as `train` wrote them.

    Its card lists the checksums that `checksums_of` gave for the folder and the rest of the card.
    """
    names = []
    with suppress(OSError, ValueError, KeyError, TypeError, AttributeError, yaml.YAMLError):
        card = json.loads((folder / "decoder.json").read_bytes())
        stored = card.pop("sha256")
        names = [name for name, now in checksums_of(folder, card).items() if now == stored[name]]
        if _is_unedited_mlmodel(folder / "MLmodel"):
            names.append("MLmodel")
    return names


def _is_unedited_mlmodel(path: Path) -> bool:
    text = path.read_text("utf-8")
    flavor = yaml.safe_load(text)["flavors"]["python_function"]
    plain = {key: flavor[key] for key in ("loader_module", "python_version", "config")}
    is_plain = text == yaml.safe_dump({"flavors": {"python_function": plain}})
    return is_plain and not any(plain["config"].values())


def adopt_files(ledger: Ledger, names: Iterable[str], write: Callable[[Path], None]) -> None:
    """Enter the files that a ledger lacks, if they equal those that `write` puts into a folder."""
    unknown = {name: ledger.folder / name for name in names if not ledger.may_write(name)}
    if unknown:
        with TemporaryDirectory() as scratch:
            write(Path(scratch))
            ledger.record(
                {name: file for name, file in unknown.items() if _same(file, Path(scratch, name))}
            )


def _same(one: Path, other: Path) -> bool:
    """Compare content. Parquet files name their writer's version, and line ends vary."""
    with suppress(OSError, ValueError, pyarrow.ArrowException):
        if one.suffix == ".parquet":
            return pd.read_parquet(one).astype(object).equals(pd.read_parquet(other).astype(object))
        return one.read_text("utf-8") == other.read_text("utf-8")
    return False


def adopt_report(folder: Path, say: Say) -> None:
    """Enter a report that has no ledger into one.

    The page holds the figures and citations, which shows whether those were edited. For the others
    only their times tell, and a copy can lose these, so all that is adopted is also archived.
    """
    ledger, page = Ledger(folder, "report"), folder / "index.html"
    if ledger.written or not page.is_file():
        return
    text = page.read_text("utf-8", errors="replace")
    tables = [
        path
        for name in _TABLES
        if _starts_as_ours(folder / "tables" / f"{name}.html")
        for kind in ("csv", "md", "tex", "html")
        if (path := folder / "tables" / f"{name}.{kind}").is_file()
    ]
    if _MARK not in text[:1000] or not tables:
        return
    written = median_low(map(_time, tables))
    latest = written + _SLACK
    # The page was written last, unless the times are those of a copy.
    before_page = min(latest, _time(page)) if written < _time(page) else latest
    report = _up_to(before_page, tables) + _up_to(latest, [page, *_shown(folder / "figures", text)])
    bibtex = folder / "citations.bib"
    if bibtex.is_file() and _is_quoted(bibtex.read_text("utf-8", errors="replace"), text):
        report.append(bibtex)
    analyses = _analyses(folder / "explain")

    if not (folder / BACKUP).exists():
        with (
            atomic(folder / BACKUP) as partial,
            ZipFile(partial, "w", ZIP_DEFLATED, strict_timestamps=False) as archive,
        ):
            for path in (*report, *analyses):
                archive.write(path, path.relative_to(folder))
        say(f"The earlier report in {folder} has no ledger, so a copy is kept in {BACKUP} there.")
    Ledger(folder / "explain", "explain").record({path.name: path for path in analyses})
    ledger.record({path.relative_to(folder).as_posix(): path for path in report})


def _time(path: Path) -> float:
    return path.stat().st_mtime


def _up_to(moment: float, paths: list[Path]) -> list[Path]:
    return [path for path in paths if path.is_file() and _time(path) <= moment]


def _starts_as_ours(table: Path) -> bool:
    return table.is_file() and f"<title>{table.stem}</title>".encode() in table.read_bytes()[:200]


def _is_quoted(content: str, page: str) -> bool:
    blocks = re.findall(r"<pre[^>]*>(.*?)</pre>", page, re.DOTALL)
    return content.strip() in (html.unescape(block).strip() for block in blocks)


def _shown(folder: Path, page: str) -> list[Path]:
    """Return the pictures that the page holds, and their PDF files."""
    return [
        path.with_suffix(suffix)
        for path in folder.glob("*.png")
        if path.stem.rstrip("0123456789-") in _FIGURES
        and base64.b64encode(path.read_bytes()).decode() in page
        for suffix in (".png", ".pdf")
    ]


def _analyses(folder: Path) -> list[Path]:
    index = folder / "index.json"
    with suppress(OSError, ValueError, KeyError, TypeError):
        stems = {entry["stem"] for entry in json.loads(index.read_bytes())}
        files = [p for p in folder.iterdir() if p.stem in stems and p.suffix in _ANALYSIS_FILES]
        return _up_to(_time(index) + _SLACK, [index, *files])
    return []


def unstated_cohorts(
    manifest: Manifest, dataset: DatasetRecord, by_name: Callable[[str], list[str]]
) -> list[str]:
    """Return the names of a dataset's people, for a record from before `cohorts`.

    Its study tells most of them. `by_name` gives those that a dataset's name or code tells.
    """
    is_of_anybody = dataset.name in ("Simulated", "Recordings", "Epoched")
    cohorts = by_name(dataset.code if is_of_anybody else dataset.name)
    choices = [choice for choice in manifest.study.datasets if not choice.train_only]
    if len(choices) == len(manifest.datasets):
        choice = choices[manifest.datasets.index(dataset)]
        stated = choice.people, choice.parameters.get("name")
        cohorts += [name for name in stated if name and name != choice.name]
    return cohorts


def differ_in_undivided_code(
    pipeline: PipelineRecord, twin: PipelineRecord, run: Manifest, other: Manifest
) -> bool:
    """Tell whether the user's code differs, where a record is from before `own_code`.

    Such a record has one digest for the user's code, this package's and the versions.
    """
    if pipeline.own_code == twin.own_code:
        return run.versions == other.versions and pipeline.code != twin.code
    return bool(pipeline.own_code or twin.own_code)
