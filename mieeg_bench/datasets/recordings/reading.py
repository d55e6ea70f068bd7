"""Reading one file through MNE or MNE-BIDS, and finding the files that belong to it."""

import re
import warnings
from pathlib import Path

import edfio
import mne
import mne_bids

from mieeg_bench.errors import InputError

SUFFIXES = (".edf", ".bdf", ".gdf", ".vhdr", ".set", ".fif", ".fif.gz")
_SIDECARS = ("eeg", "events", "channels", "electrodes", "coordsystem")
# MNE only warns of these, and returns the part that it could read.
_DAMAGE: tuple[str, ...] = (
    "Number of records",
    "Invalid tag",
    "FIF tag directory missing",
    "FIF raw buffer",
)


def read(path: Path, bids_root: Path | None = None, preload: bool = True) -> mne.io.BaseRaw:
    """Return the recording as its file has it, or say why it cannot be read in full."""
    try:
        with warnings.catch_warnings(record=True) as caught, mne.use_log_level("warning"):
            warnings.simplefilter("always")
            if bids_root is None:
                raw = mne.io.read_raw(path, preload=preload)
            else:
                bids_path = mne_bids.get_bids_path_from_fname(path, check=False)
                raw = mne_bids.read_raw_bids(bids_path.update(root=bids_root), {"preload": preload})
            fault = _fault(path, [str(warning.message) for warning in caught])
    except Exception as error:  # the readers answer a damaged file with errors of any type
        if bids_root is not None:
            read(path, preload=preload)  # raises if the recording itself is at fault
            sidecars = ", ".join(file.name for file in _sidecars(path, bids_root))
            raise InputError(
                f"Cannot read the sidecars of {path} ({type(error).__name__}: {error}). "
                f"Check {sidecars} with the BIDS validator."
            ) from error
        raise InputError(
            f"Cannot read {path}: {str(error).rstrip('.') or type(error).__name__}. "
            "Copy or export it again, as a continuous recording."
        ) from error
    if fault:
        raise InputError(f"{path} {fault}")
    return raw


def _fault(path: Path, warned: list[str]) -> str | None:
    suffix, damage = path.suffix.lower(), _DAMAGE
    if suffix in (".edf", ".bdf"):
        with path.open("rb") as file:
            header = file.read(256)
        if header[236:244].strip() == b"-1":  # the recorder never wrote a length
            return None
        if header[192:197] == b"EDF+D" and not edfio.read_edf(path).is_continuous:
            return "has gaps (EDF+D), which would shift its markers. Export each part as a run."
    if suffix == ".vhdr":  # its header has no length, so only markers past the end tell
        damage = ("outside data range",)
    for message in warned:
        if any(sign in message for sign in damage):
            return f'is truncated or damaged. Copy or export it again. MNE says: "{message}"'
    return None


def companions(path: Path, bids_root: Path | None = None) -> list[Path]:
    """Return the file, and every other whose content decides what `read` returns."""
    files = [path]
    if path.suffix.lower() not in (".edf", ".bdf", ".gdf"):
        files += [Path(name) for name in read(path, preload=False).filenames]
    if path.suffix.lower() == ".vhdr":
        header = path.read_text("utf-8", errors="replace")
        named = [path.parent / name.strip() for name in re.findall("MarkerFile=(.+)", header)]
        files += [file for file in (*named, path.with_suffix(".vmrk")) if file.is_file()][:1]
    if bids_root is not None:
        files += _sidecars(path, bids_root)
    return list({file.resolve(): file for file in files}.values())


def _sidecars(path: Path, bids_root: Path) -> list[Path]:
    """A sidecar in any folder above a recording applies, if it names no other entities."""
    entities, found = set(path.name.split("_")), []
    for folder in path.relative_to(bids_root).parents:
        for file in sorted((bids_root / folder).iterdir()):
            *named, kind = file.stem.split("_")
            applies = all(entity in entities or entity.startswith("space-") for entity in named)
            if applies and kind in _SIDECARS and file.suffix in (".tsv", ".json"):
                found.append(file)
    return found


def continues_another(path: Path) -> bool:
    """Tell whether this is a later part of a split FIF file, which MNE reads with the first."""
    name = re.sub(r"_split-\d+(?=_.*\.fif)", "_split-01", path.name)
    first = path.with_name(re.sub(r"-\d+(?=\.fif(\.gz)?$)", "", name))
    if first == path or not first.is_file():
        return False
    return path.resolve() in [file.resolve() for file in companions(first)]
