import pytest
from e2e.machine import HOME, KIT, call, say

GIT_URL = f"git+file://{KIT}/checkout"


@pytest.fixture
def bare(machine):
    machine.env["PATH"] = f"{HOME}/.local/bin:{machine.env['PATH'].removeprefix(f'{KIT}/installed:')}"
    machine.shell("! command -v hist-bridge")
    return machine


@pytest.mark.parametrize("origin", [f"{KIT}/dist/*.whl", GIT_URL], ids=["wheel", "git"])
def test_demo_install_and_serve_work_outside_the_checkout(bare, origin):
    bare.shell(f"uv tool install {origin}")
    assert "# 🗂 交接摘要:" in bare.shell("hist-bridge demo")
    bare.configure("codex")
    assert f"Server: {HOME}/.local/" in bare.shell("hist-bridge install codex")
    assert (bare.home / ".agents/skills/continue-foreign/SKILL.md").exists()
    assert '"sources"' in bare.ask("codex", "hello", call("list_sources"), say("ok")).results[0]


def test_from_uvx_install_refuses_and_names_the_lasting_way(bare):
    assert f"uv tool install {GIT_URL}" in bare.shell(f"! uv tool run --from {GIT_URL} hist-bridge install codex 2>&1")
    assert not (bare.home / ".codex").exists()
