"""The caption record, which every caption file is made from."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal


@dataclass(frozen=True)
class Caption:
    """One sentence about a shot, or about a whole video where `shot_id` is None.

    `confidence` is from 0 to 1. `problem` gives the cause for a partial or failed file.
    """

    path: Path
    video_id: str
    shot_id: str | None
    start: float | None
    end: float | None
    caption: str
    confidence: float
    model: str
    status: Literal["ok", "partial", "failed"]
    problem: str | None = None
