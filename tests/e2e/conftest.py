"""Real clients against a scripted model. See "Testing with the real clients" in docs/install.md."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from e2e.machine import CHECKOUT, HARNESSES, KIT, Machine

CLIENTS_VARIABLE = "HIST_BRIDGE_TEST_CLIENTS"
PROGRAMS = {
    "claude": "claude/node_modules/@anthropic-ai/claude-code-linux-*/claude",
    "codex": "codex/node_modules/@openai/codex-linux-*/vendor/*/bin/codex",
    "opencode": "opencode/node_modules/opencode-linux-*/bin/opencode",
    "opencode2": "opencode2/node_modules/@opencode/cli-linux-*/bin/opencode",
    "gemini": "gemini/node_modules/.bin/gemini",
    "copilot": "copilot/node_modules/@github/copilot-linux-*/copilot",
    "pi": "pi/node_modules/.bin/pi",
    "qwen": "qwen/node_modules/.bin/qwen",
    "kimi": "kimi-code/node_modules/.bin/kimi",
    "kimi-cli": "kimi-cli/bin/kimi",
    "node": "node/node_modules/node-linux-*/bin/node",
}
PYTHON = "/usr/bin/python3"  # The sandbox hides home folders, and any Python in one.


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="session")
def clients():
    if not os.environ.get(CLIENTS_VARIABLE):
        pytest.skip(f"{CLIENTS_VARIABLE} does not name a folder of clients")
    if not HARNESSES.is_dir():
        pytest.skip("there is no shared/tools beside the checkout")
    if sys.platform != "linux" or os.geteuid():
        pytest.skip("the sandbox needs Linux and root")
    return Path(os.environ[CLIENTS_VARIABLE]).resolve()


@pytest.fixture(scope="session")
def kit(clients, tmp_path_factory):
    """What every machine finds in /mnt/io. Only uv runs outside the sandbox, to fill its cache from the network."""
    top = tmp_path_factory.mktemp("kit")
    kit = top / "io"
    (kit / "bin").mkdir(parents=True)
    for name, pattern in PROGRAMS.items():
        found = min(clients.glob(pattern), key=lambda path: len(str(path)), default=None)
        assert found, f"nothing in {clients} matches {pattern}"
        (kit / "bin" / name).symlink_to(Path("/mnt/clients") / found.relative_to(clients))
    shutil.copytree(HARNESSES, kit / "harnesses", ignore=shutil.ignore_patterns("*.json"))
    shutil.copy(Path(__file__).with_name("driver.py"), kit)

    for name in run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=CHECKOUT).split("\0"):
        if (CHECKOUT / name).is_file():
            (kit / "checkout" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, kit / "checkout" / name)
    warming = shutil.copytree(kit / "checkout", top / "warming")
    env = {"UV_CACHE_DIR": str(kit / "uv-cache"), "UV_PYTHON": PYTHON, "UV_LINK_MODE": "copy"}
    outside = {name: value for name, value in os.environ.items() if name != "VIRTUAL_ENV"} | env
    outside["UV_PROJECT_ENVIRONMENT"] = str(top / "venv")
    run("uv", "build", "--out-dir", kit / "dist", cwd=warming, env=outside)
    run("uv", "sync", "--no-dev", cwd=warming, env=outside)
    run("uv", "pip", "install", "--target", top / "packages", *kit.glob("dist/*.whl"), env=outside)
    # On the PATH may be a version manager's shim. uv tells its children where it really is.
    shutil.copy(run("uv", "run", "--no-sync", "printenv", "UV", cwd=warming, env=outside).strip(), kit / "bin")

    machine = Machine(top, clients)
    machine.shell(
        f"cd {KIT}/checkout && git init -q && git add . && git -c user.name=t -c user.email=t@localhost commit -qm all"
        f" && UV_TOOL_DIR={KIT}/tools UV_TOOL_BIN_DIR={KIT}/installed"
        f" uv tool install --compile-bytecode {KIT}/dist/*.whl"
    )
    yield kit
    shutil.rmtree(top)


@pytest.fixture
def machine(kit, clients, tmp_path):
    """With the clients, uv and our built wheel on its PATH, and an empty home."""
    state = tmp_path / "machine"
    state.mkdir()
    (state / "io").symlink_to(kit)
    machine = Machine(state, clients)
    machine.shell("git init -q ~/shop", cwd="/")
    yield machine
    for folder in (".cache", ".local/share/uv", ".claude/plugins/data"):
        shutil.rmtree(machine.home / folder, ignore_errors=True)
