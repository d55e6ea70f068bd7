"""Telling that a finished run is up to date without importing torch or loading any data.

This is only a shortcut. At the slightest change the study is prepared again, and the fits' keys,
which cover content, decide what is redone.
"""

import json
import os
import sys
from contextlib import suppress
from pathlib import Path

from mieeg_bench import kernels
from mieeg_bench.core.digests import PACKAGE
from mieeg_bench.core.files import write_text
from mieeg_bench.core.imports import loaded_files, study_folders
from mieeg_bench.core.watching import LIBRARY_FOLDERS, Inputs
from mieeg_bench.store import Run, RunFolder
from mieeg_bench.study.files import Moves

_SETTINGS = ("MNE_", kernels.SWITCH)


def circumstances(study: Path, out: Path, data_dir: str | Path | None, moved: Moves) -> list[str]:
    """Return what, besides files, decides how a study is prepared."""
    settings = [f"{key}={value}" for key, value in os.environ.items() if key.startswith(_SETTINGS)]
    folder = data_dir and Path(data_dir).expanduser().resolve()
    added = set(map(str, [study.resolve().parent, *study_folders]))  # by this or other runs
    modules = (entry for entry in sys.path if entry not in added)
    places = study.resolve(), out, folder, moved, Path.home(), Path.cwd(), *modules
    return [*map(str, places), *sorted(settings)]


def add_code(inputs: Inputs) -> None:
    """Add this package, the user's imported modules, and the folders that an upgrade changes."""
    users = [file for file in loaded_files() if not file.startswith(tuple(LIBRARY_FOLDERS))]
    for path in (*LIBRARY_FOLDERS, *PACKAGE.rglob("*.py"), *PACKAGE.rglob("*.yml"), *users):
        inputs.add_file(str(path))


def stamp(folder: RunFolder, circumstances: list[str], inputs: Inputs) -> None:
    """Note that the folder is complete and matches these inputs."""
    if folder.is_behind():
        return
    for output in folder.outputs():
        if output.name != "study.yml":  # which the user may have edited since it was read
            inputs.files.pop(str(output), None)
        inputs.add_file(output)
    content = {"circumstances": circumstances, "inputs": inputs.model_dump()}
    write_text(folder.stamp_path, json.dumps(content))


def fresh_run(folder: RunFolder, circumstances: list[str]) -> Run | None:
    """Return the folder's run if it is complete and nothing has changed."""
    with suppress(OSError, ValueError, KeyError, TypeError):  # no stamp, or damage that a run mends
        stored = json.loads(folder.stamp_path.read_bytes())
        same = stored["circumstances"] == circumstances
        if same and Inputs(**stored["inputs"]).unchanged(ignored=folder.path):
            return folder.read()
    return None
