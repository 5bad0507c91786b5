import os
from contextlib import contextmanager

import pytest
from support.claude import ClaudeChat
from support.codex import CodexChat

from hist_bridge.config import default_settings
from hist_bridge.history import History


class StaleEntry:
    """As on NTFS, where a directory's entry keeps a file's old size and time while a writer holds the file."""

    def __init__(self, entry, first_seen):
        self._entry, self._stat = entry, first_seen.setdefault(entry.path, entry.stat())

    def stat(self, **_):
        return self._stat

    def __fspath__(self):
        return self._entry.path

    def __getattr__(self, name):
        return getattr(self._entry, name)


@pytest.mark.parametrize("chat_type", [ClaudeChat, CodexChat])
def test_growth_is_seen_though_the_directory_entry_is_stale(chat_type, home, agent, monkeypatch):
    chat, scandir, first_seen = chat_type(home).user("First.").reply("Done."), os.scandir, {}

    @contextmanager
    def stale_scandir(folder):
        with scandir(folder) as entries:
            yield [StaleEntry(entry, first_seen) for entry in entries]

    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", stale_scandir)
        assert agent.said(**chat.ref) == ["First."]
        chat.user("Second.")
        assert agent.said(**chat.ref) == ["First.", "Second."]
    assert str(chat.path) in first_seen


@pytest.mark.parametrize("chat_type", [ClaudeChat, CodexChat])
def test_discovery_since_a_moment_leaves_out_older_files(chat_type, home):
    old, new = (chat_type(home).user("Go.") for _ in range(2))
    os.utime(old.path, (1e9, 1e9))
    source = History(default_settings()).source(new.ref["source"])
    assert [ref.id for ref in source.discover_since(1e9 + 1).refs] == [new.id]
