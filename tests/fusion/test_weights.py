import pytest
from hypothesis import given
from hypothesis import strategies as st

from shotseek.errors import FormatError
from shotseek.fusion.weights import Weights, read_weights, write_weights


@given(
    st.builds(
        Weights,
        st.dictionaries(st.text(), st.floats(0.01, 100), min_size=1),
        st.sampled_from(["minmax", "rrf"]),
        st.text(),
        st.sampled_from(["shot", "video"]),
        st.dictionaries(st.text(), st.text()),
    )
)
def test_round_trip(tmp_path_factory, weights):
    path = tmp_path_factory.getbasetemp() / "weights.json"
    write_weights(weights, path)
    assert read_weights(path) == weights


def test_only_the_weights_are_needed(tmp_path):
    (tmp_path / "w").write_text('{"weights": {"a": 1, "b": 0}}')
    assert read_weights(tmp_path / "w") == Weights({"a": 1, "b": 0}, "minmax", "library", "shot")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"weights":\n{"a": 1,}}', "line 2"),
        ('{"a": 1}', "Expected an object such as"),
        ('{"weights": [1]}', "for each source by name"),
        ('{"weights": {"a": 0}}', "above 0"),
        ('{"weights": {"a": 1, "a": 2}}', "'a' is repeated"),
        ('{"weights": {"a": 1}, "methd": "rrf"}', "'methd' is unknown"),
        ('{"weights": {"a": 1}, "method": "sum"}', "minmax or rrf"),
        ('{"weights": {"a": 1}, "unit": null}', "shot or video"),
        ('{"weights": {"a": 1}, "normalised_over": 1}', "must be text"),
        ('{"weights": {"a": 1}, "revisions": {"a": 1}}', "revisions must"),
        *[
            (f'{{"weights": {{"a": {bad}}}}}', "weight of 'a'")
            for bad in ("-1", "NaN", "1e39", "true", '"1"')
        ],
    ],
)
def test_a_bad_file_is_named_with_its_fault(tmp_path, text, message):
    (tmp_path / "w.json").write_text(text)
    with pytest.raises(FormatError, match=rf"w\.json.*{message}"):
        read_weights(tmp_path / "w.json")
