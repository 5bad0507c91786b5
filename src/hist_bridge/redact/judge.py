"""Whether the value that follows a telling name is a secret."""

from __future__ import annotations

from enum import Enum, auto
from typing import NamedTuple

from hist_bridge.redact.names import Expect, Meaning
from hist_bridge.redact.patterns import Lazy
from hist_bridge.redact.values import (
    DIGEST,
    DIGIT,
    TOKEN,
    TOKEN_WITH_SIGNS,
    Value,
    is_complex,
    is_identifier,
    is_placeholder,
    is_random,
)

_NAME = Lazy(r"[&*!@:]{0,2}[A-Za-z_$][\w$]*+(?:(?:\??\.|::|->)[A-Za-z_$][\w$]*+)*")
_CONSTANT = Lazy(r"[A-Z]+(?:_[A-Z]+)+")
_TELLING_END = Lazy(
    r"(?i:key|token|secret|pass(?:word|wd|phrase)|credentials?|[._](?:pass|pwd?|auth))$|[a-z]{2}P(?:ass|wd)$"
)
_SLUG = Lazy(r"[a-z]+(?:-[a-z]+)*-\d{1,3}")
_UNBROKEN = Lazy(r"[A-Za-z0-9+]{16}|^[A-Za-z0-9+/]{32,}=*$|^[0-9a-f-]{36}$|^[\w-]{32,}$")
_FILE_PATH = Lazy(r"(?:[\w.-]+/)+[\w.-]+\.[a-z]{1,5}")
_PROSE = Lazy(r"(?i:pass|secret)|[.:!?]$|^[^a-z0-9]|[^\0-\x7f]")


class Notation(Enum):
    """How the value is tied to the name, which says how surely it is a literal."""

    SETTING = auto()  # NAME=value, --name=value, <name>value: even a bare word is one
    FIELD = auto()  # name: value, name=value: a bare word may be a type or a variable
    CODE = auto()  # name = value: a bare word is a variable
    SPOKEN = auto()  # --name value, password is value: a bare word may be prose
    MENTION = auto()  # the two only stand together


class Assignment(NamedTuple):
    name: str
    meant: Meaning
    form: Notation
    value: Value


def is_secret(assignment: Assignment) -> bool:
    name, meant, form, value = assignment
    literal = value.literal
    if len(literal) < 4 or is_placeholder(literal) or _is_another_name(literal, name):
        return False
    if value.quote in ("", "`") and _is_code(value.text, form):
        return False
    if meant.expect is Expect.LONG_RANDOM:
        # Outside settings such a name mostly holds a digest or an id.
        digest = form is not Notation.SETTING and not name.isupper() and DIGEST.search(literal)
        unbroken = "." not in literal and _UNBROKEN.search(literal)
        return form is not Notation.MENTION and not digest and bool(unbroken) and _is_generated(literal, 20)
    if form is Notation.MENTION:
        return _is_generated(literal, 16) and not (
            meant.kind == "token" and not value.quote.strip("`") and DIGEST.search(literal)
        )
    if meant.expect is Expect.COMPLEX:
        return is_complex(literal) or _is_generated(literal, 16)
    return _is_issued(value, form) if meant.expect is Expect.GENERATED else _is_chosen(value, form)


def _is_generated(literal: str, shortest: int) -> bool:
    return len(literal) >= shortest and TOKEN_WITH_SIGNS.fullmatch(literal) is not None and is_random(literal)


def _is_issued(value: Value, form: Notation) -> bool:
    literal = value.literal.partition(",")[0]  # Several keys may be listed.
    if not TOKEN.fullmatch(literal):
        is_quoted = bool(value.quote) and len(literal) >= 20 and is_complex(literal) and is_random(literal)
        return is_quoted or _is_generated(literal, 8)
    is_path = _FILE_PATH.fullmatch(literal) and not any(len(e) > 11 and is_random(e) for e in literal.split("/"))
    if value.quote == "`" and is_path:  # As in "tests pass: `pkg/k8s/jwt.go`".
        return False
    if len(literal) < 8 or (form is not Notation.SETTING and _SLUG.fullmatch(literal)):
        return False
    if literal.replace("_", "").isdigit() and not value.quote:
        return len(literal) >= 16
    surely_literal = bool(value.quote) or form is Notation.SETTING
    return is_random(literal) or (surely_literal and (len(literal) >= 24 or DIGIT.search(literal) is not None))


def _is_chosen(value: Value, form: Notation) -> bool:
    literal = value.literal
    if " " in literal or not literal.isascii():
        return form in (Notation.SETTING, Notation.CODE) and literal.count(" ") < 6 and not _PROSE.search(literal)
    if form is Notation.SETTING or is_random(literal) or (len(literal) >= 6 and DIGIT.search(literal)):
        return True
    if value.quote:
        return value.quote != "`" or form is not Notation.SPOKEN
    return form is Notation.FIELD and value.ends_line


def _is_another_name(literal: str, name: str) -> bool:
    """`PASSWORD=DB_PASSWORD`, `SECRET_KEY = "app_secret_key"`."""
    return _CONSTANT.fullmatch(literal) is not None or ("_" in literal and literal.endswith(name.lower()))


def _is_code(bare: str, form: Notation) -> bool:
    """A call, an index, an attribute, a type or a variable, where a literal would be quoted."""
    found = _NAME.match(bare)
    if not found:
        return bare[0] in "([{"
    name, rest = found[0], bare[found.end() :]
    if rest.startswith(("(", "[", "<", "{")):
        if form is Notation.SETTING:
            return rest[-1] in "([)],;" and not is_random(name)
        return len(name) < 16 or not is_random(name)
    if rest.strip(".,;:)]}>!?"):
        return False
    if rest and form is not Notation.SETTING and name[0].islower() and not name.islower() and is_identifier(name):
        return True
    is_word = name.isalpha() and name.islower()
    is_spelled_apart = not (name.isalnum() and name.islower())
    if is_spelled_apart and not name[-1].isdigit() and _TELLING_END.search(name):
        return form is not Notation.SETTING or "." in name
    if form is Notation.SETTING or is_word or is_random(name):
        return False
    return name.isalpha() or not (name.isalnum() or name[-1].isdigit())
