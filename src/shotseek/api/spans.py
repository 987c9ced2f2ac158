"""Features of any time span."""

from shotseek.api.base import Opened


class Spanning(Opened):
    pass
