"""The plan and the task list, which Antigravity's agent keeps as Markdown files beside its transcript."""

from __future__ import annotations

import re

from hist_bridge.model import Action, Planned, Progress, SetTodos, Todo
from hist_bridge.storage.fields import Record, mappings, string
from hist_bridge.text import Text

PLAN, _TASKS = "implementation_plan.md", "task.md"
_TASK = re.compile(r"^[ \t]*[-*] `?\[([ /xX])\]`? +(.+)", re.MULTILINE)
_PROGRESS = {" ": Progress.PENDING, "/": Progress.IN_PROGRESS}


class Documents:
    def __init__(self) -> None:
        self._texts: dict[str, str] = {}

    def edit(self, name: str, arguments: Record) -> tuple[Action, ...]:
        """What an edit of the document with this file name amounts to. None of them is a file of the project."""
        if name not in (PLAN, _TASKS):
            return ()
        text = string(arguments.get("CodeContent")) or self._texts.get(name, "")
        for chunk in mappings(arguments.get("ReplacementChunks")) or [arguments]:
            if old := string(chunk.get("TargetContent")):
                text = text.replace(old, string(chunk.get("ReplacementContent")), 1)
        self._texts[name] = text
        if not text:
            return ()
        if name == PLAN:
            return (Planned(Text(text)),)
        return (
            SetTodos([Todo(Text(words), _PROGRESS.get(mark, Progress.DONE)) for mark, words in _TASK.findall(text)]),
        )
