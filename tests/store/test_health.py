import errno
import os
import shutil

import pytest
from PIL import Image

from shotseek import Library
from shotseek.errors import LibraryError
from shotseek.records import Evidence, Output, PassInfo
from shotseek.store import segments
from shotseek.store.health import find_damage
from shotseek.store.snapshot import read_snapshot
from shotseek.store.writer import Update, open_writer
from tests.helpers import clip, contents, json_lines, shotseek, store
from tests.store.test_store import update
from tests.videos import scene, write_sound


def flip_a_bit(file, place=-1):
    data = bytearray(file.read_bytes())
    data[place] ^= 1
    file.write_bytes(data)


HARMS = {"missing": os.unlink, "cut off": lambda file: os.truncate(file, 200), "flipped": flip_a_bit}


@pytest.fixture
def filled(library, tmp_path):
    clip(tmp_path / "in/a.mp4")
    write_sound(tmp_path / "in/tone.wav", 1)
    library.index(tmp_path / "in")
    return library


@pytest.mark.parametrize("harm", HARMS.values(), ids=HARMS)
@pytest.mark.parametrize("pattern", ["segments/*", "thumbnails/*/2.jpg"])
def test_damage_is_found_and_its_repair_restores_the_library(filled, pattern, harm):
    whole = contents(filled.folder)
    assert filled.check() == []
    (file,) = filled.folder.glob(pattern)
    harm(file)
    (damage,) = filled.check()
    assert (damage.video_ids, file.is_relative_to(damage.file)) == (("a",), True)
    assert damage.repair == "Run `shotseek check --repair`, and then `shotseek index`."
    filled.check(repair=True)
    filled.index()
    assert (filled.check(), contents(filled.folder)) == ([], whole)


def test_the_command_names_the_damage_and_fails_until_it_is_repaired(filled):
    (file,) = filled.folder.glob("segments/*")
    file.unlink()
    assert "check --repair" in shotseek("status", "-l", filled.folder, status=1).stderr
    (line,) = json_lines("check", "-l", filled.folder, status=1)
    assert (line["file"], line["problem"]) == (str(file), "A segment of small is missing.")
    assert "Index or import again" in shotseek("check", "--repair", "-l", filled.folder).stderr


def test_every_flipped_bit_of_a_header_is_found_or_harmless(tmp_path):
    (name,) = store(tmp_path, [[update(0)]]).segments
    file, whole = tmp_path / "segments" / name, contents(tmp_path)
    for place in range(file.read_bytes().index(b"\n") + 1):
        flip_a_bit(file, place)
        assert find_damage(tmp_path) or contents(tmp_path) == whole, place
        flip_a_bit(file, place)


def test_a_merge_does_not_hide_damage(tmp_path):
    (name,) = store(tmp_path, [[update(0)]]).segments
    flip_a_bit(tmp_path / "segments" / name)
    with pytest.raises(LibraryError, match="check --repair"):
        store(tmp_path, [[update(seed)] for seed in (1, 2, 3)])
    assert [damage.video_ids for damage in find_damage(tmp_path)] == [("v0",)]


def say_hello(folder):
    video, (output,) = update(0).video, update(0).outputs.values()
    text = Output("", 1, output.rows, [Evidence(0, 0, 0, 1, "hello", 1)])
    with open_writer(folder) as writer:
        writer.remember({}, [PassInfo(name, "text", "", "", "") for name in ("speech", "speech:text")])
        writer.commit([Update(video, {"speech": Output("", 1), "speech:text": text})])


def test_a_changed_letter_in_the_index_of_words_is_found(tmp_path):
    say_hello(tmp_path)
    assert find_damage(tmp_path) == []
    file = tmp_path / "catalogue.sqlite"
    assert file.read_bytes().count(b"0hello") == 1  # as FTS5 keeps a term
    file.write_bytes(file.read_bytes().replace(b"0hello", b"0jello"))
    assert [damage.file for damage in find_damage(tmp_path)] == [file]


def test_a_pass_is_dropped_with_its_damaged_text(tmp_path):
    say_hello(tmp_path)
    next(tmp_path.glob("segments/*")).unlink()
    Library(tmp_path).check(repair=True)
    assert read_snapshot(tmp_path).finished == {"speech": {}, "speech:text": {}}


def test_the_thumbnails_of_an_unplugged_drive_are_kept(filled, tmp_path):
    shutil.rmtree(tmp_path / "in")
    next(filled.folder.glob("thumbnails/*/2.jpg")).unlink()
    (damage,) = filled.check(repair=True)
    assert damage.repair.startswith("Plug in")
    assert next(filled.shots("a")).thumbnail.exists()


def test_keyframes_are_imported_again(library, tmp_path):
    (tmp_path / "in").mkdir()
    Image.fromarray(scene(0)).save(tmp_path / "in/shot00001_2_RKF.png")
    library.import_(tmp_path / "in")
    whole = contents(library.folder)
    flip_a_bit(next(library.folder.glob("thumbnails/*/2.jpg")))
    assert "shotseek import" in library.check(repair=True)[0].repair
    library.import_(tmp_path / "in")
    assert contents(library.folder) == whole


@pytest.mark.parametrize("size", [50, 9000])
def test_a_damaged_catalogue_is_named(tmp_path, size):
    store(tmp_path, [[update(0)]])
    os.truncate(tmp_path / "catalogue.sqlite", size)
    (damage,) = Library(tmp_path).check(repair=True)
    assert (damage.file.name, "backup" in damage.repair) == ("catalogue.sqlite", True)


def test_an_emptied_catalogue_does_not_cost_the_segments(tmp_path):
    store(tmp_path, [[update(0)]])
    os.truncate(tmp_path / "catalogue.sqlite", 0)
    with pytest.raises(LibraryError, match="damaged: it is empty"):
        store(tmp_path, [])
    assert any(tmp_path.glob("segments/*"))


def test_a_full_disk_is_explained_and_gets_its_room_back(tmp_path, monkeypatch):
    before = store(tmp_path, [[update(0)]])

    def refuse(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(segments.os, "fsync", refuse)
    with pytest.raises(LibraryError, match="disk is full"):
        store(tmp_path, [[update(1)]])
    assert [file.name for file in tmp_path.glob("segments/*")] == list(before.segments)
