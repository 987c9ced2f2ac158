"""Turn what a model wrote into one plain sentence, as a person would caption a clip."""

import re

_MAX_WORDS = 40
_LONGEST_LOOP = 12  # words

_MEDIUM = r"(?:(?:video )?(?:image|picture|photo|photograph|frame|still|scene|clip|footage)|video)"
_OPENINGS = [
    r"(?:sure|certainly|of course|okay)[,!.]",
    r"here(?:'s| is) [^:]{0,60}:",
    r"(?:caption|description|answer|sentence|summary|assistant):",
    rf"(?:in|from) (?:this|the) {_MEDIUM}(?=,| (?:we|i|you|there|a|an|the)\b),?",
    rf"(?:this|the) {_MEDIUM} (?:shows|depicts|features|displays|captures|contains|presents|is of)",
    r"(?:we|i|you) (?:can )?see",
    r"there (?:is|are)(?= )",
    r"(?:this|it) is(?= (?:an?|the) )",
    rf"an? (?:blurry |blurred |close[- ]up )?(?:{_MEDIUM}|screenshot|screen shot) (?:of|shows|showing)",
    r"araf+e[ds]?",  # a word that BLIP learned from its web captions
]
_OPENING = re.compile(rf"^(?:(?:{'|'.join(_OPENINGS)})(?!\w)\W*)+", re.IGNORECASE)
_ASIDE = re.compile(rf",? in (?:this|the) (?:{_MEDIUM})\W*$", re.IGNORECASE)
_REFUSAL = re.compile(r"(?:sorry\b|as an ai\b|i(?:'m| am) (?:sorry|unable|not able)|i can(?:'t|not))", re.I)
_THOUGHTS = re.compile(r"<think>.*?(?:</think>|$)", re.DOTALL)
_MARKUP = re.compile(r"[*`#]|^\s*(?:[-•]|\d+[.)])\s", re.MULTILINE)
_END = re.compile(r"(?<!\b[A-Z])(?<!\b[MD]r)(?<!\bMrs)(?<!\bSt)[.!?]+[\"”]?(?:\s|$)|[。\n]")
_DANGLING = re.compile(r"(?:\W+(?:a|an|the|and|or|of|with|that|which|is|are|while|his|their))+\W*$")
_STUTTER = re.compile(r"(\D+?)\1{4,}")


def plain_sentence(reply: str) -> str:
    """The first sentence, with no preamble and no loop. Empty if the reply describes nothing."""
    text = _MARKUP.sub("", _THOUGHTS.sub("", reply)).replace("\u2019", "'").strip(' \n"“')
    if _REFUSAL.match(text):
        return ""
    text = _END.split(_OPENING.sub("", text), maxsplit=1)[0]
    words = _before_loop(_STUTTER.sub(r"\1", text[:1000]).split()[:_MAX_WORDS])
    text = _DANGLING.sub("", _ASIDE.sub("", " ".join(words))).strip(" ,;:-")
    if text.count('"') % 2:
        text = text.replace('"', "")
    return f"{text[0].upper()}{text[1:]}." if any(map(str.isalnum, text)) else ""


def _before_loop(words: list[str]) -> list[str]:
    """Stop where a phrase is said again at once: what follows a loop is seldom sound."""
    keys = [word.casefold().strip(",;") for word in words]
    for end in range(1, len(keys)):
        for length in range(1, min(end, _LONGEST_LOOP) + 1):
            again = keys[end - length : end] * (2 if length == 1 else 1)  # "very, very" is no loop
            if keys[end : end + len(again)] == again:
                return words[:end]
    return words
