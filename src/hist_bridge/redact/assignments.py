"""Secrets that are known by the name before them: in settings, code, headers, flags and sentences."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

from hist_bridge.redact.names import Expect, Meaning, meaning
from hist_bridge.redact.patterns import ESCAPE_TAIL, MARK, Lazy, Secret
from hist_bridge.redact.values import DIGIT, is_placeholder, is_random

# A value is judged by this much of it, so that a line full of names still takes linear time.
_JUDGED = 160
_LONGEST_NAME = 64
_QUOTE = r"""\\{0,7}["'`]"""
_GAP = r"(?:[ \t]|\\t){0,40}+"
_LINE_BREAK = r"(?:\s|\\{1,2}[nr]){1,40}+"
_SIGN = Lazy(
    rf"""(?x)
      (?: {_QUOTE}\]? | \*\* )?+ {_GAP} (?:
          (?P<typed> :\ ?[&A-Za-z][\w\[\]|'. ]{{1,24}}?\ =\ (?={_QUOTE}) )
        | (?P<sign> :=|=>|\?=|=(?![=~])|:-(?=\w)|:(?!:)|：|＝ ) (?:\*\*(?=\ ))? {_GAP}
          (?: [|>]-?{_LINE_BREAK} | {_LINE_BREAK}(?={_QUOTE}[\w+/=.-]{{16,200}}{_QUOTE}(?!:)) )? )
    | (?: {_QUOTE} )?+ ,? {_LINE_BREAK} (?:{_QUOTE})? (?P<pair> value (?:{_QUOTE})? [:=] ) {_GAP}
    | (?P<argument> {_QUOTE} , \ ? | (?:{_QUOTE}[\])])? \ (?:\|\||\?\?|or)\  | \( ) (?={_QUOTE})
    | (?P<tag> > ) (?=[^<\s]{{1,200}}</)
    | (?P<said> \ is:?\  | \ ?[是为][:：]?\ ? )
    | (?P<space> [ \t]{{1,20}} )
    """
)
_CHINESE = Lazy(r"(?:密码|密碼|口令)()|(?:密钥|秘钥|密鑰|金鑰|私钥|令牌|授权码)")
CHINESE_MARKS = "密令钥鑰授"
_CHINESE_SIGN = Lazy(
    rf"(?:{_QUOTE}|\*\*)? ?(?:(?:[就都也]?是|(?:设置|修改|重置|改|设|换)?[为為成]) ?[:：]?|[:：=＝])?(?:\*\*)? {{0,4}}"
)
_ESCAPE_TAIL = Lazy(ESCAPE_TAIL)
_OPENING = Lazy(rf"""(?:[bru](?=["']))?({_QUOTE}|[“‘「])""")
_CLOSING = {"“": "”", "‘": "’", "「": "」"}
_BARE = Lazy(r"""(?:[^\0- "'`\\\x7f-\U0010ffff&;,<]|[&;,](?![\w. -]{1,40}=|["'\\])|<(?!/))++""")
_LINE_END = Lazy(r"""[ \t]*(?:$|[\r\n"'`]|\\+[nr"]|\#|//)|[^\0-\x7f]""")
_NAME = Lazy(r"[&*!@:]{0,2}[A-Za-z_$][\w$]*+(?:(?:\??\.|::|->)[A-Za-z_$][\w$]*+)*+")
_SCHEME = Lazy(r"(?i)(?:bearer|basic|token|bot|apikey|api-key|key|negotiate|ntlm) +")
_COOKIES = Lazy(
    r"""[\w.%-]{1,80}=[^\0- ;"'`\\\x7f-\U0010ffff]*+(?:; ?[\w.%-]{1,80}=[^\0- ;"'`\\\x7f-\U0010ffff]*+)*+"""
)
_HASH = Lazy(r"(?:\w{1,12}[:_-])?[0-9a-fA-F-]+")
_TOKEN = Lazy(r"[\w+/=.~:|%-]+")
_PROSE = Lazy(r"(?i)pass|secret|[.:!?]$|^[^a-z0-9]|[^\0-\x7f]")
_STATEMENTS = ("ENV ", "ARG ", "setx ", "setenv ", "set ", "-x ", "-gx ")


class Value(NamedTuple):
    start: int
    text: str
    quoted: bool
    pattern: Lazy[str]

    def secret(self, text: str, kind: str) -> Secret:
        whole = text[self.start : self.pattern.end(text, self.start)]
        return Secret(self.start, self.start + len(whole if self.quoted else _trimmed(whole)), kind)


@cache
def _quoted(opening: str) -> Lazy[str]:
    quote, depth = _CLOSING.get(opening, opening[-1]), len(opening) - 1
    escape = rf"\\++(?!{quote})|\\{{{depth + 1},}}+{quote}" if depth else r"\\."
    return Lazy(rf"(?:[^{quote}\\\0-\x1f]|{escape})++")


def _trimmed(bare: str) -> str:
    return bare.rstrip(".,;:)]}>")


def value_at(text: str, start: int) -> Value | None:
    opening = _OPENING.match(text, start)
    pattern = _quoted(opening[1]) if opening else _BARE
    start = opening.end() if opening else start
    found = pattern.match(text, start, start + _JUDGED)
    if not found or MARK in found[0] or (opening and found[0][0] in " ,;)]}"):
        return None
    return Value(start, found[0], bool(opening), pattern)


def after_name(text: str, words: bytes, at: int) -> Secret | None:
    """The secret given to the name that has a telling word at `at`."""
    start = words.rfind(b" ", max(at - _LONGEST_NAME, 0), at) + 1
    end = words.find(b" ", at, at + _LONGEST_NAME)
    if end < 0 or at - start > _LONGEST_NAME:
        return None
    start = _ESCAPE_TAIL.end(text, start)
    name = text[start:end]
    if not (meant := meaning(name)) or not (sign := _SIGN.match(text, end)):
        return None
    if meant.expect is Expect.HEADER:
        return _credentials(text, sign.end())
    if meant.expect is Expect.COOKIES:
        return _cookies(text, sign.end())
    if not (value := value_at(text, sign.end())):
        return None
    before = text[max(start - 8, 0) : start]
    form = _form(name, before, sign.lastgroup or "", sign[0])
    if form == "setting" and meant.expect is Expect.LONG_RANDOM and (name != "key" or before.endswith(("?", "&"))):
        form = "variable"
    return value.secret(text, meant.kind) if _is_secret(text, value, meant, form) else None


def _form(name: str, before: str, group: str, sign: str) -> str:
    """How surely what follows is the name's value, and a literal one."""
    flag = name.startswith("-")
    if group == "sign":
        if sign in ("=", ":-"):
            return "setting" if flag or name.isupper() or before.endswith(("?", "&", ";", ".")) else "field"
        return "code" if "=" in sign else "field"
    if group == "space" and name.isupper() and before.endswith(_STATEMENTS):
        return "setting"
    if group == "argument":
        return "code" if (name.isupper() and "_" in name and "," not in sign) or name.startswith("set") else "mention"
    if group in ("space", "said"):
        return "flag" if flag or name.lower() in ("password", "requirepass") else "mention"
    return "code" if group == "typed" else "setting"


def _is_secret(text: str, value: Value, meant: Meaning, form: str) -> bool:
    literal = value.text if value.quoted else _trimmed(value.text)
    if len(literal) < 4 or is_placeholder(literal):
        return False
    if not value.quoted and _is_code(value.text, form):
        return False
    if meant.expect is Expect.LONG_RANDOM:
        hash_ = form != "variable" and _HASH.fullmatch(literal)
        return form != "mention" and not hash_ and _is_generated(literal, 20)
    if form == "mention":
        return _is_generated(literal, 16) and not (meant.kind == "token" and _HASH.fullmatch(literal))
    if meant.expect is Expect.GENERATED:
        if literal.replace("_", "").isdigit() and not value.quoted:
            return len(literal) >= 16
        numbered = (value.quoted or form == "setting") and _TOKEN.fullmatch(literal) and DIGIT.search(literal)
        return _is_generated(literal, 8) or (len(literal) >= 8 and bool(numbered))
    return _is_password(text, value, literal, form)


def _is_generated(literal: str, shortest: int) -> bool:
    return len(literal) >= shortest and _TOKEN.fullmatch(literal) is not None and is_random(literal)


def _is_password(text: str, value: Value, literal: str, form: str) -> bool:
    if " " in literal or not literal.isascii():
        return form in ("setting", "code") and literal.count(" ") < 6 and not _PROSE.search(literal)
    if form == "setting" or is_random(literal) or (len(literal) >= 6 and DIGIT.search(literal)):
        return True
    if form == "flag":
        return False
    ends_line = literal == value.text and _LINE_END.match(text, value.start + len(literal))
    return value.quoted or (form == "field" and bool(ends_line))


def _is_code(bare: str, form: str) -> bool:
    """A call, an index, an attribute or a variable, where a literal would be quoted."""
    if bare[0] in "([{":
        return True
    name = _NAME.match(bare)
    if not name:
        return False
    rest = bare[name.end() :]
    if rest[:1] in ("(", "[", "<", "{"):
        return (len(name[0]) < 16 and form != "setting") or not is_random(name[0])
    if _trimmed(rest).rstrip("!?") or is_random(name[0]):
        return False
    if form == "setting":
        return (name[0].isupper() and "_" in name[0]) or (
            meaning(name[0]) is not None and not name[0].isalnum() and not DIGIT.search(bare)
        )
    return (not name[0].isalnum() and not name[0][-1].isdigit()) or (
        not DIGIT.search(bare) and meaning(name[0]) is not None
    )


def _credentials(text: str, start: int) -> Secret | None:
    """The value of an Authorization header, without its scheme."""
    if opening := _OPENING.match(text, start):
        start = opening.end()
    after_scheme = _SCHEME.end(text, start)
    return token_at(text, after_scheme, 8 if after_scheme > start else 16)


def token_at(text: str, start: int, shortest: int) -> Secret | None:
    found = _TOKEN.match(text, start, start + _JUDGED)
    token = found[0].rstrip(".:") if found else ""
    if len(token) < shortest or is_placeholder(token) or not (is_random(token) or DIGIT.search(token)):
        return None
    return Secret(start, start + len(text[start : _TOKEN.end(text, start)].rstrip(".:")), "token")


def _cookies(text: str, start: int) -> Secret | None:
    if opening := _OPENING.match(text, start):
        start = opening.end()
    found = _COOKIES.match(text, start, start + 4 * _JUDGED)
    values = [pair.partition("=")[2] for pair in found[0].split(";")] if found else []
    if any(len(value) >= 8 and not is_placeholder(value) and is_random(value) for value in values):
        return Secret(start, _COOKIES.end(text, start), "cookie")
    return None


def after_chinese_names(text: str) -> list[Secret]:
    found: list[Secret] = []
    end = 0
    while name := _CHINESE.search(text, end):
        end = name.end()
        value = value_at(text, start := _CHINESE_SIGN.end(text, end))
        if not value or not value.text.isascii():
            continue
        meant = Meaning("password", Expect.ANYTHING) if name.lastindex else Meaning("secret", Expect.GENERATED)
        if _is_secret(text, value, meant, "field" if text[end:start].strip() else "flag"):
            found.append(value.secret(text, meant.kind))
            end = max(end, found[-1].end)
    return found
