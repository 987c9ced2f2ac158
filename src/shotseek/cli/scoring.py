"""Commands that score answers and moments."""


def qa() -> None:
    """Score answers."""


def moments() -> None:
    """Score moments."""
