import numpy as np
import pytest
from PIL import Image

from shotseek.config import Settings
from shotseek.errors import FormatError, UsageError
from shotseek.models.checkpoint import resolve
from shotseek.models.encoder import Encoder
from tests.helpers import clip, unit
from tests.videos import scene

IDS = ["shot00002_3_0", "shot00001_10_5", "shot00001_1_0", "shot00002_3_75", "shot00001_2_0"]


@pytest.fixture
def query(tiny):
    return Encoder(resolve(tiny), Settings(device="cpu")).embed_texts(["a dog"])[0]


@pytest.fixture
def vectors(query):
    return np.random.default_rng(0).normal(0, 7, (len(IDS), len(query))).astype(np.float32)


def bigfile(folder, ids, vectors):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "shape.txt").write_text("{} {}\n".format(*vectors.shape))
    (folder / "id.txt").write_text(" ".join(ids))
    vectors.tofile(folder / "feature.bin")
    return folder


def cosines(library):
    return {
        hit.shot_id: next(iter(hit.raw.values()))
        for hit in type(library)(library.folder, pooling="best").search("a dog", k=99)
    }


@pytest.mark.parametrize("layout", ["bigfile", "two parts", "matrix", "files"])
def test_imported_vectors_score_their_cosines_under_their_ids(library, tmp_path, query, vectors, layout):
    if layout == "bigfile":
        library.import_(bigfile(tmp_path / "feature", IDS, vectors))
    elif layout == "two parts":
        library.import_(bigfile(tmp_path / "one", IDS[:4], vectors[:4]), name="feature")
        library.import_(bigfile(tmp_path / "two", IDS[4:], vectors[4:]), name="feature")
    elif layout == "matrix":
        np.save(tmp_path / "feature.npy", vectors.astype(np.float64))
        (tmp_path / "feature.txt").write_text("\ufeff" + "\r\n".join(IDS))
        library.import_(tmp_path / "feature.npy")
    else:
        (tmp_path / "feature").mkdir()
        for name, vector in zip(IDS, vectors, strict=True):
            np.save(tmp_path / "feature" / name, vector)
        library.import_(tmp_path / "feature")
    truth = unit(vectors) @ query
    expected = {
        "shot00002_3": truth[[0, 3]].max(),
        "shot00001_10": truth[1],
        "shot00001_1": truth[2],
        "shot00001_2": truth[4],
    }
    assert cosines(library) == pytest.approx(expected, abs=1e-3)
    hit = library.search("a dog")[0]
    assert (hit.path, hit.start, hit.time, list(hit.sources)) == (None, None, None, ["feature"])


def test_video2frames_is_read_and_never_run(library, tmp_path, vectors):
    folder = bigfile(tmp_path / "feature", ["f1", "f2", "f3"], vectors[:3])
    (folder / "video2frames.txt").write_text("{'video7': ['f1', u'f3'], \"video8\": ['f2']} or exit()")
    library.import_(folder)
    assert sorted(library.run({"1": "a dog"}, by="video").topics["1"].ids) == ["video7", "video8"]


def test_an_unusable_vector_is_named_and_left_out(library, tmp_path, vectors):
    vectors[1], vectors[2] = 0, np.nan
    report = library.import_(bigfile(tmp_path / "feature", IDS, vectors))
    assert [IDS[2] in report.skipped[0], IDS[1] in report.skipped[1]] == [True, True]
    assert set(cosines(library)) == {"shot00002_3", "shot00001_2"}


def test_what_does_not_fit_is_refused(library, tmp_path, vectors):
    with pytest.raises(FormatError, match="4 ids for 5 vectors"):
        library.import_(bigfile(tmp_path / "feature", IDS[:4], vectors))
    with pytest.raises(UsageError, match="have 3 dimensions"):
        library.import_(bigfile(tmp_path / "feature", IDS, vectors[:, :3].copy()))
    (tmp_path / "feature/feature.bin").write_bytes(b"cut")
    with pytest.raises(FormatError, match="copied whole"):
        library.import_(tmp_path / "feature")
    library.index(clip(tmp_path / "00001.mp4"))
    with pytest.raises(UsageError, match="other pictures"):
        library.import_(bigfile(tmp_path / "feature", IDS, vectors))


def test_footage_with_master_shots_joins_its_imported_vectors(library, tmp_path, vectors):
    library.import_(bigfile(tmp_path / "feature", ["shot00001_1", "shot00001_2"], vectors[:2]))
    (tmp_path / "00001.csv").write_text("0,24\n25,49\n")
    library.index(clip(tmp_path / "00001.mp4"), shots=tmp_path)
    hit = library.search(image=scene(1), weights={"small": 1, "feature": 0.1})[0]
    assert (hit.shot_id, hit.start, set(hit.raw)) == ("shot00001_2", 1, {"small", "feature"})


def test_keyframes_keep_their_ids(library, tmp_path):
    folder = tmp_path / "keyframes/00007"
    folder.mkdir(parents=True)
    for number in 1, 2, 10:
        Image.fromarray(scene(number)).save(folder / f"shot00007_{number}_RKF.png")
    (folder / "shot00007_3_RKF.png").write_text("not a picture")
    report = library.import_(folder.parent)
    assert (report.frames, len(report.skipped)) == (3, 1)
    hits = library.search(image=scene(10))
    assert (hits[0].shot_id, hits[0].raw["small"], len(hits)) == (
        "shot00007_10",
        pytest.approx(1, abs=1e-3),
        3,
    )
    assert next(library.shots()).thumbnail.read_bytes()[:2] == b"\xff\xd8"


def test_imported_shots_are_not_cut_anew(library, tmp_path, vectors):
    library.import_(
        bigfile(tmp_path / "feature", ["00001/shot00001_1_RKF.png", "shot00001_2.jpg"], vectors[:2])
    )
    assert set(cosines(library)) == {"shot00001_1", "shot00001_2"}
    with pytest.raises(UsageError, match="--shots DIR"):
        library.index(clip(tmp_path / "00001.mp4"))
    for odd, cause in ("shot00001_0", "count from 1"), ("00001", "several shots"):
        with pytest.raises(FormatError, match=cause):
            library.import_(bigfile(tmp_path / "feature", [odd], vectors[:1]))


def test_vectors_can_stand_in_for_a_file_that_failed(library, tmp_path, vectors):
    (tmp_path / "00001.mp4").write_text("damaged")
    library.index(tmp_path / "00001.mp4")
    assert (
        library.import_(bigfile(tmp_path / "feature", ["shot00001_1", "shot00001_2"], vectors[:2])).shots == 2
    )
    assert len(library.run({"1": "a dog"}, weights={"feature": 1}).topics["1"].ids) == 2


def test_later_keyframes_add_to_a_video_but_never_drop_its_shots(library, tmp_path):
    def import_shots(*numbers):
        folder = tmp_path / "".join(map(str, numbers))
        folder.mkdir()
        for number in numbers:
            Image.fromarray(scene(number)).save(folder / f"shot7_{number}_RKF.png")
        library.import_(folder)

    import_shots(1, 2)
    for others in [3], [3, 4, 5]:
        with pytest.raises(UsageError, match="shot7_1, which these keyframes lack"):
            import_shots(*others)
    import_shots(1)
    assert sorted(cosines(library)) == ["shot7_1", "shot7_2"]
    import_shots(1, 2, 3)
    assert sorted(cosines(library)) == ["shot7_1", "shot7_2", "shot7_3"]


def test_a_removed_import_takes_along_the_videos_that_it_leaves_empty(library, tmp_path, vectors):
    library.import_(bigfile(tmp_path / "kept", IDS[:1], vectors[:1]))
    library.import_(bigfile(tmp_path / "wrong", IDS, vectors))
    library.remove_source("wrong")
    assert list(library.run({"1": "a dog"}).topics["1"].ids) == ["shot00002_3"]
