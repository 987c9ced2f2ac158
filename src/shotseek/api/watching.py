"""Look at and judge what a library holds."""

from shotseek.api.base import Opened


class Watching(Opened):
    pass
