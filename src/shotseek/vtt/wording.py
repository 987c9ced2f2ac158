"""Turn what a model wrote into one plain sentence, as a person would caption a clip."""

import re

from shotseek.english import ABBREVIATIONS, plain_reply, unnumbered

_MAX_WORDS = 40
_SHORTEST_LIST = 6  # words in one turn of a list that loops: "a man and a man" is no loop

_MEDIUM = r"(?:(?:video )?(?:image|picture|photo|photograph|frame|still|scene|clip|footage)|video)"
# In "a picture of a dog hangs on the wall", the picture is a thing in the scene, and no preamble.
_HAS_OWN_VERB = (
    r"(?: (?!(?:that|which|who|while|where|as)\b)[\w',-]+)+? "
    r"(?:hangs|leans|lies|rests|sits|stands|appears|is (?:on|hanging|hung|framed|pinned|displayed))\b"
)
_OPENINGS = [
    r"(?:sure|certainly|of course|okay)[,!.]",
    r"here(?:'s| is) [^:]{0,60}:",
    r"(?:caption|description|answer|sentence|summary|assistant):",
    rf"(?:in|from) (?:this|the) {_MEDIUM}(?=,| (?:we|i|you|there|a|an|the)\b),?",
    rf"(?:this|the) {_MEDIUM} (?:shows|depicts|features|displays|captures|contains|presents|is of)",
    r"(?:we|i|you) (?:can )?see",
    r"there (?:is|are)(?= )",
    r"(?:this|it) is(?= (?:an?|the) )",
    rf"an? (?:blurry |blurred |close[- ]up )?(?:{_MEDIUM}|screenshot|screen shot) "
    rf"(?:of(?!{_HAS_OWN_VERB})|shows|showing)",
    r"araf+e[ds]?",  # a word that BLIP learned from its web captions
]
_OPENING = re.compile(rf"^(?:(?:{'|'.join(_OPENINGS)})(?!\w)\W*)+", re.IGNORECASE)
_ASIDE = re.compile(rf",? in (?:this|the) (?:{_MEDIUM})\W*$", re.IGNORECASE)
_APOLOGY = re.compile(r"(?:sorry\b|as an ai\b|i(?:'m| am) (?:sorry|unable|not able)|i can(?:'t|not))", re.I)
_NOT_ABBREVIATED = "".join(rf"(?<!\b(?i:{word}))" for word in ABBREVIATIONS)
_END = re.compile(rf"(?<!\b[A-Z]){_NOT_ABBREVIATED}[.!?]+[\"”]?(?:\s|$)|[。\n]")
_DANGLING = re.compile(r"(?:\W+(?:a|an|the|and|or|of|with|that|which|is|are|while|his|their))+\W*$")
_WHOLE_CLAUSE = re.compile(
    r"\b(?:how|what|where|who(?! (?:is|are)\b))(?: (?!(?:and|that|which)\b)\w+){1,5} (?:is|are)$"
)
_STUTTER = re.compile(r"(\D+?)\1{4,}")


def plain_sentence(reply: str) -> str:
    """The first sentence, with no preamble and no loop. Empty if the reply describes nothing."""
    text = unnumbered(plain_reply(reply).replace("*", "")).strip(' \n"“')
    if _APOLOGY.match(text):
        return ""
    text = _END.split(_OPENING.sub("", text), maxsplit=1)[0]
    words = _before_loop(_STUTTER.sub(r"\1", text[:1000]).split()[:_MAX_WORDS])
    text = _without_loose_end(_ASIDE.sub("", " ".join(words))).strip(" .,;:-")
    if text.count('"') % 2:
        text = text.replace('"', "")
    return f"{text[0].upper()}{text[1:]}." if any(map(str.isalnum, text)) else ""


def _without_loose_end(text: str) -> str:
    """Drop the small words that a cut leaves, but not the verb of "how big the cake is"."""
    return text if _WHOLE_CLAUSE.search(text) else _DANGLING.sub("", text)


def _before_loop(words: list[str]) -> list[str]:
    """Stop where a phrase is said again at once: what follows a loop is seldom sound."""
    keys = [word.casefold().strip(",;") for word in words]
    for end in range(1, len(keys)):
        for length in range(1, end + 1):
            again = keys[end - length : end] * (2 if length == 1 else 1)  # "very, very" is no loop
            ends_list = length >= _SHORTEST_LIST and [*keys[end:], "and"] == again  # no "and" comes last
            if ends_list or keys[end : end + len(again)] == again:
                return words[:end]
    return words
