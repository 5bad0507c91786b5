import os
import shutil
import tempfile

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("quick")

KEPT = ("SYSTEMROOT", "PYTEST_CURRENT_TEST", "HIST_BRIDGE_TEST_CLIENTS")
AGENTS = ("claude", "codex", "cursor-agent", "opencode", "gemini", "copilot")
PATH = os.pathsep.join(
    folder for folder in os.get_exec_path() if not any(shutil.which(agent, path=folder) for agent in AGENTS)
)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Every test, and every process that it starts, has a made-up home, a bare environment and no agent to run."""
    folder = tmp_path / "home"
    (folder / "tmp").mkdir(parents=True)
    for name in set(os.environ) - set(KEPT):
        monkeypatch.delenv(name)
    for name, value in {"HOME": folder, "USERPROFILE": folder, "TMPDIR": folder / "tmp", "PATH": PATH}.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.setattr(tempfile, "tempdir", None)
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def agent(home):
    """An MCP client of a server in this process."""
    from support.client import connect

    with connect() as connected:
        yield connected
