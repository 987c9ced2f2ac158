import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from shotseek import Library
from shotseek.indexing import decoders
from tests.helpers import clip, contents


def test_the_quick_subset_of_the_fault_harness(tiny):
    harness = Path(__file__).parents[2] / "tools/faults.py"
    words = [sys.executable, harness, "--kills", "10", "--others", "1", "--encoder", tiny]
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert "kill: 10 trials, nothing lost" in done.stdout


def test_an_interrupted_reindex_is_finished_by_a_plain_index(library, tmp_path):
    library.index([clip(tmp_path / "in/a.mp4"), clip(tmp_path / "in/b.mp4", 10)])
    before = contents(library.folder)

    def interrupt(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        library.index(shots="whole", reindex=True, progress=interrupt)
    assert (contents(library.folder), library.status().pending) == (before, 2)
    assert [file.shots for file in Library(library.folder).index().files] == [1, 1]
    assert library.status().pending == 0


def test_a_file_that_changes_during_the_run_gets_no_rows(library, tmp_path):
    path = clip(tmp_path / "a.mp4")
    (file,) = library.index(path, progress=lambda *_: clip(path, 10, (5,))).files
    assert (file.status, file.shots, "changed during the run" in file.problem) == ("failed", 0, True)
    assert library.index(path).files[0].shots == 1


def test_a_drive_that_fails_part_way_does_not_leave_a_short_video(library, tmp_path, monkeypatch):
    path = clip(tmp_path / "a.mkv", lengths=(150, 150))
    script = f"""
import errno, io
from shotseek.indexing import worker
from shotseek.media import source

class Failing(io.FileIO):
    def read(self, size):
        if self.tell() > {path.stat().st_size * 0.7}:
            raise OSError(errno.EIO, "Input/output error")
        return super().read(min(size, 2048))

source.open_plain_file = Failing
worker.main()
"""
    with monkeypatch.context() as patch:
        patch.setattr(decoders, "WORKER", (sys.executable, "-c", script))
        (file,) = library.index(path).files
    assert (file.status, file.problem) == ("failed", f"Cannot read {path}: Input/output error")
    assert library.index(path).files[0].duration == 12


def test_ctrl_c_does_not_wait_for_a_long_call():
    script = """
import hashlib, signal
from shotseek.cli.stopping import stopping_promptly

signal.signal(signal.SIGINT, signal.default_int_handler)
with stopping_promptly():
    print(flush=True)
    hashlib.pbkdf2_hmac("sha256", b"", b"", 10**8)
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        time.sleep(0.2)
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=2) == 130
