"""The text embedder role: sentences as unit vectors, from a sentence-transformers checkpoint."""

import json
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from shotseek.errors import ModelError
from shotseek.models.model import Model
from shotseek.models.parts import Card, Parts
from shotseek.models.tokens import Tokens, open_tokenizer, tokenize, with_length
from shotseek.records import Floats, View, unit

_TOKENS = 64  # a caption or a spoken sentence; the index of words still has all of a longer one
_POOLING_FILE = "1_Pooling/config.json"


class TextEmbedder(Model):
    role = "text embedder"

    def embed_texts(self, texts: Sequence[str]) -> Floats:
        network = self.network("text")
        places = {text: place for place, text in enumerate(dict.fromkeys(texts))}
        (vectors,) = network(*self._tokenize(list(places)).inputs)
        return unit(vectors)[[places[text] for text in texts]]

    @cached_property
    def _tokenize(self) -> Callable[[Sequence[str]], Tokens]:
        return open_tokenizer(self.cache)

    def _load_parts(self) -> Parts:
        self.require("hf")
        import transformers

        from shotseek.models.graphs import output_width, token_graph
        from shotseek.models.huggingface import fetch, load_weights

        checkpoint = self.checkpoint
        pooling = json.loads(checkpoint.file(_POOLING_FILE).read_bytes())
        by_mean = pooling.get("pooling_mode_mean_tokens") or pooling.get("pooling_mode") == "mean"
        if not (by_mean or pooling.get("pooling_mode_cls_token") or pooling.get("pooling_mode") == "cls"):
            raise ModelError(f"{checkpoint.spec} pools its tokens neither by their mean nor by the first.")
        model = load_weights(transformers.AutoModel, checkpoint)

        def read(ids: Any, mask: Any) -> Any:
            states = model(input_ids=ids, attention_mask=mask).last_hidden_state
            return (states * mask[..., None]).sum(1) if by_mean else states[:, 0]

        full = fetch(transformers.AutoTokenizer, checkpoint)
        tokenizer = with_length(full.backend_tokenizer, _TOKENS, full.pad_token_id)
        graph = token_graph(model, read, tokenize(tokenizer, ["an example"]).inputs)
        return Parts(
            Card(View(0, 0), output_width(graph), reads_text=True), {"text": graph}, tokenizer.to_str()
        )
