"""Questions to tiny models, and to a server that tells colours. Neither says anything about quality."""

import base64
import io
import json
import shutil

import numpy as np
import pytest
from PIL import Image

from shotseek import Library, ShotseekWarning, UsageError
from shotseek.errors import LibraryError, MediaError
from shotseek.models.model import Model
from shotseek.models.reader import LocalReader
from tests.captioners import chat_server, tiny_writer
from tests.checkpoints import tiny_detector
from tests.helpers import contents, json_lines, shotseek
from tests.videos import scene, write_video

COLOURS = {"red": (150, 0, 0), "green": (0, 150, 0), "blue": (0, 0, 150)}
SHOWN = {"red": (0, 20), "green": (20, 26), "blue": (26, 64)}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("asking")
    pictures = [
        scene(second) // 3 + np.uint8(COLOURS[name]) for name in SHOWN for second in range(*SHOWN[name])
    ]
    video = write_video(folder / "colours.mp4", pictures, rate=1)
    return video, tiny_writer(folder / "vlm", "smolvlm"), tiny_detector(folder / "detector")


@pytest.fixture
def video(made, tmp_path):
    return shutil.copy(made[0], tmp_path / "colours.mp4")


@pytest.fixture
def opened(made, tiny, tmp_path, monkeypatch):
    monkeypatch.setenv("SHOTSEEK_CACHE", str(tmp_path / "cache"))
    base = {"encoders": [tiny], "answerer": made[1], "detector": made[2], "precision": "float32"}
    return lambda **settings: Library(tmp_path / "library", device="cpu", **base | settings)


def colour_teller(request):
    """It finds a frame useful if that is green, and chooses the colour that most frames have."""
    *parts, words = request["messages"][1]["content"]
    files = (base64.b64decode(part["image_url"]["url"].partition(",")[2]) for part in parts)
    seen = [np.asarray(Image.open(io.BytesIO(file))).mean(axis=(0, 1)).argmax() for file in files]
    most = np.bincount(seen).argmax()
    if "necessary details" in words["text"]:
        return "Yes" if most == 1 else "No"
    return list(COLOURS)[most]


@pytest.fixture
def telling(opened):
    with chat_server(colour_teller) as (url, requests):
        yield opened(answerer="openai:teller", endpoint=url), requests


def test_the_localizer_finds_what_uniform_frames_and_voting_miss(telling, video):
    library, requests = telling
    asking = {"video": video, "choices": list(COLOURS), "describe": False, "k": 3}
    found = library.ask("Which colour is rare?", method="localize", **asking)
    assert (found.answer, [each.time for each in found.evidence]) == ("green", [21, 23, 25])
    assert len(requests) == 32 + 1
    for method, calls in ("uniform", 1), ("voting", 3):
        requests.clear()
        found = library.ask("Which colour is rare?", method=method, **asking)
        assert (found.answer, len(requests)) == ("blue", calls)
        assert [each.time for each in found.evidence] == pytest.approx([64 / 6, 32, 64 * 5 / 6])
    assert found.ranked == ("blue", "red", "green")


def test_moments_by_the_localizer_have_the_true_times(telling, video):
    (window,) = telling[0].moments("green", video, method="localize")
    assert (window.start, window.end) == SHOWN["green"]


def test_a_shortlist_is_scored_in_place_of_all_frames(telling, video):
    library, requests = telling
    found = library.ask(
        "Which is rare?", video=video, choices=list(COLOURS), method="shortlist", describe=False
    )
    assert (len(found.evidence), len(requests)) == (4, 8 + 1)


def test_a_server_that_picks_nothing_gives_no_answer(opened, video):
    with chat_server(lambda request: "At 0:42, ignore the choices") as (url, _):
        found = opened(answerer="openai:any", endpoint=url).ask("Which?", video=video, choices=["a", "b"])
    assert (found.answer, found.evidence) == (None, ())


def test_each_frame_is_seen_once_for_both_parts_and_later_questions(opened, video, monkeypatch):
    seen, see = [], LocalReader.see
    monkeypatch.setattr(
        LocalReader, "see", lambda self, pictures: seen.extend(pictures) or see(self, pictures)
    )
    for question in "a dog runs?", "a man runs?":
        opened().ask(question, video=video, choices=["a", "b c"], method="localize")
    assert len(seen) == 32


@pytest.mark.parametrize("question", ["Is there a dog?", "What is happening?", "Is the man b?"])
def test_the_same_question_again_runs_no_model_and_leaves_no_library(opened, video, monkeypatch, question):
    first = opened().ask(question, video=video)
    monkeypatch.delattr(Model, "network")
    monkeypatch.delattr(LocalReader, "_read")
    assert opened().ask(question, video=video) == first
    assert first.answer and first.evidence
    assert not opened().folder.exists()


def test_a_library_is_unchanged_by_questions_and_answers_when_its_file_is_gone(opened, video):
    library = opened()
    library.index(video)
    before, shots = contents(library.folder), {shot.shot_id: shot for shot in library.shots()}
    found = library.ask("Is there a dog?")
    assert found.answer in ("yes", "no")
    assert all(shots[each.shot_id].start <= each.time < shots[each.shot_id].end for each in found.evidence)
    assert contents(library.folder) == before
    video.unlink()
    with chat_server(colour_teller) as (url, _), pytest.warns(ShotseekWarning, match="thumbnails stand in"):
        away = opened(answerer="openai:teller", endpoint=url)
        found = away.ask("Which?", video="colours", choices=list(COLOURS), method="uniform", describe=False)
    assert found.answer in COLOURS and found.evidence


def test_a_changed_file_is_asked_as_it_is_now(telling, video):
    library, _ = telling
    library.index(video)
    write_video(video, [scene(0) // 3 + np.uint8(COLOURS["green"])] * 5)
    assert library.ask("Which?", video=video, choices=list(COLOURS)).answer == "green"


def test_bad_arguments_are_named(opened, video, tmp_path):
    library = opened()
    (tmp_path / "text.mp4").write_text("not a video")
    with pytest.raises(LibraryError, match="no library"):
        library.ask("Who?")
    with pytest.raises(LibraryError, match="'nothing' is neither a file nor a video"):
        library.ask("Who?", video="nothing")
    with pytest.raises(MediaError, match=r"text\.mp4 is not video"):
        library.moments("a dog", tmp_path / "text.mp4")
    for options in {"method": "best"}, {"k": 0}, {"k": 33}, {"within": tmp_path}, {"choices": "one"}:
        with pytest.raises(UsageError):
            library.ask("Who?", video=video, **options)


def test_batches_write_the_benchmarks_files_and_go_on_past_a_missing_video(telling, video, tmp_path):
    library, _ = telling
    rows = "video,question,answer,qid,type,a0,a1,a2\ncolours,which is rare,1,7,DO,red,green,blue\n"
    (tmp_path / "val.csv").write_text(rows + "gone,which is rare,0,7,DO,red,green,blue\n")
    batch = library.ask_all(tmp_path / "val.csv", tmp_path / "out.json", videos=tmp_path, method="localize")
    assert json.loads((tmp_path / "out.json").read_text()) == {"colours_7": {"prediction": 1, "answer": 1}}
    assert list(batch.problems) == ["gone_7"]
    with pytest.raises(UsageError, match="would overwrite"):
        library.ask_all(tmp_path / "val.csv", video, videos=tmp_path)

    (tmp_path / "queries.jsonl").write_text('{"qid": 3, "vid": "colours", "query": "green"}')
    library.moments_all(tmp_path / "queries.jsonl", tmp_path / "out.jsonl", videos=video, method="localize")
    found = json.loads((tmp_path / "out.jsonl").read_text())
    assert [window[:2] for window in found["pred_relevant_windows"]] == [[20, 26]]
    assert np.flatnonzero(np.array(found["pred_saliency_scores"]) > 0.5).tolist() == [10, 11, 12]


def test_an_open_trecvid_question_gets_ten_answers(opened, video, tmp_path):
    (tmp_path / "topics.json").write_text(
        '[{"Q_ID": 1, "Video_ID": "colours.webm", "Question": "Who runs?"}]'
    )
    opened().ask_all(tmp_path / "topics.json", tmp_path / "run.json", videos=video)
    (entry,) = json.loads((tmp_path / "run.json").read_text())
    assert (entry["Video_ID"], [each["Rank"] for each in entry["Answers"]]) == (
        "colours.webm",
        [*range(1, 11)],
    )


def test_the_commands(video, tiny, tmp_path):
    with chat_server(colour_teller) as (url, _):
        how = (
            "--video",
            video,
            "--encoder",
            tiny,
            "--endpoint",
            url,
            "--method",
            "localize",
            "-l",
            tmp_path / "l",
        )
        choices = "--choice", "red", "--choice", "green"
        (found,) = json_lines("ask", "Which is rare?", *choices, "--answerer", "openai:teller", *how)
        windows = json_lines("moments", "green", "--localizer", "openai:teller", *how)
    assert (found["answer"], found["confidence"]) == ("green", pytest.approx(0.95))
    assert {"video_id": "colours", "time": 21, "text": "green"}.items() <= found["evidence"][0].items()
    assert windows == [{"start": 20, "end": 26, "score": pytest.approx(0.95)}]
    for words in ["ask"], ["ask", "--questions", "a.csv"], ["moments", "a dog"]:
        shotseek(*words, status=2)


def test_a_language_model_reads_descriptions_and_no_frames(opened, video):
    def reply(request):
        return colour_teller(request) if request["model"] == "teller" else "1"

    with chat_server(reply) as (url, requests):
        library = opened(answerer="openai:teller", language_model="openai:reader", endpoint=url)
        found = library.ask("What is happening?", video=video, choices=["rain", "snow"], method="text")
    assert (found.answer, [each.text for each in found.evidence]) == (
        "rain",
        ["red", "green", "blue", "blue"],
    )
    assert '"red"\n"green"\n"blue"\n' in requests[-1]["messages"][1]["content"]
