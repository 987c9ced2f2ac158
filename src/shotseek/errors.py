"""Errors that users can act on. Each message names the input, the problem and the next step."""


class ShotseekError(Exception):
    """Base of every error that shotseek raises on purpose."""


class UsageError(ShotseekError, ValueError):
    """An argument or a setting is wrong."""


class FormatError(ShotseekError):
    """A topic, qrels, run, shot or feature file cannot be read."""


class MediaError(ShotseekError):
    """A video or an image cannot be decoded."""


class ModelError(ShotseekError):
    """A model cannot be loaded or run."""


class LibraryError(ShotseekError):
    """A library is missing, damaged, busy, or lacks what was asked of it."""


class ShotseekWarning(UserWarning):
    """A result is usable, but the user should know something about it."""
