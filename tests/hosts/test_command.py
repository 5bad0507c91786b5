import sys

import pytest
from support.hosts import write

from hist_bridge.errors import BridgeError
from hist_bridge.hosts.command import lasting_command, shell_line


def test_the_script_beside_the_interpreter_is_registered(home, monkeypatch):
    path = write(home / "tool/bin" / ("hist-bridge.exe" if sys.platform == "win32" else "hist-bridge"), "")
    write(home / "tool/CACHEDIR.TAG", "uv marks every environment, lasting or not")
    monkeypatch.setattr(sys, "prefix", str(home / "tool"))
    monkeypatch.setattr(sys, "executable", str(path.with_name("python")))
    assert lasting_command(sys.platform) == [str(path)]

    path.unlink()
    assert lasting_command(sys.platform) == [sys.executable, "-P", "-m", "hist_bridge"]


@pytest.mark.parametrize(
    ("platform", "program", "line"),
    [
        ("linux", "/home/o'neil/my tools/hist-bridge", """'/home/o'"'"'neil/my tools/hist-bridge' hook codex"""),
        ("win32", "C:\\Users\\张三\\.local\\hist-bridge.exe", "C:/Users/张三/.local/hist-bridge.exe hook codex"),
        ("win32", "C:\\Users\\Ann O'Neil\\hist-bridge.exe", "& 'C:/Users/Ann O''Neil/hist-bridge.exe' hook codex"),
    ],
)
def test_a_hooks_line_is_quoted_for_the_shell_that_runs_it(platform, program, line):
    assert shell_line([program, "hook", "codex"], platform) == line


def test_a_copy_in_a_cache_is_refused_and_the_fix_does_not_fetch_by_name(home, monkeypatch):
    write(home / "cache/CACHEDIR.TAG", "")
    monkeypatch.setattr(sys, "prefix", str(home / "cache/archive-v0/abc"))
    with pytest.raises(BridgeError, match="uv tool install") as refusal:
        lasting_command("linux")
    assert "install hist-bridge" not in str(refusal.value)
