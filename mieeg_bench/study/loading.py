"""Finding and reading a study file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mieeg_bench.errors import InputError, did_you_mean
from mieeg_bench.study.reading import read_yaml
from mieeg_bench.study.schema import Study
from mieeg_bench.study.shipped import shipped


def load_study(name: str | Path) -> tuple[Study, Path]:
    """Return the study at a path or with a shipped name, and the path of its file."""
    path, studies = Path(name).expanduser(), shipped("studies")
    if not path.is_file():
        if path.parent not in (Path(), Path("studies")) or path.stem not in studies:
            raise InputError(
                f"{name} is neither a file nor a shipped study. {did_you_mean(path.stem, studies)}"
            )
        path = studies[path.stem]
    study = read_yaml(path, Study)
    study.name = study.name or path.stem
    return study, path


@contextmanager
def blaming(where: object) -> Iterator[None]:
    """Put a file or key in front of any InputError's message."""
    try:
        yield
    except InputError as error:
        error.args = (f"{where}: {error}",)
        raise
