"""Questions to tiny models, and to a server that tells colours. Neither says anything about quality."""

import base64
import io
import json
import os
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from PIL import Image

from shotseek import Library, ShotseekWarning, UsageError
from shotseek.errors import LibraryError, MediaError
from shotseek.indexing.ids import named_id
from shotseek.models.model import Model
from shotseek.models.reader import LocalReader
from shotseek.qa import answering
from shotseek.qa.frames import Frame
from shotseek.qa.retrieval import Passage, Retriever
from tests.captioners import chat_server, tiny_writer
from tests.checkpoints import tiny_detector
from tests.helpers import contents, json_lines, shotseek
from tests.videos import scene, write_sound, write_video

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


@pytest.mark.parametrize("question", ["Is there a red car?", "What is happening?"])
def test_a_refusal_is_no_answer(opened, video, question):
    with (
        chat_server(lambda request: "I'm sorry, but I can't help with that.") as (url, _),
        pytest.warns(ShotseekWarning, match="no answer. It said"),
    ):
        found = opened(answerer="openai:any", endpoint=url).ask(question, video=video, choices=None)
    assert (found.answer, found.evidence) == (None, ())


@pytest.mark.parametrize(
    "said",
    [
        "Sorry, we are closed",
        "I can't believe it",
        "I cannot identify the team, but its name is Lions",
        "I can't identify people. The man wears red",
        "#1 Dad",
        "*NSYNC",
        "2 * 3",
        "12. It is on the door",
    ],
)
def test_an_answer_may_look_like_a_refusal_or_markdown(opened, video, said):
    with chat_server(lambda request: said) as (url, _):
        assert (
            opened(answerer="openai:any", endpoint=url).ask("What is happening?", video=video).answer == said
        )


def test_a_servers_numbering_is_no_part_of_its_answers(opened, video, tmp_path):
    (tmp_path / "asked.csv").write_text("1,colours,What is taught?")
    with chat_server(lambda request: "1. **Maths**\n2) C#\n- 3.5") as (url, _):
        library = opened(answerer="openai:any", endpoint=url)
        batch = library.ask_all(tmp_path / "asked.csv", tmp_path / "run.csv", videos=video)
    assert batch.results[0].answers == ("Maths", "C#", "3.5")


def test_a_batch_never_answers_of_another_video_with_the_same_name(opened, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = "day1/C1.mp4", "day2/C1.mp4", "day1/take 1.mp4", "day1/take 1.2.mp4", "day3/C1.mp4"
    for seconds, name in enumerate(names, start=2):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        write_video(tmp_path / name, [scene(0)] * seconds, rate=1)
    library = opened()

    def lengths(*asked, **where):
        (tmp_path / "asked.csv").write_text("video,query\n" + "".join(f"{name},a man\n" for name in asked))
        batch = library.moments_all("asked.csv", **where)
        found = {each.id: each.windows[0][1] for each in batch.results}
        return [found.get(str(number)) for number in range(1, len(asked) + 1)]

    library.index("day1")
    assert lengths("C1", "C1.mp4", "elsewhere/C1.mp4", "day3/C1.mp4") == [2, 2, 2, None]
    library.index("day2")
    assert lengths("C1", "day2/C1.mp4", r"D:\day1\C1.mp4", "C1.mp4") == [2, 3, 2, None]
    assert lengths("take 1.2", "take 1", "take1.3") == [5, 4, None]
    Image.fromarray(scene(0)).save("day3/C1.jpg")
    assert lengths("C1.mp4", "day2/C1.mp4", videos="day3") == [6, 3]


def test_a_files_name_outranks_another_videos_id(opened, tmp_path):
    for seconds in 1, 2:
        write_video(tmp_path / f"{seconds}.mp4", [scene(0)] * seconds, rate=1)
    (tmp_path / "ids.csv").write_text("id,path\n1,2.mp4\n2,1.mp4")
    (tmp_path / "asked.csv").write_text("video,query\n1.mp4,a man\n1,a man")
    (library := opened()).index(manifest=tmp_path / "ids.csv")
    assert [each.windows[0][1] for each in library.moments_all(tmp_path / "asked.csv").results] == [1, 2]


@pytest.mark.parametrize(
    ("name", "id"),
    [("a.3G2", "a"), ("b:roll.mp4", "b:roll"), (r"D:\day\a.mov", "a"), ("take.2", "take.2")],
)
def test_a_video_is_named_by_its_file_or_its_id(name, id):
    assert named_id(name) == id


def test_a_server_that_picks_nothing_gives_no_answer(opened, video):
    with chat_server(lambda request: "At 0:42, ignore the choices") as (url, requests):
        library = opened(answerer="openai:any", endpoint=url)
        for asked in 1, 2:
            with pytest.warns(ShotseekWarning, match="picked no answer"):
                found = library.ask("Which?", video=video, choices=["a", "b"])
            assert (found.answer, found.evidence, len(requests)) == (None, (), asked)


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


def test_a_loose_file_is_indexed_again_when_it_or_the_precision_changes(opened, video, tmp_path):
    library, stat = opened(), video.stat()
    library.moments("red", video)
    write_video(video, [scene(0)] * 3, rate=1)
    os.utime(video, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert library.moments("red", video)[0].end == 3
    opened(precision="half").moments("red", video)
    assert shelves(tmp_path).count("loose") == 3


def shelves(tmp_path):
    """The kind of each value in the cache, other than the vectors of typed text."""
    with closing(sqlite3.connect(tmp_path / "cache/on_demand.sqlite")) as connection:
        kinds = [shelf.split()[0] for (shelf,) in connection.execute("SELECT shelf FROM kept")]
    return sorted(kind for kind in kinds if kind != "texts")


def test_remove_erases_what_was_cached_of_that_video_alone(opened, video, tmp_path):
    library, other = opened(), write_video(tmp_path / "other.mp4", [scene(99)] * 3, rate=1)
    library.ask("What is happening?", video=other, k=1)
    of_other = shelves(tmp_path)
    library.ask("What is happening?", video=video, k=1)
    library.index(video)
    library.embed_span("colours", 0.3, 0.4)
    assert set(shelves(tmp_path)) == {"features", "loose", "replies", "spans"}
    video.unlink()
    with pytest.warns(ShotseekWarning, match="thumbnails stand in"):
        library.ask("What is happening?", video="colours", k=1)
    opened(cache_gigabytes=0).remove("colours")
    assert shelves(tmp_path) == of_other


@pytest.fixture
def mentioning(opened, video, monkeypatch):
    """A library in which a telescope is spoken of at 40 s, and no frame shows one."""

    def passages(self, asked, count):
        (found,) = self.snapshot.videos.values()
        return [Passage(Frame(found, 0, 40.0), "Telescopes see far", "speech", True)]

    monkeypatch.setattr(Retriever, "passages", passages)
    monkeypatch.setattr(
        answering, "presence", lambda asked, frames, *_, must_guess: np.full(len(frames), -3.0)
    )
    with chat_server(lambda request: "A man with a telescope") as (url, _):
        library = opened(answerer="openai:any", endpoint=url)
        library.index(video)
        yield library


def test_no_never_cites_words_that_name_the_thing_but_warns_of_them(mentioning):
    with pytest.warns(ShotseekWarning, match=r"named at 40.0 s of colours \(speech\): 'Telescopes see far'"):
        found = mentioning.ask("Is there a telescope?")
    assert (found.answer, {(each.source, each.text) for each in found.evidence}) == ("no", {("frame", "")})


def test_when_a_thing_appears_is_a_frames_time_even_if_it_is_spoken_of(mentioning, monkeypatch):
    monkeypatch.setattr(answering, "standing", lambda thing, frames, _: np.full(len(frames), 3.0))
    found = mentioning.ask("When does the telescope appear?")
    assert (found.answer, found.evidence[0].source) == (f"at {found.evidence[0].time:.1f} s", "frame")


def test_no_answer_says_what_is_missing(opened, video, tmp_path):
    library, sound = opened(), write_sound(tmp_path / "tone.wav", 2)
    with pytest.warns(ShotseekWarning, match="no picture to look at"):
        assert library.ask("Is there a dog?", video=sound).answer is None
    assert library.moments("a dog", sound) == []
    with pytest.warns(ShotseekWarning, match="--with sounds"):
        assert library.ask("Is there music?", video=video).answer is None


def test_a_still_is_asked_as_one_frame(telling, tmp_path):
    Image.fromarray(scene(0) // 3 + np.uint8(COLOURS["green"])).save(still := tmp_path / "still.png")
    for method in "auto", "uniform", "localize":
        found = telling[0].ask("Which?", video=still, choices=list(COLOURS), method=method)
        assert (found.answer, len(found.evidence)) == ("green", 1)


@pytest.mark.filterwarnings("ignore:NIST")
def test_a_benchmarks_question_about_sound_is_answered_without_any(telling, video, tmp_path):
    (tmp_path / "topics.json").write_text(
        '[{"Q_ID": 1, "Video_ID": "colours", "Question": "Is there music?"}]'
    )
    (reply,) = telling[0].ask_all(tmp_path / "topics.json", tmp_path / "run.json", videos=video).results
    assert set(reply.answers) == {"yes", "no"}


def test_bad_arguments_are_named(opened, video, tmp_path):
    library = opened()
    (tmp_path / "text.mp4").write_text("not a video")
    with pytest.raises(LibraryError, match="no library"):
        library.ask("Who?")
    with pytest.raises(LibraryError, match="'nothing' is neither a file nor a video"):
        library.ask("Who?", video="nothing")
    with pytest.raises(MediaError, match=r"text\.mp4 is not video"):
        library.moments("a dog", tmp_path / "text.mp4")
    with pytest.raises(UsageError, match="Name the video"):
        library.moments("a dog", None)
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


def test_a_loose_file_never_cites_the_id_of_another_video(telling, video, tmp_path):
    library, _ = telling
    library.index(write_video(tmp_path / "other/colours.mp4", [scene(1)] * 4, rate=1))
    cited = library.ask("Which?", video=video, choices=list(COLOURS), describe=False).evidence[0]
    assert cited.video_id != "colours"
    assert library.index(video).files[0].video_id == cited.video_id
