"""Caption files and score captions, with no library needed."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from shotseek.api.arguments import Paths, list_footage, no_progress, spare
from shotseek.config import gather, validated
from shotseek.files import PathLike
from shotseek.models.checkpoint import full_spec, resolve
from shotseek.models.text_embedder import TextEmbedder
from shotseek.records import Progress, Unit
from shotseek.runs.caption_evaluation import evaluate_captions as _evaluate_captions
from shotseek.runs.caption_journal import write_captions
from shotseek.runs.caption_writing import CaptionFormat, RunHeader
from shotseek.runs.captions import Caption


def caption(
    paths: Paths = (),
    output: PathLike | None = None,
    *,
    by: Unit = "video",
    format: CaptionFormat | None = None,
    header: RunHeader | None = None,
    manifest: PathLike | None = None,
    progress: Progress = no_progress,
    preset: str | None = None,
    config: PathLike | None = None,
    **settings: Any,
) -> Iterator[Caption]:
    """Stream a caption for each video or shot. With `output`, a rerun keeps what is finished."""
    from shotseek.indexing.captioning import caption_files, caption_stamp, name_videos
    from shotseek.indexing.recipe import settle

    chosen = settle({}, gather(preset, config, settings))
    listing, ids = list_footage(paths, manifest)
    spare(output, listing.files, manifest)
    videos = name_videos(listing.files, ids)
    return write_captions(
        lambda skip: caption_files(videos, chosen, by=by, skip=skip, progress=progress),
        output,
        format,
        videos=videos,
        stamp=caption_stamp(chosen, by),
        by=by,
        header=header,
    )


def evaluate_captions(
    captions: PathLike | Mapping[str, str],
    references: PathLike | Mapping[str, Sequence[str]],
    *,
    tokenised: bool = False,
    embedding: bool = False,
    coco: bool = False,
    **settings: Any,
) -> dict[str, float]:
    """BLEU, ROUGE-L, CIDEr and CIDEr-D. `embedding` adds a cosine, and `coco` adds METEOR and SPICE."""
    chosen = validated(gather(None, None, settings))
    embed = TextEmbedder(resolve(full_spec(chosen.text_embedder)), chosen).embed_texts if embedding else None
    return _evaluate_captions(captions, references, tokenised=tokenised, embed=embed, coco=coco)
