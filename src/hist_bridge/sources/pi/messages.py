"""What one of Pi's messages says. Each function takes the entry that holds it."""

from __future__ import annotations

import re

from hist_bridge.model import Edited, Outcome, Progress, Todo
from hist_bridge.sources.actions import Actions, Edits, Searches, ToolTable, first_string
from hist_bridge.sources.patches import patch_edits
from hist_bridge.storage.fields import IMAGE, Record, mapping, mappings, string
from hist_bridge.text import Text


class _Edits(Edits):
    """An extension gives the tool a list of edits, or a patch."""

    def actions(self, arguments: object, text: Text, cwd: str | None) -> Actions:
        given = mapping(arguments)
        each_edit = (given, *mappings(given.get("multi")))
        paths = dict.fromkeys(first_string(edit, self.path) for edit in each_edit)
        return (*map(Edited, filter(None, paths)), *patch_edits(string(given.get("patch")), cwd))


TOOLS = ToolTable({"find": Searches(), "edit": _Edits()})
_SKILL = re.compile(r'<skill name="([^"\n]+)" location="[^"\n]+">\n(.*?)\n</skill>\s*', re.DOTALL)
_FILE = re.compile(r'<file name="([^"\n]+)">(?:[^\n]*?</file> |.*?</file>\n)', re.DOTALL)
_STATUS = re.compile(r"\n*Command (?:exited with code (-?\d{1,10})|(aborted))\Z")
_STATUS_CHARS = 50
_NO_OUTPUT = "(no output)"


def blocks(entry: Record) -> list[Record]:
    content = mapping(entry.get("message")).get("content")
    return [{"type": "text", "text": content}] if isinstance(content, str) else mappings(content)


def block_field(entry: Record, place: int, field: str) -> str:
    return string(blocks(entry)[place].get(field))


def call_text(entry: Record, place: int) -> str:
    block = blocks(entry)[place]
    return TOOLS.text(string(block.get("name")), block.get("arguments"))


def words(entry: Record) -> str:
    return "\n".join(IMAGE if block.get("type") == "image" else string(block.get("text")) for block in blocks(entry))


def _after_files(text: str) -> tuple[list[str], str]:
    """The names of the files that it starts with, and the rest."""
    names = []
    while file := _FILE.match(text):
        names.append(f"@{file[1]}")
        text = text[file.end() :]
    return names, text


def typed(entry: Record) -> str:
    """As the person wrote it: Pi puts a skill's text, or a file's, in place of its name."""
    names, text = _after_files(words(entry))
    if skill := _SKILL.match(text):
        names.append(f"/skill:{skill[1]}")
        text = text[skill.end() :]
    return " ".join([*names, text]).strip()


def instructions(entry: Record) -> str:
    """The text of the skill that a prompt names."""
    skill = _SKILL.match(_after_files(words(entry))[1])
    return skill[2] if skill else ""


def _status(text: str) -> re.Match[str] | None:
    return _STATUS.search(text, max(len(text) - _STATUS_CHARS, 0))


def command_output(entry: Record) -> str:
    text = words(entry)
    if entry["message"].get("isError") and (status := _status(text)):
        text = text[: status.start()]
    return "" if text == _NO_OUTPUT else text


def command_verdict(text: str, is_error: bool) -> tuple[Outcome, int | None]:
    """With the exit code."""
    if not is_error:
        return Outcome.OK, 0
    if status := _status(text):
        return (Outcome.INTERRUPTED, None) if status[2] else (Outcome.FAILED, int(status[1]))
    return Outcome.FAILED, None


def user_output(entry: Record) -> str:
    return string(entry["message"].get("output"))


def summary(entry: Record) -> str:
    return string(entry.get("summary"))


def todos(items: object) -> list[Todo]:
    """As the todo extension that ships with Pi keeps them."""
    marked = ((string(item.get("text")), item.get("done")) for item in mappings(items))
    return [Todo(Text(words), Progress.DONE if is_done else Progress.PENDING) for words, is_done in marked]
