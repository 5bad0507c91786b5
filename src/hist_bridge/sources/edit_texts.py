"""What an editing tool was given, read back from its call's text, which is all that a saved copy has."""

from __future__ import annotations

import re

_OLD_OR_NEW = re.compile(r"(?ims)^(old|new)_?string: (.*?)(?=\n(?:(?:old|new)_?string|file_?path|replace_?all): |\Z)")


def old_and_new(edit: str) -> tuple[str, str] | None:
    texts = {name.lower(): text for name, text in _OLD_OR_NEW.findall(edit)}
    return (texts["old"], texts["new"]) if len(texts) == 2 else None


def gives_whole_file(edit: str) -> bool:
    return "\ncontent: " in f"\n{edit}"
