"""What a name says about the value that it is given."""

from __future__ import annotations

from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from hist_bridge.redact.values import PIECE


class Expect(Enum):
    ANYTHING = auto()  # chosen by a person: it may be a plain word
    GENERATED = auto()  # issued by a service
    LONG_RANDOM = auto()  # the name has innocent uses, so the value must speak for itself
    HEADER = auto()
    COOKIES = auto()


class Meaning(NamedTuple):
    kind: str
    expect: Expect


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_SUFFIXES = _words(
    "prod production dev development staging test local live old new backup base value val str string hex raw plain "
    "data confirm confirmation again primary secondary default cn us eu v b"
)
_QUESTIONS = _words("is has use show hide require requires enable allow need needs ask forgot existing")
_SECRET_KEYS = (
    *("api", "access", "secret", "private", "app", "auth", "client", "master", "signing", "encryption", "encrypt"),
    *("license", "account", "subscription", "admin", "role", "service", "session", "aes", "hmac", "jwt", "shared"),
)
_OPEN_KEYS = _words("public pub publishable site cache primary foreign sort partition idempotency object row host gpg")
_OPEN_TOKENS = _words(
    "page next starting continuation pagination sync resume progress cancel cancellation idempotency lock change "
    "sequence eos bos pad unk"
)


@lru_cache(maxsize=4096)
def meaning(name: str) -> Meaning | None:
    """`DB_PASSWORD_PROD` names a password; `password_file`, `max_tokens` and `publicKey` name no secret."""
    words = [word.lower() for word in PIECE.compiled.findall(name)]
    while words and (words[-1] in _SUFFIXES or words[-1].isdigit()):
        words.pop()
    if not words or words[0] in _QUESTIONS:
        return None
    last, before = words[-1], words[-2] if len(words) > 1 else ""
    if last.endswith("key") or (before, last) == ("api", "keys"):
        return _key(last.removesuffix("s").removesuffix("key") or before, name)
    if last.endswith("token"):
        return None if before in _OPEN_TOKENS else Meaning("token", Expect.GENERATED)
    if last.endswith(("password", "passwd", "passphrase")) or last in ("requirepass", "sshpass", "storepass"):
        return Meaning("password", Expect.ANYTHING)
    if last in ("pass", "pwd", "pw", "dbpass") and name != "PASS":
        return Meaning(
            "password", Expect.ANYTHING if last == "pwd" or (before and name.isupper()) else Expect.GENERATED
        )
    if last.endswith("secret"):
        return Meaning("secret", Expect.ANYTHING)
    return {
        "authorization": Meaning("token", Expect.HEADER),
        "cookie": Meaning("cookie", Expect.COOKIES),
        "sk": Meaning("secret", Expect.LONG_RANDOM),
        "auth": Meaning("token", Expect.LONG_RANDOM),
        "credential": Meaning("secret", Expect.LONG_RANDOM),
        "credentials": Meaning("secret", Expect.LONG_RANDOM),
    }.get(last)


def _key(qualifier: str, name: str) -> Meaning | None:
    if qualifier in _OPEN_KEYS:
        return None
    if qualifier.endswith(("secret", "signing", "encryption")):
        return Meaning("secret", Expect.ANYTHING if name.isupper() else Expect.GENERATED)
    if qualifier.endswith(_SECRET_KEYS):
        return Meaning("private-key" if qualifier == "private" else "api-key", Expect.GENERATED)
    return Meaning("api-key", Expect.LONG_RANDOM)
