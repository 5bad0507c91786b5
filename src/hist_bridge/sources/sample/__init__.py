"""A small made-up history for `hist-bridge demo`: one task, begun in Claude Code and continued in Codex."""

from __future__ import annotations

from importlib.resources import files
from pathlib import Path

from hist_bridge.model import Address

FIRST = Address("claude", "5d1c7a52-8e0b-4f6a-9c41-2b7e3f90a6d8")
SECOND = Address("codex", "019e2f41-6b3a-7c10-8d25-4a9f0e7b3c61")
SEARCH_WORDS = "乱码"
_PLACES = {
    "claude.jsonl": f".claude/projects/-work-ledger/{FIRST.id}.jsonl",
    "codex.jsonl": f".codex/sessions/2026/05/04/rollout-2026-05-04T09-00-00-{SECOND.id}.jsonl",
}


def plant(home: Path) -> None:
    for name, place in _PLACES.items():
        (path := home / place).parent.mkdir(parents=True)
        path.write_bytes(files(__name__).joinpath(name).read_bytes())
