"""One file under two paths. A second link in its folder stands for a disk that ignores case or accents."""

from contextlib import suppress

import pytest

from shotseek.errors import LibraryError, UsageError
from tests.helpers import clip


def also_named(file, name):
    with suppress(FileExistsError):  # this disk ignores the difference itself
        file.with_name(name).hardlink_to(file)
    return file.with_name(name)


def told(report):
    return [(file.video_id, file.path, file.changed) for file in report.files]


@pytest.mark.parametrize("name", ["CAFÉ.mp4", "cafe\u0301.mp4"])
def test_another_spelling_is_the_same_video(library, tmp_path, name):
    first = clip(tmp_path / "café.mp4", lengths=(2,))
    library.index(first)
    second = also_named(first, name)
    assert told(library.index(second)) == [("café", second, False)]
    assert told(library.index([first, second])) == [("café", second, False)]
    assert library.remove(first) == ["café"]


def test_a_new_file_that_is_spelt_twice_is_indexed_once_under_its_manifest_s_id(library, tmp_path):
    first = clip(tmp_path / "clip.mp4", lengths=(2,))
    second = also_named(first, "CLIP.mp4")
    (tmp_path / "ids.csv").write_text("7,clip.mp4")
    assert told(library.index([first, second], manifest=tmp_path / "ids.csv")) == [("7", second, True)]


def test_a_folder_that_left_a_link_behind_has_moved(library, tmp_path):
    library.index(clip(tmp_path / "old/a.mp4", lengths=(2,)))
    (tmp_path / "old").symlink_to((tmp_path / "old").rename(tmp_path / "new"))
    assert told(library.index()) == [("a", tmp_path / "new/a.mp4", False)]


def test_files_that_only_look_alike_stay_apart(library, tmp_path):
    first = clip(tmp_path / "in/a.mp4", lengths=(2,))
    if (tmp_path / "IN").exists():
        pytest.skip("needs a disk that heeds case")
    library.index(first)
    (tmp_path / "IN").mkdir()
    with pytest.raises(LibraryError, match="no video"):
        library.remove(tmp_path / "IN")
    (tmp_path / "IN/a.mp4").hardlink_to(first)
    library.index(tmp_path / "IN")
    assert library.status().videos == 2


def test_a_name_that_is_an_id_and_a_folder_removes_nothing(library, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    library.index([clip(tmp_path / name, lengths=(2,)) for name in ("talk.mp4", "talk/b.mp4")])
    with pytest.raises(UsageError, match="both an id and a path"):
        library.remove("talk")
    with pytest.raises(UsageError, match="not by a Shot"):
        library.remove(next(library.shots()))
    with pytest.raises(UsageError, match="not from 'spech'"):
        library.evidence("talk", "spech")
    assert (library.remove("./talk"), library.remove("talk")) == (["b"], ["talk"])
