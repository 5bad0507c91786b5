"""Every field of the model is stored, and every release's files open."""

import dataclasses
import enum
import itertools
import re
import shutil
from pathlib import Path
from types import NoneType, UnionType
from typing import get_args, get_origin

import pytest
from support.client import cli
from support.stored import copies_text, copy_files

from hist_bridge.config import default_settings
from hist_bridge.copies import format_1
from hist_bridge.copies.codec import stored_fields, type_name
from hist_bridge.copies.files import CopyFiles
from hist_bridge.copies.lines import NOT_STORED, Copy, Header
from hist_bridge.model import Action, Conversation
from hist_bridge.storage import jsonl
from hist_bridge.text import Text

FIXTURES = Path(__file__).parents[1] / "fixtures"
FORMATS = Path(__file__).parents[2] / "docs" / "formats.md"


def filled(hint, numbers):
    """A value in which no field has its default, with one of each action."""
    number, options = next(numbers), [option for option in get_args(hint) if option is not NoneType]
    if isinstance(hint, UnionType):
        return filled(options[0], numbers)
    if get_origin(hint) is dict:
        return {f"key {number}": filled(options[1], numbers)}
    if container := get_origin(hint):
        return container(filled(each, numbers) for each in (get_args(Action) if options[0] == Action else options[:1]))
    if dataclasses.is_dataclass(hint):
        fields = {name: field for name, field in stored_fields(hint).items() if name not in NOT_STORED}
        return hint(**{name: filled(field.hint, numbers) for name, field in fields.items()})
    if issubclass(hint, enum.Enum):
        return list(hint)[-1]
    return {Text: Text(f"文本 {number} " * 20), str: f"word{number}", int: number + 2, float: number + 0.5, bool: True}[
        hint
    ]


def plain(value):
    if isinstance(value, Text):
        return value.read()
    if dataclasses.is_dataclass(value):
        return type(value), {name: plain(getattr(value, name)) for name in stored_fields(type(value))}
    return type(value)(map(plain, value)) if isinstance(value, list | tuple) else value


@pytest.mark.parametrize("held_chars", [jsonl.HELD_CHARS, 0])
def test_every_field_of_the_model_is_stored(monkeypatch, held_chars):
    monkeypatch.setattr(jsonl, "HELD_CHARS", held_chars)
    conversation, files = filled(Conversation, itertools.count()), CopyFiles(default_settings())
    with files.changing(conversation.address):
        files.write(Copy(conversation), kept=True)
    assert plain(files.read(files.find(conversation.address)).conversation) == plain(conversation)
    assert {"kept", "unknown_shapes"} == NOT_STORED


def stored_names(hint, seen):
    for option in get_args(hint):
        yield from stored_names(option, seen)
    if dataclasses.is_dataclass(hint) and hint not in seen:
        seen.add(hint)
        yield from [type_name(hint)] * (hint in get_args(Action))
        for name, field in stored_fields(hint).items():
            if name not in NOT_STORED:
                yield name
                yield from stored_names(field.hint, seen)


def test_the_page_on_formats_names_every_stored_field():
    """A field that is added or renamed after a release makes a new version of the format."""
    written_down = set(re.findall(r"`(\w+)`", FORMATS.read_text(encoding="utf-8")))
    assert set(stored_names(Header, set())) - written_down == set()


def install(fixture):
    settings = default_settings()
    shutil.copytree(FIXTURES / fixture, settings.data_folder, dirs_exist_ok=True)
    settings.thread_store.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(FIXTURES / "stored-format-1" / "threads.json", settings.thread_store)


@pytest.mark.parametrize("rewritten", [False, True])
def test_what_format_1_stored_opens_whole(agent, rewritten):
    install("stored-format-1")
    if rewritten:
        assert cli("keep", "on").returncode == 0
        assert ([path.suffix for path in copy_files()], len(agent.listing())) == ([".zst"] * 2, 2)
    (thread,) = agent.data("list_threads")["threads"]
    reply = agent.data("get_thread", thread_id=thread["id"], format="json")
    assert (thread["title"], reply["skipped"], len(reply["messages"])) == ("账单迁移", 0, 17)
    card = agent.text("summarize_thread", thread_id=thread["id"])
    for fact in ("Migrate the billing tables.", "schema.sql", "seed.py", "pytest", "Backfill", "Ended: usage limit"):
        assert fact in card


@pytest.mark.parametrize(
    ("text", "answers"),
    [
        ("Which? → A → B\nfirst\nAnd? → 不要", [("Which?", "A → B\nfirst"), ("And?", "不要")]),
        ("No, rename it:\nold → new", []),
    ],
)
def test_a_dialog_of_format_1_gets_its_questions_and_answers(text, answers):
    line = format_1.line({"kind": "answer", "text": text})
    assert ([(each["question"], each["answer"]) for each in line["answers"]], line["text"]) == (answers, text)


def test_an_old_copy_is_masked_again_when_read_and_then_on_the_disk(agent):
    install("stored-format-1")
    secret = "q7Zk2Lm9" + "Xv4Rt8Bn3Wc6Yd1Hf5Js0Pa"
    path = next(path for path in copy_files() if b'"first"' in path.read_bytes())
    leaky = path.read_bytes().replace(b"Migrate the billing tables.", f"Deploy with {secret}".encode())
    path.write_bytes(leaky.replace(b"Seeded.", f"API_TOKEN={secret}".encode()))
    assert agent.said(source="claude", id="first")[0].startswith("Deploy with [redacted:")
    cli("keep", "on")
    assert (secret in copies_text(), "Deploy with" in copies_text()) == (False, True)


@pytest.mark.parametrize("stored", ["kept", "exported"])
def test_what_format_2_and_the_first_export_stored_opens_whole(agent, stored):
    if stored == "kept":
        install("stored-format-2")
    else:
        assert cli("import", str(FIXTURES / "stored-format-2" / "billing.handoff")).returncode == 0
    (entry,) = agent.listing()
    assert (entry["id"], entry["kept"], entry["ended"], entry["branch"]) == ("billing", True, "usage limit", "main")
    reply = agent.data("get_conversation", source="claude", id="billing", format="json")
    assert (reply["skipped"], len(reply["messages"])) == (0, 15)
    card = agent.text("summarize_conversation", source="claude", id="billing")
    for fact in (
        "迁移账单表",
        "Which database?",
        "Postgres",
        "Copy, then switch.",
        "schema.sql",
        "seed.py",
        "Backfill",
    ):
        assert fact in card
