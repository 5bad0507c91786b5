import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hist_bridge.storage import jsonl, large_lines
from hist_bridge.storage.jsonl import LineFile

values = st.recursive(
    st.none() | st.booleans() | st.integers(-9, 9) | st.text(max_size=20),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=3),
    max_leaves=6,
)
damages = st.sampled_from(["none", "crlf", "blank", "nuls", "fused", "torn", "stub"])


def read(path):
    file = LineFile(str(path))
    return [line.record for line in file.lines()], file.skipped


@given(st.lists(st.tuples(values, damages, st.floats(0, 1)), min_size=1, max_size=8))
def test_every_intact_record_survives_and_every_torn_one_is_counted(tmp_path_factory, plan):
    data, intact, torn = b"", [], 0
    for number, (value, damage, share) in enumerate([*plan, (None, "none", 0)]):
        record = {"n": number, "value": value}
        line = json.dumps(record, ensure_ascii=False, separators=(",", ":")).encode()
        stub = line[: 1 + int(share * (len(line) - 2))]
        data += {
            "none": line + b"\n",
            "crlf": line + b"\r\n",
            "blank": line + b"\n\n",
            "nuls": line + b"\0" * 50 + b"\n",
            "fused": line,
            "torn": stub + b"\n",
            "stub": stub + line + b"\n",
        }[damage]
        intact += [record] * (damage != "torn")
        torn += damage in ("torn", "stub")
    (path := tmp_path_factory.mktemp("lines") / "damaged.jsonl").write_bytes(data)
    records, skipped = read(path)
    assert [record for record in records if set(record) == {"n", "value"}] == intact
    assert skipped == torn


def test_an_unfinished_last_line_is_read_once_it_is_written(home):
    (path := home / "growing.jsonl").write_bytes(b'{"n":1}\n{"n":')
    file = LineFile(str(path))
    assert [line.record for line in file.lines()] == [{"n": 1}]
    with path.open("ab") as stream:
        stream.write(b"2}\n")
    assert ([line.record for line in file.lines()], file.skipped) == ([{"n": 2}], 0)


@pytest.mark.parametrize(
    ("line", "text"),
    [
        (b'\xef\xbb\xbf{"t":"mark"}', "mark"),
        (b'{"t":"half \\ud83d"}', "half \ufffd"),
        (b'{"t":"bad \xff"}', "bad \ufffd"),
        ('{"t":"a\u2028b\x85c"}'.encode(), "a\u2028b\x85c"),
    ],
)
def test_odd_characters_cost_nothing(home, line, text):
    (path := home / "odd.jsonl").write_bytes(line + b"\n")
    assert read(path) == ([{"t": text}], 0)


def test_a_line_past_the_limits_is_a_counted_skip(home, monkeypatch):
    monkeypatch.setattr(jsonl, "MAX_LINE_BYTES", 30_000)
    long, deep = b'{"t":"' + b"x" * 40_000 + b'"}\n', b'{"a":' * 3000 + b"1" + b"}" * 3000 + b"\n"
    (path := home / "limits.jsonl").write_bytes(long + deep + b'{"n":1}\n')
    assert read(path) == ([{"n": 1}], 2)


def test_a_huge_line_loses_its_image_and_the_middle_of_a_text_past_the_limit(home, monkeypatch):
    monkeypatch.setattr(large_lines, "MAX_STRING_BYTES", 1 << 20)
    monkeypatch.setattr(large_lines, "_KEPT_BYTES", 1000)
    record = {"data": "QUJD" * 400_000, "log": "first " + "行 \\ " * 200_000 + "last", "after": 1}
    (path := home / "huge.jsonl").write_text(json.dumps(record) + "\n")
    ((kept,), skipped) = read(path)
    assert (kept["data"], kept["log"][:7], kept["log"][-4:], kept["after"], skipped) == ("", "first 行", "last", 1, 0)
    assert "bytes left out" in kept["log"]


def test_text_that_is_not_held_is_read_back_or_said_to_be_gone(home, monkeypatch):
    monkeypatch.setattr(jsonl, "HELD_CHARS", 0)
    (path := home / "long.jsonl").write_text("".join(json.dumps({"t": c * 500}) + "\n" for c in "ab"))
    first, second = (line.text(dict.get, "t") for line in LineFile(str(path)).lines())
    assert first.read() == "a" * 500
    path.unlink()
    assert second.read() == "[no longer in the file]"
