"""Commands that answer questions and find moments."""


def ask() -> None:
    """Answer a question."""


def moments() -> None:
    """Find moments."""
