"""Starting a Ray on this machine that listens on loopback alone and contacts nobody."""

import os
import site
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar
from unittest import mock

T = TypeVar("T")

_ON_LOOPBACK = {
    # Without it Ray finds its own address by aiming a socket at a public DNS server.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
    "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
    "NCCL_SOCKET_IFNAME": "lo",
}


@contextmanager
def privately(start: Callable[[], T]) -> Iterator[T]:
    """Call `start`, which starts Ray's processes. End them before leaving the block."""
    with tempfile.TemporaryDirectory(prefix="advbench-ray-") as home, mock.patch.dict(os.environ, _ON_LOOPBACK):
        from ray._private import ray_constants

        # Where this file is missing, the head probes the clouds' metadata addresses, whatever else is set.
        (Path(home) / "ray_bootstrap_config.yaml").write_text("{}\n", encoding="utf-8")
        for_children = {
            "HOME": home,
            "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache"),
            "PYTHONUSERBASE": site.getuserbase(),
        }
        # Ray reads its variable when it is imported, which may have happened already.
        with mock.patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False):
            with mock.patch.dict(os.environ, for_children):
                started = start()
            yield started
