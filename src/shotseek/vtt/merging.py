"""Have a language model make one sentence of several (Ueki and others, TREC 2024, section 2.2).

Each task comes with worked examples, without which a small model does not keep to it.
"""

from collections.abc import Sequence

from shotseek.models.endpoint import Chat
from shotseek.models.language import LanguageModel

_SENTENCE_TOKENS = 24
_GRAPH_TOKENS = 32

_EXAMPLE_GRAPHS = {
    "A woman is cutting an onion.": "(woman, cutting, onion)",
    "A woman with a knife in a kitchen.": "(woman, with, knife) (woman, in, kitchen)",
    "Two dogs are running on a beach.": "(two dogs, running on, beach)",
    "A brown dog with a ball.": "(dog, is, brown) (dog, with, ball)",
}
_KITCHEN, _BEACH = list(_EXAMPLE_GRAPHS)[:2], list(_EXAMPLE_GRAPHS)[2:]
_EXAMPLE_MERGES = [
    (_KITCHEN, "A woman is cutting an onion in a kitchen."),
    (_BEACH, "Two dogs are running on a beach with a ball."),
]

_TO_GRAPH = "Write the caption as (entity, relation, entity) triples on one line."
_MERGE = "Merge these captions of one video, best first, into one short sentence. Add nothing."
_MERGE_GRAPHS = (
    "These captions of one video, best first, each come with an entity graph. "
    "Match the entities, and merge the graphs into one short sentence. Add nothing."
)


def merge(model: LanguageModel, shots: Sequence[Sequence[str]]) -> list[str]:
    """One reply for each shot's captions."""
    examples = [("\n".join(captions), merged) for captions, merged in _EXAMPLE_MERGES]
    chats = [_chat(_MERGE, examples, "\n".join(captions)) for captions in shots]
    return model.reply(chats, max_tokens=_SENTENCE_TOKENS)


def merge_graphs(model: LanguageModel, shots: Sequence[Sequence[str]]) -> list[str]:
    """As `merge`, after the model has drawn each caption's entity graph."""
    distinct = list(dict.fromkeys(caption for captions in shots for caption in captions))
    chats = [_chat(_TO_GRAPH, list(_EXAMPLE_GRAPHS.items())[1:3], caption) for caption in distinct]
    graphs = dict(zip(distinct, model.reply(chats, max_tokens=_GRAPH_TOKENS), strict=True)) | _EXAMPLE_GRAPHS

    def with_graphs(captions: Sequence[str]) -> str:
        return "\n".join(f"{caption} {' '.join(graphs[caption].split())}" for caption in captions)

    examples = [(with_graphs(captions), merged) for captions, merged in _EXAMPLE_MERGES]
    chats = [_chat(_MERGE_GRAPHS, examples, with_graphs(captions)) for captions in shots]
    return model.reply(chats, max_tokens=_SENTENCE_TOKENS)


def _chat(task: str, examples: Sequence[tuple[str, str]], request: str) -> Chat:
    chat = [{"role": "system", "content": task}]
    for asked, answered in examples:
        chat += [{"role": "user", "content": asked}, {"role": "assistant", "content": answered}]
    return [*chat, {"role": "user", "content": request}]
