"""Errors that users can act on. Each message names the input, the problem and the next step."""

from importlib.util import find_spec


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


class MissingExtraError(ShotseekError):
    """A feature needs packages that are installed only on request."""


class ShotseekWarning(UserWarning):
    """A result is usable, but the user should know something about it."""


def require_extra(extra: str, *modules: str) -> None:
    """Name the install command of an extra, unless all its top-level modules are there."""
    if missing := [module for module in modules if not find_spec(module)]:
        raise MissingExtraError(
            f'{missing[0]} is missing. Run `pip install ".[{extra}]"` in the checkout for the {extra} extra.'
        )
