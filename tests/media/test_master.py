import pickle
import subprocess
import sys
from pathlib import Path

import pytest

from shotseek.errors import FormatError, MediaError
from shotseek.media.master import Boundaries, find_master_file, read_master_shots

V3C = "startframe\tstarttime\tendframe\tendtime\n0\t0\t0\t0\n1\t0.04\t74\t2.96\n75\t3.0\t199\t7.96\n"


def parse(tmp_path, text):
    (tmp_path / "shots.tsv").write_bytes(text.encode())
    return read_master_shots(tmp_path / "shots.tsv")


@pytest.mark.parametrize(
    "text",
    [
        V3C,
        "\ufeff" + V3C.replace("\n", "\r\n\r\n"),
        V3C.replace("\t", ";"),
        V3C.replace("\t", "  "),
        V3C.partition("\n")[2],
        "Video 1\n" + V3C,
        "endtime,starttime\n0,0\n2.96,0.04\n7.96,3\n",
    ],
)
def test_v3c_keeps_every_row(tmp_path, text):
    assert parse(tmp_path, text) == Boundaries(((0, 0), (0.04, 2.96), (3, 7.96)))


@pytest.mark.parametrize("text", ["0,33\n34,68", "some_video.mp4\nstart end\n0 33\n34 68\n"])
def test_iacc_is_in_frames(tmp_path, text):
    boundaries = parse(tmp_path, text)
    assert pickle.loads(pickle.dumps(boundaries)) == Boundaries(((0, 33), (34, 68)), "frames")


def test_a_real_iacc_file(shared):
    spans = read_master_shots(shared / "trec/data/avs/shots/iacc3.39238.csv").spans
    assert (len(spans), spans[0], spans[-1]) == (873, (0, 33), (12923, 13439))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no shots"),
        (V3C + "200\t8.0\t210\n", "line 5: expected 4 columns, found 3"),
        (V3C.replace("2.96", "2,96"), "line 3: '2,96' is not a time"),
        (V3C.replace("7.96", "nan"), "line 4: 'nan' is not a time"),
        (V3C.replace("7.96", "1"), "line 4: the shot ends at 1, before"),
        ("0,x\n34,68\n", "line 1: 'x' is not a frame"),
        ("#DIV/0!,33\n34,68\n", "line 1: '#DIV/0!' is not a frame"),
        ("0,2.5\n", "line 1: '2.5' is not a frame"),
        ("34,68\n0,33\n", "line 2: .* time order"),
        ("1,2,3\n", "line 1: expected two columns"),
    ],
)
def test_errors_name_the_line_and_the_cause(tmp_path, text, message):
    with pytest.raises(FormatError, match=message):
        parse(tmp_path, text)


@pytest.mark.parametrize("name", ["7.tsv", "my clip.msb", "iacc3.7.csv"])
def test_finds_a_file_by_id_or_stem(tmp_path, name):
    (tmp_path / name).touch()
    assert find_master_file(tmp_path, "7", Path("/videos/my clip.mp4")) == tmp_path / name


def test_finds_a_file_through_the_collection(tmp_path):
    video = "<VideoFile><id>35345</id><filename>a._-o-_.b.mp4</filename></VideoFile>"
    (tmp_path / "collection.xml").write_text(f"<VideoFileList>{video}</VideoFileList>")
    (tmp_path / "a._-o-_.b.msb").touch()
    assert find_master_file(tmp_path, "35345", Path("35345.mp4")).name == "a._-o-_.b.msb"


def test_a_video_without_a_file_fails(tmp_path):
    (tmp_path / "00010.tsv").touch()
    with pytest.raises(MediaError, match=r"no master shot file for 00001\.mp4"):
        find_master_file(tmp_path, "00001", Path("00001.mp4"))


def test_listing_and_master_import_no_codec():
    code = (
        "import sys, shotseek.media.listing, shotseek.media.master; print({'av', 'PIL'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
