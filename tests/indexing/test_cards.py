import logging

import pytest

from shotseek.errors import UsageError
from tests.helpers import contents
from tests.videos import edit, write_video


def record(path, seed, day=None):
    dated = {"creation_time": f"2024-05-0{day}T10:00:00Z"} if day else {}
    return write_video(path, edit(3, seed=seed), metadata=dated)


@pytest.mark.parametrize(
    ("name", "days"), [("C0001.MP4", (1, 2)), ("PRIVATE/AVCHD/BDMV/STREAM/00000.mp4", (None, None))]
)
def test_a_second_card_at_one_path_keeps_the_first_which_comes_back(library, tmp_path, caplog, name, days):
    caplog.set_level(logging.INFO)
    path = record(tmp_path / "Untitled" / name, 0, days[0])
    library.index(tmp_path / "Untitled")
    first, before = path.read_bytes(), contents(library.folder)[path.stem]
    (second,) = library.index(record(path, 5, days[1])).files
    assert second.video_id.startswith(f"{path.stem}-")
    assert f"have their paths: {path.stem}." in caplog.text
    assert (contents(library.folder)[path.stem][1:], library.status().offline) == (before[1:], 1)
    path.write_bytes(first)
    assert [(file.video_id, file.changed) for file in library.index().files] == [(path.stem, False)]
    assert contents(library.folder)[path.stem] == before
    assert (library.status().videos, library.status().offline) == (2, 1)


@pytest.mark.parametrize(
    ("name", "day"), [("C0001.MP4", 1), ("final.mp4", 2), ("00001.mp4", 2), ("EP0101.mp4", 2)]
)
def test_an_edited_original_and_a_new_export_are_replaced_and_named(library, tmp_path, caplog, name, day):
    caplog.set_level(logging.INFO)
    library.index(path := record(tmp_path / name, 0, 1))
    (file,) = library.index(record(path, 5, day)).files
    assert (file.video_id, file.changed, library.status().videos) == (path.stem, True, 1)
    assert f"Replaced: {path}" in caplog.text


def test_a_library_whose_card_is_out_says_so(library, tmp_path):
    library.index(path := record(tmp_path / "C0001.MP4", 0))
    path.unlink()
    with pytest.raises(UsageError, match=r"offline, such as .*C0001"):
        library.index()


def test_the_first_card_comes_back_though_the_second_was_never_finished(library, tmp_path):
    def interrupt(*_):
        raise KeyboardInterrupt

    library.index(path := record(tmp_path / "C0001.MP4", 0, 1))
    first, before = path.read_bytes(), contents(library.folder)["C0001"]
    with pytest.raises(KeyboardInterrupt):
        library.index(record(path, 5, 2), progress=interrupt)
    path.write_bytes(first)
    assert [(file.video_id, file.changed) for file in library.index(path).files] == [("C0001", False)]
    assert contents(library.folder)["C0001"] == before
    library.run({"1": "a dog"}, within=path)
    (second,) = library.index(record(path, 5, 2)).files
    assert (second.video_id.count("-"), library.status().videos, library.status().pending) == (1, 2, 0)


def test_a_file_that_a_manifest_named_keeps_that_id(library, tmp_path):
    path = record(tmp_path / "C0001.MP4", 0, 1)
    (tmp_path / "ids.csv").write_text("mine,C0001.MP4")
    library.index(manifest=tmp_path / "ids.csv")
    assert library.index(record(path, 5, 2)).files[0].video_id == "mine"
