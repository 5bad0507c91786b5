"""What a name says about the value that it is given."""

from __future__ import annotations

from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from hist_bridge.redact.values import PIECE


class Expect(Enum):
    ANYTHING = auto()  # chosen by a person: it may be a plain word
    COMPLEX = auto()  # perhaps a password, if the value looks like one
    GENERATED = auto()  # issued by a service
    LONG_RANDOM = auto()  # the name has innocent uses, so the value must speak for itself
    HEADER = auto()
    COOKIES = auto()


class Meaning(NamedTuple):
    kind: str
    expect: Expect


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


DESCRIBING = _words(
    "id ids uuid guid name names file path dir url uri endpoint type kind format prefix pattern regex chars length len "
    "size count limit hash hashed digest checksum sha md fingerprint thumbprint signature commit version arn ref "
    "public pub address audience etag"
)
"""After a telling word, these say that the value is about the secret, and not the secret."""
_VARIANTS = _words(
    "prod production dev development staging test local live old new backup base value val str string hex raw plain "
    "data confirm confirmation again primary secondary default cn us eu v b admin root"
)
_QUESTIONS = _words("is has use show hide require requires enable allow need needs ask forgot existing")
_ACCOUNTS = _words(
    "db database mysql mariadb pg postgres mongo redis sql rabbitmq mq mqtt smtp imap mail email ftp sftp ssh ldap "
    "proxy vpn wifi admin root user auth login app default registry docker store key keystore"
)
_SECRET_KEYS = (
    *("api", "access", "secret", "private", "app", "auth", "client", "master", "signing", "encryption", "encrypt"),
    *("license", "account", "subscription", "admin", "role", "service", "session", "aes", "hmac", "jwt", "shared"),
)
_OPEN_KEYS = _words(
    "public pub publishable site cache primary foreign sort partition idempotency object row host gpg hot mon tur"
)
_OPEN_TOKENS = _words(
    "page next starting continuation pagination sync resume progress cancel cancellation idempotency lock change "
    "sequence eos bos pad unk public"
)
_OTHERS = {
    "authorization": Meaning("token", Expect.HEADER),
    "cookie": Meaning("cookie", Expect.COOKIES),
    **dict.fromkeys(("auth", "pat", "login"), Meaning("token", Expect.LONG_RANDOM)),
    **dict.fromkeys(("sk", "credential", "credentials", "creds"), Meaning("secret", Expect.LONG_RANDOM)),
}


def words_of(name: str) -> list[str]:
    return [word.lower() for word in PIECE.compiled.findall(name)]


@lru_cache(maxsize=4096)
def meaning(name: str) -> Meaning | None:
    """`DB_PASSWORD_PROD` names a password; `password_file`, `max_tokens` and `publicKey` name no secret.

    The last telling word decides. Unknown words after it, as in `API_KEY_GEMINI`, leave more for the value to prove.
    """
    words = words_of(name)
    if not words or words[0] in _QUESTIONS:
        return None
    is_certain = True
    while words and words[-1] not in DESCRIBING:
        word = words.pop()
        if meant := _of_word(word, words[-1] if words else "", name):
            return meant if is_certain else _less_certain(meant, name)
        is_certain = is_certain and (word in _VARIANTS or word.isdigit())
    return None


def _less_certain(meant: Meaning, name: str) -> Meaning | None:
    if meant.expect is Expect.ANYTHING and (name.isupper() or meant.kind == "password"):
        return meant._replace(expect=Expect.COMPLEX)
    return None if meant.expect is Expect.COOKIES else meant._replace(expect=Expect.LONG_RANDOM)


def _of_word(word: str, before: str, name: str) -> Meaning | None:
    if word.endswith("key") or (before, word) == ("api", "keys"):
        return _key(word.removesuffix("s").removesuffix("key") or before, name)
    if word.endswith("token"):
        return None if before in _OPEN_TOKENS else Meaning("token", Expect.GENERATED)
    if word.endswith(("password", "passwd", "passphrase")) or word in ("pwd", "requirepass", "sshpass", "storepass"):
        return Meaning("password", Expect.ANYTHING)
    if word in ("pass", "pw", "dbpass") and name != "PASS":
        if before and name.isupper():
            return Meaning("password", Expect.ANYTHING if before in _ACCOUNTS or word == "pw" else Expect.COMPLEX)
        return Meaning("password", Expect.GENERATED)
    return Meaning("secret", Expect.ANYTHING) if word.endswith("secret") else _OTHERS.get(word)


def _key(qualifier: str, name: str) -> Meaning | None:
    if qualifier in _OPEN_KEYS:
        return None
    if qualifier.endswith(("secret", "signing", "encryption")):
        return Meaning("secret", Expect.ANYTHING if name.isupper() else Expect.GENERATED)
    if qualifier.endswith(_SECRET_KEYS):
        return Meaning("private-key" if qualifier == "private" else "api-key", Expect.GENERATED)
    return Meaning("api-key", Expect.LONG_RANDOM)
