"""The model's values as JSON and back, by their type hints, so that a new field is stored without a line here.

Reading checks every type, since a file may come from anywhere. It raises one of `MALFORMED`.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import MISSING, fields, is_dataclass
from enum import Enum
from functools import cache, lru_cache
from types import NoneType, UnionType
from typing import Any, NamedTuple, TypeVar, cast, get_args, get_origin, get_type_hints

from hist_bridge.errors import UnreadableError
from hist_bridge.model import Call
from hist_bridge.redact import mask
from hist_bridge.storage.fields import Record, scrub
from hist_bridge.text import Text

Place = tuple[str | int, ...]  # The keys that lead to a value in its record.
TextMaker = Callable[[str, Place], Text]
_Value = TypeVar("_Value")
_YEAR_3000 = 32_503_680_000
_LONGEST_STRING = 4096  # Anything longer is a `Text`.
_VANISHED = "[no longer in the "  # What a long text reads as, once its record is gone.
_mask = lru_cache(maxsize=1024)(mask)


class StoredField(NamedTuple):
    hint: Any
    default: object  # `MISSING` if it has none.


@cache
def stored_fields(class_: type) -> dict[str, StoredField]:
    hints = get_type_hints(class_)
    return {
        field.name: StoredField(
            hints[field.name], field.default if field.default_factory is MISSING else field.default_factory()
        )
        for field in fields(class_)
        if field.init
    }


@cache
def type_name(class_: type) -> str:
    """`SetTodos` is `set_todos`."""
    return re.sub(r"(?<=.)(?=[A-Z])", "_", class_.__name__).lower()


@cache
def _options(hint: Any) -> tuple[Any, ...]:
    return tuple(option for option in get_args(hint) if option is not NoneType)


class Encoder:
    """For one conversation, whose messages share their calls: a call is written once, and then named by its number."""

    def __init__(self) -> None:
        self._numbers: dict[Call, int] = {}

    def members(self, value: Any, without: frozenset[str] = frozenset()) -> Record:
        """A dataclass's fields, but for those that have their default."""
        class_: type = type(value)
        return {
            name: self._encode(field.hint, member)
            for name, field in stored_fields(class_).items()
            if name not in without and (member := getattr(value, name)) != field.default
        }

    def _encode(self, hint: Any, value: Any) -> Any:
        if isinstance(value, Text):
            return scrub(_whole(value))
        if type(value) is str:
            return scrub(_mask(value)[:_LONGEST_STRING])
        if isinstance(value, Call):
            is_new = value not in self._numbers
            number = self._numbers.setdefault(value, len(self._numbers))
            return {"number": number} | (self.members(value) if is_new else {})
        if is_dataclass(value):
            is_one_of_several = isinstance(hint, UnionType) and len(_options(hint)) > 1
            return ({"type": type_name(cast("type", type(value)))} if is_one_of_several else {}) | self.members(value)
        if isinstance(value, list | tuple):
            return [self._encode(get_args(hint)[0], item) for item in value]
        if isinstance(value, dict):
            return {self._encode(str, key): self._encode(get_args(hint)[1], item) for key, item in value.items()}
        return value


def _whole(text: Text) -> str:
    words = text.read()
    if not text.is_held and words.startswith(_VANISHED) and len(words) < text.size:
        raise UnreadableError("A conversation was deleted or rewritten while it was being copied.")
    return words


class Decoder:
    def __init__(self) -> None:
        self._calls: dict[int, Call] = {}

    def build(self, class_: type[_Value], record: Record, text: TextMaker, at: Place = (), /, **given: Any) -> _Value:
        """A field that this release does not know is passed over."""
        for name, field in stored_fields(cast("type", class_)).items():
            if name not in given and record.get(name) is not None:
                given[name] = self._decode(field.hint, record[name], text, (*at, name))
        return class_(**given)

    def _decode(self, hint: Any, value: Any, text: TextMaker, at: Place) -> Any:
        if isinstance(hint, UnionType):
            options = _options(hint)
            hint = options[0] if len(options) == 1 else {type_name(each): each for each in options}[value["type"]]
        if hint is Text:
            return text(_checked(value, str), at)
        if hint is Call:
            if (number := _checked(value["number"], int)) not in self._calls:
                self._calls[number] = self.build(Call, value, text, at)
            return self._calls[number]
        if (container := get_origin(hint)) is dict:
            pairs = _checked(value, dict).items()
            return {_plain(str, key): self._decode(get_args(hint)[1], item, text, (*at, key)) for key, item in pairs}
        if container:
            items = enumerate(_checked(value, list))
            return container(self._decode(get_args(hint)[0], item, text, (*at, number)) for number, item in items)
        if isinstance(hint, type) and is_dataclass(hint):
            return self.build(hint, _checked(value, dict), text, at)
        return _plain(hint, value)


def _plain(hint: Any, value: Any) -> Any:
    if issubclass(hint, Enum):
        return hint(value)
    if hint is str:
        return _mask(_checked(value, str))[:_LONGEST_STRING]
    if hint is float:  # Every one is a time.
        if not 0 <= value < _YEAR_3000:
            raise ValueError(value)
        return float(value)
    return _checked(value, hint)


def _checked(value: object, wanted: type[_Value]) -> _Value:
    if type(value) is not wanted:
        raise TypeError(wanted.__name__)
    return value
