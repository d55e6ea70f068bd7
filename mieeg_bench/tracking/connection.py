"""Reaching an MLflow store. MLflow is imported late, because its import starts its telemetry."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from mieeg_bench.core.cache import cache_folder, mark_used
from mieeg_bench.core.digests import digest
from mieeg_bench.core.files import atomic, read_sealed, write_sealed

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
    """Return a database file's address, whatever signs its path holds."""
    from sqlalchemy import URL

    return URL.create("sqlite", database=str(path)).render_as_string()


def connect(uri: str) -> "MlflowClient":
    """Open the store at this address."""
    from mlflow import MlflowClient

    return MlflowClient(uri)


def connect_local(folder: Path) -> "MlflowClient":
    """Open the folder's own database, creating it if need be."""
    database = folder / DATABASE
    if not database.exists():
        # MLflow cannot open a database whose creation was interrupted.
        with atomic(database) as partial:
            partial.write_bytes(_empty_database())
    return connect(sqlite_uri(database))


def warm_up() -> None:
    """Do in advance what makes the first logging slow. Any fault will show again then."""
    with suppress(Exception), mlflow_settings():
        _empty_database()


def _empty_database() -> bytes:
    """MLflow takes seconds to go through all its migrations, so their result is cached."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    cached = cache_folder() / f"{digest(version('mlflow'))}.db"
    content = read_sealed(cached)
    if content:
        mark_used(cached)
        return content
    with TemporaryDirectory() as scratch:
        new = Path(scratch, DATABASE)
        SqlAlchemyStore(sqlite_uri(new), SERVED_ARTIFACTS)
        content = new.read_bytes()
    with suppress(OSError):  # `ui` needs no cache
        write_sealed(cached, content)
    return content
