"""Time the caption measures beside pycocoevalcap on a TRECVID 2020 run. Needs the coco extra and Java."""

import io
import json
from contextlib import redirect_stdout

from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge
from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer
from timing import SHARED, seconds

from shotseek.files import read_text
from shotseek.runs import caption_tokens
from shotseek.runs.caption_metrics import score_captions

RUN = "RUC_AIM3"
REPEATS = 3

Sentences = dict[str, list[str]]


def coco_tokens(sentences: Sentences) -> Sentences:
    return PTBTokenizer().tokenize({id: [{"caption": text} for text in sentences[id]] for id in sentences})


def theirs(captions: Sentences, references: Sentences, raw: bool) -> dict[str, float]:
    if raw:
        captions, references = coco_tokens(captions), coco_tokens(references)
    with redirect_stdout(io.StringIO()):
        bleu, rouge, cider = (kind().compute_score(references, captions)[0] for kind in (Bleu, Rouge, Cider))
    return {**{f"bleu{n}": score for n, score in enumerate(bleu, 1)}, "rouge_l": rouge, "cider_d": cider}


def ours(captions: Sentences, references: Sentences, raw: bool) -> dict[str, float]:
    caption_tokens._split.cache_clear()  # so that each repeat starts cold
    one_each = {video: caption for video, (caption,) in captions.items()}
    return score_captions(one_each, references, split=caption_tokens.tokenise if raw else str.split).overall


def compare(captions: Sentences, references: Sentences, raw: bool) -> None:
    coco_scores: dict[str, float] = {}
    our_scores: dict[str, float] = {}
    slow = min(seconds(lambda: coco_scores.update(theirs(captions, references, raw))) for _ in range(REPEATS))
    fast = min(seconds(lambda: our_scores.update(ours(captions, references, raw))) for _ in range(REPEATS))
    gap = max(abs(our_scores[name] - score) for name, score in coco_scores.items())
    print(
        f"{'raw text' if raw else 'tokenised'}: pycocoevalcap {slow:.2f} s, shotseek {fast:.3f} s, "
        f"{slow / fast:.1f}x; largest difference {gap:.0e}"
    )


def main() -> None:
    folder = SHARED / "trec/data/vtt"
    references = json.loads(read_text(folder / "tv20.references.json.gz"))
    run = json.loads(read_text(folder / "tv20.systems.json.gz"))[RUN]
    captions = {video: [caption] for video, caption in run.items()}
    print(f"{RUN}, {len(captions):,} videos, best of {REPEATS}")
    compare(coco_tokens(captions), coco_tokens(references), raw=False)
    compare(captions, references, raw=True)


if __name__ == "__main__":
    main()
