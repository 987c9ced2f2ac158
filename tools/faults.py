"""Break commands that write to a library, at seeded points, and see that nothing is lost.

python tools/faults.py --kills 200 --others 20

Each trial forks from this warm process and picks one line of the writing code that an unbroken run executes.
There the fault strikes; a kill comes up to 2 ms later, so that it also lands inside SQLite and other calls.
Afterwards the library must open, be undamaged and hold every video that was committed, no process may be
left, and a rerun must give the library of the unbroken run.
"""

import argparse
import json
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import openvino  # noqa: F401  (so that no trial waits for it)
from PIL import Image

sys.path.append(str(Path(__file__).parents[1]))

from shotseek import Library, ShotseekError
from shotseek.indexing import importing, indexer, pipeline
from shotseek.store import segments, writer
from shotseek.store.snapshot import read_snapshot
from tests.helpers import COMMAND, clip, contents
from tests.videos import scene

TRACED = {module.__file__: module.__name__ for module in (importing, indexer, pipeline, segments, writer)}
STOP_SECONDS = 2
SMALL_DISK_BYTES = 256 << 20

Point = tuple[str, str, int]  # module, function and line
Action = Callable[[Library], object]


@dataclass
class Scenario:
    name: str
    start: Path | None  # the library before the command
    action: Action
    rerun: Action | None = None  # what carries on, if not the same command
    before: dict = field(default_factory=dict)
    after: dict = field(default_factory=dict)
    points: Counter[Point] = field(default_factory=Counter)


@dataclass
class Outcome:
    was_killed: bool
    said: dict[str, list]


def forked(work: Callable[[], object]) -> Outcome:
    """Run `work` in a child. Its descendants share its standard error, which ends with the last of them."""
    reading, writing = os.pipe()
    if not (child := os.fork()):
        os.dup2(writing, 2)
        os.setsid()
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            work()
        except (KeyboardInterrupt, ShotseekError, OSError) as error:
            say("error", repr(error))
        except BaseException:
            traceback.print_exc()
        os._exit(0)
    os.close(writing)
    with os.fdopen(reading) as stream:
        text = stream.read()
    assert "Traceback" not in text, text
    said: dict[str, list] = {"ended": [time.monotonic()], "error": [], "struck": [], "committed": []}
    for key, value in (json.loads(line) for line in text.splitlines() if line.startswith('["')):
        said.setdefault(key, []).append(value)
    return Outcome(os.WIFSIGNALED(os.waitpid(child, 0)[1]), said)


def say(key: str, value: object) -> None:
    os.write(2, f"\n{json.dumps([key, value])}\n".encode())


def traced(work: Callable[[], object], on_line: Callable[[Point], object]) -> None:
    def trace(frame, event, returned):
        if not (module := TRACED.get(frame.f_code.co_filename)):
            return None
        if event == "line":
            on_line((module, frame.f_code.co_name, frame.f_lineno))
        elif event == "return" and frame.f_code is writer.Writer.commit.__code__ and returned:
            say("committed", [update.video.id for update in frame.f_locals["updates"] if update.outputs])
        return trace

    sys.settrace(trace)
    work()


class Trials:
    def __init__(self, work: Path, encoder: str, disk: Path | None, seed: int) -> None:
        self.work, self.encoder, self.disk, self.random = work, encoder, disk, random.Random(seed)
        self.folder = (disk or work) / "library"
        self.footage = work / "footage"
        self.slowest_stop = 0.0
        self.scenarios = self._scenarios()
        for scenario in self.scenarios:
            self._learn(scenario)

    def library(self, folder: Path | None = None) -> Library:
        return Library(folder or self.folder, encoders=[self.encoder], device="cpu", decoders=1)

    def _scenarios(self) -> list[Scenario]:
        work, footage, edited = self.work, self.footage, self.work / "edited"
        for seed in range(8):
            clip(footage / f"{seed}.mp4", 10 * seed, (12, 12))
        shutil.copytree(footage, edited)
        self._unbroken(lambda: self.library(work / "indexed").index(footage))
        self._unbroken(lambda: self.library(work / "stale").index(edited))
        (edited / "0.mp4").rename(edited / "moved.mp4")
        for seed, name in enumerate(("1", "2", "3", "new"), start=100):
            clip(edited / f"{name}.mp4", seed, (12, 12, 12))
        (work / "keyframes").mkdir()
        ids = [f"shot9000{video}_{shot}" for video in range(5) for shot in (1, 2)]
        for seed, name in enumerate(ids):
            Image.fromarray(scene(seed)).save(work / "keyframes" / f"{name}_RKF.png")
        width = json.loads(next(iter(read_snapshot(work / "indexed").passes.values())).card)["dimensions"]
        np.save(work / "made.npy", np.random.default_rng(0).normal(size=(len(ids), width)))
        (work / "made.txt").write_text(" ".join(ids))
        shutil.copytree(work / "indexed", work / "imported")
        self._unbroken(lambda: self.library(work / "imported").import_(work / "made.npy"))

        def recut(library: Library) -> None:
            library.index(footage, shots="whole", reindex=True)

        def finish_recut(library: Library) -> None:
            status = library.status()
            library.index() if status.pending or status.shots == status.videos else recut(library)

        def remove(library: Library) -> None:
            library.remove([video for video in "12345" if video in contents(library.folder)])

        def remove_source(library: Library) -> None:
            has_it = "made" in read_snapshot(library.folder).passes
            library.remove_source("made") if has_it else library.remove([])

        return [
            Scenario("index", None, lambda library: library.index(footage)),
            Scenario("index edited files", work / "stale", lambda library: library.index(edited)),
            Scenario("index --reindex", work / "indexed", recut, finish_recut),
            Scenario("import vectors", work / "indexed", lambda library: library.import_(work / "made.npy")),
            Scenario(
                "import keyframes", work / "indexed", lambda library: library.import_(work / "keyframes")
            ),
            Scenario("remove", work / "imported", remove),
            Scenario("remove --source", work / "imported", remove_source),
        ]

    def _unbroken(self, work: Callable[[], object]) -> Outcome:
        outcome = forked(work)
        assert not (outcome.was_killed or outcome.said["error"]), outcome
        return outcome

    def _reset(self, scenario: Scenario) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        if scenario.start:
            shutil.copytree(scenario.start, self.folder)

    def _learn(self, scenario: Scenario) -> None:
        self._reset(scenario)
        scenario.before = contents(self.folder) if scenario.start else {}
        outcome = self._unbroken(
            lambda: traced(lambda: scenario.action(self.library()), lambda at: say("at", at))
        )
        scenario.points.update(map(tuple, outcome.said["at"]))
        scenario.after = contents(self.folder)
        assert scenario.after != scenario.before

    def run(self, fault: str) -> bool:
        """Do one trial, and tell whether the fault struck: a line may run less often than it did."""
        touches_files = fault in ("changed file", "unplugged drive")
        scenario = self.scenarios[0] if touches_files else self.random.choice(self.scenarios)
        points = [at for at in sorted(scenario.points) if at[0] == pipeline.__name__ or not touches_files]
        unlocked = ("open_writer", "_is_ours") if fault == "second writer" else ()  # where it may come first
        point = self.random.choice([at for at in points if at[1] not in unlocked])
        turn, luck, seen = self.random.randint(1, scenario.points[point]), self.random.random(), Counter()

        def on_line(at: Point) -> None:
            seen[at] += 1
            if (at, seen[at]) == (point, turn):
                say("struck", time.monotonic())
                FAULTS[fault](self, luck)

        self._reset(scenario)
        outcome = forked(lambda: traced(lambda: scenario.action(self.library()), on_line))
        self._mend()
        try:
            self._judge(fault, scenario, outcome)
        except Exception as error:
            error.add_note(f"{fault} in {scenario.name}, at turn {turn} of {point}: {outcome.said['error']}")
            raise
        return outcome.was_killed if fault == "kill" else bool(outcome.said["struck"])

    def _judge(self, fault: str, scenario: Scenario, outcome: Outcome) -> None:
        said = outcome.said
        if fault in ("kill", "Ctrl-C") and said["struck"]:
            self.slowest_stop = max(self.slowest_stop, said["ended"][0] - said["struck"][0])
            assert self.slowest_stop < STOP_SECONDS, "a process was left"
        assert fault in ("Ctrl-C", "full disk") or not said["error"]
        committed = [video for videos in said["committed"] for video in videos]
        if scenario.start or committed or (self.folder / "segments").exists():
            assert self.library().check() == []
            now = contents(self.folder)
            assert all(now[video] == scenario.after[video] for video in committed)
            for video in now.keys() | (scenario.before.keys() & scenario.after.keys()):
                allowed = [rows_of(state.get(video)) for state in (scenario.before, scenario.after)]
                assert rows_of(now[video]) in allowed, f"{video} is neither as it was nor as it should be"
        self._unbroken(lambda: (scenario.rerun or scenario.action)(self.library()))
        assert contents(self.folder) == scenario.after, "the rerun differs from an unbroken run"
        snapshot = read_snapshot(self.folder)
        named = {*snapshot.segments, *(video.thumbnails for video in snapshot.videos.values())}
        assert {file.name for file in self.folder.glob("*/*")} <= named, "files were left behind"

    def kill(self, luck: float) -> None:
        signal.signal(signal.SIGALRM, signal.SIG_DFL)  # which ends a process as SIGKILL does
        signal.setitimer(signal.ITIMER_REAL, 1e-6 + 2e-3 * luck**2)

    def interrupt(self, luck: float) -> None:
        os.killpg(0, signal.SIGINT)

    def fill_disk(self, luck: float) -> None:
        """Leave up to 64 KB on the small disk, or without one let no file grow past that."""
        room = int(luck**2 * 2**16)
        if not self.disk:
            resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
            return
        (self.disk / "ballast").write_bytes(bytes(max(shutil.disk_usage(self.disk).free - room, 0)))

    def write_too(self, luck: float) -> None:
        words = ["index", self.footage, "--shots", "whole", "--reindex", "-l", self.folder]
        second = subprocess.run([*COMMAND, *words], capture_output=True, text=True)
        assert (second.returncode, "Another process" in second.stderr) == (1, True), second.stderr

    def change_file(self, luck: float) -> None:
        file, other = (self.footage / f"{(int(luck * 8) + n) % 8}.mp4" for n in (0, 1))
        shutil.copy(file, self.work / f"{file.name}.kept")
        data = other.read_bytes()
        file.write_bytes(data if int(luck * 1000) % 2 else data[: len(data) // 2])

    def unplug(self, luck: float) -> None:
        self.footage.rename(self.work / "unplugged")

    def _mend(self) -> None:
        (self.folder.parent / "ballast").unlink(missing_ok=True)
        with suppress(FileNotFoundError):
            (self.work / "unplugged").rename(self.footage)
        for kept in self.work.glob("*.kept"):
            kept.replace(self.footage / kept.stem)


FAULTS = {
    "kill": Trials.kill,
    "Ctrl-C": Trials.interrupt,
    "full disk": Trials.fill_disk,
    "second writer": Trials.write_too,
    "changed file": Trials.change_file,
    "unplugged drive": Trials.unplug,
}


def rows_of(video: tuple | None) -> tuple | None:
    """A video's shots, thumbnails and rows, or None while it has no rows."""
    rows = {name: columns for name, columns in video[-1].items() if columns} if video else {}
    return (*video[2:4], rows) if video and rows else None


def make_encoder(folder: Path) -> None:
    from tests.checkpoints import tiny_encoder  # in a child, since torch's threads do not survive a fork

    tiny_encoder(folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--others", type=int, default=20, help="trials of each other fault")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--encoder", metavar="SPEC", help="default: a tiny one with random weights")
    parser.add_argument("--disk", type=Path, help="an empty file system of a few megabytes, to fill for real")
    args = parser.parse_args()
    if args.disk and (shutil.disk_usage(args.disk).total > SMALL_DISK_BYTES or any(args.disk.iterdir())):
        parser.error(f"--disk must be empty, and at most {SMALL_DISK_BYTES >> 20} MB.")
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder).resolve()
        if not args.encoder:
            os.environ["SHOTSEEK_CACHE"] = str(work / "cache")
            forked(lambda: make_encoder(work / "tiny"))
        trials = Trials(work, args.encoder or f"hf:{work / 'tiny'}", args.disk, args.seed)
        for fault in FAULTS:
            struck, wanted = 0, args.kills if fault == "kill" else args.others
            while struck < wanted:
                struck += trials.run(fault)
            print(f"{fault}: {struck} trials, nothing lost", flush=True)
        shutil.rmtree(trials.folder)
    print(f"The last process was gone at most {trials.slowest_stop:.2f} s after a kill or Ctrl-C.")


if __name__ == "__main__":
    main()
