"""The video model role: a few frames in order, as one unit vector."""

from dataclasses import replace

from shotseek.models.encoder import Encoder
from shotseek.models.parts import Parts
from shotseek.records import View


class VideoModel(Encoder):
    """An encoder whose picture is a film strip: square frames, one below another.

    So it is converted, quantised and run as any image tower is.
    """

    role = "video model"

    @property
    def frames(self) -> int:
        return self.card.view.height // self.card.view.width

    @property
    def frame_view(self) -> View:
        return replace(self.card.view, height=self.card.view.width)

    def _load_parts(self) -> Parts:
        self.require("hf")
        from shotseek.models.video_huggingface import load_video_model

        return load_video_model(self.checkpoint)
