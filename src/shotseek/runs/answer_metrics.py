"""Score answers as the benchmark that the questions come from does."""

import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from statistics import fmean

from shotseek.english import name_some
from shotseek.errors import ShotseekWarning, UsageError
from shotseek.records import Floats
from shotseek.runs.answers import Reply, chosen_place
from shotseek.runs.caption_metrics import embedding_similarity
from shotseek.runs.questions import Layout, Question, paired

_NEXTQA_TYPES = {
    "Why": "CW", "How": "CH", "Bef&Aft": "TN TP", "When": "TC", "Cnt": "DC", "Loc": "DL", "Other": "DO",
    "Acc_C": "CW CH", "Acc_T": "TN TP TC", "Acc_D": "DC DL DO",
}  # fmt: skip

# NIST's scorers skip the questions whose videos were withdrawn. Those of 2025 still count, as wrong.
_WITHDRAWN_2025 = """18:W96kJVgSEjQ 27:qF1wAQgzp9M 62:rcltge0_NgI 222:fxupabiMYMA 448:kzq0d3dzf_o
    507:ZAtaIluaRvU 584:ePl9puwYG8Y 629:dAgerahz00o 903:UBxoMUCUOZ8 1007:Y84SjSI00sE 1159:ZLqcVagMd2Q
    1260:h5BDsneSkwg 1330:xKCDpRUDc30 1381:xtcN00p9g2U 1554:r4CmZ-RZP0g 1691:pA23pzAfnkk 1755:VBws0xAG2rc
    1822:w4SSi29EWSw""".split()  # noqa: SIM905
_WITHDRAWN_2026 = """19:9EyY7TK0mCA 265:_3mWTYMXSok 470:2ZefngWxXoE 608:I4BgRvGNpjM 950:UZDZb9Cijdo
    959:APlvy8fawLM 1242:6f7tV70a_y4 1381:7cIqwelU2o4 1407:6T30Pikgiw4 1505:Axv5y-i_ieA 1632:bujAtvNcGiw
    2044:BHvt4VcAIBQ 2099:8rzskun9Qyc 2156:LjGrmx69MQU 2273:8EX5QO6NDq0""".split()  # noqa: SIM905


def score_answers(
    replies: Iterable[Reply],
    questions: Sequence[Question],
    embed: Callable[[list[str]], Floats] | None = None,
) -> dict[str, float]:
    """Shares from 0 to 1, then the benchmark's measures under its own names. A missing answer is wrong."""
    if not (judged := [question for question in questions if question.answers]):
        raise UsageError("The references have no right answers. Give the file that has them.")
    withdrawn = {question.id for question in judged if _is_in(question, _WITHDRAWN_2025 + _WITHDRAWN_2026)}
    pairs = [
        (question, reply if reply and question.id not in withdrawn else Reply(question.id, ()))
        for question, reply in paired(judged, replies, optional=withdrawn)
        if not _is_in(question, _WITHDRAWN_2026)
    ]
    if not pairs:
        raise UsageError("NIST has withdrawn all these questions. Score others.")
    for question, reply in pairs:
        if reply.video and question.video and reply.video != question.video:
            raise UsageError(
                f"Question {question.id} is about {question.video} in the references, "
                f"but {reply.video} in the answers. Use the references made for these answers."
            )
    _warn_of_slips(pairs)
    ranks = [_rank(*pair) for pair in pairs]
    scores = {
        "questions": len(pairs),
        "accuracy": fmean(rank == 1 for rank in ranks),
        "mrr": fmean(rank and 1 / rank for rank in ranks),
    }
    if judged[0].layout == "nextqa":
        for name, types in _NEXTQA_TYPES.items():
            of_type = [
                rank == 1
                for (q, _), rank in zip(pairs, ranks, strict=True)
                if str(q.type).upper() in types.split()
            ]
            scores |= {name: round(100 * fmean(of_type), 2)} if of_type else {}
        scores["Acc"] = round(100 * scores["accuracy"], 2)
    elif judged[0].layout == "vqa2025":
        scores["top1"] = round(scores["accuracy"], 3)
        scores["mrr"] = round(fmean(rank and round(1 / rank, 3) for rank in ranks), 3)
    elif judged[0].layout == "vqa2026":
        scores["top1"] = scores["accuracy"]
    if open_pairs := [(question, reply) for question, reply in pairs if not question.choices]:
        scores |= _open_measures(open_pairs, embed)
    return scores


def _is_in(question: Question, withdrawn: Sequence[str]) -> bool:
    return f"{question.id}:{question.video}" in withdrawn


def _rank(question: Question, reply: Reply) -> int:
    """The place of the first right answer, from 1, or 0 if there is none."""
    right = {_compared(answer, question.layout) for answer in question.answers}
    is_right = [_compared(answer, question.layout) in right for answer in reply.answers]
    if question.choice is not None and (place := chosen_place(question, reply)) is not None:
        is_right[:1] = [place == question.choice]  # as two choices may have one text
    return is_right.index(True) + 1 if True in is_right else 0


def _compared(answer: str, layout: Layout) -> str:
    if layout == "vqa2025":
        return answer
    return " ".join(
        unicodedata.normalize("NFKC", answer).split() if layout == "vqa2026" else answer_words(answer)
    )


def answer_words(answer: str) -> list[str]:
    """In lower case, without outer punctuation, and without articles unless there is nothing else."""
    pieces = unicodedata.normalize("NFKC", answer).casefold().replace("\u2019", "'").split()
    words = [word for piece in pieces if (word := piece.strip(".,;:!?\"'()"))]
    return [word for word in words if not re.fullmatch("an?|the", word)] or words


def _warn_of_slips(pairs: Sequence[tuple[Question, Reply]]) -> None:
    if slips := [
        question.id
        for question, reply in pairs
        if question.layout in ("vqa2025", "vqa2026")
        and not _rank(question, reply)
        and answer_words(question.answers[0]) in map(answer_words, reply.answers)
    ]:
        message = (
            "As in NIST's scorer, answers count as wrong that differ from the right one only in case, "
            f"spaces, punctuation or articles: {name_some(slips)}."
        )
        warnings.warn(message, ShotseekWarning, stacklevel=3)


def _open_measures(
    pairs: Sequence[tuple[Question, Reply]], embed: Callable[[list[str]], Floats] | None
) -> dict[str, float]:
    """How near the first answer comes to the right ones."""
    said = {question.id: reply.answers[0] for question, reply in pairs if reply.answers}
    right = {question.id: question.answers for question, _ in pairs}
    overlaps = (max(_word_f1(said.get(id, ""), answer) for answer in right[id]) for id in right)
    scores = {"word_f1": fmean(overlaps)}
    closed = {id: truth for id in right if (truth := answer_words(right[id][0])) in (["yes"], ["no"])}
    is_yes = {id for id, truth in closed.items() if truth == ["yes"]}
    says_yes = {id for id in closed if answer_words(said.get(id, "")) == ["yes"]}
    if is_yes:
        scores["yes_f1"] = 2 * len(is_yes & says_yes) / (len(is_yes) + len(says_yes))
    if embed and said:
        scores["embedding_similarity"] = embedding_similarity(said, right, embed) * len(said) / len(right)
    return scores


def _word_f1(answer: str, right: str) -> float:
    ours, theirs = Counter(answer_words(answer)), Counter(answer_words(right))
    return 2 * (ours & theirs).total() / (ours.total() + theirs.total() or 1)
