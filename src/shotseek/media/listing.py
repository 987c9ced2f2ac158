"""Find the media files in folders, and tell whether a file has changed."""

import hashlib
import os
import stat
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import BinaryIO

from shotseek.errors import MediaError, UsageError

_VIDEO = """3g2 3gp asf avi dav divx dv f4v flv h264 h265 hevc insv ivf m1v m2t m2ts m2v m4v mjpeg mk3d mkv
    mod mov mp4 mpe mpeg mpg mts mxf nut ogm ogv qt rm rmvb tod ts vob vro webm wmv wtv y4m"""
_SOUND = "aac ac3 aif aifc aiff amr bwf caf flac m4a m4b mka mp2 mp3 oga ogg opus w64 wav wma"
_STILL = "apng avif bmp gif heic heif hif jpeg jpg png tif tiff webp"
# Few of these can be decoded. They are listed so that they fail by name, as they are somebody's footage.
_CAMERA_RAW = "ari arx braw cine crm mlv nev r3d zraw"
STILL_SUFFIXES = frozenset(f".{suffix}" for suffix in _STILL.split())
VIDEO_SUFFIXES = frozenset(f".{suffix}" for suffix in f"{_VIDEO} {_CAMERA_RAW}".split())
MEDIA_SUFFIXES = STILL_SUFFIXES | VIDEO_SUFFIXES | {f".{suffix}" for suffix in _SOUND.split()}

# Thumbnails and proxies from cameras, editors and file servers.
_DERIVED_FOLDERS = frozenset(
    {"thmbnl", "avchdtn", "proxy", "proxies", "proxy media", "@eadir", "$recycle.bin"}
    | {"system volume information", "lost+found", "__macosx"}
)
# These are ordinary names too, so they count only beside the folder in which a card keeps its clips.
_DERIVED_ON_CARDS = frozenset({"sub", "icon"})
_CARD_CLIPS = "clip"
_CATALOGUE = "catalogue.sqlite"

_BLOCKS, _BLOCK_BYTES = 5, 64 * 1024


@dataclass(frozen=True)
class Listing:
    """Media files as sorted absolute paths, and a count of the files and whole folders left out."""

    files: tuple[Path, ...]
    passed_over: int


def list_media(paths: Iterable[Path]) -> Listing:
    """List the files named, whatever they are, and the media files anywhere under the folders named."""
    walk, real = _Walk(), cache(os.path.realpath)
    # Folders go by their real paths, so a file has one name however it was reached. A link to a file
    # keeps its own name, which is its video id.
    for path in paths:
        if path.is_dir():
            walk.add_tree(os.path.realpath(path))
        elif path.is_file():
            walk.files.add(str(Path(real(path.parent), path.name)))
        elif path.exists():
            raise UsageError(f"{path} is not a plain file or a folder. Save the video to a file first.")
        else:
            raise UsageError(f"{path} does not exist. Check the name, and that its drive is plugged in.")
    return Listing(tuple(map(Path, sorted(walk.files))), len(walk.passed_over - walk.files - walk.roots))


class _Walk:
    def __init__(self) -> None:
        self.files: set[str] = set()
        self.passed_over: set[str] = set()
        self.roots: set[str] = set()
        self._visited: set[str] = set()

    def add_tree(self, root: str) -> None:
        waiting = [] if root in self._visited else [root]
        self._visited.add(root)
        self.roots.add(root)
        while waiting:
            for entry in self._read(waiting.pop()):
                folder = os.path.realpath(entry)  # a junction on Windows is a link, but no symbolic one
                if folder in self._visited or Path(root).is_relative_to(folder):
                    self.passed_over.add(entry.path)
                else:
                    self._visited.add(folder)
                    waiting.append(folder)

    def _read(self, folder: str) -> list[os.DirEntry[str]]:
        """Sort out the files of a folder, and return the folders in it that may hold footage."""
        try:
            with os.scandir(folder) as scan:
                entries = list(scan)
        except OSError as error:
            raise MediaError(f"Cannot list the folder {folder}: {error.strerror}") from error
        names = {entry.name.lower() for entry in entries}
        if _CATALOGUE in names:
            self.passed_over.add(folder)
            return []
        derived = _DERIVED_FOLDERS | _DERIVED_ON_CARDS if _CARD_CLIPS in names else _DERIVED_FOLDERS
        folders = []
        for entry in entries:
            name = entry.name.lower()
            is_folder = _is_folder(entry)
            if name.startswith(".") or (is_folder and name in derived):
                self.passed_over.add(entry.path)
            elif is_folder:
                folders.append(entry)
            elif name[name.rfind(".") :] in MEDIA_SUFFIXES:
                self.files.add(entry.path)
            else:
                self.passed_over.add(entry.path)
        return folders


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # a link to itself
        return False


def fingerprint(path: Path) -> str:
    """Return a hash of a file's size and a few evenly spaced blocks, the first and last among them."""
    try:
        with open_plain_file(path) as file:
            size = os.fstat(file.fileno()).st_size
            digest = hashlib.blake2b(size.to_bytes(8, "little"), digest_size=16)
            last = max(size - _BLOCK_BYTES, 0)
            for offset in sorted({last * block // (_BLOCKS - 1) for block in range(_BLOCKS)}):
                file.seek(offset)
                digest.update(file.read(_BLOCK_BYTES))
    except OSError as error:
        raise MediaError(f"Cannot read {path}: {error.strerror}") from error
    return digest.hexdigest()


def open_plain_file(path: Path) -> BinaryIO:
    """Open a file for reading, but not a pipe or a device, which may wait for ever."""
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise MediaError(f"{path} is not a plain file.")
        return path.open("rb")
    except OSError as error:
        raise MediaError(f"Cannot read {path}: {error.strerror}") from error
