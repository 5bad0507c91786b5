"""Secrets that are known by where they stand: in a URL, after a command's short flag, in a statement."""

from __future__ import annotations

from hist_bridge.redact.assignments import token_at, value_at
from hist_bridge.redact.patterns import Lazy, Secret
from hist_bridge.redact.values import is_blanked, is_placeholder, is_random

_LONGEST_LOGIN = 400
# The password runs to the last @ before the host: people leave the ones inside it unescaped.
_LOGIN = Lazy(
    r"""([^\s:/"'`<>\[\\]{0,100}+)(?::(?!\d{1,5}[/,?])([^\s"'`\\]{1,300}?))?@(?=[\w\[$<{%.-])(?![^\s/"'`\\?,]{0,80}@)"""
)
_TOKEN_AS_USER = Lazy(r"[\w-]{20,}")
_DSN = Lazy(r"""(?<![\w.-])[\w.-]{1,40}+:([^\s"'`]{1,100})@\Z""")
_WEBHOOK = Lazy(
    r"(?:(?<=hook)s\.slack\.com/(?:services|workflows|triggers)/|(?<=/api/webhook)s/\d{15,22}/|(?<=/bot/v2/hook)/"
    r"|(?<=webhook)\.office\.com/webhookb2/)([\w/@-]{20,})"
)
_COMMAND_WINDOW = 300
_WORDS = r"(?:[^\n|;&]|(?<=\\)\n)*"
_PASSWORD_FLAG = Lazy(
    rf"(?:(?:mysql(?:dump|admin)?|mariadb)\b{_WORDS} -p(?! )|sshpass -p ?|redis-cli\b{_WORDS} -a "
    rf"|(?:(?:docker|podman|az) login|mongo(?:sh|dump|restore)?)\b{_WORDS} -p )"
)
_LOGIN_FLAG = Lazy(r"""(?:u ?|user[ =])\\{0,3}["']?[\w.@+-]{1,80}:""")


def in_url(text: str, at: int) -> Secret | None:
    """The password before the @ at `at`, or a token that stands for the user."""
    window = max(at - _LONGEST_LOGIN, 0)
    if text.startswith(("tcp(", "unix("), at + 1):
        dsn = _DSN.search(text, max(at - 140, 0), at + 1)
        return Secret(*dsn.span(1), "password") if dsn and not is_placeholder(dsn[1]) else None
    start = text.rfind("://", window, at) + 3
    if start < 3 and (start := text.rfind(":\\/\\/", window, at) + 5) < 5:
        return None
    login = _LOGIN.match(text, start)
    if not login or login.end() <= at:
        return None
    if _TOKEN_AS_USER.fullmatch(login[1]) and is_random(login[1]) and not is_blanked(login[1]):
        return Secret(start, login.end() - 1, "token")
    return Secret(*login.span(2), "password") if login[2] and not is_placeholder(login[2]) else None


def in_webhook(text: str, at: int) -> Secret | None:
    found = _WEBHOOK.match(text, at + 1)
    if not found or is_blanked(found[1][:200]):
        return None
    return Secret(*found.span(1), "webhook")


def after_flag(text: str, at: int) -> Secret | None:
    """`mysql -pSECRET`, `curl -u name:SECRET`. `at` is the flag's letter."""
    window = max(at - _COMMAND_WINDOW, 0)
    if login := _LOGIN_FLAG.match(text, at):
        return password_at(text, login.end()) if "curl" in text[window:at] else None
    command = _PASSWORD_FLAG.search(text, window, at + 2)
    while command and command.end() <= at:
        command = _PASSWORD_FLAG.search(text, command.end(), at + 2)
    return password_at(text, command.end()) if command else None


def password_at(text: str, start: int) -> Secret | None:
    value = value_at(text, start)
    if not value or is_placeholder(value.text):
        return None
    return value.secret(text, "password")


def after_bearer(text: str, end: int) -> Secret | None:
    return token_at(text, end, 16)
