import ipaddress
import shutil
import socket
import sys
import time
from contextlib import suppress

import psutil
import pytest

from shotseek import Library
from shotseek.errors import MissingExtraError, ShotseekError, UsageError
from tests.helpers import clip, contents
from tests.indexing.clusters import set_traps, two_nodes
from tests.videos import scene


@pytest.fixture
def footage(tmp_path):
    for seed in range(4):
        source = clip(tmp_path / "in" / f"{seed}/C0001.mp4", 10 * seed)
        for copy in range(3):
            shutil.copy(source, source.with_stem(f"copy{copy}"))
    clip(tmp_path / "in/2/once.mp4", 50)
    (tmp_path / "in/empty.mp4").touch()
    return tmp_path / "in"


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE


def ranking(library):
    return [(hit.shot_id, hit.score) for hit in library.search(image=scene(11), k=100)]


def test_two_nodes_that_lose_workers_give_the_local_library(library, tiny, footage, tmp_path, monkeypatch):
    library.index(footage)
    clip(footage / "1/poison.mp4", 60)
    sprung, calls = set_traps(tmp_path, monkeypatch)
    remote = Library(tmp_path / "remote", encoders=[tiny], device="cpu")
    with two_nodes(monkeypatch) as address:
        report = remote.index(footage, ray=address)
    failed = {file.video_id: file.problem for file in report.files if file.status == "failed"}
    assert list(failed) == ["poison", "empty"]
    assert "ended 3 Ray workers" in failed["poison"]
    remote.remove("poison")
    assert contents(remote.folder) == contents(library.folder)
    assert ranking(remote) == ranking(library)
    assert sprung.exists()
    assert not calls.exists()


def test_a_local_cluster_is_private_stops_at_once_and_resumes(library, tiny, footage, tmp_path, monkeypatch):
    (footage / "2/once.mp4").unlink()
    library.index(footage)
    _, calls = set_traps(tmp_path, monkeypatch)
    remote = Library(tmp_path / "remote", encoders=[tiny], device="cpu")
    before, started, listening = set(psutil.Process().children(recursive=True)), [], []

    def interrupt(*_):
        if remote.status().videos:
            started.extend(set(psutil.Process().children(recursive=True)) - before)
            for process in started:
                with suppress(psutil.NoSuchProcess):
                    sockets = [each for each in process.net_connections() if each.status == "LISTEN"]
                    listening.extend(ipaddress.ip_address(each.laddr.ip) for each in sockets)
            raise KeyboardInterrupt(time.monotonic())

    with pytest.raises(KeyboardInterrupt) as stop:
        remote.index(footage, ray="local", progress=interrupt)
    while alive := list(filter(is_alive, started)):
        assert time.monotonic() - stop.value.args[0] < 2, alive
        time.sleep(0.05)
    assert listening
    assert all((getattr(address, "ipv4_mapped", None) or address).is_loopback for address in listening)
    assert not calls.exists()
    assert 0 < remote.status().videos < 16
    remote.index(footage, ray="local")
    assert contents(remote.folder) == contents(library.folder)


@pytest.mark.parametrize("address", ["", "head", "ray://127.0.0.1:10001", "127.0.0.1:port"])
def test_a_wrong_address_is_refused_before_any_work(library, footage, address):
    with pytest.raises(UsageError, match="HOST:PORT"):
        library.index(footage, ray=address)
    assert not library.folder.exists()


def test_a_head_that_is_not_there_is_named_at_once(library, footage):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(ShotseekError, match="No Ray head answers"):
            library.index(footage, ray=f"127.0.0.1:{silent.getsockname()[1]}")


def test_a_missing_extra_names_its_install_command(library, footage, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(MissingExtraError, match=r"\[ray\]"):
        library.index(footage, ray="local")


def test_each_gpu_gets_a_worker_and_a_share_of_the_cores():
    from shotseek.indexing.ray_driver import places

    resources = {"head": {}, "cpus": {"CPU": 40}, "gpus": {"CPU": 16, "GPU": 2}, "dead": {"CPU": 8}}
    nodes = [{"NodeID": name, "Alive": name != "dead", "Resources": has} for name, has in resources.items()]

    def workers(device):
        return [(place.node, place.cores, place.gpus) for place in places(nodes, device)]

    assert workers("cuda") == [("gpus", 8, 1)] * 2
    assert workers("cpu") == [("cpus", 13, 0)] * 3 + [("gpus", 16, 0)]
    assert workers("auto") == [("cpus", 13, 0)] * 3 + [("gpus", 8, 1)] * 2
