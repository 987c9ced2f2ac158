import os

import pytest

from shotseek.errors import MediaError, UsageError
from shotseek.media.listing import fingerprint, list_media


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return tuple(sorted((root / name for name in names), key=str))


def test_lists_video_sound_stills_and_camera_raw(tmp_path):
    names = ["take:1.mp4", "-a.mp4", "50% #1.mp4", "CLIP.MOV", "é/北京.mkv", "a/clip.mp4", "b/clip.mp4"]
    files = touch(tmp_path, *names, "talk.wav", "photo.jpg", "A001.R3D", "A002.braw", "sub/dive.mp4")
    listing = list_media([tmp_path])
    assert (listing.files, listing.passed_over) == (files, 0)


def test_passes_over_and_counts_what_is_not_footage(tmp_path):
    files = touch(tmp_path, "clip.mp4", "M4ROOT/CLIP/C0001.MP4")
    clutter = ["clip.srt", "clip.xmp", ".DS_Store", "._clip.mp4", "GL01.LRV", "GX01.THM", "list.m3u8", "mp4"]
    derived = ["M4ROOT/THMBNL/C0001T01.JPG", "M4ROOT/SUB/C0001S03.MP4", "Proxy/clip.mov", ".Trashes/old.mp4"]
    touch(tmp_path, *clutter, *derived, "library/catalogue.sqlite", "library/thumbnail.jpg")
    listing = list_media([tmp_path])
    assert (listing.files, listing.passed_over) == (files, len(clutter) + len(derived) + 1)


def test_links_give_no_repeats_and_no_loops(tmp_path):
    touch(tmp_path, "outside.mp4")
    files = touch(tmp_path, "in/real/clip.mp4", "elsewhere/other.mp4")
    for link, target in {
        "alias": "real",
        "real/loop": "..",
        "self": "self",
        "up": "..",
        "x": "../elsewhere",
    }.items():
        (tmp_path / "in" / link).symlink_to(target)
    listing = list_media([tmp_path / "in", tmp_path / "in/alias", tmp_path / "in/alias/clip.mp4"])
    assert (listing.files, listing.passed_over) == (files, 3)


def test_what_is_named_is_always_listed(tmp_path):
    files = touch(tmp_path, ".hidden.bin", "Proxy/clip.mov")
    listing = list_media([tmp_path, files[0], tmp_path / "Proxy"])
    assert (listing.files, listing.passed_over) == (files, 0)


def test_a_missing_path_is_an_error(tmp_path):
    with pytest.raises(UsageError, match="gone does not exist"):
        list_media([tmp_path / "gone"])


def test_an_unreadable_folder_is_an_error(tmp_path, monkeypatch):
    def refuse(_):
        raise PermissionError(13, "Permission denied")

    with monkeypatch.context() as patch, pytest.raises(MediaError, match="Permission denied"):
        patch.setattr(os, "scandir", refuse)
        list_media([tmp_path])


def test_fingerprint_follows_content_and_not_name(tmp_path):
    data = bytes(range(256)) * 4000
    contents = [data, data, b"x" + data[1:], data[:-1] + b"x", data + b"x", b""]
    for number, content in enumerate(contents):
        (tmp_path / str(number)).write_bytes(content)
    prints = [fingerprint(tmp_path / str(number)) for number in range(len(contents))]
    assert prints[0] == prints[1]
    assert len(set(prints)) == len(contents) - 1


def test_a_pipe_is_refused_without_waiting(tmp_path):
    os.mkfifo(tmp_path / "pipe.mp4")
    with pytest.raises(MediaError, match="not a plain file"):
        fingerprint(tmp_path / "pipe.mp4")
