"""The page in real Chromium, against `shotseek serve`."""

import base64
import csv
import re
import shutil

import opentimelineio as otio
import pytest
from playwright.sync_api import expect

from shotseek import read_marks
from shotseek.media.pictures import to_jpeg
from shotseek.runs.reading import read_run
from shotseek.store.catalogue import Video
from shotseek.store.writer import Update, open_writer
from tests.captioners import chat_server, picture_in
from tests.web.walls import FORMULA, MARKUP, colour_of, wall
from tools.browsing import served

expect.set_options(timeout=60_000)

COLOUR = """(element) => {
  const context = new OffscreenCanvas(1, 1).getContext("2d");
  context.drawImage(element, 10, 8, 2, 2, 0, 0, 1, 1);
  return [...context.getImageData(0, 0, 1, 1).data.slice(0, 3)];
}"""
# Hold each video at the first picture that it shows.
HOLD = """addEventListener("playing", ({target}) => {
  if (!target.dataset.free) target.pause();
  target.dataset.held = 1;
}, true)"""


def sees_blue(request):
    """Stand in for a model that is asked whether some pictures show a blue wall."""
    *pictures, question = request["messages"][-1]["content"]
    colours = [colour_of(picture_in({"messages": [{"content": [picture]}]})) for picture in pictures]
    if "number of one of these" in question["text"]:
        return "Yes" if "blue" in colours else "No"
    return f"A {colours[0]} wall."


@pytest.fixture(scope="module")
def address(walls, browser):
    with (
        chat_server(sees_blue) as (url, _),
        served(walls.folder, "--answerer", "openai:any", "--endpoint", url) as (address, _),
    ):
        yield address


@pytest.fixture
def page(browser):
    """Any script error, dialog or request to another host fails the test."""
    page = browser.new_context(viewport={"width": 1280, "height": 800}).new_page()
    faults = []
    page.on("pageerror", faults.append)
    page.on("dialog", faults.append)
    page.on(
        "console", lambda message: "Content Security Policy" in message.text and faults.append(message.text)
    )
    page.on(
        "request",
        lambda call: re.match(r"(blob:)?http://127\.0\.0\.1:|data:", call.url) or faults.append(call),
    )
    page.add_init_script(HOLD)
    yield page
    page.context.close()
    assert not faults


def search(page, text):
    page.get_by_label("Search", exact=True).fill(text)
    page.keyboard.press("Enter")


def first_card(page, shot):
    expect(page.locator("#results[aria-busy]")).to_have_count(0)
    expect(page.locator(".card:has(.shares)").first).to_have_attribute("data-shot", shot)
    return page.locator(".card").first


def playing(page):
    """The colour on the screen, and the second on the page's clock, once the video has started."""
    video = page.locator("video")
    expect(video).to_have_attribute("data-held", "1")
    video.evaluate("(video) => delete video.dataset.held")
    return colour_of(video.evaluate(COLOUR)), float(page.locator("#seek").input_value())


def saved(page, menu, choice):
    page.locator("summary", has_text=menu).click()
    with page.expect_download() as download:
        page.get_by_role("button", name=choice).click()
    return download.value.path()


def test_a_hit_scrubs_and_plays_at_its_second_also_from_its_url(page, address):
    page.goto(address)
    search(page, "a green wall")
    card = first_card(page, "shotflag_2")
    expect(card).to_contain_text("A green wall.")
    card.locator(".picture").hover(position={"x": 200, "y": 80})
    expect(card.locator("canvas")).to_be_visible()
    expect(card.locator(".time")).to_have_text("0:05")
    card.locator(".picture").click()
    at_the_hit = "green", pytest.approx(3, abs=0.5)
    assert playing(page) == at_the_hit
    expect(page.locator("#curve")).to_have_attribute("d", re.compile("L"))
    page.reload()
    page.locator("video[src]").evaluate("(video) => { video.play().catch(() => {}); }")  # as by a click
    assert playing(page) == at_the_hit
    page.get_by_role("button", name="Play shotflag_3").click()
    assert playing(page) == ("blue", pytest.approx(6, abs=0.5))
    page.go_back()
    expect(page.locator("#player")).to_be_hidden()


def test_a_codec_that_the_browser_lacks_is_converted_span_by_span(page, address):
    spans = []
    page.on("request", lambda call: "api/span" in call.url and spans.append(call.url.partition("&")[2]))
    page.goto(f"{address}?q=a+brown+wall")
    first_card(page, "shotold_1").locator(".picture").click()
    colour, time = playing(page)
    assert (colour, time, len(spans)) == ("brown", pytest.approx(9, abs=0.5), 1)
    page.locator("#seek").fill("2")
    assert playing(page) == ("white", pytest.approx(2, abs=0.5))
    page.locator("video").evaluate("(video) => { video.dataset.free = 1; video.currentTime = 7.5; }")
    page.keyboard.press("k")
    expect(page.locator("#clock")).to_have_text(re.compile(r"^0:1\d"))
    assert spans[1:3] == ["start=2&end=10", "start=10&end=18"]


def test_a_file_that_the_browser_refuses_falls_back_on_conversion(page, address):
    page.route("**/api/file?*", lambda route: route.fulfill(body=b"unknown codec", content_type="video/mp4"))
    page.goto(f"{address}?q=a+blue+wall")
    first_card(page, "shotflag_3").locator(".picture").click()
    assert playing(page)[0] == "blue"


def test_examples_pictures_marks_and_filters_change_the_ranking(page, address):
    page.goto(f"{address}?q=a+green+wall")
    first_card(page, "shotflag_2").get_by_label("Bad").click()
    expect(page.locator('[data-shot="shotflag_2"]')).to_have_count(0)
    page.locator('[data-shot="shotflag_1"]').get_by_label("More like this").click()
    first_card(page, "shotflag_1")
    assert page.url == f"{address}?like=shotflag_1"
    page.get_by_label("Remove: like").click()
    page.evaluate(
        """(picture) => {
          const clipboardData = new DataTransfer();
          const bytes = Uint8Array.from(atob(picture), (letter) => letter.charCodeAt(0));
          clipboardData.items.add(new File([bytes], "a.jpg"));
          dispatchEvent(new ClipboardEvent("paste", {clipboardData}));
        }""",
        base64.b64encode(to_jpeg(wall("blue", 1)[0])).decode(),
    )
    first_card(page, "shotflag_3")
    page.locator("[name=in]").select_option(label="drive")
    expect(page.locator(".card")).to_have_count(1)
    page.goto(f"{address}?q=a+red+wall&then=a+green+wall&not=purple&group=1")
    expect(first_card(page, "shotflag_1")).to_contain_text("then 0:0")
    expect(page.locator(".group h3").first).to_contain_text("flag.mp4")


def test_a_question_is_answered_with_citations_that_play(page, address):
    page.goto(address)
    search(page, "Is there a blue wall?")
    expect(page.locator("#answer .verdict")).to_have_text("yes")
    page.locator(".citation").first.click()
    colour, time = playing(page)
    assert (colour, 6 <= time < 9) == ("blue", True)


def open_topics(page, address, folder):
    (folder / "topics.txt").write_text("701 Find shots of a green wall\n702 a red wall\n")
    page.goto(f"{address}?view=judge")
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Open a topic file").click()
    chooser.value.set_files(folder / "topics.txt")
    return first_card(page, "shotflag_2")


def test_one_topic_s_video_does_not_narrow_the_next_topic(page, address, tmp_path):
    open_topics(page, address, tmp_path).locator(".picture").click()
    page.get_by_role("button", name="Search only this video").click()
    assert "in=" in page.url
    page.get_by_label("Next topic").click()
    assert page.url == f"{address}?view=judge&topic=702&q=a+red+wall"


def test_two_tabs_on_one_topic_keep_the_latest_query(page, address, tmp_path):
    open_topics(page, address, tmp_path)
    page.evaluate("addEventListener('storage', () => window.heard = true)")
    page.context.new_page().goto(f"{address}?view=judge&topic=701&q=a+blue+wall")
    for _ in range(600):
        if page.evaluate("window.heard"):
            break
        page.wait_for_timeout(100)
    assert "a blue wall" in page.evaluate("JSON.stringify(localStorage)")


def test_a_full_store_is_reported_and_not_called_a_success(page, address, tmp_path):
    open_topics(page, address, tmp_path)
    page.evaluate("() => { Storage.prototype.setItem = () => { throw new Error(); }; }")
    search(page, "a blue wall")
    first_card(page, "shotflag_3")
    (tmp_path / "qrels").write_text("702 0 shotflag_1 1\n")
    open_qrels(page, tmp_path / "qrels")
    expect(page.locator("#toast")).to_contain_text("from topic 702 on were not taken")


def open_qrels(page, file):
    page.locator("summary", has_text="Open").click()
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Marks from qrels").click()
    chooser.value.set_files(file)


def test_keys_act_on_the_span_that_the_player_shows(page, address):
    page.goto(f"{address}?q=a+red+wall")
    first_card(page, "shotflag_1").locator(".picture").click()
    playing(page)
    page.keyboard.press("l")  # into the second shot, while the first one's card keeps the focus
    playing(page)
    for key in "aia":
        page.keyboard.press(key)
    page.get_by_role("button", name="Basket 2").click()
    page.locator(".rows .picture").nth(1).click()
    expect(page.locator("#player-details")).to_contain_text("Selection")
    page.keyboard.press("a")
    expect(page.locator(".rows li .faint")).to_have_text(["0:03.0 – 0:06.0 · 3.0 s"])  # noqa: RUF001


def test_topics_are_judged_by_keyboard_and_saved(page, address, tmp_path):
    open_topics(page, address, tmp_path)
    second = page.locator(".card").nth(1).get_attribute("data-shot")
    for key in "ArrowRight", "g", "ArrowRight", "b", "n":
        page.keyboard.press(key)
    first_card(page, "shotflag_1")
    search(page, "a blue wall")
    first_card(page, "shotflag_3")
    page.reload()
    qrels = saved(page, "Save", "Marks as qrels")
    assert read_marks(qrels) == {"701": {"good": ["shotflag_2"], "bad": [second]}}
    run = read_run(saved(page, "Save", "Run in six columns")).topics
    assert (run["701"].ids[0], run["702"].ids[0], second in run["701"].ids) == (
        "shotflag_2",
        "shotflag_3",
        False,
    )

    (tmp_path / "qrels").write_text("1702 0 shotflag_1 1\n1702 0 shotflag_2 1\n")  # as NIST spells 702
    open_qrels(page, tmp_path / "qrels")
    expect(page.locator("#marks")).to_contain_text("2 good")


def test_the_basket_is_trimmed_ordered_and_exported(page, address):
    page.goto(f"{address}?q=a+blue+wall")
    first_card(page, "shotflag_3").get_by_label("Basket").click()
    search(page, "a green wall")
    first_card(page, "shotflag_2").locator(".picture").click()
    _, time = playing(page)
    for key in "i", "a":
        page.keyboard.press(key)
    page.get_by_role("button", name="Basket 2").click()
    page.get_by_label("Move down").first.click()
    rows = list(csv.DictReader(saved(page, "Export", "Table").read_text().splitlines()))
    spans = [(row["shot_id"], float(row["start"]), float(row["end"])) for row in rows]
    assert spans == [("shotflag_2", pytest.approx(time, abs=0.05), 6), ("shotflag_3", 6, 9)]
    timeline = otio.adapters.read_from_string(saved(page, "Export", "OpenTimelineIO").read_text())
    cut = timeline.video_tracks()[0][1].source_range
    assert (cut.start_time.value, cut.duration.value) == (150, 75)


def test_markup_stays_text_at_phone_width(page, address):
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(f"{address}?q=an+orange+wall")
    card = page.locator(".card").first
    expect(card.locator(".name")).to_have_text(f"{MARKUP}.mp4")
    expect(card.locator(".said")).to_have_text(FORMULA)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    card.locator(".picture").click()
    assert playing(page)[0] == "orange"
    expect(page.locator("#player-name")).to_have_text(f"{MARKUP}.mp4")
    assert page.locator('b, img[src="x"]').count() == 0


def test_an_offline_drive_and_errors_say_what_to_do(page, address):
    page.goto(f"{address}?q=a+purple+wall")
    expect(page.locator("#notices")).to_contain_text("1 video is offline")
    first_card(page, "shotgone_1").locator(".picture").click()
    expect(page.locator("#player-note")).to_contain_text("Plug in its drive")
    page.goto(f"{address}?like=nothing")
    expect(page.locator(".blank")).to_contain_text("Give an id from shotseek shots")
    page.route("**/api/search", lambda route: route.abort())
    page.goto(f"{address}?q=a+red+wall")
    expect(page.locator(".blank")).to_contain_text("Start it again with shotseek serve")
    page.unroute("**/api/search")
    page.get_by_role("button", name="Try again").click()
    first_card(page, "shotflag_1")


def test_an_empty_library_fills_as_it_is_indexed(page, walls, tmp_path):
    with served(tmp_path / "new") as (address, _):
        page.goto(address)
        expect(page.locator(".blank")).to_contain_text(f"shotseek index ~/Movies -l {tmp_path / 'new'}")
        with open_writer(shutil.copytree(walls.folder, tmp_path / "copy")) as writer:
            writer.commit([Update(Video("later", str(tmp_path / "later.mp4")))])
        (tmp_path / "copy").rename(tmp_path / "new")
        expect(page.locator("#notices")).to_contain_text("covers 4 of 5 videos")
        expect(page.locator(".card")).to_have_count(4)


def test_the_api_s_page_lists_the_routes(page, address):
    page.goto(f"{address}docs")
    expect(page.locator("section", has_text="POST /api/search")).to_contain_text("Gives list of Hit")
