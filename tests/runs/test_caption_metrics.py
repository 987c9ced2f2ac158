import json
import shutil
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shotseek.errors import MissingExtraError, ModelError, ShotseekWarning, UsageError
from shotseek.files import read_text
from shotseek.runs import caption_evaluation
from shotseek.runs.caption_evaluation import evaluate_captions, meteor
from shotseek.runs.caption_metrics import embedding_similarity, score_captions
from shotseek.runs.caption_tokens import tokenise

NAMES = {f"bleu{n}": f"BLEU-{n}" for n in range(1, 5)}
NAMES |= {"rouge_l": "ROUGE-L", "cider": "CIDEr", "cider_d": "CIDEr-D"}
TEAMS = "RUC_AIM3", "PicSOM", "MMCUniAugsburg", "IMFD_IMPRESEE", "KsLab_NUT", "KU_ISPL"
CAPTIONS = {"1": "A dog runs.", "2": "A man sings."}
REFERENCES = {"1": ["a dog runs", "a cat runs"], "2": ["a man sings"]}


@pytest.fixture(scope="module")
def tv20(shared):
    def load(name):
        return json.loads(read_text(shared / "trec/data" / name))

    return SimpleNamespace(
        runs=load("vtt/tv20.systems.json.gz"),
        raw=load("vtt/tv20.references.json.gz"),
        tokenised=load("vtt/tv20.references.tokenized.json.gz"),
        expected=load("expected.json")["vtt"],
    )


@pytest.mark.parametrize("team", TEAMS)
def test_the_2020_runs_score_as_in_the_reference_tools(tv20, team):
    expected = {ours: tv20.expected["all_1700"][team][theirs] for ours, theirs in NAMES.items()}
    split = {video: " ".join(tokenise(text)) for video, text in tv20.runs[team].items()}
    assert evaluate_captions(split, tv20.tokenised, tokenised=True) == pytest.approx(expected, abs=1e-9)
    assert evaluate_captions(tv20.runs[team], tv20.raw) == pytest.approx(expected, abs=1e-9)


def test_a_subset_is_scored_alone_with_a_warning(tv20):
    expected = tv20.expected["first_100"]["RUC_AIM3"]
    with pytest.warns(ShotseekWarning, match="No caption for 101, .* and 1,590 more"):
        scores = score_captions({str(n): tv20.runs["RUC_AIM3"][str(n)] for n in range(1, 101)}, tv20.raw)
    assert scores.overall == pytest.approx({ours: expected[theirs] for ours, theirs in NAMES.items()})
    for video, values in expected["per_video"].items():
        assert scores.videos[video] == pytest.approx(values["CIDEr-D"])


def test_every_2020_reference_is_split_as_by_stanfords_tokeniser(tv20):
    split = {video: [" ".join(tokenise(text)) for text in texts] for video, texts in tv20.raw.items()}
    assert split == tv20.tokenised


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("The girl\u2019s dog didn't, cannot.", "the girl 's dog did n't can not"),
        ('(left) [left] "quoted" -- on...', "-lrb- left -rrb- -lsb- left -rsb- quoted on"),
        ("well-lit a/b 2,500 U.S. 7:15 <unk>", "well-lit a/b 2,500 u.s. 7:15 <unk>"),
        ("$4.25 20% !!", "$ 4.25 20 % !!"),
        ("Café दिल्ली", "café दिल्ली"),
    ],
)
def test_tokens(text, tokens):
    assert tokenise(text) == tokenise(tokens) == tokens.split()


sentences = st.lists(st.sampled_from("abcd"), max_size=9).map(" ".join)


@given(st.lists(st.tuples(sentences, st.lists(sentences.filter(bool), min_size=1, max_size=3)), min_size=2))
def test_short_empty_and_repetitive_captions_score_as_in_pycocoevalcap(videos):
    bleu, rouge, cider = (pytest.importorskip(f"pycocoevalcap.{m}.{m}") for m in ("bleu", "rouge", "cider"))
    captions = {str(n): caption for n, (caption, _) in enumerate(videos)}
    references = {str(n): texts for n, (_, texts) in enumerate(videos)}
    ours = score_captions(captions, references)
    both = references, {video: [caption] for video, caption in captions.items()}
    assert [ours.overall[f"bleu{n}"] for n in range(1, 5)] == pytest.approx(
        bleu.Bleu().compute_score(*both)[0]
    )
    assert ours.overall["rouge_l"] == pytest.approx(rouge.Rouge().compute_score(*both)[0])
    assert list(ours.videos.values()) == pytest.approx(cider.Cider().compute_score(*both)[1])


def test_cider_of_one_video_warns():
    with pytest.warns(ShotseekWarning, match="always 0"):
        assert score_captions({"1": "a dog"}, {"1": ["a dog"]}).overall["cider"] == 0


def test_text_without_words_scores_zero():
    assert set(score_captions({"1": "", "2": "."}, {"1": ["."], "2": ["!"]}).videos.values()) == {0}


@pytest.mark.parametrize(
    ("captions", "references", "message"),
    [
        ({"01": "a"}, REFERENCES, "No references for 01.*have 1, 2"),
        ({"1": "a"}, {"1": []}, "No references for 1"),
        ({"1": "a"}, {"1": "a dog"}, "a list of references"),
        ({}, REFERENCES, "no captions"),
    ],
)
def test_what_cannot_be_scored(captions, references, message):
    with pytest.raises(UsageError, match=message):
        score_captions(captions, references)


def test_embedding_similarity_averages_within_videos_first():
    def embed(texts):
        return np.array([["dog" in text, "cat" in text, "man" in text] for text in texts], np.float32)

    assert embedding_similarity(CAPTIONS, REFERENCES, embed) == 0.75
    assert evaluate_captions(CAPTIONS, REFERENCES, embed=embed)["embedding_similarity"] == 0.75


def test_a_missing_extra_names_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "pycocoevalcap", None)
    with pytest.raises(MissingExtraError, match=r'pip install "\.\[coco\]"'):
        evaluate_captions(CAPTIONS, REFERENCES, coco=True)


def test_missing_or_broken_java_is_an_error(monkeypatch, tmp_path):
    pytest.importorskip("pycocoevalcap")
    ends_at_once = shutil.which("false")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ModelError, match="need Java"):
        meteor({"1": ["a"]}, {"1": ["a"]})
    (tmp_path / "java").symlink_to(ends_at_once)
    with pytest.raises(ModelError, match="Java process stopped"):
        meteor({"1": ["a"]}, {"1": ["a"]})


def test_meteor_is_given_when_spice_cannot_fetch_its_parser(monkeypatch, capsys):
    def offline():
        raise OSError("no network")

    def score(references, captions):
        assert (references, captions) == (REFERENCES, {"1": ["a dog runs"], "2": ["a man sings"]})
        return 0.5, []

    module = SimpleNamespace(Meteor=lambda: SimpleNamespace(compute_score=score), Spice=offline)
    monkeypatch.setattr(caption_evaluation, "_coco", lambda measure: module)
    with pytest.warns(ShotseekWarning, match="SPICE.*no network"):
        scores = evaluate_captions(CAPTIONS, REFERENCES, coco=True)
    assert scores["meteor"] == 0.5 and "spice" not in scores
