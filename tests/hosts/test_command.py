import sys

import pytest
from support.hosts import write

from hist_bridge.errors import BridgeError
from hist_bridge.hosts.command import server_command


@pytest.mark.parametrize(("platform", "script"), [("darwin", "bin/hist-bridge"), ("win32", "Scripts/hist-bridge.exe")])
def test_the_script_beside_the_interpreter_is_registered(home, monkeypatch, platform, script):
    path = write(home / "tool" / script, "")
    write(home / "tool/CACHEDIR.TAG", "uv marks every environment, lasting or not")
    path.with_name("python").symlink_to(sys.executable)
    monkeypatch.setattr(sys, "prefix", str(home / "tool"))
    monkeypatch.setattr(sys, "executable", str(path.with_name("python")))
    assert server_command(platform) == [str(path), "serve"]

    path.unlink()
    assert server_command(platform) == [sys.executable, "-P", "-m", "hist_bridge", "serve"]


def test_a_copy_in_a_cache_is_refused_and_the_fix_does_not_fetch_by_name(home, monkeypatch):
    write(home / "cache/CACHEDIR.TAG", "")
    monkeypatch.setattr(sys, "prefix", str(home / "cache/archive-v0/abc"))
    with pytest.raises(BridgeError, match="uv tool install") as refusal:
        server_command("linux")
    assert "install hist-bridge" not in str(refusal.value)
