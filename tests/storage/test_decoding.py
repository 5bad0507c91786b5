import json

import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hist_bridge.storage.decoding import StrictDecoder

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters()),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
)
ODD = [
    b'"\\ud83d"', b'"\\uD83D\\uDE00"', b'"\xed\xa0\xbd"', '"\ud83d"', b'"\xff"', b'"a\tb"', b"\xef\xbb\xbf{}",
    b"{\0}\0", b"NaN", b"-Infinity", b"1e999", b"-0", b"18446744073709551616", b"9" * 5000, b'{"a":1,"a":2}',
    b"{}{}", b"", b" {}\r\n", b"{}\x0c",
]  # fmt: skip


def answer(loads, data):
    try:
        return repr(loads(data))
    except ValueError:
        return "refused"


def before_orjson_is_imported(data):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("hist_bridge.storage.decoding.sys", type("Fresh", (), {"modules": {}}))
        return StrictDecoder().loads(data)


@pytest.mark.parametrize("data", ODD, ids=range(len(ODD)))
def test_odd_text_gets_orjsons_answer(data):
    assert answer(before_orjson_is_imported, data) == answer(orjson.loads, data)


@given(VALUES, st.booleans())
def test_any_value_gets_orjsons_answer(value, escaped):
    data = json.dumps(value, ensure_ascii=escaped).encode(errors="surrogatepass")
    assert answer(before_orjson_is_imported, data) == answer(orjson.loads, data)
