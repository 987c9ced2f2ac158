"""The train command."""


def train() -> None:
    """Fine-tune."""
