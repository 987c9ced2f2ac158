"""Run the command line, and build or compare libraries."""

import json
import subprocess
import sys

import numpy as np

from shotseek.models.parts import Card
from shotseek.records import Output, PassInfo, View
from shotseek.store.catalogue import Video
from shotseek.store.snapshot import read_snapshot
from shotseek.store.vectors import vector_columns
from shotseek.store.writer import Update, open_writer
from tests.videos import edit, write_video

COMMAND = [sys.executable, "-m", "shotseek"]


def shotseek(*words, status=0, **options):
    done = subprocess.run(
        [*COMMAND, *map(str, words)], capture_output=True, text=True, check=False, **options
    )
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def json_lines(*words, **options):
    return [json.loads(line) for line in shotseek(*words, "--json", **options).stdout.splitlines()]


def clip(path, seed=0, lengths=(25, 25)):
    """A video whose shot n, from 0, pans over `scene(seed + n)` for a second."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return write_video(path, edit(*lengths, seed=seed))


def contents(folder):
    """All that a library says, without what depends on the order of writing."""
    snapshot = read_snapshot(folder)
    return {
        video.id: (
            video.path,
            video.status,
            video.shots.tobytes(),
            [
                file and file.read_bytes()
                for shot in range(len(video.shots))
                for file in [snapshot.thumbnail(video, shot)]
            ],
            {
                name: {key: column.tobytes() for key, column in snapshot.rows(name, video.id).items()}
                for name in snapshot.passes
            },
        )
        for video in snapshot.videos.values()
    }


def unit(vectors):
    return (vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)).astype(np.float32)


def vector_update(video_id, shots, vectors, name="e"):
    """A video whose shots last 10 s, with these vectors in these shots."""
    shots = np.asarray(shots, np.int32)
    bounds = 10.0 * (np.arange(shots.max() + 1)[:, None] + [0, 1])
    times = 10.0 * shots + np.arange(len(shots)) / len(shots)
    rows = {"shot": shots, "time": times, "start": times, "end": times + 1, **vector_columns(vectors, shots)}
    return Update(
        Video(video_id, f"/footage/{video_id}.mp4", status="ok", shots=bounds),
        {name: Output("", len(shots), rows)},
    )


def store(folder, commits, name="e"):
    with open_writer(folder) as writer:
        writer.remember({}, [PassInfo(name, "vectors", "hf:none", "0", Card(View(1, 1)).to_json())])
        for updates in commits:
            writer.commit(updates)
    return read_snapshot(folder)
