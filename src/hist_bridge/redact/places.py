"""Secrets that are known by where they stand: in a URL, after a command's short flag, in a pipe, in a call."""

from __future__ import annotations

from hist_bridge.redact.patterns import QUOTE, Lazy, Secret
from hist_bridge.redact.values import JUDGED_CHARS, is_blanked, is_complex, is_placeholder, is_random, value_at

_WINDOW = 400
# The password runs to the last @ before the host: people leave the ones inside it unescaped.
_LOGIN = Lazy(
    r"""([^\s:/"'`<>\[\\]{0,100})(?::(?!\d{1,5}[/,?])([^\s"'`\\]{1,300}?))?"""
    r"""@(?=[\w\[$<{%.-])(?![^\s/"'`\\?,]{0,80}@)"""
)
_TOKEN_AS_USER = Lazy(r"[\w-]{20,}")
_DSN = Lazy(r"""(?<![\w.-])[\w.-]{1,40}+:([^\s"'`]{1,100})@\Z""")
# Slack, Discord, Feishu, Teams. DingTalk and WeCom name their secret in the query.
_WEBHOOK = Lazy(
    r"(?:(?<=hook)s\.slack\.com/(?:services|workflows|triggers)/|(?<=/api/webhook)s/\d{15,22}/|(?<=/bot/v2/hook)/"
    r"|(?<=webhook)\.office\.com/webhookb2/)([\w/@-]{20,200})"
)
_SAME_COMMAND = r"(?:[^\n|;&]|(?<=\\)\n)*\Z"
_COMMANDS_BY_FLAG = {
    "p": Lazy(rf"(?<!(?<!bin)/)(?:mysql(?:dump|admin)?|mariadb|sshpass|\b7z|\b(?:un)?rar) {_SAME_COMMAND}"),
    "p ": Lazy(rf"sshpass -\Z|(?:\w login|mongo(?:sh|dump|restore)?) {_SAME_COMMAND}"),
    "P ": Lazy(rf"\b(?:sqlcmd|bcp|[io]sql|ipmitool|(?:un)?zip|mosquitto_[ps]ub)(?:\.exe)? {_SAME_COMMAND}"),
    "w ": Lazy(rf"\bldap[a-z]+ {_SAME_COMMAND}"),
    "a ": Lazy(rf"redis-cli {_SAME_COMMAND}"),
}
_PORTS = Lazy(r"[\d.]+:[\d:]+")
_LOGIN_FLAG = Lazy(r"""(?:u|user=?) {0,4}(?:\\{0,3}["'])?([\w.@+!{}-]{0,80})(?:\\{0,3}["'])?:""")
_ECHO = Lazy(
    r"(?:\b|(?<=\\n)|(?<=\dm)|(?<=\\u....))(?:echo(?: -[ne])?|printf(?: '%s(?:\\n)?')?) +(?=[^|\n]{1,300}\|[^|\n]*\Z)"
)
_USER_OF_PAIR = Lazy(rf"""[ =]{{0,3}}[(\[]{QUOTE}[\w.@+-]{{1,80}}{QUOTE}, ?(?={QUOTE})""")


def in_url(text: str, at: int) -> Secret | None:
    """The password before the @ at `at`, or a token that stands for the user."""
    window = max(at - _WINDOW, 0)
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


def in_webhook(text: str, start: int) -> Secret | None:
    """`start` is right after the word `hook`."""
    found = _WEBHOOK.match(text, start)
    return Secret(*found.span(1), "webhook") if found and not is_blanked(found[1]) else None


def after_flag(text: str, at: int) -> Secret | None:
    """`mysql -pSECRET`, `curl -u name:SECRET`. `at` is the flag's letter."""
    window = max(at - _WINDOW, 0)
    if login := _LOGIN_FLAG.match(text, at):
        if "curl" not in text[window:at]:
            return None
        # With no password, the user is the key.
        is_key = value_at(text, login.end()) is None and (is_complex(login[1]) or is_random(login[1]))
        return Secret(*login.span(1), "api-key") if is_key else password_at(text, login.end())
    flag = text[at : at + 2] if text.startswith(" ", at + 1) else text[at]
    command = _COMMANDS_BY_FLAG.get(flag)
    if not command or _PORTS.match(text, at + len(flag), at + JUDGED_CHARS) or not command.search(text, window, at):
        return None
    return password_at(text, at + len(flag))


def piped_into(text: str, at: int) -> Secret | None:
    """What is echoed to the command whose flag at `at` makes it read a password."""
    echo = _ECHO.search(text, max(at - _WINDOW, 0), at)
    return password_at(text, echo.end()) if echo else None


def in_login_pair(text: str, start: int) -> Secret | None:
    """`auth=("name", "SECRET")`, `login("name", "SECRET")`."""
    user = _USER_OF_PAIR.match(text, start)
    value = user and value_at(text, user.end())
    is_password = value and (is_complex(value.text) or (" " not in value.text and is_random(value.text)))
    return password_at(text, user.end()) if user and is_password else None


def password_at(text: str, start: int) -> Secret | None:
    value = value_at(text, start)
    return value.secret(text, "password") if value and not is_placeholder(value.text) else None
