import os
import tempfile

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("quick")

KEPT = ("PATH", "SYSTEMROOT", "PYTEST_CURRENT_TEST", "HIST_BRIDGE_TEST_CLIENTS")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Every test, and every process that it starts, has a made-up home folder and a bare environment."""
    folder = tmp_path / "home"
    (folder / "tmp").mkdir(parents=True)
    for name in set(os.environ) - set(KEPT):
        monkeypatch.delenv(name)
    for name, value in {"HOME": folder, "USERPROFILE": folder, "TMPDIR": folder / "tmp"}.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.setattr(tempfile, "tempdir", None)
    monkeypatch.chdir(folder)
    return folder
