import pytest

from tests.videos import edit, write_video


@pytest.fixture(scope="session")
def pictures():
    """Eight seconds, with cuts at 2.0 and 3.2."""
    return edit(50, 30, 120)


@pytest.fixture(scope="session")
def clip(tmp_path_factory, pictures):
    """With B-frames, and key frames that give no hint of the cuts."""
    path = tmp_path_factory.mktemp("clip") / "clip.mp4"
    options = {"x264-params": "scenecut=0:keyint=23:b-adapt=0"}
    return write_video(path, pictures, options=options, container_options={"movflags": "faststart"})
