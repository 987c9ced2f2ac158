import pytest

from shotseek.errors import FormatError
from shotseek.runs.caption_reading import read_captions, read_references


def saved(folder, name, text):
    (folder / name).write_bytes(text.encode())
    return folder / name


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", '{"1": "a dog, running", "2": ["3 men"]}'),
        ("a.json", '{"1": [{"caption": "a dog, running"}], "2": [{"caption": "3 men"}]}'),
        ("a.json", '[{"image_id": 1, "id": 9, "caption": "a dog, running"}, {"id": 2, "text": "3 men"}]'),
        (
            "a.json",
            '{"videos": [], "sentences": [{"video_id": "1", "caption": "a dog, running", "sen_id": 0},'
            '{"video_id": "2", "caption": "3 men", "sen_id": 1}]}',
        ),
        ("a.jsonl", '{"id": 1, "caption": "a dog, running"}\n\n\ufeff{"videoId": "2", "caption": "3 men"}'),
        ("a.csv", '\ufeffvideo_id,caption,status\r\n1,"a dog, running",ok\r\n2,3 men,ok\r\n3,,failed\r\n'),
        ("a.csv", "My captions\n\nkey;Video ID;Sentence;\nr;1;a dog, running;\n;;;\nr;2;3 men;\n"),
        ("a.txt", "id\tcaption\n1\ta dog, running\nid\tcaption\n2\t3 men"),
        ("a.txt", "1 a dog, running\n\n2\t3 men \n"),
        ("a.txt", "1#enc#0 a dog, running\n2#1 3 men\n"),
        ("a.txt", "runType=V\nloss = cross entropy\n1 0.5 a dog, running\n2 .25 3 men\n"),
        ("a.txt", "1 a dog, running 0,5\n2 3 men 0,25\n"),
        ("a.txt", "1 0.5 a dog, running\n2 1 3 men\n"),
    ],
)
def test_layouts(tmp_path, name, text):
    assert read_captions(saved(tmp_path, name, text)) == {"1": "a dog, running", "2": "3 men"}


def test_whole_numbers_can_be_confidences(tmp_path):
    path = saved(tmp_path, "a.txt", "".join(f"{video} 1 a dog\n" for video in range(9)))
    assert set(read_captions(path).values()) == {"a dog"}


def test_references_gather_by_id(tmp_path):
    path = saved(tmp_path, "msvd.txt", "-4wsuPCjDBc_5_15 a squirrel\nb_1_2 a cat\n-4wsuPCjDBc_5_15 it eats\n")
    assert read_references(path) == {"-4wsuPCjDBc_5_15": ["a squirrel", "it eats"], "b_1_2": ["a cat"]}


def test_real_files(shared):
    folder = shared / "trec/data/captions"
    msrvtt = read_captions(folder / "MSRVTT_JSFUSION_test.semicolon.csv")
    assert (len(msrvtt), msrvtt["video9771"]) == (1000, "a little girl does gymnastics")
    tv16 = read_references(folder / "tv2016train.caption.txt")
    assert (len(tv16), set(map(len, tv16.values()))) == (185, {2})
    assert len(read_references(shared / "trec/data/vtt/tv20.references.json.gz")) == 1700


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.json", '{"1": "a",\n"2": }', "line 2: this is not valid JSON"),
        ("a.json", '{"1": "a", "1": "b"}', "key '1' is repeated"),
        ("a.json", '{"1": null}', "1 must have a sentence"),
        ("a.json", '{"team": {"1": "a"}}', "team must have a sentence"),
        ("a.json", '["a dog"]', "must have an id"),
        ("a.json", "{}", "no captions"),
        ("a.json", '// a comment\n{"1": "a dog"}', "line 1: this is not valid JSON"),
        ("a.jsonl", '{"id": 1, "caption": "a"}\n\n{"video_id": "2", "answer": "b"}', "line 3: .* must have"),
        ("a.jsonl", '{"id": 1.5, "caption": "a"}', "has no id"),
        ("a.csv", "1,a dog\n", "no header row"),
        ("a.csv", "id,caption\n1,a dog, running\n", "line 2: this row has more cells"),
        ("a.csv", 'id,caption\n1,a\n2,"a dog\n3,a cat\n', "line 3: .*quotes"),
        ("a.csv", "id,caption\n,a dog\n", "line 2: .* has no id"),
        ("a.csv", "id,caption,caption\n1,a,b\n", "line 1: the column caption is repeated"),
        ("a.txt", "1 a dog\n1 a cat\n", "line 2: 1 has a second caption"),
        ("a.txt", "1 a dog\n2\n", "line 2: '2' has no sentence"),
        ("a.txt", "1 0.5 a\n2 0.5 b\n3 a dog\n", "line 3: this line has no confidence"),
        ("a.srt", "1\n00:00:00,000 --> 00:00:01,000\na dog\n", "subtitles"),
    ],
)
def test_errors_name_the_line_and_the_cause(tmp_path, name, text, message):
    with pytest.raises(FormatError, match=message):
        read_captions(saved(tmp_path, name, text))


def test_an_empty_reference_is_refused(tmp_path):
    with pytest.raises(FormatError, match="line 3: a reference for 1 is empty"):
        read_references(saved(tmp_path, "a.csv", "id,caption\n1,a dog\n1,\n"))
