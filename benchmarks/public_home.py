"""Lay out, as a home folder, the Claude Code and Codex transcripts that projects publish with Entire (entire.io).

    python benchmarks/public_home.py HOME GIT_DIR...

Each GIT_DIR is a clone that has the project's `entire/checkpoints/` branches. A session's longest snapshot goes where
its agent keeps it, byte for byte. The transcripts are other people's: never commit them.
"""

import json
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path


def git(repository: Path, *arguments: str) -> bytes:
    return subprocess.run(["git", "-C", str(repository), *arguments], capture_output=True, check=True).stdout


def longest_snapshots(repository: Path) -> dict[str, str]:
    """The blob of each session, by its id."""
    folders: defaultdict[tuple[str, str], dict[str, tuple[int, str]]] = defaultdict(dict)
    for ref in git(repository, "for-each-ref", "--format=%(refname)").decode().split():
        if "entire/checkpoints/" in ref:
            for row in git(repository, "ls-tree", "-r", "--long", ref).decode().splitlines():
                about, _, path = row.partition("\t")
                folder, _, name = path.rpartition("/")
                *_, blob, size = about.split()
                if size.isdigit():  # A partial clone may lack the largest.
                    folders[ref, folder][name] = int(size), blob
    longest: dict[str, tuple[int, str]] = {}
    for files in folders.values():
        if {"full.jsonl", "metadata.json"} <= files.keys():
            metadata = json.loads(git(repository, "cat-file", "blob", files["metadata.json"][1]))
            id_ = slug(re.sub(r"^\d{4}-\d\d-\d\d-", "", metadata["session_id"]))  # Early ids start with a date.
            longest[id_] = max(longest.get(id_, (0, "")), files["full.jsonl"], key=lambda snapshot: snapshot[0])
    return {id_: blob for id_, (size, blob) in longest.items() if size}


def slug(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_]", "-", text)


def first_value(key: str, data: bytes) -> str:
    """Fit for a file's name."""
    found = re.search(rb'"%s": ?("(?:[^"\\]|\\.)*")' % key.encode(), data)
    return slug(json.loads(found[1])) if found else "unknown"


def native_path(id_: str, data: bytes) -> str | None:
    """By its content, since the agent's name in the metadata is sometimes absent or wrong."""
    if re.match(rb'[^\n]{0,80}"type": ?"session_meta"', data):
        time = first_value("timestamp", data)[:19]
        return f".codex/sessions/{time[:10].replace('-', '/')}/rollout-{time}-{id_}.jsonl"
    return f".claude/projects/{first_value('cwd', data)}/{id_}.jsonl" if b'"parentUuid":' in data else None


def main() -> None:
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    home, *repositories = map(Path, sys.argv[1:])
    for repository in repositories:
        for id_, blob in longest_snapshots(repository).items():
            data = git(repository, "cat-file", "blob", blob)
            if path := native_path(id_, data):
                (home / path).parent.mkdir(parents=True, exist_ok=True)
                (home / path).write_bytes(data)


if __name__ == "__main__":
    main()
