"""What loading a model does besides loading it, watched in a fresh process with an empty home."""

import json
import os
import subprocess
import sys

import pytest
from huggingface_hub.constants import HF_HUB_CACHE

from shotseek.models.checkpoint import resolve
from tests.checkpoints import tiny_encoder

# The hook refuses what it records, so that a failing test sends nothing either.
WATCH = """
import json, sys

attempts = []

def refuse(event, details):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto", "urllib.Request"):
        attempts.append(f"{event} {details}")
        raise OSError("no network")

sys.addaudithook(refuse)

from shotseek.config import Settings
from shotseek.models.checkpoint import resolve
from shotseek.models.encoder import Encoder
from shotseek.models.quantise import drawing

encoder = Encoder(resolve(sys.argv[1]), Settings(device="cpu"))
encoder.embed_texts(["a dog"])
encoder.embed_images([drawing(0, 64, 64)])
resolve(sys.argv[2])
print(json.dumps({"attempts": attempts, "modules": list(sys.modules)}))
"""


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


@pytest.fixture(scope="module")
def starts(home, tmp_path_factory):
    """What the first start, which converts the model, and the second did."""
    folder = tmp_path_factory.mktemp("privacy")
    specs = tiny_encoder(folder / "model", "siglip2"), resolve("hf:facebook/dinov2-small").spec
    # OpenVINO reports nothing where CI is set, and the opt-outs must be the package's own.
    environment = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}
    environment |= {"HOME": str(home), "HF_HUB_CACHE": HF_HUB_CACHE, "SHOTSEEK_CACHE": str(folder / "cache")}

    def start():
        done = subprocess.run(
            [sys.executable, "-c", WATCH, *specs], env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout) | {"stderr": done.stderr}

    return start(), start()


def test_no_connection_is_opened_and_no_usage_file_written(starts, home):
    assert [start["attempts"] for start in starts] == [[], []]
    assert not (home / "intel").exists()


def test_loading_prints_nothing(starts):
    assert [start["stderr"] for start in starts] == ["", ""]


def test_a_cached_model_starts_without_torch_or_transformers(starts):
    first, second = ({"torch", "transformers"} & set(start["modules"]) for start in starts)
    assert (first, second) == ({"torch", "transformers"}, set())
