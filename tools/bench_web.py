"""Time a search over HTTP beside the Python call, and eight clients beside one, also while `index` writes.

    python tools/bench_web.py LIBRARY

LIBRARY is the one of 1.43 million shots that `tools/bench_search.py query` leaves under its --work folder.
The clips that are indexed meanwhile are removed from it afterwards.
"""

import argparse
import itertools
import json
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import psutil
from browsing import served
from timing import SHARED, SHOTSEEK, seconds

import shotseek
from shotseek.runs.topics import read_topics

HITS = 60  # as the page asks
QUERIES = list(read_topics(SHARED / "data/search/topics.txt").values())
_unasked = itertools.cycle(QUERIES)  # so that no cache of queries helps


def search(connection: HTTPConnection, text: str) -> list[str]:
    body = json.dumps({"text": text, "k": HITS})
    connection.request("POST", "/api/search", body, {"Content-Type": "application/json"})
    reply = connection.getresponse()
    hits = json.load(reply)
    if reply.status != 200 or len(hits) != HITS:
        raise SystemExit(f"A search failed with status {reply.status}: {hits}")
    return [hit["shot_id"] for hit in hits]


def latency(library: shotseek.Library, address: str) -> None:
    connection = HTTPConnection(urlsplit(address).netloc)
    for text in itertools.islice(_unasked, 5):  # also warms both sides
        assert search(connection, text) == [hit.shot_id for hit in library.search(text, k=HITS)]
    # Each has texts of its own, as the second to ask would find its best vectors in the processor's cache.
    calls = partial(library.search, k=HITS), partial(search, connection)
    pairs = [[seconds(partial(call, next(_unasked))) for call in calls] for _ in range(60)]
    python, http = map(statistics.median, zip(*pairs, strict=True))
    print(f"one search: Python {python * 1e3:.0f} ms, HTTP {http * 1e3:.0f} ms; {http / python:.2f}x")


def load(
    address: str, server: psutil.Process, clients: int, goes_on: Callable[[], bool]
) -> tuple[float, list[float]]:
    """Searches a second, and the server's own memory in GB, without mapped files, after each search."""
    sizes = []

    def client(_: int) -> None:
        connection = HTTPConnection(urlsplit(address).netloc)
        while goes_on():
            search(connection, next(_unasked))
            memory = server.memory_info()
            sizes.append((memory.rss - memory.shared) / 1e9)

    with ThreadPoolExecutor(clients) as threads:
        elapsed = seconds(lambda: list(threads.map(client, range(clients))))
    return len(sizes) / elapsed, sizes


def lasting(duration: float) -> Callable[[], bool]:
    end = time.monotonic() + duration
    return lambda: time.monotonic() < end


def peaks(sizes: list[float]) -> str:
    quarter = len(sizes) // 4
    return ", ".join(f"{max(sizes[part * quarter :][:quarter]):.2f}" for part in range(4))


def main(args: argparse.Namespace) -> None:
    library = shotseek.Library(args.library)
    with served(args.library) as (address, pid), tempfile.TemporaryDirectory() as footage:
        latency(library, address)
        measure = partial(load, address, psutil.Process(pid))
        (one, _), (eight, sizes) = (measure(clients, lasting(args.seconds)) for clients in (1, 8))
        print(f"searches a second: one client {one:.1f}, eight {eight:.1f}; {eight / one:.2f}x")
        print(f"  peak GB in each quarter: {peaks(sizes)}", flush=True)
        if not args.clips:
            return
        for clip in sorted((SHARED / "data/clips").glob("video*"))[: args.clips]:
            shutil.copy(clip, footage)
        sources = {source.name for source in library.status().sources}
        with subprocess.Popen([*SHOTSEEK, "index", footage, "-l", args.library]) as index:
            try:
                eight, sizes = measure(8, lambda: index.poll() is None)
            finally:
                index.wait()
                library.remove(footage)
                for name in {source.name for source in library.status().sources} - sources:
                    library.remove_source(name)
        print(f"while index writes: eight clients {eight:.1f} a second; {len(sizes):,} searches, none failed")
        print(f"  peak GB in each quarter: {peaks(sizes)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("library", type=Path)
    parser.add_argument("--seconds", type=float, default=6, help="for one client, and again for eight")
    parser.add_argument("--clips", type=int, default=40, help="to index meanwhile")
    main(parser.parse_args())
