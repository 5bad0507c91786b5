"""`projects/<slug>/agent-transcripts`: a chat without its tool results, read where no database has it."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator

from hist_bridge.errors import UnreadableError
from hist_bridge.model import Conversation, Ran, Shell
from hist_bridge.projects import by_slug, slug
from hist_bridge.sources.base import Ref
from hist_bridge.sources.cursor.dialogue import Dialogue
from hist_bridge.sources.database import held
from hist_bridge.storage.fields import Record, embedded, string
from hist_bridge.storage.files import SIDE_FILE_BYTES, opened, side_file
from hist_bridge.storage.jsonl import LineFile
from hist_bridge.structs import replace

NO_RESULTS = "Cursor's transcript has no tool results, so the outcome of every command, edit and dialog is unknown."
_SPEAKER = re.compile(r"^(user|assistant|A):[ \t]*\n", re.MULTILINE)
_MARKER = re.compile(r"^\[(Thinking|Tool call|Tool result)\] ?", re.MULTILINE)
_ARGUMENT = re.compile(r"^  (\w+): ?", re.MULTILINE)
_DRIVE = re.compile("[A-Za-z]-")
_PATH_CHARS = 1024
_PATHS_TRIED = 200


def load(ref: Ref) -> Conversation:
    dialogue = Dialogue(ref, has_results=False)
    builder, name = dialogue.builder, os.path.relpath(ref.path, ref.root).split(os.sep)[0]
    trust = embedded(side_file(os.path.join(ref.root, name, ".workspace-trusted"), ref.root))
    builder.work_in(string(trust.get("workspacePath")))
    if ref.path.endswith(".txt"):
        words = _text(ref)
        for record in _text_records(words):
            dialogue.feed(record, held)
        has_content = bool(words.strip())
    else:
        file = LineFile(ref.path)
        for line in file.lines():
            dialogue.feed(line.record, line.picked)
        builder.skipped += file.skipped
        has_content = bool(file.offset)
    if has_content and not dialogue.understood:
        raise UnreadableError(f"{ref.path} is in a format that hist-bridge does not understand.")
    *_, parent, folder, _ = ref.path.split(os.sep)
    builder.work_in(builder.project or _confirmed_folder(name, dialogue.paths))
    builder.updated = builder.time or ref.modified  # Older transcripts have no time in them at all.
    builder.parent_id = parent if folder == "subagents" else None
    calls = [message.call for message in builder.messages if message.call]
    builder.notes += [NO_RESULTS] if calls else []
    if _DRIVE.match(name):
        for action in (action for call in calls for action in call.actions if type(action) is Ran):
            action.shell = Shell.POWERSHELL
    return replace(dialogue.finish(), began_in=None if builder.project else by_slug(name))


def _confirmed_folder(name: str, paths: Iterable[str]) -> str | None:
    """The folder's name is a slug, which cannot be decoded. It can only confirm a path that is known otherwise."""
    wanted = slug(name)
    for path in list(paths)[:_PATHS_TRIED]:
        # The longest first, since a Chinese name adds nothing to a slug.
        ends = [separator.start() for separator in re.finditer(r"[/\\]|\Z", path[:_PATH_CHARS])]
        if folder := next((path[:end] for end in reversed(ends) if slug(path[:end]) == wanted), ""):
            return folder
    return None


def _text(ref: Ref) -> str:
    if ref.size > SIDE_FILE_BYTES:
        raise UnreadableError(f"{ref.path} is larger than {SIDE_FILE_BYTES >> 20} MB, the limit for a text transcript.")
    with opened(ref.path) as file:
        return file.read().decode("utf-8-sig", "replace").replace("\r\n", "\n")


def _text_records(words: str) -> Iterator[Record]:
    """The older form, as the records of the newer."""
    for speaker, said in _turns(words):
        if speaker == "user":
            yield {"role": "user", "content": said}
            continue
        first, *rest = _MARKER.split(said)
        blocks: list[Record] = [{"type": "text", "text": first}]
        for marker, body in zip(rest[::2], rest[1::2], strict=True):
            blocks += _marked_blocks(marker, body)
        yield {"role": "assistant", "content": blocks}


def _turns(words: str) -> Iterator[tuple[str, str]]:
    """A line that looks like a speaker, inside a prompt, is part of the prompt."""
    speaker, start, scanned, in_prompt = "", 0, 0, False
    for found in _SPEAKER.finditer(words):
        opening, closing = (words.rfind(tag, scanned, found.start()) for tag in ("<user_query>", "</user_query>"))
        scanned = found.end()
        in_prompt = speaker == "user" and (in_prompt if opening == closing else opening > closing)
        if not in_prompt:
            if speaker:
                yield speaker, words[start : found.start()]
            speaker, start = found[1], found.end()
    if speaker:
        yield speaker, words[start:]


def _marked_blocks(marker: str, body: str) -> list[Record]:
    name, _, rest = body.partition("\n")
    if marker == "Thinking":
        return [{"type": "reasoning", "text": name}, {"type": "text", "text": rest}]
    if marker == "Tool result":
        return []
    _, *pairs = _ARGUMENT.split(rest)
    arguments = {key: value.strip() for key, value in zip(pairs[::2], pairs[1::2], strict=True)}
    return [{"type": "tool_use", "name": name.strip(), "input": arguments}]
