"""Plans that an agent writes as Markdown files. Its later edits are replayed, so that the newest text is known."""

from __future__ import annotations

from typing import NamedTuple

from hist_bridge.model import Call, Edited, Kind, Message, Outcome
from hist_bridge.redact.patterns import Lazy
from hist_bridge.sources.actions import first_string
from hist_bridge.storage.fields import mapping
from hist_bridge.text import Text

_PLAN_PATH = Lazy(r"(?i)(?:(?<![a-z])plans[\\/]|(?<![a-z])plan(?![a-z]))[^\\/]{0,200}\.md\Z")
_MAX_CHARS = 200_000


class _Change(NamedTuple):
    path: str
    whole: str = ""  # If the file was written anew.
    old: str = ""
    new: str = ""
    everywhere: bool = False

    def applied(self, text: str) -> str:
        """Empty if the result is not known, as when the file was also changed by other means."""
        if self.whole or not self.old or self.old not in text:
            return self.whole
        count = text.count(self.old) if self.everywhere else 1
        return text.replace(self.old, self.new, count) if len(text) + count * len(self.new) <= _MAX_CHARS else ""


def is_plan_file(path: str) -> bool:
    return path.endswith(".md") and _PLAN_PATH.search(path[-300:]) is not None


class PlanFiles:
    def __init__(self) -> None:
        self._changes: dict[Call, _Change] = {}

    def note(self, call: Call, arguments: object) -> None:
        if len(call.actions) == 1 and type(edit := call.actions[0]) is Edited and is_plan_file(edit.path):
            self._changes[call] = _Change(
                edit.path,
                first_string(arguments, ("content", "contents", "file_text")),
                first_string(arguments, ("old_string", "oldString", "old_str")),
                first_string(arguments, ("new_string", "newString", "new_str")),
                True in map(mapping(arguments).get, ("replace_all", "replaceAll")),
            )

    def replay(self, messages: list[Message]) -> None:
        """Only a file's last change carries the plan: a copy on each would cost the square of its length."""
        last: dict[str, Message] = {}
        calls = ((m, m.call) for m in (messages if self._changes else ()) if m.call and m.kind is Kind.CALL)
        made = [(m, self._changes[call]) for m, call in calls if call in self._changes and call.outcome is Outcome.OK]
        # Claude Code keeps the plan that it hands to a new conversation in a file, and plans on by editing that.
        kept_in = {change.path for _, change in made if ".claude/plans/" in change.path.replace("\\", "/")}
        handed = (m.plan.read() for m in messages if m.plan and m.kind is Kind.PROMPT)
        texts = dict.fromkeys(kept_in, next(handed, "")) if kept_in else {}
        for message, change in made:
            texts[change.path], last[change.path] = change.applied(texts.get(change.path, "")), message
        for message, change in made:
            text = texts[change.path] if message is last[change.path] else ""
            message.plan = (message.plan or Text(text)) if text else None
