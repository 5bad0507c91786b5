"""Tells stored text that this code derived from text that other code did, with no number to remember to raise."""

from __future__ import annotations

import hashlib
from functools import cache
from pathlib import Path

# These only show what the rest derived. A new package counts until it is named here.
_PRESENTING = frozenset({"cli", "hosts", "render", "server", "service"})
_RULES = (".py", ".toml")


@cache
def code_fingerprint() -> str:
    """Sixteen hex digits. A process that runs long asks at its start, since an upgrade may replace the files."""
    return fingerprint_of(Path(__file__).parent)


def fingerprint_of(package: Path) -> str:
    """By content, so that a wheel and a checkout of the same code agree, whatever their line ends."""
    folders = [part for part in package.iterdir() if part.is_dir() and part.name not in _PRESENTING]
    paths = [*package.glob("*.py"), *(path for folder in folders for path in folder.rglob("*"))]
    digest = hashlib.sha256()
    for name, path in sorted((path.relative_to(package).as_posix(), path) for path in paths):
        if path.suffix in _RULES and path.stem.isidentifier():  # An editor's lock file is no module.
            digest.update(b"\0".join([name.encode(), path.read_bytes().replace(b"\r\n", b"\n"), b""]))
    return digest.hexdigest()[:16]
