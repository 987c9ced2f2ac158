"""`Library`. Each call imports the packages that only it needs, so that a search starts quickly."""

from shotseek.api.asking import Asking
from shotseek.api.exporting import Exporting
from shotseek.api.keeping import Keeping
from shotseek.api.searching import Searching
from shotseek.api.watching import Watching


class Library(Keeping, Asking, Watching, Exporting, Searching):
    """A folder of indexed video. Any thread may search it, and each call sees the latest commit.

    `settings` (docs/settings.md) override the `config` file, which overrides the `preset`, which overrides
    what the library remembers.
    """
