"""Install shotseek with no extras in a new environment, from a wheel and from a git URL, and use each.

Everything happens outside the checkout, so a file or a dependency that the package leaves out shows here.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import urllib.request
import venv
from pathlib import Path

from PIL import Image

CHECKOUT = Path(__file__).resolve().parents[1]
COLOURS = "red", "green", "blue"


def run(*words: object, folder: Path, status: int = 0) -> subprocess.CompletedProcess[str]:
    done = subprocess.run(list(map(str, words)), cwd=folder, capture_output=True, text=True, check=False)
    expect(done.returncode == status, f"{words} gave status {done.returncode}:\n{done.stderr}")
    return done


def expect(condition: bool, problem: str) -> None:
    if not condition:
        raise SystemExit(problem)


def packages(work: Path) -> dict[str, str]:
    """The git repository is made of the source package, so it holds changes that are not yet committed."""
    run(sys.executable, "-m", "build", "--outdir", work, CHECKOUT, folder=work)
    shutil.unpack_archive(source := next(work.glob("*.tar.gz")), work)
    repository = work / source.name.removesuffix(".tar.gz")
    author = "-c", "user.name=shotseek", "-c", "user.email=", "-c", "commit.gpgsign=false"
    for words in ("init",), ("add", "."), (*author, "commit", "-m", "Source"):
        run("git", *words, folder=repository)
    return {"a wheel": str(next(work.glob("*.whl"))), "a git URL": f"git+{repository.as_uri()}"}


def use(shotseek: Path, folder: Path) -> None:
    folder.mkdir()
    for colour in COLOURS:
        frames = [Image.new("RGB", (320, 180), colour) for _ in range(2)]
        frames[1].putpixel((0, 0), (9, 9, 9))
        frames[0].save(folder / f"{colour}.gif", save_all=True, append_images=frames[1:], duration=500)
    run(shotseek, "index", ".", folder=folder)
    for colour in COLOURS:
        hit = json.loads(
            run(shotseek, "search", f"the colour {colour}", "-k", 1, "--json", folder=folder).stdout
        )
        expect(hit["video_id"] == colour, f"A search for {colour} found {hit}")

    with subprocess.Popen([shotseek, "serve", "--port", "0"], cwd=folder, stdout=-1, text=True) as server:
        try:
            address = server.stdout.readline().strip().rstrip("/")
            fetch = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
            expect(b"<script" in fetch(address).read(), "The page is missing")
            asked = json.dumps({"text": "the colour green"}).encode()
            request = urllib.request.Request(
                f"{address}/api/search", asked, {"Content-Type": "application/json"}
            )
            expect(json.load(fetch(request))[0]["video_id"] == "green", "The server found another video")
        finally:
            server.terminate()

    for extra, words in {
        "edit": ("export", "red", "-o", "cut.otio"),
        "faiss": ("shortlist",),
        "ray": ("index", "--ray", "local"),
        "train": ("train", "fusor", ".", "-o", "trained"),
    }.items():
        message = run(shotseek, *words, folder=folder, status=1).stderr
        expect(f'pip install ".[{extra}]"' in message, f"{words} does not name its extra: {message}")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        os.environ["SHOTSEEK_CACHE"] = str(work / "cache")
        venv.create(work / "environment", with_pip=True)
        programs = work / "environment" / ("Scripts" if sys.platform == "win32" else "bin")
        for name, package in packages(work).items():
            run(programs / "pip", "install", "--no-compile", package, folder=work)
            use(programs / "shotseek", work / name)
            run(programs / "pip", "uninstall", "--yes", "shotseek", folder=work)
            print(f"Installed from {name}, it indexes, searches and serves.", flush=True)


if __name__ == "__main__":
    main()
