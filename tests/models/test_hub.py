"""Models in a hub cache of their own, with a mock in place of the hub's HTTP client."""

import json
import shutil
import subprocess
import sys

import httpx2
import huggingface_hub
import numpy as np
import open_clip
import pytest
import torch
import transformers as hf
from huggingface_hub.utils._http import default_client_factory
from safetensors.torch import load_file, save_model

from shotseek.caching import file_digest
from shotseek.config import Settings
from shotseek.errors import ModelError
from shotseek.models import speech_runtime
from shotseek.models.checkpoint import Checkpoint, _answered, resolve
from shotseek.models.encoder import Encoder
from shotseek.models.huggingface import fetch
from shotseek.models.image_generator import ImageGenerator
from shotseek.models.tokens import CLIP_TOKENIZER
from tests.checkpoints import _bert_tokenizer, tiny_encoder
from tests.query_expansion.test_images import tiny_pipeline

COMMIT = "c" * 40
SETTINGS = Settings(device="cpu", precision="float32")
TEXTS = ["A dog", "two red cars"]


class Hub:
    """It starts out of reach. When it is up, it has no file that is not cached."""

    def __init__(self, cache):
        self.cache, self.paths, self.error = cache, [], None

    def answer(self, request):
        self.paths.append(request.url.path)
        if not self.error:
            raise httpx2.ConnectError("no network")
        name, _, file = request.url.path[1:].partition("/resolve/")
        if file and (self.folder(name) / file.partition("/")[2]).exists():
            return httpx2.Response(200, headers={"ETag": "e", "Content-Length": "1", "X-Repo-Commit": COMMIT})
        return httpx2.Response(404, headers={"X-Error-Code": self.error, "X-Repo-Commit": COMMIT})

    def come_up(self, error="EntryNotFound"):
        self.error = error
        _answered.cache_clear()

    def folder(self, name):
        """Where the files of a cached model go."""
        root = self.cache / f"models--{name.replace('/', '--')}"
        for folder in "refs", f"snapshots/{COMMIT}":
            (root / folder).mkdir(parents=True, exist_ok=True)
        (root / "refs/main").write_text(COMMIT)
        return root / "snapshots" / COMMIT


@pytest.fixture(autouse=True)
def hub(tmp_path, monkeypatch):
    mock = Hub(tmp_path / "hub")
    monkeypatch.setenv("SHOTSEEK_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(mock.cache))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr("builtins.input", lambda *_: "y")  # to an offer to run remote code
    huggingface_hub.set_client_factory(lambda: httpx2.Client(transport=httpx2.MockTransport(mock.answer)))
    _answered.cache_clear()
    yield mock
    huggingface_hub.set_client_factory(default_client_factory)
    _answered.cache_clear()


def edit(file, **changes):
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def embed(spec, pinned=None):
    return Encoder(resolve(spec, pinned), SETTINGS).embed_texts(TEXTS)


def stock(folder):
    """What open_clip itself makes of the texts."""
    model = open_clip.create_model(f"local-dir:{folder}").eval()
    with torch.no_grad():
        return model.encode_text(open_clip.get_tokenizer(f"local-dir:{folder}")(TEXTS), True).numpy()


@pytest.fixture
def publish(hub, monkeypatch):
    """Make the folder `org/tiny` known to open_clip as Tiny/tag."""

    def published(changes=None, **tag):
        config = open_clip.get_model_config(f"local-dir:{hub.folder('org/tiny')}") | (changes or {})
        monkeypatch.setitem(open_clip.factory._MODEL_CONFIGS, "Tiny", config)
        monkeypatch.setitem(open_clip.pretrained._PRETRAINED, "Tiny", {"tag": {"hf_hub": "org/tiny/", **tag}})
        return "open_clip:Tiny/tag"

    return published


@pytest.fixture
def bert_clip(hub):
    """The folder of an open_clip model whose text tower and tokenizer are those of `org/bert`."""
    folder, bert, tokenizer = hub.folder("org/tiny"), hub.folder("org/bert"), _bert_tokenizer()
    layers = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    hf.BertConfig(vocab_size=len(tokenizer), **layers).save_pretrained(bert)
    for place in folder, bert:
        tokenizer.save_pretrained(place)
    config = {
        "embed_dim": 32,
        "vision_cfg": {"image_size": 64, "patch_size": 16, "layers": 1, "width": 64},
        "text_cfg": {"hf_model_name": "org/bert", "hf_tokenizer_name": "org/bert"},
    }
    (folder / "open_clip_config.json").write_text(json.dumps({"model_cfg": config}))
    text = {"hf_model_name": str(bert), "hf_model_pretrained": False}
    save_model(
        open_clip.CustomTextCLIP(32, config["vision_cfg"], text), folder / "open_clip_model.safetensors"
    )
    return folder


def test_cached_open_clip_weights_load_as_their_tag_says_with_no_request(hub, publish):
    tiny_encoder(folder := hub.folder("org/tiny"), "open_clip_quickgelu")
    spec = publish({"quick_gelu": False}, quick_gelu=True, resize_mode="squash")
    assert resolve(spec).revision == file_digest(folder / "open_clip_model.safetensors")
    assert embed(spec) == pytest.approx(stock(folder), abs=1e-5)
    assert Encoder(resolve(spec), SETTINGS).card.view.fit == "stretch"
    assert hub.paths == []


def test_of_two_cached_files_the_pinned_one_is_loaded(hub, publish, tmp_path):
    tiny_encoder(folder := hub.folder("org/tiny"), "open_clip")
    tiny_encoder(older := tmp_path / "older", "open_clip", seed=1)
    torch.save(
        load_file(older / "open_clip_model.safetensors"), file := folder / "open_clip_pytorch_model.bin"
    )
    assert embed(publish(), file_digest(file)) == pytest.approx(stock(older), abs=1e-5)
    hub.come_up()
    with pytest.raises(ModelError, match="its files have changed"):
        embed(publish(), "another")


def test_an_open_clip_tower_and_tokenizer_from_the_hub_need_no_network(hub, publish, bert_clip):
    offline = embed(spec := publish())
    assert len(hub.paths) == 1
    hub.come_up()
    assert offline == pytest.approx(stock(bert_clip), abs=1e-5)
    embed(spec)
    hub.paths.clear()
    assert np.array_equal(embed(spec), offline)
    assert hub.paths == []


def test_a_search_with_clips_tokenizer_needs_no_torch_even_in_an_older_cache(tmp_path):
    spec = tiny_encoder(tmp_path / "clip", "open_clip")
    encoder = Encoder(resolve(spec), Settings(device="cpu"))
    encoder.network("text")
    (encoder.cache / CLIP_TOKENIZER).unlink()
    encoder.embed_texts(TEXTS)
    search = (
        "import sys; from shotseek.config import Settings; from shotseek.models import checkpoint, encoder; "
        f"encoder.Encoder(checkpoint.resolve({spec!r}), Settings(device='cpu')).embed_texts(['a dog']); "
        "sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", search], check=True)


def test_a_model_that_another_program_cached_loads_without_a_network(hub):
    local = tiny_encoder(hub.folder("org/clip"))
    assert np.array_equal(embed("hf:org/clip"), embed(local))
    assert len(hub.paths) == 1


def test_a_load_without_the_hub_does_not_vouch_for_the_cache(hub):
    tiny_encoder(hub.folder("org/clip"))
    fetch(hf.AutoTokenizer, checkpoint := resolve("hf:org/clip"))
    hub.come_up()
    fetch(hf.AutoTokenizer, checkpoint)
    assert any(path.endswith("special_tokens_map.json") for path in hub.paths)
    hub.paths.clear()
    fetch(hf.AutoTokenizer, checkpoint)
    assert hub.paths == []


@pytest.mark.parametrize("missing", ["*", "tokenizer*", "model.safetensors"])
def test_an_unfinished_download_is_named_at_once(hub, missing):
    tiny_encoder(folder := hub.folder("org/clip"))
    for file in folder.glob(missing):
        file.unlink()
    with pytest.raises(ModelError, match="org/clip: it is not all downloaded, and the hub cannot be reached"):
        embed("hf:org/clip")
    assert len(hub.paths) == 1


@pytest.mark.parametrize(
    ("error", "cause"), [("RepoNotFound", "Check the name"), ("EntryNotFound", "no config")]
)
def test_what_the_hub_lacks_is_named(hub, error, cause):
    hub.come_up(error)
    with pytest.raises(ModelError, match=f"hf:org/typo.*{cause}"):
        resolve("hf:org/typo")


def test_a_folder_that_is_not_there_is_named():
    with pytest.raises(ModelError, match=r"hf:\./models/typo: it is no folder"):
        resolve("hf:./models/typo")


def test_the_hub_is_not_asked_about_a_backbone_from_timm(hub, tmp_path):
    tuned = {"model_type": "detr", "backbone": "resnet50", "backbone_kwargs": {"out_indices": [1, 2, 3, 4]}}
    (tmp_path / "config.json").write_text(json.dumps(tuned))
    backbone = fetch(hf.AutoConfig, resolve(f"hf:{tmp_path}")).backbone_config
    assert (backbone.model_type, backbone.backbone, hub.paths) == ("timm_backbone", "resnet50", [])


def test_a_cached_tokenizer_is_the_one_that_its_name_gives(hub):
    name = "Salesforce/blip2-opt-2.7b"
    tiny_encoder(hub.folder(name), "blip2")
    hub.come_up()
    first, cached = (fetch(hf.AutoTokenizer, resolve(f"hf:{name}")) for _ in range(2))
    assert type(first) is type(cached) is not type(hf.AutoTokenizer.from_pretrained(hub.folder(name)))


def test_whisper_is_converted_from_the_cache_alone(hub, tmp_path):
    folder, tokenizer = hub.folder("org/whisper"), _bert_tokenizer()
    sizes = {f"{side}_{size}": 1 for side in ("encoder", "decoder") for size in ("layers", "attention_heads")}
    ids = {f"{name}_token_id": 0 for name in ("pad", "bos", "eos", "decoder_start")}
    config = hf.WhisperConfig(vocab_size=len(tokenizer), d_model=8, **sizes, **ids)
    for part in hf.WhisperForConditionalGeneration(config), tokenizer:
        part.save_pretrained(folder)
    shutil.rmtree(folder.parents[1] / "refs")
    converted = speech_runtime.converted(Checkpoint("hf:org/whisper", COMMIT), tmp_path / "whisper")
    assert (converted / "model.bin").exists()
    assert len(hub.paths) == 1


def test_a_cached_pipeline_loads_without_a_network_or_a_warning(hub, recwarn):
    tiny_pipeline(hub.folder("org/sd-turbo"))
    recwarn.clear()
    assert ImageGenerator("hf:org/sd-turbo", SETTINGS).draw("a dog", 0).shape == (32, 32, 3)
    assert len(hub.paths) == 1
    assert not [str(each.message) for each in recwarn if each.category is FutureWarning]


@pytest.mark.parametrize(
    ("file", "changes"),
    [
        ("config.json", {"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}),
        ("config.json", {"model_type": "blip_text_model", "auto_map": {"AutoModel": "own.Model"}}),
        ("config.json", {"attn_implementation": "kernels-community/own"}),
        (
            "tokenizer_config.json",
            {"tokenizer_class": "Own", "auto_map": {"AutoTokenizer": ["own.Own", None]}},
        ),
    ],
)
def test_open_clip_runs_no_code_of_a_model(hub, bert_clip, tmp_path, file, changes):
    folder = hub.folder("org/bert") if file == "config.json" else bert_clip
    edit(folder / file, **changes)
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(ModelError, match="needs custom code"):
        embed(f"open_clip:{bert_clip}")
    assert (hub.paths, (tmp_path / "ran").exists()) == ([], False)


def test_transformers_fetches_no_kernel_that_a_model_names(hub, tmp_path):
    spec = tiny_encoder(tmp_path / "clip")
    edit(tmp_path / "clip/config.json", attn_implementation="kernels-community/own")
    with pytest.raises(ModelError, match="needs custom code"):
        embed(spec)
    assert hub.paths == []
