"""`projects/<slug>/agent-transcripts`: a chat without its tool results, read where no database has it."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator

from hist_bridge.errors import UnreadableError
from hist_bridge.model import Conversation
from hist_bridge.sources.base import Ref
from hist_bridge.sources.cursor.bubbles import held
from hist_bridge.sources.cursor.dialogue import Dialogue
from hist_bridge.storage.fields import Record, embedded, string
from hist_bridge.storage.files import SIDE_FILE_BYTES, opened, side_file
from hist_bridge.storage.jsonl import LineFile

NO_RESULTS = "Cursor's transcript has no tool results, so the outcome of every command and edit is unknown."
_SPEAKER = re.compile(r"^(user|assistant|A):[ \t]*\n", re.MULTILINE)
_MARKER = re.compile(r"^\[(Thinking|Tool call|Tool result)\] ?", re.MULTILINE)
_ARGUMENT = re.compile(r"^  (\w+): ?", re.MULTILINE)
_PATH_CHARS = 1024
_PATHS_TRIED = 200


def load(ref: Ref, excluded: Iterable[str]) -> Conversation:
    dialogue = Dialogue(has_results=False)
    if ref.path.endswith(".txt"):
        words = _text(ref)
        for record in _text_records(words):
            dialogue.feed(record, held)
        has_content = bool(words.strip())
    else:
        file = LineFile(ref.path)
        for line in file.lines():
            dialogue.feed(line.record, line.picked)
        dialogue.skipped += file.skipped
        has_content = bool(file.offset)
    if has_content and not dialogue.understood:
        raise UnreadableError(f"{ref.path} is in a format that hist-bridge does not understand.")
    *_, parent, folder, _ = ref.path.split(os.sep)
    return Conversation(
        ref.source,
        ref.id,
        dialogue.messages,
        dialogue.finish(),
        project=_project(ref, dialogue.paths, excluded),
        updated=dialogue.time or ref.modified,  # Older transcripts have no time in them at all.
        parent_id=parent if folder == "subagents" else None,
        skipped=dialogue.skipped,
        notes=[NO_RESULTS] if any(message.call for message in dialogue.messages) else [],
    )


def _project(ref: Ref, paths: Iterable[str], excluded: Iterable[str]) -> str | None:
    """The folder's name is a slug, which cannot be decoded. It can only confirm a path that is known otherwise."""
    slug = os.path.relpath(ref.path, ref.root).split(os.sep)[0]
    trust = embedded(side_file(os.path.join(ref.root, slug, ".workspace-trusted"), ref.root))
    if folder := string(trust.get("workspacePath")):
        return folder
    wanted = _slug(slug)
    for path in list(paths)[:_PATHS_TRIED]:
        # The longest first, since a Chinese name adds nothing to a slug.
        ends = [separator.start() for separator in re.finditer(r"[/\\]|\Z", path[:_PATH_CHARS])]
        if folder := next((path[:end] for end in reversed(ends) if _slug(path[:end]) == wanted), ""):
            return folder
    # In doubt, a chat that may be from an excluded project stays out.
    return next((folder for folder in excluded if f"{wanted}-".startswith(f"{_slug(folder)}-")), None)


def _slug(path: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", path.lower()).strip("-")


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
