import os
import sys
import threading

import pytest

from hist_bridge.storage import durable


def held_open(monkeypatch, name, times):
    """A stand-in for Windows, whose `os.<name>` fails that many times because another process has the file open."""
    real, failures = getattr(os, name), iter(range(times))

    def change(*paths):
        if next(failures, None) is None:
            return real(*paths)
        raise PermissionError(13, "The file is being used by another process")

    monkeypatch.setattr(durable, "_OPEN_FILES_ARE_BUSY", True)
    monkeypatch.setattr(os, name, change)


@pytest.fixture
def path(home):
    (path := home / "store" / "threads.json").parent.mkdir()
    path.write_bytes(b"old")
    return path


def test_a_replacement_waits_for_a_reader(path, monkeypatch):
    held_open(monkeypatch, "replace", 3)
    durable.replace_file(path, [b"n", b"ew"])
    assert path.read_bytes() == b"new"


def test_a_removal_waits_for_a_reader(path, monkeypatch):
    held_open(monkeypatch, "unlink", 3)
    durable.remove_file(path)
    assert not path.exists()


def test_a_reader_that_stays_leaves_the_old_file_and_no_draft(path, monkeypatch):
    held_open(monkeypatch, "replace", 10**9)
    monkeypatch.setattr(durable, "_BUSY_SECONDS", 0.01)
    with pytest.raises(PermissionError):
        durable.replace_file(path, [b"new"])
    assert {each.name: each.read_bytes() for each in path.parent.iterdir()} == {"threads.json": b"old"}


def test_a_write_that_fails_leaves_the_old_file_and_no_draft(path):
    def pieces():
        yield b"half"
        raise OSError(28, "No space left on device")

    with pytest.raises(OSError, match="No space"):
        durable.replace_file(path, pieces())
    assert {each.name: each.read_bytes() for each in path.parent.iterdir()} == {"threads.json": b"old"}


def test_a_file_that_is_really_open_is_replaced_once_it_is_closed(path):
    reader = path.open("rb")
    closer = threading.Timer(0.05, reader.close)
    closer.start()
    durable.replace_file(path, [b"new"])
    closer.join()
    assert path.read_bytes() == b"new"


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no permission bits")
@pytest.mark.parametrize(("keep", "mode"), [(False, 0o600), (True, 0o644)])
def test_a_file_is_private_unless_it_keeps_its_permissions(path, keep, mode):
    path.chmod(0o644)
    durable.replace_file(path, [b"new"], keep_permissions=keep)
    assert path.stat().st_mode & 0o777 == mode
