"""The serve command."""


def serve() -> None:
    """Open the page."""
