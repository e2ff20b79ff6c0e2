"""Starting a Ray on this machine that listens on loopback alone and contacts nobody."""

import logging
import os
import secrets
import site
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import psutil
import ray
from ray._private import ray_constants

from advbench.core.environment import changed_environment

T = TypeVar("T")

LOOPBACK = "127.0.0.1"
QUIET = {"log_to_driver": False, "logging_level": logging.ERROR}

_SETTINGS = {
    # Without it Ray finds its own address by aiming a socket at a public DNS server.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
    # At Ray's default of 15, a worker gets a thirtieth of a core that any other process wants.
    "RAY_worker_niceness": "0",
}


@contextmanager
def own_ray(cpus: int) -> Iterator[None]:
    """Run a Ray with `cpus` CPUs for the block. Its workers find the user's caches and import what this process can."""
    for_workers = _home_at(Path.home()) | {"PYTHONPATH": os.pathsep.join(str(Path(p).absolute()) for p in sys.path)}

    def start() -> None:
        ray.init("local", num_cpus=cpus, include_dashboard=False, runtime_env={"env_vars": for_workers}, **QUIET)

    with privately(start):
        try:
            yield
        finally:
            ray.shutdown()


@contextmanager
def privately(start: Callable[[], T]) -> Iterator[T]:
    """Yield the result of `start`, whose Ray processes are kept on loopback. End them before leaving the block."""
    if not os.environ.keys() & {"RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH"}:
        # Ray reads its token once in a process, and would keep it in the home below, which is deleted. So the variable
        # stays, for every later Ray of this process, the user's own too.
        os.environ["RAY_AUTH_TOKEN"] = _token()
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="advbench-ray-")))
        # Where this file is missing, the head probes the clouds' metadata addresses, whatever else is set.
        (home / "ray_bootstrap_config.yaml").write_text("{}\n", encoding="utf-8")
        interfaces = dict.fromkeys(("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"), interface_of(LOOPBACK))
        stack.enter_context(changed_environment(_SETTINGS | interfaces))
        # Ray read its variable when it was imported.
        stack.callback(setattr, ray_constants, "ENABLE_RAY_CLUSTER", ray_constants.ENABLE_RAY_CLUSTER)
        ray_constants.ENABLE_RAY_CLUSTER = False
        with changed_environment(_home_at(home) | {"PYTHONUSERBASE": site.getuserbase()}):
            started = start()
        yield started


def interface_of(address: str) -> str:
    """Return the name of this machine's network interface that has `address`, or "" if none has."""
    interfaces: dict[str, list[Any]] = psutil.net_if_addrs()
    return next((name for name, found in interfaces.items() if any(one.address == address for one in found)), "")


@cache
def _token() -> str:
    users = Path.home() / ".ray" / "auth_token"
    return users.read_text(encoding="utf-8").strip() if users.exists() else secrets.token_hex(32)


def _home_at(folder: Path) -> dict[str, str]:
    return {"HOME": str(folder), "USERPROFILE": str(folder)}
