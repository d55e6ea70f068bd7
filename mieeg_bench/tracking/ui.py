"""MLflow's web interface for one run folder, served from this process so that none is left."""

import json
import os
import signal
import socket
import sys
import threading
import warnings
import webbrowser
from contextlib import suppress
from pathlib import Path
from typing import Any

from mieeg_bench.errors import InputError
from mieeg_bench.store import RunFolder
from mieeg_bench.tracking.connection import (
    ARTIFACTS,
    DATABASE,
    SERVED_ARTIFACTS,
    connect_local,
    mlflow_settings,
    sqlite_uri,
)
from mieeg_bench.tracking.content import VIEW_KEY, VIEW_TAG
from mieeg_bench.tracking.start_page import with_start_page
from mieeg_bench.tracking.sync import log_locally

_HOST = "127.0.0.1"


def serve(folder: Path, port: int | None = None, browser: bool = True) -> None:
    """Show a run folder in MLflow on loopback until Ctrl-C or SIGTERM. The default port is free."""
    store = RunFolder(folder)
    study = store.manifest().study.name
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt), _listen(port) as listener, mlflow_settings():
            _refresh(store)
            experiment = connect_local(store.path).get_experiment_by_name(study)
            page = f"{experiment.experiment_id}/runs" if experiment else ""
            query, views = "workflowType=machine_learning", {}
            if experiment and VIEW_TAG in experiment.tags:
                query += f"&viewStateShareKey={VIEW_KEY}"
                views[experiment.experiment_id] = json.loads(experiment.tags[VIEW_TAG])
            url = f"http://{_HOST}:{listener.getsockname()[1]}/#/experiments/{page}?{query}"
            _run_server(store.path, listener, url, browser, views)
    finally:
        signal.signal(signal.SIGTERM, previous)


def _listen(port: int | None) -> socket.socket:
    if port is not None and not 0 <= port <= 65535:
        raise InputError(f"There is no port {port}. Choose one from 1024 to 65535.")
    try:
        return socket.create_server((_HOST, port or 0))
    except OSError as error:
        raise InputError(
            f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}. "
            "Choose another port, or name none to get a free one."
        ) from None


def _refresh(store: RunFolder) -> None:
    """Fill in the database. That of a folder in use, or a read-only one, is shown as it is."""
    try:
        with store.locked():
            log_locally(store.read())
    except (InputError, PermissionError):
        if not (store.path / DATABASE).exists():
            raise


def _run_server(
    folder: Path, listener: socket.socket, url: str, browser: bool, views: dict[str, Any]
) -> None:
    import uvicorn
    from mlflow.server import constants

    # `mlflow server` hands its settings to its workers in the same way.
    os.environ[constants.BACKEND_STORE_URI_ENV_VAR] = sqlite_uri(folder / DATABASE)
    os.environ[constants.REGISTRY_STORE_URI_ENV_VAR] = sqlite_uri(folder / DATABASE)
    os.environ[constants.ARTIFACT_ROOT_ENV_VAR] = SERVED_ARTIFACTS
    os.environ[constants.ARTIFACTS_DESTINATION_ENV_VAR] = (folder / ARTIFACTS).as_uri()
    os.environ[constants.SERVE_ARTIFACTS_ENV_VAR] = "true"
    # Requests try to import this unused plugin, and others crash on the half-imported module.
    sys.modules.setdefault("mlflow.server.auth", None)  # type: ignore[arg-type]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "starlette.middleware.wsgi is deprecated")
        from mlflow.server.fastapi_app import app
    config = uvicorn.Config(
        with_start_page(app, views),
        log_level="warning",
        lifespan="off",  # its start-up step removes the containers of other MLflow servers
        timeout_graceful_shutdown=2,
    )
    print(f"MLflow is at {url}\nPress Ctrl-C to stop.", flush=True)
    if browser:  # a text browser blocks until it is closed
        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
    uvicorn.Server(config).run(sockets=[listener])
