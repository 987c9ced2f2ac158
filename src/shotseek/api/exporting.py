"""Hand hits to an editor."""

from shotseek.api.base import Opened


class Exporting(Opened):
    pass
