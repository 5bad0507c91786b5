"""Secrets that are known by the name before them: in settings, code, headers, flags and sentences."""

from __future__ import annotations

import re
from collections.abc import Iterator

from hist_bridge.redact.judge import Assignment, Notation, is_secret
from hist_bridge.redact.names import Expect, Meaning, meaning
from hist_bridge.redact.nearby import near
from hist_bridge.redact.patterns import ESCAPE_TAIL, QUOTE, WORDS, Lazy, Secret
from hist_bridge.redact.values import (
    JUDGED_CHARS,
    OPENING,
    before_command,
    is_placeholder,
    is_random,
    token_at,
    value_at,
)

_LONGEST_NAME = 64
_GAP = r"(?:[ \t\xa0\u3000]|\\t){0,40}"
_LINE_BREAK = r"(?:\s|\\{1,2}[nr]){1,40}"
_SIGN = Lazy(
    rf"""(?x)
      (?: {QUOTE}\]? | \*\* )? {_GAP} (?:
          (?P<typed> :\ ?[&A-Za-z][\w\[\]|'. ]{{1,24}}?\ =\ (?={QUOTE}) )
        | (?P<sign> :{{1,3}}=|=>|\?=|=(?![=~])|:-(?=\w)|:(?!:)|：|＝ ) (?:\*\*(?=\ ))? {_GAP}
          (?: [|>]-?{_LINE_BREAK} | {_LINE_BREAK}(?={QUOTE}[\w+/=.-]{{16,200}}{QUOTE}(?!:)) )? )
    | (?: {QUOTE} )? ,? {_LINE_BREAK} (?:{QUOTE})? (?P<pair> value (?:{QUOTE})? [:=] ) {_GAP}
    | (?P<argument> {QUOTE} , \ ? | (?:{QUOTE}[\])])? \ (?:\|\||\?\?|or)\  | \( ) (?={QUOTE})
    | (?P<tag> > ) (?=[^<\s]{{1,200}}</)
    | (?P<told> \ ?[是为][:：]?\ ? )
    | (?: \*\*(?!\ \|\ \*) | ` )? (?P<said> \ is:?\  | \ {{1,40}}\|\  )
    | (?P<space> [ \t]{{1,20}} )
    """
)
_STATEMENTS = ("ENV ", "ARG ", "setx ", "setenv ", "set ", "-x ", "-gx ")
_MEMBER = Lazy(r"(?:this|self|(?<![\w.])[A-Za-z_$])\.\Z")
# The heading of a section, in a file that may be shown with line numbers.
_INI_SECTION = Lazy(r"(?:^|[\n\t→]|\\n)\[[\w .\"-]{2,40}\](?:\r?\n|\\+[rn])")
_INI_REACH = 600
_KEY_KINDS = ("api ", "secret ", "access ", "private ", "app ")
_OPEN_KINDS = ("public ", "cache ", "host ", "primary ")
_ESCAPE_TAIL = Lazy(ESCAPE_TAIL)
_SCHEME = Lazy(r"(?i)(?:bearer|basic|token|bot|api-?key|key|negotiate|ntlm) +|[\w-]{1,20} credential=")
_COOKIE = r"""[\w.%-]{1,80}=[^\0- ;"'`\\\x7f-\U0010ffff]*+"""
_COOKIES = Lazy(rf"{_COOKIE}(?:; ?{_COOKIE})*")
_CHINESE_NAME = Lazy(r"(密码|密碼|口令)|密钥|秘钥|密鑰|金鑰|私钥|令牌|授权码|凭证|凭据")
# One is in each name. Not 鑰: Python looks for its low byte, which is the letter p.
_CHINESE_MARKS = "密令钥金授凭"
_CHINESE_SIGN = Lazy(
    rf"(?:{QUOTE}|\*\*|[（(][^\n)）]{{1,12}}[)）](?=[:：]))? ?"
    r"([就都也]?是|(?:设置|修改|重置|改|设|换)?[为為成])? ?([:：=＝])?(?:\*\*)? {0,4}"
)


def after_name(text: str, lower: bytes, at: int) -> Secret | None:
    """The secret given to the name that has a telling word at `at`."""
    window = max(at - _LONGEST_NAME, 0)
    words = lower[window : at + _LONGEST_NAME].translate(WORDS) + b" "
    start, end = window + words.rfind(b" ", 0, at - window) + 1, window + words.find(b" ", at - window)
    if max(at - start, end - at) >= _LONGEST_NAME - 1:
        return None
    if start and text[start - 1] in "\\%[;":
        start = _ESCAPE_TAIL.end(text, start)
    name, before = text[start:end], text[max(start - 8, 0) : start]
    if name.lower() == "key" and before.lower().endswith(_KEY_KINDS):
        name = before.split()[-1] + " key"
    if not (meant := meaning(name)) or (name.lower() == "key" and before.lower().endswith(_OPEN_KINDS)):
        return None
    return _assigned(text, name, meant, start, end) or near(text, start, end, meant)


def _assigned(text: str, name: str, meant: Meaning, start: int, end: int) -> Secret | None:
    before = text[max(start - 8, 0) : start]
    if not (sign := _SIGN.match(text, end)):
        return None
    if meant.expect is Expect.HEADER:
        return _credentials(text, OPENING.end(text, sign.end()))
    if meant.expect is Expect.COOKIES:
        return _cookies(text, OPENING.end(text, sign.end()))
    # Between two colons it is one part of a longer name, and after a slash it ends a path.
    if (sign[0] == ":" and before.endswith(":")) or (before.endswith("/") and sign.lastgroup == "space"):
        return None
    is_variable = name.isupper() and not before.endswith(("?", "&", ";"))
    if not (value := value_at(text, sign.end(), is_variable)):
        return None
    form = _form(name, before, sign)
    is_whole_line = value.ends_line and not value.quote and not before.endswith((".", " "))
    if form is Notation.CODE and is_whole_line and _INI_SECTION.search(text, max(start - _INI_REACH, 0), start):
        form = Notation.SETTING
    if not is_secret(Assignment(name, meant, form, value)):
        return None
    secret = value.secret(text, meant.kind)
    return before_command(text, secret) if is_variable and sign[0] == "=" and not value.quote else secret


def _form(name: str, before: str, sign: re.Match[str]) -> Notation:
    is_flag = name.startswith("-")
    match sign.lastgroup, sign[0]:
        case "sign", "=" if _MEMBER.search(before):
            return Notation.CODE
        case "sign", "=" | ":-":
            is_setting = is_flag or name.isupper() or before.endswith(("?", "&", ";", "."))
            return Notation.SETTING if is_setting else Notation.FIELD
        case "sign", ":":
            return Notation.SPOKEN
        case "sign" | "typed", written:
            return Notation.CODE if "=" in written else Notation.FIELD
        case "argument", written:
            is_default = name.isupper() and "_" in name and "," not in written
            return Notation.CODE if is_default or name.startswith("set") else Notation.MENTION
        case "space", _ if name.isupper() and before.endswith(_STATEMENTS):
            return Notation.SETTING
        case "told", _:
            return Notation.SETTING if name.lower() == "key" else Notation.FIELD
        case "space" | "said", _:
            return Notation.SPOKEN if is_flag or name.lower() in ("password", "requirepass") else Notation.MENTION
    return Notation.SETTING


def _credentials(text: str, start: int) -> Secret | None:
    """The value of an Authorization header, without its scheme."""
    after_scheme = _SCHEME.end(text, start)
    return token_at(text, after_scheme, 8 if after_scheme > start else 16)


def _cookies(text: str, start: int) -> Secret | None:
    found = _COOKIES.match(text, start, start + 4 * JUDGED_CHARS)
    values = [pair.partition("=")[2] for pair in found[0].split(";")] if found else []
    if any(not value.isdigit() and is_random(value) and not is_placeholder(value) for value in values):
        return Secret(start, _COOKIES.end(text, start), "cookie")
    return None


def after_chinese_names(text: str) -> Iterator[Secret]:
    if not any(map(text.__contains__, _CHINESE_MARKS)):
        return
    end = 0
    while name := _CHINESE_NAME.search(text, end):
        end = name.end()
        meant = Meaning("password", Expect.ANYTHING) if name[1] else Meaning("secret", Expect.GENERATED)
        if secret := _assigned_in_chinese(text, name, meant) or near(text, *name.span(), meant):
            yield secret
            end = max(end, secret.end)


def _assigned_in_chinese(text: str, name: re.Match[str], meant: Meaning) -> Secret | None:
    sign = _CHINESE_SIGN.match(text, name.end())
    if not sign or not (value := value_at(text, sign.end())) or not value.text.isascii():
        return None
    form = Notation.SETTING if sign[2] and value.ends_line else Notation.FIELD if sign.lastindex else Notation.SPOKEN
    return value.secret(text, meant.kind) if is_secret(Assignment(name[0], meant, form, value)) else None
