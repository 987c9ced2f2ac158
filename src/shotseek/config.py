"""Every setting and its default, and the presets and files that override them."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from shotseek.errors import FormatError, UsageError
from shotseek.files import PathLike, read_text
from shotseek.records import FusionMethod, Pooling, Sampling

FurtherPass = Literal["objects", "speech", "sounds", "captions"]
FURTHER_PASSES = get_args(FurtherPass)

Model = TypeVar("Model", bound=BaseModel)

_PRESETS = Path(__file__).with_name("presets")


class Settings(BaseModel):
    """docs/settings.md describes each."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    encoders: tuple[str, ...] = Field(("hf:google/siglip2-base-patch16-224",), min_length=1)
    passes: tuple[FurtherPass, ...] = ()
    detector: str = "hf:facebook/detr-resnet-50"
    shots: str = "detect"
    frame_seconds: float = Field(2.0, gt=0)
    frame_every: int = Field(0, ge=0)
    object_seconds: float = Field(6.0, gt=0)
    recogniser: str = "hf:openai/whisper-base"
    language: str = ""
    tagger: str = "hf:MIT/ast-finetuned-audioset-10-10-0.4593"
    captioners: tuple[str, ...] = Field(("hf:HuggingFaceTB/SmolVLM-256M-Instruct",), min_length=1)
    caption_method: Literal["auto", "middle", "consensus", "rerank", "refine", "graph"] = "auto"
    caption_probe: str = ""
    language_model: str = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"
    text_embedder: str = "hf:sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

    pooling: Pooling = "weighted"
    fusion: FusionMethod = "minmax"
    exact: bool = False
    probe: str = ""
    query_encoder: str = ""

    paraphraser: str = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"
    paraphrase_rounds: int = Field(10, ge=1, le=100)
    image_generators: tuple[str, ...] = Field(("hf:stabilityai/sd-turbo",), min_length=1)
    images: int = Field(20, ge=1, le=1000)
    image_steps: int = Field(0, ge=0, le=1000)
    seed: int = Field(0, ge=0, lt=2**32)
    expansions: str = ""

    answerer: str = "hf:HuggingFaceTB/SmolVLM-256M-Instruct"
    localizer: str = ""
    video_model: str = ""
    fusor: str = ""

    device: str = Field("auto", pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$")
    precision: Literal["auto", "half", "float32"] = "auto"
    endpoint: str = ""
    decoders: int = Field(0, ge=0)
    stall_seconds: float = Field(60.0, gt=0)
    cache_gigabytes: float = Field(4.0, ge=0)

    @property
    def sampling(self) -> Sampling:
        return Sampling(self.frame_seconds, self.frame_every or None)


OF_THE_MACHINE = {"device", "precision", "endpoint", "decoders", "stall_seconds", "cache_gigabytes"}

UNREMEMBERED = frozenset(
    {"paraphraser", "paraphrase_rounds", "image_generators", "images", "image_steps", "seed", "expansions"}
    | {"exact", "probe", "query_encoder", "answerer", "localizer", "video_model", "fusor"}
    | OF_THE_MACHINE
)
"""These belong to a query or a machine, so a library does not remember them."""


_RECIPE_SETTINGS = {"frame_seconds", "frame_every", "object_seconds", "caption_method", "pooling", "fusion"}
"""Where a preset is silent on these, it means their defaults and not what the library remembers."""


def gather(preset: str | None, config: PathLike | None, options: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that a user has named: options override the config file, which overrides the preset."""
    named: dict[str, Any] = {}
    if preset is not None:
        known = sorted(file.stem for file in _PRESETS.glob("*.toml"))
        if preset not in known:
            raise UsageError(f"There is no preset {preset!r}. Choose from {', '.join(known)}.")
        named |= validated({}).model_dump(include=_RECIPE_SETTINGS) | _read(_PRESETS / f"{preset}.toml")
    if config is not None:
        named |= _read(config)
    named |= {name: _plain(name, value) for name, value in options.items() if value is not None}
    return validated(named).model_dump(mode="json", exclude_unset=True)


def validated(values: Mapping[str, Any], where: str = "") -> Settings:
    return checked(Settings, values, "There is no setting {name!r}. The settings are {known}.", where)


def checked(kind: type[Model], values: Mapping[str, Any], unknown: str, where: str = "") -> Model:
    """A user's values as a `kind`. `unknown` is the message for a {name} that is not among the {known}."""
    try:
        return kind(**values)
    except ValidationError as error:
        first = error.errors()[0]
        name = first["loc"][0]
        if first["type"] == "extra_forbidden":
            raise UsageError(where + unknown.format(name=name, known=", ".join(kind.model_fields))) from None
        cause = first["msg"].removeprefix("Value error, ")
        raise UsageError(f"{where}{name} cannot be {first['input']!r}. {cause}.") from None


def _read(path: PathLike) -> dict[str, Any]:
    try:
        values = tomllib.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise FormatError(f"{path} is not valid TOML: {error}") from error
    validated(values, f"{path}: ")
    return values


def _plain(name: str, value: object) -> object:
    """A path as text, and one spec or pass as a list of one."""
    if isinstance(value, str) and name in ("encoders", "captioners", "passes", "image_generators"):
        return [value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value
