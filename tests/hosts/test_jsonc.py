import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hist_bridge.hosts import jsonc

WORDS = st.text('ab/*"\\,}{ 史\n', max_size=5)
VALUES = st.recursive(
    st.none() | st.integers() | WORDS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=6,
)
GAPS = st.sampled_from(["", " ", "\n\t", "\r\n", ' // note, "a": {\n', "/* note } */"])


@st.composite
def written(draw, value):
    """As a person might type it, with comments anywhere and trailing commas."""

    def spaced(text):
        return draw(GAPS) + text + draw(GAPS)

    if not isinstance(value, dict):
        return spaced(json.dumps(value, ensure_ascii=False))
    members = [f"{spaced(json.dumps(key))}:{draw(written(each))}" for key, each in value.items()]
    return spaced("{" + ",".join(members) + ("," if members and draw(st.booleans()) else "") + draw(GAPS) + "}")


@given(st.data(), st.dictionaries(WORDS, VALUES, max_size=3), st.dictionaries(WORDS, VALUES, max_size=3))
def test_put_and_remove_change_one_member_and_keep_every_comment(data, others, servers):
    config = {"servers": servers} | others
    text = data.draw(written(config))
    assert jsonc.loads(text) == config

    added = jsonc.put(text, ("servers", "ours"), {"command": ["C:\\程序 files\\x"]})
    assert jsonc.loads(added) == config | {"servers": servers | {"ours": {"command": ["C:\\程序 files\\x"]}}}
    removed = jsonc.remove(added, ("servers", "ours"))
    assert jsonc.loads(removed) == config
    assert text.count("note") == added.count("note") == removed.count("note")

    for key, value in servers.items():
        assert jsonc.loads(jsonc.put(text, ("servers", key), [value]))["servers"] == servers | {key: [value]}
        assert jsonc.loads(jsonc.remove(text, ("servers", key)))["servers"].keys() == servers.keys() - {key}


def test_an_addition_follows_the_files_indentation_and_leaves_a_comment_with_its_line():
    text = '{\n\t"servers": {\n\t\t"a": 1 // about a\n\t}\n}\n'
    added = jsonc.put(text, ("servers", "b"), {"c": 2})
    assert added == '{\n\t"servers": {\n\t\t"a": 1, // about a\n\t\t"b": {\n\t\t\t"c": 2\n\t\t}\n\t}\n}\n'
    assert jsonc.remove(added, ("servers", "b")) == text


@pytest.mark.parametrize("text", ["", "\n", "// nothing yet", "{}", '{"servers": null}'])
def test_a_file_with_nothing_in_it_takes_a_member(text):
    assert jsonc.loads(jsonc.put(text, ("servers", "a"), 1)) == {"servers": {"a": 1}}


def test_a_key_that_is_there_twice_goes_altogether():
    assert jsonc.loads(jsonc.remove('{"s": {"a": 1, "b": 2, "a": 3}}', ("s", "a"))) == {"s": {"b": 2}}


@pytest.mark.parametrize("text", ["{,}", '{"a": [,]}', '{"a": 1} /* open', '{"a": 1,,}', '{"a": "b'])
def test_what_no_host_would_parse_is_refused(text):
    with pytest.raises(json.JSONDecodeError):
        jsonc.loads(text)
