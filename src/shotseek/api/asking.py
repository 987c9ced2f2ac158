"""Ask a library questions, and find moments."""

from shotseek.api.base import Opened


class Asking(Opened):
    pass
