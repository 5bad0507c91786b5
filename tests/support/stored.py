"""What hist-bridge keeps on disk, and its config."""

import json
import os
from contextlib import suppress
from pathlib import Path

from hist_bridge.config import default_settings
from hist_bridge.storage.files import opened


def configure(**settings):
    path = default_settings().config_file
    path.parent.mkdir(parents=True, exist_ok=True)
    before = path.stat().st_mtime_ns if path.exists() else 0
    path.write_text(json.dumps(settings), encoding="utf-8")
    # A server tells an edit by the file's time, which is coarse.
    os.utime(path, ns=(before, max(before + 10**9, path.stat().st_mtime_ns)))
    return path


def cache_bytes():
    """Every file of the cache, as it is on disk."""
    held = b""
    for path in filter(Path.is_file, sorted(default_settings().cache_folder.rglob("*"))):
        # SQLite deletes its log's files when the last connection closes, which one in the background may do now.
        with suppress(FileNotFoundError):
            held += path.read_bytes()
    return held


def copy_files():
    return sorted(default_settings().data_folder.rglob("*.jsonl*"))


def unpacked(path):
    with opened(str(path)) as file:
        return file.read().decode()


def copies_text():
    return "".join(map(unpacked, copy_files()))
