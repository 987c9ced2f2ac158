"""What SQLite and real disks do that a quiet local disk does not show."""

import errno
import os
import shutil
import sqlite3
import stat
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import pytest

from shotseek import Library
from shotseek.errors import FormatError, LibraryError, UsageError
from shotseek.records import Evidence, Output, PassInfo
from shotseek.store import writer as writer_module
from shotseek.store.catalogue import writing
from shotseek.store.evidence import find_words, read_evidence
from shotseek.store.snapshot import read_snapshot
from shotseek.store.writer import Update, open_writer
from tests.helpers import clip, store
from tests.store.test_store import update

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs a Linux disk")

READERS = """
import pathlib, sys, threading, time
from shotseek.store.evidence import find_words
def read():
    while True:
        find_words(pathlib.Path(sys.argv[1]), "said", [["hello"]])
for _ in range(6):
    threading.Thread(target=read, daemon=True).start()
time.sleep(0.1)
print(flush=True)
time.sleep(20)
"""


def say(folder, text, times=1, video=None):
    with open_writer(folder) as writer:
        writer.remember({}, [PassInfo("said", "text", "", "", "")])
        said = Output("", 1, {}, [Evidence(0, 0, 0, 1, text, 1)] * times)
        writer.commit([Update(video or update(0).video, {"said": said})])


def test_threads_that_read_without_a_pause_let_a_writer_in(tmp_path):
    say(tmp_path, "hello", 2000)
    with subprocess.Popen([sys.executable, "-c", READERS, tmp_path], stdout=subprocess.PIPE) as readers:
        readers.stdout.readline()
        started = time.monotonic()
        say(tmp_path, "hello")
        readers.kill()
    assert time.monotonic() - started < 10


def test_a_commit_outlasts_a_power_cut_before_files_are_deleted(tmp_path):
    with writing(tmp_path) as sql:
        assert [sql.execute(f"PRAGMA {name}").fetchone()[0] for name in ("synchronous", "fullfsync")] == [
            3,
            1,
        ]


def test_a_reader_who_cannot_undo_a_stopped_commit_is_told_who_can(tmp_path, monkeypatch):
    say(tmp_path / "live", "hello", 2000)
    with closing(sqlite3.connect(tmp_path / "live/catalogue.sqlite")) as sql:
        sql.executescript("PRAGMA cache_size = 1; BEGIN; DELETE FROM evidence")
        stopped = shutil.copytree(tmp_path / "live", tmp_path / "stopped")
    with monkeypatch.context() as patch:
        connect = partial(sqlite3.connect, uri=True)
        patch.setattr(sqlite3, "connect", lambda file, **how: connect(f"{file.as_uri()}?mode=ro", **how))
        with pytest.raises(LibraryError, match="A writer was stopped"):
            read_snapshot(stopped)
    assert len(read_evidence(stopped, "v0", "said")) == 2000


def test_a_path_is_never_read_as_an_address(tmp_path):
    assert list(store(tmp_path / "50%41 #1 é", [[update(0)]]).videos) == ["v0"]
    assert [folder.name for folder in tmp_path.iterdir()] == ["50%41 #1 é"]


def test_any_text_comes_back_and_is_found(tmp_path):
    text = "half \ud83d an emoji\0 and more"
    say(tmp_path, text, video=replace(update(0).video, problem=text, cutting="/caf\udce9"))
    video = read_snapshot(tmp_path).videos["v0"]
    assert (read_evidence(tmp_path, "v0", "said")[0].text, video.problem) == (text, text)
    assert (video.cutting, len(find_words(tmp_path, "said", [["more"]]))) == ("/caf\udce9", 1)


@on_linux
def test_a_name_that_is_not_utf8_fails_alone_or_is_refused(library, tmp_path):
    clip(tmp_path / "in/good.mp4", lengths=(2,))
    (tmp_path / "in/caf\udce9.mp4").touch()
    assert [file.status for file in library.index(tmp_path / "in").files] == ["failed", "ok"]
    vector = read_snapshot(library.folder).rows("small", "good")["vector"][0]
    np.save(tmp_path / "in/caf\udce9.npy", vector)
    with pytest.raises(FormatError, match="Rename that file"):
        library.import_(tmp_path / "in")
    with pytest.raises(UsageError, match="not UTF-8"):
        library.import_(tmp_path / "in", name="caf\udce9")


def test_removed_words_leave_the_file(tmp_path):
    say(tmp_path, "zebrafish", 500)
    say(tmp_path, "hello", 500, update(1).video)
    with open_writer(tmp_path) as writer:
        writer.remove_videos(["v0"])
    assert b"ebrafi" not in (tmp_path / "catalogue.sqlite").read_bytes()


@pytest.mark.parametrize(
    ("whole", "harmed"),
    [(b'{"encoders', b'["encoders'), (b'"duration', b'"duratiom'), (b"is empty", b"is empt\xff")],
)
def test_damage_inside_a_value_is_found(tmp_path, whole, harmed):
    file = shutil.copytree(Path(__file__).with_name("format1"), tmp_path / "old") / "catalogue.sqlite"
    file.write_bytes(file.read_bytes().replace(whole, harmed))
    assert [damage.file for damage in Library(file.parent).check()] == [file]


@pytest.mark.parametrize("code", [errno.EACCES, errno.EMFILE, errno.ENOMEM])
@pytest.mark.parametrize("opener", [(np, "load"), (Path, "read_bytes")])
def test_a_file_that_cannot_be_opened_now_is_not_repaired_away(tmp_path, monkeypatch, opener, code):
    def refuse(*_, **__):
        raise OSError(code, os.strerror(code))

    store(tmp_path, [[replace(update(0), thumbnails=[b"\xff\xd8\xff\xd9"] * 2)]])
    files = set(tmp_path.rglob("*"))
    monkeypatch.setattr(*opener, refuse)
    with pytest.raises(LibraryError, match=f"Cannot open .*{os.strerror(code)}"):
        Library(tmp_path).check(repair=True)
    assert set(tmp_path.rglob("*")) == files


def test_a_share_that_cannot_sync_a_folder_holds_a_library(tmp_path, monkeypatch):
    def sync(descriptor):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr(os, "fsync", sync)
    assert len(store(tmp_path, [[update(0)]]).segments) == 1


@on_linux
def test_a_merge_lets_go_of_its_segments_before_deleting_them_as_windows_needs(tmp_path, monkeypatch):
    def delete(item):
        if str(item) not in {area.path for area in psutil.Process().memory_maps()}:
            item.unlink()

    monkeypatch.setattr(writer_module, "_delete", delete)
    with open_writer(tmp_path) as writer:
        writer.remember({}, [PassInfo("e", "vectors", "", "", "")])
        for seed in range(4):
            writer.commit([update(seed)])
        assert len(list(tmp_path.glob("segments/*"))) == 1


def test_a_folder_that_looks_empty_is_taken(tmp_path):
    (tmp_path / ".DS_Store").touch()
    (tmp_path / "lost+found").mkdir()
    assert list(store(tmp_path, [[update(0)]]).videos) == ["v0"]


def test_another_program_s_catalogue_keeps_its_thumbnails(tmp_path):
    with closing(sqlite3.connect(tmp_path / "catalogue.sqlite")) as sql:
        sql.execute("CREATE TABLE photos (name)")
    (tmp_path / "thumbnails").mkdir()
    (tmp_path / "thumbnails/mine.jpg").touch()
    with pytest.raises(LibraryError, match="another program's"):
        store(tmp_path, [])
    assert (tmp_path / "thumbnails/mine.jpg").exists()


def test_a_folder_that_cannot_be_made_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(LibraryError, match=r"Cannot write to .*library"):
        store(tmp_path / "file/library", [])
