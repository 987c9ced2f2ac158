import asyncio
import csv
import io
import threading
import warnings
import zipfile

import httpx
import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient

from shotseek import Library, ShotseekWarning, UsageError
from shotseek.machine import in_parallel
from shotseek.web import limits, server
from shotseek.web.app import create_app
from tests.helpers import clip
from tests.web.walls import FORMULA, MARKUP_ID

TOKEN = "0123456789abcdef;%="


@pytest.mark.parametrize(
    "host", ["example.test", "127.0.0.1.example.test", "localhost.example.test:8765", "0.0.0.0", "[", ""]
)
def test_a_foreign_host_is_refused(client, host):
    for path in "/", "/api/status", "/static/main.js":
        assert client.get(path, headers={"Host": host}).status_code == 403


@pytest.mark.parametrize("host", ["localhost:9000", "LOCALHOST", "127.0.0.1", "[::1]:8765"])
def test_loopback_is_answered_on_any_port_as_through_a_tunnel(client, host):
    assert client.get("/api/status", headers={"Host": host}).status_code == 200


def test_other_sites_may_link_to_the_page_but_not_call_the_server(client):
    def search(**headers):
        return client.post("/api/search", json={"text": "red"}, headers=headers).status_code

    assert search(Origin="http://127.0.0.1:8765") == 200
    assert {search(Origin=origin) for origin in ("http://example.test", "http://127.0.0.1:80", "null")} == {
        403
    }
    foreign = {"Sec-Fetch-Site": "cross-site"}
    assert client.get("/api/thumbnail?shot=shotflag_1", headers=foreign).status_code == 403
    assert client.get("/?q=red", headers=foreign).status_code == 200


def test_a_token_is_taken_as_a_header_or_moves_from_the_address_to_a_cookie(connect, walls):
    client = connect(walls, token=TOKEN)
    for headers in {}, {"Authorization": "Bearer wrong"}, {"Cookie": "shotseek-8765=%ff"}:
        assert client.get("/api/status", headers=headers).status_code == 401
    assert client.get("/", params={"token": "é"}).status_code == 401
    remote = {"Authorization": f"Bearer {TOKEN}", "Host": "example.test"}
    assert client.get("/api/status", headers=remote).status_code == 200
    page = client.get("/", params={"token": TOKEN, "q": "red"})
    assert (page.status_code, str(page.url)) == (200, "http://127.0.0.1:8765/?q=red")
    assert "HttpOnly" in page.history[0].headers["Set-Cookie"]
    assert client.get("/api/status").status_code == 200
    with pytest.raises(UsageError, match="16 ASCII characters"):
        create_app(walls, token="short")


def test_another_address_gets_a_token_unasked(tmp_path, monkeypatch):
    on_loopback = server._listen
    monkeypatch.setattr(server, "_listen", lambda host, port: on_loopback("127.0.0.1", 0))
    apps, addresses = [], []
    monkeypatch.setattr(server.uvicorn.Server, "run", lambda self, _: apps.append(self.config.app))
    for host in "127.0.0.1", "0.0.0.0":
        server.serve(Library(tmp_path), host=host, ready=addresses.append)
    tokens = [httpx.URL(address).params.get("token") for address in addresses]
    assert tokens[0] is None and len(tokens[1]) >= 32
    assert [app.user_middleware[0].kwargs["token"] for app in apps] == tokens


def test_no_file_outside_the_library_is_served(client, walls):
    folder = walls.folder.parent
    # The last two are in the library, but one is named by its path, and the other is no footage.
    for name in folder / "secret.mp4", "../secret.mp4", "secret", folder / "trip/flag.mp4", "notes":
        for route in "video", "file", "frame", "strip", "span":
            asked = {"video": name, "time": 0, "start": 0, "end": 1}
            assert client.get(f"/api/{route}", params=asked).status_code == 404
        assert client.get("/api/thumbnail", params={"shot": f"shot{name}_1"}).status_code == 404
    secret = str(folder / "secret.mp4")
    for route, body in [
        ("search", {"like": [f"{secret}@0-1"]}),
        ("search", {"image": secret}),
        ("search", {"text": "red", "weights": secret}),
        ("curve", {"text": "red", "video": secret}),
        ("ask", {"question": "Is it red?", "video": secret}),
        ("moments", {"text": "red", "video": secret}),
        ("export", {"format": "clips", "hits": [{"shot_id": f"{secret}@0-1"}]}),
    ]:
        reply = client.post(f"/api/{route}", json=body)
        assert reply.status_code in (400, 404) and reply.json()["detail"] != "Not Found", route
    table = client.post(
        "/api/export", json={"format": "csv", "hits": [{"shot_id": "shotflag_1", "path": secret}]}
    )
    assert "flag.mp4" in table.text and "secret" not in table.text
    assert client.get("/static/%2e%2e/app.py").status_code == 404


def test_a_file_that_has_taken_a_video_s_place_is_not_served(connect, library, tmp_path):
    library.index(path := clip(tmp_path / "a.mp4"))
    client = connect(library)
    assert client.get("/api/file?video=a").content == path.read_bytes()
    path.unlink()
    path.symlink_to(clip(tmp_path / "private.mp4", seed=5))
    reply = client.get("/api/file?video=a")
    assert (reply.status_code, "has changed since" in reply.json()["detail"]) == (409, True)


def test_markup_in_a_file_name_reaches_no_header_and_no_path(client):
    assert client.get("/api/file", params={"video": MARKUP_ID}).headers["Content-Type"] == "video/mp4"
    reply = client.post("/api/export", json={"format": "clips", "hits": [{"shot_id": f"shot{MARKUP_ID}_1"}]})
    assert reply.headers["Content-Disposition"] == 'attachment; filename="hits.zip"'
    (name,) = zipfile.ZipFile(io.BytesIO(reply.content)).namelist()
    assert not set(name) & set('<>"/')
    error = client.get("/api/video?video=<script>")
    assert (error.headers["Content-Type"], error.headers["X-Content-Type-Options"]) == (
        "application/json",
        "nosniff",
    )


def test_a_formula_in_a_caption_stays_text_in_csv(client):
    hits = client.post("/api/search", json={"text": "an orange wall", "k": 1}).json()
    assert hits[0]["text"] == FORMULA
    (row,) = csv.DictReader(
        io.StringIO(client.post("/api/export", json={"format": "csv", "hits": hits}).text)
    )
    assert row["text"] == f"'{FORMULA}"


def test_an_oversized_upload_is_refused_unread(client):
    for route in "search", "topics":
        reply = client.post(f"/api/{route}", content=bytes(limits.UPLOAD_BYTES + 1))
        assert (reply.status_code, "limit of 16 MiB" in reply.json()["detail"]) == (413, True)
    assert client.post("/api/topics", content=iter([b"1 a dog"])).status_code == 411


@pytest.mark.parametrize(
    "body", [r'{"text": "\ud800"}', r'{"text": "a", "within": ["/\u0000"]}', '{"txt": "a"}', "{", "{}"]
)
def test_a_malformed_search_gets_a_sentence(client, body):
    reply = client.post("/api/search", content=body, headers={"Content-Type": "application/json"})
    assert (reply.status_code, reply.json()["detail"][-1]) == (400, ".")


def test_depth_and_spans_are_limited(client):
    reply = client.post("/api/search", json={"text": "red", "k": 1001})
    assert reply.status_code == 400 and reply.json()["detail"].startswith("body.k: Input should be less than")
    for end in 31, 0, "nan", "inf":
        assert client.get("/api/span", params={"video": "old", "start": 0, "end": end}).status_code == 400


def at_once(library, requests):
    async def send():
        transport = httpx.ASGITransport(create_app(library))
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as client:
            return await asyncio.gather(*(request(client) for request in requests))

    with limits.routing_warnings():
        return asyncio.run(send())


def test_two_conversions_run_while_eight_wait_and_the_rest_are_refused(tmp_path):
    library, gate, running, most = Library(tmp_path), threading.Event(), [], []

    def preview(video, start, end, output):
        running.append(output)
        most.append(len(running))
        assert gate.wait(30)
        output.write_bytes(b"converted")
        running.remove(output)

    async def convert(client):
        reply = await client.get("/api/span?video=a&start=0&end=1")
        await asyncio.sleep(0.1)
        gate.set()  # by the first to be refused
        return reply.status_code

    library.preview = preview
    assert sorted(at_once(library, [convert] * 12)) == [200] * 10 + [429] * 2
    assert max(most) == 2


def test_each_client_hears_only_its_own_warnings(tmp_path):
    library, together = Library(tmp_path), threading.Barrier(3)

    def search(text, weights):
        together.wait(30)
        in_parallel(lambda each: warnings.warn(each, ShotseekWarning, stacklevel=1), [text, text])
        together.wait(30)
        return []

    library.search = search
    requests = [lambda client, text=text: client.post("/api/search", json={"text": text}) for text in "aa\n"]
    heard = [reply.headers["Shotseek-Warnings"] for reply in at_once(library, requests)]
    assert heard == ['["a"]', '["a"]', '["\\n"]']


def test_a_mounted_application_is_heard_as_the_manual_says(tmp_path):
    library = Library(tmp_path)
    library.search = lambda text, weights: warnings.warn(text, ShotseekWarning, stacklevel=1) or []
    app = create_app(library)
    (outer := FastAPI(lifespan=app.router.lifespan_context)).mount("/video", app)
    with TestClient(outer, "http://localhost") as client:
        assert client.post("/video/api/search", json={"text": "a"}).headers["Shotseek-Warnings"] == '["a"]'
