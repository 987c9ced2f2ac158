"""Tiny checkpoints of the real architectures, with random weights, made without any download."""

import io
import json
import string
from functools import partial
from pathlib import Path

import sentencepiece
import tokenizers
import torch
import transformers as hf
from safetensors.torch import save_model

DIMENSIONS = 32
LABELS = ("person", "dog", "car", "couch")

_LETTERS = string.ascii_lowercase + string.digits + string.punctuation
_LAYERS = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
_VISION = {**_LAYERS, "image_size": 64, "patch_size": 16}
_SQUARE = {"height": 64, "width": 64}


def tiny_encoder(folder: Path, family: str = "clip", seed: int = 0) -> str:
    """Write an encoder of one of `ENCODERS` to `folder`, and return its spec."""
    folder.mkdir(parents=True, exist_ok=True)
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        return ENCODERS[family](folder)


def tiny_detector(folder: Path, family: str = "detr", seed: int = 0) -> str:
    """Write a detector of `LABELS`, of one of `DETECTORS`, to `folder`, and return its spec."""
    folder.mkdir(parents=True, exist_ok=True)
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        return DETECTORS[family](folder)


def _save(folder, model, *companions):
    for part in (_enliven(model), *companions):
        part.save_pretrained(folder)
    return f"hf:{folder}"


def _enliven(model):
    """A library's own start is so near zero that all inputs give one vector, which would hide mistakes."""
    with torch.no_grad():
        for name, weights in model.named_parameters():
            if weights.ndim > 1:
                weights.normal_(0, weights[0].numel() ** -0.5)
            elif weights.ndim:
                weights.normal_(0 if name.endswith("bias") else 1, 0.05)
    return model


def _numbered(tokens):
    return {token: number for number, token in enumerate(tokens)}


def _text_config(tokenizer, positions):
    ids = {f"{name}_token_id": getattr(tokenizer, f"{name}_token_id") for name in ("bos", "eos", "pad")}
    return {**_LAYERS, **ids, "vocab_size": len(tokenizer), "max_position_embeddings": positions}


def _clip_tokenizer():
    letters = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    words = [*letters, *(f"{letter}</w>" for letter in letters), "<|startoftext|>", "<|endoftext|>"]
    return hf.CLIPTokenizer(vocab=_numbered(words), merges=[], model_max_length=77)


def _bert_tokenizer():
    special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    return hf.BertTokenizer(vocab=_numbered([*special, *_LETTERS, *(f"##{letter}" for letter in _LETTERS)]))


def _roberta_tokenizer():
    pieces = ["<s>", "<pad>", "</s>", "<unk>", "▁", *_LETTERS, *string.ascii_uppercase, "<mask>"]
    return hf.XLMRobertaTokenizer(vocab=[(piece, -1.0) for piece in pieces])


def _gemma_tokenizer():
    special = ["<pad>", "<eos>", "<bos>", "<unk>", "<mask>"]
    vocab = _numbered([*special, "▁", *_LETTERS, *string.ascii_uppercase, "▁a", "▁d"])
    merges = [("▁", "a"), ("▁", "d")]
    return hf.GemmaTokenizer(vocab, merges, add_bos_token=False, add_eos_token=True, padding_side="right")


def _sentencepiece_tokenizer(folder):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(
            ["a dog and a red car", "the quick brown fox jumps over a lazy dog", _LETTERS]
        ),
        model_writer=model,
        vocab_size=100,
        hard_vocab_limit=False,
        minloglevel=2,
        pad_id=0,
        eos_id=1,
        unk_id=2,
        bos_id=-1,
    )
    (folder / "spiece.model").write_bytes(model.getvalue())
    return hf.SiglipTokenizer(str(folder / "spiece.model"), model_input_names=["input_ids"])


def _clip(folder, kind="CLIPModel", make_tokenizer=_clip_tokenizer, positions=77, activation="gelu"):
    tokenizer, model = make_tokenizer(), getattr(hf, kind)
    config = model.config_class(
        text_config={**_text_config(tokenizer, positions), "hidden_act": activation},
        vision_config={**_VISION, "hidden_act": activation},
        projection_dim=DIMENSIONS,
    )
    processor = hf.CLIPImageProcessor(size={"shortest_edge": 64}, crop_size=_SQUARE)
    return _save(folder, model(config), tokenizer, processor)


def _siglip(folder, *, second=False):
    tokenizer = _gemma_tokenizer() if second else _sentencepiece_tokenizer(folder)
    config = hf.SiglipConfig(text_config=_text_config(tokenizer, 64), vision_config=_VISION)
    processor = hf.SiglipImageProcessor(size=_SQUARE, resample=2 if second else 3)
    return _save(folder, hf.SiglipModel(config), tokenizer, processor)


def _align(folder):
    tokenizer = _bert_tokenizer()
    blocks = {
        "kernel_sizes": [3, 3],
        "in_channels": [32, 16],
        "out_channels": [16, DIMENSIONS],
        "strides": [1, 2],
        "num_block_repeats": [1, 1],
        "expand_ratios": [1, 2],
    }
    vision = {**blocks, "image_size": 64, "width_coefficient": 1.0, "depth_coefficient": 1.0}
    config = hf.AlignConfig(
        text_config=_text_config(tokenizer, 512), vision_config=vision, projection_dim=DIMENSIONS
    )
    # As published: stretch, cut out the middle, and scale to between -1 and 1.
    processor = hf.EfficientNetImageProcessor(
        size={"height": 77, "width": 77},
        do_center_crop=True,
        crop_size=_SQUARE,
        resample=2,
        rescale_factor=1 / 127.5,
        rescale_offset=True,
        do_normalize=False,
        include_top=False,
    )
    return _save(folder, hf.AlignModel(config), tokenizer, processor)


def _blip(folder):
    tokenizer = _bert_tokenizer()
    config = hf.BlipConfig(
        text_config=_text_config(tokenizer, 512), vision_config=_VISION, image_text_hidden_size=DIMENSIONS
    )
    return _save(folder, hf.BlipForImageTextRetrieval(config), tokenizer, hf.BlipImageProcessor(size=_SQUARE))


def _blip2(folder):
    tokenizer = _bert_tokenizer()
    config = hf.Blip2Config(
        qformer_config={**_text_config(tokenizer, 512), "use_qformer_text_input": True},
        vision_config=_VISION,
        num_query_tokens=4,
        image_text_hidden_size=DIMENSIONS,
    )
    return _save(
        folder, hf.Blip2ForImageTextRetrieval(config), tokenizer, hf.BlipImageProcessor(size=_SQUARE)
    )


def _dinov2(folder):
    config = hf.Dinov2Config(
        hidden_size=DIMENSIONS, num_hidden_layers=2, num_attention_heads=2, image_size=96, patch_size=16
    )
    processor = hf.BitImageProcessor(size={"shortest_edge": 73}, crop_size=_SQUARE)
    return _save(folder, hf.Dinov2Model(config), processor)


def _open_clip(folder, vision=None, text=None, recipe=None, **options):
    import open_clip

    config = {
        "embed_dim": DIMENSIONS,
        "vision_cfg": vision or {"image_size": 64, "patch_size": 16, "layers": 2, "width": 64},
        "text_cfg": {"context_length": 77, "width": 32, "heads": 2, "layers": 2, **(text or {})},
        **options,
    }
    described = {"model_cfg": config, "preprocess_cfg": recipe or {}}
    (folder / "open_clip_config.json").write_text(json.dumps(described))
    model = open_clip.create_model(f"local-dir:{folder}", load_weights=False)
    save_model(_enliven(model), folder / "open_clip_model.safetensors")
    return f"open_clip:{folder}"


def _timm_tower(name, pool):
    smaller = {"img_size": 64, "embed_dim": 32, "depth": 2, "num_heads": 2}
    return {"image_size": 64, "timm_model_name": name, "timm_pool": pool, "timm_model_kwargs": smaller}


def _open_clip_siglip(folder):
    tokenizer = _gemma_tokenizer()
    tokenizer.save_pretrained(folder)
    vision = _timm_tower("vit_base_patch16_siglip_224", "map")
    text = {
        "context_length": 64,
        "vocab_size": len(tokenizer),
        "hf_tokenizer_name": "in this folder",
        "tokenizer_kwargs": {"clean": "canonicalize"},
        "no_causal_mask": True,
        "proj_bias": True,
        "pool_type": "last",
    }
    recipe = {"mean": [0.5] * 3, "std": [0.5] * 3, "resize_mode": "squash"}
    return _open_clip(folder, vision, text, recipe, custom_text=True, init_logit_bias=-10)


def _detector(folder, kind, processor, **options):
    model = getattr(hf, kind)
    detector = _enliven(model(model.config_class(id2label=dict(enumerate(LABELS)), **options)))
    with torch.no_grad():  # surer of itself, so that it reports something
        for name, weights in detector.named_parameters():
            if name.startswith("class_labels_classifier") and weights.ndim > 1:
                weights *= 3
            elif name.startswith("class_labels_classifier") and len(weights) == len(LABELS) + 1:
                weights[-1] = -100  # "no object"
    for part in (detector, processor):
        part.save_pretrained(folder)
    return f"hf:{folder}"


def _detr(folder, kind="DetrForObjectDetection", processor="DetrImageProcessor"):
    backbone = hf.ResNetConfig(
        embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1], layer_type="basic", out_indices=[2]
    )
    stack = {"layers": 1, "attention_heads": 2, "ffn_dim": 32}
    sizes = {f"{side}_{name}": size for side in ("encoder", "decoder") for name, size in stack.items()}
    pictures = getattr(hf, processor)(size={"shortest_edge": 64, "longest_edge": 128})
    return _detector(folder, kind, pictures, backbone_config=backbone, d_model=32, num_queries=8, **sizes)


def _yolos(folder):
    processor = hf.YolosImageProcessor(size={"shortest_edge": 64, "longest_edge": 128})
    options = {**_VISION, "image_size": [64, 128], "num_detection_tokens": 8}
    return _detector(folder, "YolosForObjectDetection", processor, **options)


ENCODERS = {
    "clip": _clip,
    "long_clip": partial(_clip, positions=248),
    "metaclip": partial(_clip, activation="quick_gelu"),
    "metaclip_2": partial(_clip, kind="MetaClip2Model", make_tokenizer=_roberta_tokenizer),
    "siglip": _siglip,
    "siglip2": partial(_siglip, second=True),
    "align": _align,
    "blip": _blip,
    "blip2": _blip2,
    "dinov2": _dinov2,
    "open_clip": _open_clip,
    "open_clip_quickgelu": partial(_open_clip, quick_gelu=True),
    "open_clip_eva02": partial(
        _open_clip, vision=_timm_tower("eva02_base_patch16_clip_224", "token"), custom_text=True
    ),
    "open_clip_pe": partial(
        _open_clip, vision=_timm_tower("vit_pe_core_base_patch16_224", "map"), custom_text=True
    ),
    "open_clip_siglip": _open_clip_siglip,
}

DETECTORS = {
    "detr": _detr,
    "conditional_detr": partial(
        _detr, kind="ConditionalDetrForObjectDetection", processor="ConditionalDetrImageProcessor"
    ),
    "yolos": _yolos,
}
