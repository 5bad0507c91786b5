"""The text in a message's parts, which have one shape in both clients."""

from __future__ import annotations

import re

from hist_bridge.storage.fields import IMAGE, mappings, string

_MEDIA = {"image_url": IMAGE, "video_url": "[video]", "audio_url": "[audio]"}
# A whole part: the client's own remarks, and the tags that it puts around an attachment.
_INJECTED = re.compile(
    r"\s*(?:<(system|system-reminder|notification)[ >].*</\1>|</?(?:image|video|audio)(?: [^<>]*)?>)\s*", re.DOTALL
)
_HOOK = re.compile(r"\s*<hook_result[ >].*</hook_result>\s*", re.DOTALL)


def pieces(content: object) -> list[str]:
    if isinstance(content, str):
        return [content]
    return [_MEDIA.get(string(part.get("type"))) or string(part.get("text")) for part in mappings(content)]


def words(content: object) -> str:
    return "\n".join(filter(None, pieces(content)))


def typed(content: object, skipped: int = 0) -> str:
    """What the person wrote, after the first `skipped` parts that are no hook's."""
    own = [piece for piece in pieces(content) if not _HOOK.fullmatch(piece)]
    return "\n".join(piece for piece in own[skipped:] if piece and not _INJECTED.fullmatch(piece)).strip()
