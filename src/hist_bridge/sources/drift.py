"""Noticing that a client writes something new.

An adapter handles the kinds of record that it knows and lists those that it ignores. Any other kind comes here.
"""

from __future__ import annotations

from hist_bridge.redact import mask
from hist_bridge.redact.patterns import Lazy

_MAX_KINDS = 20
_MAX_VALUES = 2000  # Looked at in one record.
_SHAPE_DEPTH = 8
_SHAPE_FIELDS = 60
_OVERFLOW = "(further kinds)"
_KIND = Lazy(r"[\w$./: -]{1,80}")
_FIELD_NAME = Lazy(r"[$_]{0,2}[A-Za-z][A-Za-z_.-]{0,39}\d{0,2}")
_NAMING_FIELDS = ("type", "subtype", "kind", "role")
_SPEECH_FIELDS = frozenset({"text", "content", "message", "prompt", "command", "output", "answer", "summary"})
_PROSE = Lazy(r"(?u:\w \w{1,30} \w)|[\u3040-\u9fff\uac00-\ud7af]{2}")
_PLACE_FIELDS = ("cwd", "path", "dir", "directory", "branch")  # A folder's name may read like prose.


class Drift:
    """The kinds in one conversation that its adapter does not know."""

    def __init__(self) -> None:
        self.counts: dict[str, int] = {}
        self.shapes: dict[str, object] = {}

    def note(self, kind: str, record: object) -> None:
        """Count a record of an unknown kind, unless it has no words and so is bookkeeping."""
        if holds_words(record):
            self.count(kind, record)

    def count(self, kind: str, record: object) -> None:
        name = kind_name(kind)
        if name not in self.counts and len(self.counts) >= _MAX_KINDS:
            name = _OVERFLOW
        if name not in self.counts:
            self.shapes[name] = shape_of(record)
        self.counts[name] = self.counts.get(name, 0) + 1


def kind_name(kind: str) -> str:
    """Fit to show: it came from a history."""
    return mask(kind) if _KIND.fullmatch(kind) else "(unnamed)"


def holds_words(record: object) -> bool:
    pending: list[tuple[str, object]] = [("", record)]
    for _ in range(_MAX_VALUES):
        if not pending:
            return False
        field, value = pending.pop()
        if isinstance(value, dict):
            pending += value.items()
        elif isinstance(value, list):
            pending += [(field, item) for item in value]
        elif isinstance(value, str) and value and _is_speech(field, value):
            return True
    return True


def _is_speech(field: str, value: str) -> bool:
    return field in _SPEECH_FIELDS or (not field.lower().endswith(_PLACE_FIELDS) and bool(_PROSE.search(value[:1000])))


def shape_of(value: object, field: str = "", depth: int = _SHAPE_DEPTH) -> object:
    """A record's field names and the types of their values, with none of its text."""
    if isinstance(value, dict) and depth:
        fields = list(value.items())[:_SHAPE_FIELDS]
        return {name if _is_name(name) else "<key>": shape_of(item, name, depth - 1) for name, item in fields}
    if isinstance(value, list) and depth:
        shapes = [shape_of(item, "", depth - 1) for item in value[:_SHAPE_FIELDS]]
        return [shape for place, shape in enumerate(shapes) if shape not in shapes[:place]]
    if isinstance(value, str) and field in _NAMING_FIELDS and _is_name(value):
        return value
    return None if value is None else f"<{type(value).__name__}>"


def _is_name(word: str) -> bool:
    """Some objects are keyed by a path, an id or a question."""
    return _FIELD_NAME.fullmatch(word) is not None and "." not in word and mask(word) == word
