"""Finding and reading a study file."""

from collections.abc import Mapping
from itertools import product
from pathlib import Path, PureWindowsPath
from typing import Any

from mieeg_bench.core.shipped import shipped
from mieeg_bench.core.yaml_files import read_yaml
from mieeg_bench.errors import InputError, did_you_mean
from mieeg_bench.study.schema import Study

GivenStudy = str | Path | Mapping[str, Any]
Moves = Mapping[str, str | Path] | None  # the new place of each folder or file that has moved


def pipeline_file(name: str, folder: Path) -> Path | None:
    """Return the file that a pipeline's name stands for, seen from `folder`, if it is a path."""
    if not name.lower().endswith((".yml", ".yaml")):
        return None
    return (folder / Path(name.replace("\\", "/")).expanduser()).resolve()


def load_study(name: GivenStudy) -> tuple[Study, Path]:
    """Return the study and the path of its file. A dict's paths start from the working folder."""
    if isinstance(name, Mapping):
        from mieeg_bench.study.from_python import study_from  # and with it scikit-learn

        return study_from(name), Path("study")
    path, studies = Path(name).expanduser(), shipped("studies")
    if not path.is_file():
        if path.parent not in (Path(), Path("studies")) or path.stem not in studies:
            raise InputError(
                f"{name} is neither a file nor a shipped study. {did_you_mean(path.stem, studies)}"
            )
        path = studies[path.stem]
    study = read_yaml(path, Study)
    study.name = study.name or path.stem
    if study.root is not None:
        study.root = str((path.parent / Path(study.root).expanduser()).resolve())
    return study, path


def move_paths(study: Study, moved: Moves) -> None:
    """Give the study's recordings and weights their new places."""
    holders = [choice.parameters for choice in study.datasets] + list(map(vars, study.pipelines))
    for old, place in (moved or {}).items():
        new, is_used = Path(place).expanduser().resolve(), False
        for holder, key in product(holders, ("root", "files", "events_file", "weights")):
            path = PureWindowsPath(str(holder.get(key)))  # which reads the paths of any system
            if path.anchor and path.is_relative_to(old):
                holder[key], is_used = str(new.joinpath(*path.relative_to(old).parts)), True
            is_used |= path.is_relative_to(new)  # a run has written the new place into it
        if not (place and is_used):
            raise InputError(
                f"--moved {old}: write OLD=NEW, where OLD starts an absolute `root`, `files` or "
                "`weights` of the study."
            )
