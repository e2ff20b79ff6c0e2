"""Importing MLflow so that it contacts nobody but its store, and saying where that store is."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

_NO_OUTSIDE_CONTACT = {"MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "true", "MLFLOW_MODEL_CATALOG_URI": ""}
# MLflow's own defaults retry a dead server for minutes.
_PATIENCE = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2", "MLFLOW_HTTP_REQUEST_TIMEOUT": "30"}
_NO_BARS = {"MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false"}


def tracking_uri() -> str:
    """Return MLflow's store: MLFLOW_TRACKING_URI, or else mlflow.db in the working folder."""
    return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{Path('mlflow.db').absolute()}"


def quiet_environment() -> dict[str, str]:
    """Return the environment with the variables that keep MLflow quiet, where the user has not set them."""
    return _NO_OUTSIDE_CONTACT | _PATIENCE | _NO_BARS | dict(os.environ)


def import_mlflow() -> Any:
    """Import MLflow in that quiet environment, and return it."""
    os.environ.update(quiet_environment())
    import mlflow

    for name in ("mlflow", "alembic"):
        logging.getLogger(name).setLevel(logging.WARNING)
    return mlflow


@contextmanager
def using_store(uri: str) -> Iterator[None]:
    """Point MLflow at the store `uri` for a while, and then back at the one that the user's program chose."""
    mlflow = import_mlflow()
    previous = mlflow.get_tracking_uri() if mlflow.is_tracking_uri_set() else None
    mlflow.set_tracking_uri(uri)
    try:
        yield
    finally:
        mlflow.set_tracking_uri(previous)
