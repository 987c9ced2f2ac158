import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of outside data beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        if os.environ.get("CI") == "true":
            pytest.fail(f"{folder} is missing")
        pytest.skip("needs the outside data in ../shared")
    return folder


@pytest.fixture(scope="session")
def tiny_models(tmp_path_factory):
    """A folder of tiny checkpoints, with the cache that their conversions go to."""
    from tests.checkpoints import tiny_encoder

    folder = tmp_path_factory.mktemp("tiny")
    return folder, tiny_encoder(folder / "small"), tiny_encoder(folder / "other", seed=1)


@pytest.fixture
def tiny(tiny_models, monkeypatch):
    """The spec of a tiny encoder. It knows no words, but a picture is nearest to itself."""
    monkeypatch.setenv("SHOTSEEK_CACHE", str(tiny_models[0] / "cache"))
    return tiny_models[1]


@pytest.fixture
def other_tiny(tiny, tiny_models):
    return tiny_models[2]


@pytest.fixture
def library(tiny, tmp_path):
    from shotseek import Library

    return Library(tmp_path / "library", encoders=[tiny], device="cpu")
