"""What the members of an agent team send to its lead."""

from __future__ import annotations

from typing import NamedTuple

from hist_bridge.redact.patterns import Lazy

_OPENING, _CLOSING = '<teammate-message teammate_id="', "</teammate-message>"
_STATUS = Lazy(r'\{"type":"(idle_notification|shutdown_approved|teammate_terminated)"')


class Mail(NamedTuple):
    sender: str
    text: str


def mail_in(words: str) -> list[Mail]:
    """Without the client's orders around it. A routine status is cut to its kind, so that it passes for no report."""
    mail = []
    for message in words.split(_OPENING)[1:] if _OPENING in words[:200] else ():
        sender, body = message.partition('"')[0], message.partition(">\n")[2].partition(_CLOSING)[0].strip()
        status = _STATUS.compiled.match(body)
        mail.append(Mail(sender, status[1] if status and '"failureReason"' not in body else body))
    return mail
