"""Bringing MLflow in line with a run folder. Every step can be interrupted and repeated."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import uuid4

import pandas as pd

from mieeg_bench.core.files import write_text
from mieeg_bench.errors import InputError
from mieeg_bench.store import Run
from mieeg_bench.tracking.artifacts import attach
from mieeg_bench.tracking.connection import (
    ARTIFACTS,
    SERVED_ARTIFACTS,
    connect,
    connect_local,
    mlflow_settings,
)
from mieeg_bench.tracking.content import (
    VIEW_TAG,
    TrackedRun,
    description,
    digest,
    moabb_runs,
    tracked_runs,
    view,
)

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run as MlflowRun

# MLflow's tables hide tags that start with "mlflow.".
_OWNER = "mlflow.mieeg_bench.folder"
_IDENTITY = "mlflow.mieeg_bench.identity"
_PARENT = "mlflow.parentRunId"
_NAME = "mlflow.runName"
_DESCRIPTION, _OUR_DESCRIPTION = "mlflow.note.content", "mlflow.mieeg_bench.note"


def log_run(run: Run) -> None:
    """Copy a run to `MLFLOW_TRACKING_URI`, or else to the `mlflow.db` in its folder.

    The caller holds the folder's lock. Raises `MlflowException` if the server cannot be reached.
    """
    with mlflow_settings():
        uri = os.environ.get("MLFLOW_TRACKING_URI")
        if uri:
            name, owner = str(run.manifest.study.name), _folder_identity(run.folder.path)
            _sync(connect(uri), name, *tracked_runs(run), owner, note=description(run))
        else:
            log_locally(run)


def log_locally(run: Run) -> None:
    """Copy a run to the `mlflow.db` in its folder."""
    folder, name = run.folder.path, str(run.manifest.study.name)
    client = connect_local(folder)
    _sync(client, name, *tracked_runs(run), "local", folder / ARTIFACTS, description(run))


def log_results(
    results: pd.DataFrame, name: str, metric: str = "score", folder: str | Path = "."
) -> None:
    """Log a results frame from MOABB to the experiment `name`, with its scores named `metric`.

    Each dataset, evaluation and pipeline becomes one run, averaged within and then over subjects.
    The same scores are logged only once.

    It goes to `MLFLOW_TRACKING_URI`, or else to the `mlflow.db` in `folder`, which
    `mlflow ui --backend-store-uri sqlite:///mlflow.db` shows.
    """
    wanted = list(moabb_runs(results, metric))
    with mlflow_settings():
        uri = os.environ.get("MLFLOW_TRACKING_URI")
        client = connect(uri) if uri else connect_local(Path(folder).expanduser().resolve())
        for tracked in wanted:  # each is its own owner, so that no call removes another's runs
            _sync(client, name, [tracked], metric, digest(name, tracked.identity))


def _folder_identity(folder: Path) -> str:
    """The token tells apart equal paths on two machines, and the path a folder and its copy."""
    token = folder / "mlflow.id"
    if not token.exists():
        write_text(token, uuid4().hex)
    return digest(token.read_text(), str(folder))


def _sync(
    client: "MlflowClient",
    name: str,
    wanted: list[TrackedRun],
    metric: str,
    owner: str,
    local: Path | None = None,
    note: str | None = None,
) -> None:
    tags = {VIEW_TAG: view(metric), f"{_OWNER}.{owner}": "true"}
    experiment = _experiment(client, name, tags, note, local is not None)
    logged = _logged_runs(client, owner)
    known = {r.data.tags[_IDENTITY]: r for r in logged if r.info.experiment_id == experiment}
    identities = {each.identity for parent in wanted for each in (parent, *parent.children)}
    kept = {known[identity].info.run_id for identity in identities & known.keys()}
    for old in logged:
        if old.info.run_id not in kept and old.info.lifecycle_stage == "active":
            if local:
                attach(client, old, {}, local)
            client.delete_run(old.info.run_id)

    def write(tracked: TrackedRun, links: dict[str, str]) -> "MlflowRun":
        tags = tracked.tags | links | {_NAME: tracked.name}
        current = known.get(tracked.identity) or client.create_run(
            experiment, tags=tags | {_OWNER: owner, _IDENTITY: tracked.identity}
        )
        _update(client, current, tracked, tags)
        return current

    parents = [(write(parent, {}), parent) for parent in wanted]
    for current, parent in parents:
        for child in parent.children:
            write(child, {_PARENT: current.info.run_id})
    for current, parent in parents:  # last, so that a refused upload costs no scores
        attach(client, current, parent.files, local)


def _described(held: dict[str, str], text: str | None) -> dict[str, str]:
    """Return the tags that set a description, unless the user has edited the one that is held."""
    is_ours = held.get(_DESCRIPTION, "") == held.get(_OUR_DESCRIPTION, "")
    return (
        dict.fromkeys((_DESCRIPTION, _OUR_DESCRIPTION), text)
        if is_ours and text is not None
        else {}
    )


def _experiment(
    client: "MlflowClient", name: str, tags: dict[str, str], note: str | None, is_local: bool
) -> str:
    """Return the study's experiment. Its `tags` find it again after the study is renamed."""
    experiment = client.get_experiment_by_name(name)
    if experiment is None:
        kind = {"mlflow.experimentKind": "custom_model_development"}
        artifacts = SERVED_ARTIFACTS if is_local else None
        experiment = client.get_experiment(client.create_experiment(name, artifacts, kind))
    if experiment.lifecycle_stage != "active":
        if not is_local:  # restoring it would bring back other people's runs too
            raise InputError(
                f'The MLflow experiment "{name}" was deleted. Rename the study, or run '
                f"`mlflow experiments restore -x {experiment.experiment_id}`."
            )
        client.restore_experiment(experiment.experiment_id)
    for key, value in (tags | _described(experiment.tags, note)).items():
        if experiment.tags.get(key, "") != value:
            client.set_experiment_tag(experiment.experiment_id, key, value)
    return experiment.experiment_id


def _logged_runs(client: "MlflowClient", owner: str) -> list["MlflowRun"]:
    """Return all runs that this folder has logged, the deleted ones included."""
    from mlflow.entities import ViewType

    used = _pages(
        partial(client.search_experiments, filter_string=f"tags.`{_OWNER}.{owner}` = 'true'")
    )
    experiments = [experiment.experiment_id for experiment in used]
    mine = f"tags.`{_OWNER}` = '{owner}'"
    return list(_pages(partial(client.search_runs, experiments, mine, ViewType.ALL)))


def _pages(search: Callable[..., Any]) -> Iterator[Any]:
    page = search()
    yield from page
    while page.token:
        page = search(page_token=page.token)
        yield from page


def _update(
    client: "MlflowClient", current: "MlflowRun", wanted: TrackedRun, tags: dict[str, str]
) -> None:
    from mlflow.entities import Dataset, DatasetInput, Metric, Param, RunTag

    info = current.info
    if info.lifecycle_stage != "active":
        client.restore_run(info.run_id)
    held = current.data.tags
    tags = tags | _described(held, wanted.description)
    changed = [RunTag(k, v) for k, v in tags.items() if held.get(k, "") != v]
    if changed:
        client.log_batch(info.run_id, tags=changed, synchronous=True)
    # The status comes last, so it vouches for the rest.
    if info.status != wanted.status:
        # MLflow drops a repeated point only if its timestamp is the same too.
        metrics = [
            Metric(name, value, info.start_time, step)
            for name, values in wanted.metrics.items()
            for step, value in enumerate(values, start=1)
            if value is not None
        ]
        params = [Param(name, value) for name, value in wanted.params.items()]
        client.log_batch(info.run_id, metrics, params, synchronous=True)
        if wanted.dataset:
            client.log_inputs(info.run_id, [DatasetInput(Dataset(**wanted.dataset))])
        client.update_run(info.run_id, status=wanted.status)
