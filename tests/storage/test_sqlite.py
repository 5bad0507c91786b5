import os
import shutil
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing, contextmanager

import apsw
import pytest
from support.cursor import CursorChat, execute, symlink

from hist_bridge.config import default_settings
from hist_bridge.errors import UnreadableError
from hist_bridge.history import History
from hist_bridge.storage import sqlite
from hist_bridge.storage.database_state import state_of
from hist_bridge.storage.private_copies import sweep
from hist_bridge.storage.sql import JsonFields, Select
from hist_bridge.storage.sqlite import snapshot

NOTES = Select("notes", ("body",))
HOLDER = """
import sys
from hist_bridge.storage.sql import Select
from hist_bridge.storage.sqlite import snapshot
with snapshot(sys.argv[1], notes=Select("notes", ("body",))):
    print(flush=True)
    sys.stdin.read()
"""
OPEN_WRITER = """
import sqlite3, sys
db = sqlite3.connect(sys.argv[1])
with db:
    db.execute("INSERT INTO notes VALUES ('in the log', 'hidden')")
print(flush=True)
sys.stdin.read()
"""
# Each commit gives the title and every bubble the next number. It never waits for a lock: being blocked is failing.
BUSY_WRITER = """
import sqlite3, sys, threading
until_told = threading.Thread(target=sys.stdin.read, daemon=True)
until_told.start()
db = sqlite3.connect(sys.argv[1], timeout=0)
db.executescript("PRAGMA synchronous=OFF; PRAGMA wal_autocheckpoint=20")
number = 0
while number < 1 or until_told.is_alive():
    until_told.join(0.001)
    number += 1
    with db:
        db.execute(
            "INSERT INTO cursorDiskKV SELECT key, json_set(value, '$.text', :n, '$.name', :n, '$.pad', :pad) "
            "FROM cursorDiskKV", {"n": str(number), "pad": "x" * (number % 7 * 1500)})
    if number == 1:
        print(flush=True)
"""


@pytest.fixture
def database(home):
    path = home / ("数据 #1%41" if sys.platform == "win32" else "数据 #1?%41") / "notes.db"
    execute(path, ("CREATE TABLE notes (body, secret)",), ("INSERT INTO notes VALUES ('settled', 'hidden')",))
    return path


@contextmanager
def running(script, path):
    with subprocess.Popen(
        [sys.executable, "-c", script, path], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:
        assert process.stdout.readline()
        yield process


def bodies(path):
    with snapshot(path, notes=NOTES) as copy:
        found = [body for (body,) in copy.rows("notes")], copy.notes
    with sqlite.small_snapshot(path, notes=NOTES) as copy:
        assert ([body for (body,) in copy.rows("notes")], copy.notes) == found
    return found


def files_beside(path):
    return {file.name: (file.read_bytes(), file.stat().st_mtime_ns) for file in path.parent.iterdir()}


def copies(home):
    return sorted((home / "tmp").iterdir())


def test_the_copy_is_private_selective_and_deleted(home, database):
    with snapshot(database, notes=NOTES):
        (folder,) = copies(home)
        (file,) = folder.iterdir()
        if sys.platform != "win32":  # There the temporary folder is the user's own.
            assert [stat.S_IMODE(path.stat().st_mode) for path in (folder, file)] == [0o700, 0o600]
        assert b"settled" in file.read_bytes()
        assert b"hidden" not in file.read_bytes()
    assert not copies(home)


def test_absent_tables_and_columns_are_empty(database):
    with snapshot(database, notes=Select("notes", ("body", "later")), other=Select("other", ("id",))) as copy:
        assert (list(copy.rows("notes")), list(copy.rows("other")), copy.found) == ([("settled", None)], [], {"notes"})


def test_a_damaged_value_costs_only_its_row(database):
    values = [None, b"", '{"a":', "[1]", b'{"a": "blob"}', r'{"a": "\ud83d"}', "[" * 5000]
    rows = [("INSERT INTO notes VALUES (?, 0)", value) for value in values]
    execute(database, *rows, ("INSERT INTO notes VALUES (CAST(? AS TEXT), 0)", b'{"a": "\xff"}'))
    fields = JsonFields("a")
    with snapshot(database, notes=Select("notes", (f"{fields.sql('t.body')} AS fields",))) as copy:
        read = [fields.read(cell) for (cell,) in copy.rows("notes")]
    assert read == [None] * 5 + [{"a": "blob"}, {"a": "\ufffd"}, None, {"a": "\ufffd"}]


def test_nothing_is_created_beside_a_closed_database(database):
    before = files_beside(database)
    assert bodies(database) == (["settled"], [])
    assert files_beside(database) == before


@pytest.mark.parametrize("keeps_index", [True, False])
def test_the_log_of_a_killed_writer_is_read_and_left_as_it_is(database, keeps_index):
    with running(OPEN_WRITER, database) as writer:
        writer.kill()
    if not keeps_index:
        os.remove(f"{database}-shm")
    before = files_beside(database)
    assert bodies(database) == (["settled", "in the log"], [])
    assert files_beside(database) == before


def test_a_link_is_read_with_the_log_of_its_target(home, database):
    link = symlink(home / "link.db", database)
    with running(OPEN_WRITER, database):
        assert bodies(link)[0] == ["settled", "in the log"]
        assert state_of(str(link)) == state_of(str(database))


@pytest.mark.parametrize(
    ("failing", "expected"),
    [({"LOCKED"}, (["settled", "in the log"], [])), ({"LOCKED", "UNLOCKED"}, (["settled"], [sqlite.LOG_SKIPPED]))],
)
def test_where_locks_fail_it_reads_without_and_says_if_it_skips_the_log(database, monkeypatch, failing, expected):
    real = sqlite._copy

    def on_a_mount_without_locks(path, access, *rest):
        if access.name in failing:
            raise apsw.IOError("disk I/O error")
        return real(path, access, *rest)

    monkeypatch.setattr(sqlite, "_copy", on_a_mount_without_locks)
    with running(OPEN_WRITER, database):
        assert bodies(database) == expected


def test_a_reading_without_a_lock_is_repeated_if_the_file_was_written_meanwhile(database, monkeypatch):
    real = sqlite._copy

    def overtaken(*arguments):
        monkeypatch.setattr(sqlite, "_copy", real)
        found = real(*arguments)
        execute(database, ("INSERT INTO notes VALUES ('meanwhile', ?)", "x" * 9000))
        return found

    monkeypatch.setattr(sqlite, "_copy", overtaken)
    assert bodies(database)[0] == ["settled", "meanwhile"]


def test_an_unfinished_transaction_with_a_rollback_journal_is_never_shown(home, database):
    with closing(sqlite3.connect(database)) as db:
        db.executescript("PRAGMA journal_mode=DELETE; PRAGMA cache_size=1")
        db.executemany("INSERT INTO notes VALUES ('uncommitted', ?)", [("x" * 4000,)] * 100)
        shutil.copytree(database.parent, home / "crashed")
    with pytest.raises(UnreadableError, match="unfinished write"):
        bodies(home / "crashed" / "notes.db")


@pytest.mark.parametrize(
    "make", [os.mkdir, getattr(os, "mkfifo", os.mkdir), lambda path: path.write_text("text " * 100), lambda path: None]
)
def test_what_is_no_database_is_named(home, make):
    make(home / "odd.db")
    with pytest.raises(UnreadableError, match=r"odd\.db"):
        bodies(home / "odd.db")
    assert not copies(home)


def test_200_reads_under_a_writer_are_whole_and_never_fail_it(home):
    chat = CursorChat(home).user("0")
    for _ in range(12):
        chat.reply("0")
    history, seen = History(default_settings()), set()
    with running(BUSY_WRITER, chat.path) as writer:
        for _ in range(200):
            conversation = history.load(history.find("cursor", chat.id))
            assert [message.text.read() for message in conversation.messages] == [conversation.name] * 13
            assert not conversation.notes
            seen.add(conversation.name)
        assert writer.poll() is None
    assert writer.returncode == 0
    assert len(seen) > 20


def test_sweep_removes_a_killed_process_s_copy_and_spares_a_live_one(home, database):
    (unrelated := home / "tmp" / "unrelated").mkdir()
    with running(HOLDER, database):
        live = copies(home)
        with running(HOLDER, database) as doomed:
            doomed.kill()
        assert len(copies(home)) == 3
        sweep()
        assert copies(home) == live
    assert copies(home) == [unrelated]


def test_sweep_does_not_follow_a_link(home, database):
    symlink(home / "tmp" / "hist-bridge-copy-link", database.parent)
    sweep()
    assert database.exists()


def test_no_copy_is_left_by_a_thread_that_is_still_reading_at_exit(home, database):
    script = f"""
import threading
from hist_bridge.storage.sql import Select
from hist_bridge.storage.sqlite import snapshot
reading = threading.Event()
def read():
    with snapshot({str(database)!r}, notes=Select("notes", ("body",))):
        reading.set()
        threading.Event().wait()
threading.Thread(target=read, daemon=True).start()
assert reading.wait(30)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    assert not copies(home)
