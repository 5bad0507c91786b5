import os
import shutil
import sys
import tempfile

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("quick")

KEPT = ("SYSTEMROOT", "COMSPEC", "PATHEXT", "PYTEST_CURRENT_TEST", "HIST_BRIDGE_TEST_CLIENTS")
AGENTS = ("claude", "codex", "cursor-agent", "opencode", "gemini", "copilot", "pi", "qwen", "kimi", "agy")
PATH = os.pathsep.join(
    folder for folder in os.get_exec_path() if not any(shutil.which(agent, path=folder) for agent in AGENTS)
)


def home_variables(folder):
    variables = {"HOME": folder, "USERPROFILE": folder, "TMPDIR": folder / "tmp"}
    if sys.platform == "win32":
        application_data = {"APPDATA": folder / "AppData" / "Roaming", "LOCALAPPDATA": folder / "AppData" / "Local"}
        # platformdirs asks Windows itself for these folders, unless it is overridden.
        variables |= application_data | {
            "WIN_PD_OVERRIDE_APPDATA": application_data["APPDATA"],
            "WIN_PD_OVERRIDE_LOCAL_APPDATA": application_data["LOCALAPPDATA"],
            "TEMP": folder / "tmp",
            "TMP": folder / "tmp",
        }
    return variables


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Every test, and every process that it starts, has a made-up home, a bare environment and no agent to run."""
    folder = tmp_path / "home"
    (folder / "tmp").mkdir(parents=True)
    for name in set(os.environ) - set(KEPT):
        monkeypatch.delenv(name)
    for name, value in (home_variables(folder) | {"PATH": PATH}).items():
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
