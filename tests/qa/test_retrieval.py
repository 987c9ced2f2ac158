from shotseek.qa.frames import Frame
from shotseek.qa.retrieval import Clip, Passage, merge
from shotseek.store.catalogue import Video

VIDEO = Video("v", "/v.mp4")


def test_frames_and_passages_take_turns_and_near_ones_share_a_clip():
    frames = [Clip(Frame(VIDEO, shot, time)) for shot, time in ((0, 1), (1, 21), (2, 41), (3, 61))]
    places = {"far": (0, 15), "near": (1, 22), "next shot": (4, 62), "late but near": (0, 2)}
    passages = [Passage(Frame(VIDEO, *place), text, "speech") for text, place in places.items()]
    clips = [(clip.frame.time, [each.text for each in clip.passages]) for clip in merge(frames, passages, 4)]
    assert clips == [(1, ["late but near"]), (15, ["far"]), (21, ["near"]), (41, [])]
