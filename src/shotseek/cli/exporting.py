"""The export command."""


def export() -> None:
    """Export hits."""
