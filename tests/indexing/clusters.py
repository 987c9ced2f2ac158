"""A Ray cluster of two nodes on loopback, and traps for every Python process in it."""

import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager

from shotseek.indexing.cluster import private_environment

_START = """
import sys
from ray.cluster_utils import Cluster

cluster = Cluster()
cluster.add_node(resources={"TPU": 0}, include_dashboard=False)
cluster.add_node(resources={"TPU": 0})
print(cluster.address, flush=True)
sys.stdin.read()
cluster.shutdown()
"""

# A decoder that opens `poison.mp4` kills its worker, and `once.mp4` does so the first time. A call to
# another host is refused, so that a failing test sends nothing either.
_TRAPS = """
import os, sys

def trap(event, details):
    if event == "open" and "shotseek.indexing.worker" in sys.orig_argv:
        name = os.path.basename(str(details[0]))
        if name == "poison.mp4" or (name == "once.mp4" and not os.path.exists(__file__ + ".sprung")):
            os.makedirs(__file__ + ".sprung", exist_ok=True)
            os.kill(os.getppid(), 9)
    elif event in ("socket.getaddrinfo", "socket.connect"):
        target = details if event == "socket.getaddrinfo" else details[1]
        if isinstance(target, tuple) and target[0] not in ("127.0.0.1", "::1", "localhost"):
            with open(__file__ + ".calls", "a") as calls:
                print(target, file=calls)
            raise OSError("no network")

sys.addaudithook(trap)
"""


def set_traps(folder, monkeypatch):
    """Return the folder that appears once a worker is killed, and the file that lists outside calls."""
    (folder / "sitecustomize.py").write_text(_TRAPS)
    monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)
    return folder / "sitecustomize.py.sprung", folder / "sitecustomize.py.calls"


@contextmanager
def two_nodes(monkeypatch):
    """Yield the head's address. Each node has one core."""
    # The path of Ray's sockets must be short.
    with private_environment(is_local=True) as private, tempfile.TemporaryDirectory(dir="/tmp") as folder:
        # A head that `ray.init` did not start would report that its reports are off.
        environment = os.environ | private | {"RAY_USAGE_STATS_REPORT_URL": "", "RAY_TMPDIR": folder}
        for name in ("RAY_AUTH_MODE", "RAY_AUTH_TOKEN"):
            monkeypatch.setenv(name, private[name])
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen([sys.executable, "-c", _START], env=environment, text=True, **pipes) as process:
            yield process.stdout.readline().strip()
