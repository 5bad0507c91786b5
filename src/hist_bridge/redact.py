"""Mask secrets."""

import re

_KEY = re.compile(r"sk-ant-[\w-]{20,}", re.ASCII)


def mask(text: str) -> str:
    return _KEY.sub("[redacted:api-key]", text)
