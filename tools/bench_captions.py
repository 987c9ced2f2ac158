"""Score and time the caption methods, and time a frame beside the stock model.

python tools/bench_captions.py --methods auto middle consensus rerank refine graph --share
python tools/bench_captions.py --clips all
python tools/bench_captions.py --methods --stock 60
python tools/bench_captions.py --clips audio --methods middle consensus --tagger hf:FOLDER
"""

import argparse
import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from timing import SHARED

from shotseek.config import Settings
from shotseek.indexing.captioning import caption_files
from shotseek.media.decode import Sample, decode
from shotseek.models.checkpoint import resolve
from shotseek.models.model import choose_device
from shotseek.runs.caption_metrics import score_captions
from shotseek.vtt.captioner import Captioner, Frames
from shotseek.vtt.methods import METHODS

DATA = SHARED / "data"
STOCK_PROMPT = "Describe this image in one short sentence."


def choose_clips(name: str) -> tuple[dict[Path, str], dict[str, list[str]]]:
    """The clips' ids by path, and people's captions of them, which only the scorer sees."""
    every = sorted(json.loads((DATA / "queries.json").read_text()))
    train = json.loads((DATA / "search/split.json").read_text())["train"]
    references = json.loads((DATA / ("clips_audio" if name == "audio" else "") / "captions.json").read_text())
    ids = {
        "reported": every[::5],
        "tuning": sorted(set(train) - set(every[::5])),
        "all": every,
        "msvd": sorted(set(references) - set(every)),
        "audio": sorted(references),
    }[name]
    folder = DATA / ("clips_audio" if name == "audio" else "clips")
    return {folder / f"{each}.mp4": each for each in ids}, references


def timed(call: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    started = time.perf_counter()
    return call(*arguments), time.perf_counter() - started


def ready(settings: Settings) -> Captioner:
    captioner = Captioner(settings, resolve)
    captioner.load()
    return captioner


def read_frames(captioner: Captioner, videos: dict[Path, str]) -> list[Frames]:
    requests, shots = captioner.requests(), []
    for path in videos:
        samples = [
            item for item in decode(path, "whole", requests, thumbnails=False) if isinstance(item, Sample)
        ]
        shots.append(
            [[each.pixels for each in samples if each.request == place] for place in range(len(requests))]
        )
    return shots


def end_to_end(settings: Settings, videos: dict[Path, str]) -> tuple[list[str], float]:
    """As `shotseek caption` does it, with the models' loading."""
    return timed(lambda: [row.caption for row in caption_files(videos, settings) if row])


def step_by_step(
    settings: Settings, videos: dict[Path, str], shared: dict[Any, Any]
) -> tuple[list[str], float]:
    """Without loading. Methods that caption the same frames share the drafts, and each pays in full."""
    captioner = ready(settings)
    shots, decoding = timed(read_frames, captioner, videos)
    if (positions := captioner.method.captioned) not in shared:
        shared[positions] = timed(captioner.propose, shots)
    proposals, proposing = shared[positions]
    descriptions, deciding = timed(captioner.decide, shots, proposals)
    return [each.text if each else "" for each in descriptions], decoding + proposing + deciding


def beside_stock(settings: Settings, videos: dict[Path, str]) -> dict[str, tuple[list[str], float]]:
    """Both caption the same middle frames after one warm-up. The stock model is float32, one tile a call."""
    import transformers
    from PIL import Image

    captioner = ready(settings.model_copy(update={"caption_method": "middle"}))
    shots = read_frames(captioner, videos)
    ours, our_seconds = timed(captioner.describe, shots)

    name, device = captioner.checkpoints[0].name, choose_device(settings.device)
    processor = transformers.AutoProcessor.from_pretrained(name, do_image_splitting=False)
    model = transformers.AutoModelForImageTextToText.from_pretrained(name, dtype="float32").to(device)
    chat = [{"role": "user", "content": [{"type": "image"}, {"type": "text", "text": STOCK_PROMPT}]}]
    prompt = processor.apply_chat_template(chat, add_generation_prompt=True)

    def stock(frames: Frames) -> str:
        inputs = processor(text=prompt, images=Image.fromarray(frames[0][0]), return_tensors="pt").to(device)
        tokens = model.generate(**inputs, do_sample=False, max_new_tokens=30)
        return processor.decode(tokens[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True).strip()

    stock(shots[0])
    return {
        "our frame": ([each.text if each else "" for each in ours], our_seconds),
        "stock frame": timed(lambda: list(map(stock, shots))),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--clips", choices=["reported", "tuning", "all", "msvd", "audio"], default="reported")
    parser.add_argument("--methods", nargs="*", choices=METHODS, default=["auto"])
    parser.add_argument(
        "--share", action="store_true", help="write drafts once for methods with equal frames"
    )
    parser.add_argument("--stock", type=int, metavar="N", help="time the stock model on the first N clips")
    parser.add_argument("--captioner", default=Settings().captioners[0], metavar="SPEC")
    parser.add_argument("--tagger", metavar="SPEC", help="run each method with sounds too")
    parser.add_argument("--output", type=Path, metavar="FILE", help="keep the captions, as JSON")
    options = parser.parse_args()
    videos, references = choose_clips(options.clips)
    written: dict[str, dict[str, str]] = {}

    def report(name: str, texts: list[str], seconds: float) -> None:
        written[name] = captions = dict(zip(videos.values(), texts, strict=False))
        scores = score_captions(captions, {each: references[each] for each in captions}).overall
        figures = [f"{figure:.3f}" for figure in (scores["cider_d"], scores["bleu4"], seconds / len(texts))]
        print("", name, len(texts), *figures, "", sep=" | ", flush=True)

    print(" | Method | Clips | CIDEr-D | BLEU-4 | Seconds a clip |\n" + " | ---" * 5 + " |")
    base = Settings(captioners=(options.captioner,))
    drafts: dict[Any, Any] = {}
    for method in options.methods:
        settings = base.model_copy(update={"caption_method": method})
        report(
            method,
            *(step_by_step(settings, videos, drafts) if options.share else end_to_end(settings, videos)),
        )
        if options.tagger:
            listening = settings.model_copy(update={"passes": ("sounds",), "tagger": options.tagger})
            report(f"{method} with sounds", *end_to_end(listening, videos))
    if options.stock:
        sides = beside_stock(base, dict(list(videos.items())[: options.stock]))
        for name, side in sides.items():
            report(name, *side)
        print(f"\nA frame is {sides['stock frame'][1] / sides['our frame'][1]:.1f}x the stock model.")
    if options.output:
        options.output.write_text(json.dumps(written, indent=1))


if __name__ == "__main__":
    main()
