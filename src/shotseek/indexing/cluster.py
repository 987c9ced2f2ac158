"""Run jobs on a Ray cluster. Only rows come back: this process alone writes to the library.

Ray's driver is a child process, since Ray reads its settings once, on import, takes over signals, and ends
its process when the head is lost.
"""

import logging
import os
import secrets
import site
import socket
import tempfile
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from shotseek.children import GONE, Child, module_command
from shotseek.config import Settings
from shotseek.errors import ShotseekError, UsageError, require_extra
from shotseek.indexing.pipeline import Job, Result, Step, follow
from shotseek.records import PassInfo

LOCAL = "local"
_DRIVER = module_command("shotseek.indexing.ray_driver")
_HOMES = ("HOME", "USERPROFILE")
_CONNECT_SECONDS = 10

_log = logging.getLogger(__name__)


class ClusterError(ShotseekError):
    """A Ray cluster cannot be reached, or has failed."""


@dataclass(frozen=True)
class Tier:
    """What a worker needs to make one tier's passes, with the very models that the library names."""

    number: int
    settings: Settings
    stored: Mapping[str, PassInfo]


def check_address(address: str) -> None:
    require_extra("ray", "ray")
    if address in (LOCAL, "auto"):
        return
    host, _, port = address.rpartition(":")
    if not (host and "/" not in host and port.isdecimal() and int(port) < 2**16):
        raise UsageError(f"ray cannot be {address!r}. Give local, auto, or the head's address as HOST:PORT.")
    try:  # Ray itself would keep trying for minutes
        socket.create_connection((host.strip("[]"), int(port)), _CONNECT_SECONDS).close()
    except OSError as error:
        raise ClusterError(
            f"No Ray head answers at {address}: {error.strerror or error}. Check the address, or start one."
        ) from error


@contextmanager
def private_environment(*, is_local: bool) -> Iterator[dict[str, str]]:
    """Variables under which Ray calls nothing outside the cluster, and a local one admits nobody else."""
    environment = {
        "RAY_USAGE_STATS_ENABLED": "0",
        # Ray then takes loopback for its own address, and does not look for a route to a public name server.
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    }
    if not is_local:
        yield environment
        return
    with tempfile.TemporaryDirectory(prefix="shotseek-") as home:
        # Without this file in its home, a head asks three clouds' metadata services where it is.
        (Path(home) / "ray_bootstrap_config.yaml").write_text("{}")
        yield {
            **environment,
            **dict.fromkeys(_HOMES, home),
            "PYTHONUSERBASE": site.getuserbase(),
            "RAY_process_group_cleanup_enabled": "0",  # workers stay in the driver's group, and end with it
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
        }


def run_on_ray(
    address: str, jobs: Sequence[Job], tier: Tier, advance: Callable[[float], None]
) -> Generator[list[Result], None, None]:
    """As `run_jobs`. Workers hold their models until the tier is done."""
    # Workers need the real home back, for the models that are cached in it.
    homes = {name: os.environ[name] for name in _HOMES if name in os.environ and address == LOCAL}
    with (
        private_environment(is_local=address == LOCAL) as environment,
        closing(Child(_DRIVER, environment)) as driver,
    ):

        def step() -> Step:
            while isinstance(message := driver.receive(), str):
                _log.info(message)
            if isinstance(message, Exception):
                raise message
            return message

        try:
            driver.send((address, jobs, tier, homes))
            yield from follow(jobs, step, advance)
        except GONE as error:
            raise ClusterError(
                f"The Ray cluster at {address} was lost. What is finished is kept: index again to carry on."
            ) from error
