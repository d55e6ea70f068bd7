"""Attaching files to an MLflow run. A tag, written last, vouches for them."""

from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from mieeg_bench.core.digests import digest
from mieeg_bench.core.files import PARTIAL, remove

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run as MlflowRun

_ATTACHED = "mlflow.mieeg_bench.report"


def report_files(folder: Path) -> dict[str, Path]:
    """Return the report's files by their names in the run folder."""
    return {
        path.relative_to(folder).as_posix(): path
        for path in sorted(folder.glob("report/**/*"))
        if path.is_file() and not path.name.startswith(PARTIAL)
    }


def attach(
    client: "MlflowClient", run: "MlflowRun", files: Mapping[str, Path], local: Path | None
) -> None:
    """Make `files` the run's report. `local` is where a folder's own database keeps artifacts."""
    from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

    run_id, attached = run.info.run_id, run.data.tags.get(_ATTACHED, "")
    # Without a server, the client cannot resolve the address that survives a move of the folder.
    place = local and local / run_id / "artifacts"
    wanted = digest(*files, *(path.read_bytes() for path in files.values())) if files else ""
    if attached == wanted and (place is None or all((place / name).exists() for name in files)):
        return
    uri = place.as_uri() if place else run.info.artifact_uri
    repository = get_artifact_repository(uri, tracking_uri=client.tracking_uri)
    client.set_tag(run_id, _ATTACHED, "incomplete", synchronous=True)
    if place:  # MLflow's own deletion misreads a path with a % or a # in it
        remove(place / "report")
    elif attached and repository.list_artifacts("report"):
        repository.delete_artifacts("report")
    for name, path in files.items():
        repository.log_artifact(str(path), str(PurePosixPath(name).parent))
    client.set_tag(run_id, _ATTACHED, wanted, synchronous=True)
