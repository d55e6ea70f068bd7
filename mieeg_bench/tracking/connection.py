"""Reaching an MLflow store. MLflow is imported late, because its import starts its telemetry."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import URL

from mieeg_bench.files import atomic

if TYPE_CHECKING:
    from mlflow import MlflowClient

DATABASE = "mlflow.db"
ARTIFACTS = "mlflow-artifacts"
# The server resolves this address, so the database holds no path and its folder can be moved.
SERVED_ARTIFACTS = "mlflow-artifacts:/"

_SETTINGS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_DISABLE_AGENT_HINT": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",  # else the server fetches a price list of language models
    # A pooled connection would outlive a database that is renamed or deleted.
    "MLFLOW_SQLALCHEMYSTORE_POOLCLASS": "NullPool",
    # MLflow's own retries last minutes. What fails now is filled in by the next run.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "15",
}


@contextmanager
def mlflow_settings() -> Iterator[None]:
    """Apply our MLflow settings where the user has none, and silence its progress messages."""
    added = {name: value for name, value in _SETTINGS.items() if name not in os.environ}
    os.environ.update(added)
    disabled = logging.root.manager.disable
    logging.disable(max(disabled, logging.INFO))
    try:
        yield
    finally:
        logging.disable(disabled)
        for name in added:
            os.environ.pop(name, None)


def sqlite_uri(path: Path) -> str:
    return URL.create("sqlite", database=str(path)).render_as_string()


def connect(uri: str) -> "MlflowClient":
    from mlflow import MlflowClient

    return MlflowClient(uri)


def connect_local(folder: Path) -> "MlflowClient":
    """Open the folder's own database, creating it if need be."""
    database = folder / DATABASE
    if not database.exists():
        # MLflow cannot open a database whose creation was interrupted.
        with atomic(database) as partial:
            connect(sqlite_uri(partial)).search_experiments()
    return connect(sqlite_uri(database))
