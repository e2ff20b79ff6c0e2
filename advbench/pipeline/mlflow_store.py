"""Making a new MLflow store on another core, while this process imports its libraries and checks the run."""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from advbench.core.errors import InputError
from advbench.core.files import replacing
from advbench.models.mlflow_access import quiet_environment, tracking_uri

_SQLITE = "sqlite:///"
_MAKE = "import sys, mlflow; mlflow.MlflowClient(sys.argv[1]).search_experiments()"


@contextmanager
def making_store() -> Iterator[None]:
    """Make the store during the block, if it is a SQLite file that is missing. It appears only if the block ends well.

    A failure here is passed over: copying the results makes the store too, and reports what goes wrong.
    """
    database = Path(tracking_uri().removeprefix(_SQLITE))
    if not tracking_uri().startswith(_SQLITE) or database.exists():
        yield
        return
    with tempfile.TemporaryDirectory() as folder:
        made = Path(folder, "mlflow.db")
        # -P keeps the user's own files from standing in for modules.
        command = [sys.executable, "-P", "-c", _MAKE, f"{_SQLITE}{made}"]
        silent = subprocess.DEVNULL
        with subprocess.Popen(command, env=quiet_environment(), stdin=silent, stdout=silent, stderr=silent) as maker:
            try:
                yield
                is_made = maker.wait() == 0
            finally:
                maker.kill()
        with suppress(OSError, InputError), FileLock(f"{database}.lock"):
            if is_made and not database.exists():
                with replacing(database) as scratch:
                    shutil.copyfile(made, scratch)
