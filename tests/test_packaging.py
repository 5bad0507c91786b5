"""The product as uv installs it. These need uv, git and a package index, so they run only with `-m packaging`."""

import asyncio
import json
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

pytestmark = pytest.mark.packaging

CHECKOUT = Path(__file__).resolve().parents[1]
# Read before a test's environment is made bare: what uv needs to reach its index.
NETWORK = {
    name: value
    for name, value in os.environ.items()
    if name.upper().startswith(("SSL_CERT_", "UV_INDEX", "UV_DEFAULT_INDEX", "UV_CACHE_DIR"))
    or name.upper().endswith("_PROXY")
}
UV, GIT = shutil.which("uv"), shutil.which("git")


def run(*command, env=None, cwd=None, check=True):
    done = subprocess.run(command, env=env, cwd=cwd, capture_output=True, encoding="utf-8", check=False)
    assert done.returncode == 0 or not check, done.stderr
    return done


async def served_sources(command, arguments):
    async with Client(StdioServerParameters(command=command, args=arguments, env=dict(os.environ))) as client:
        (block,) = (await client.call_tool("list_sources", {})).content
    return [source["source"] for source in json.loads(block.text)["sources"]]


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("uv-cache")


@pytest.fixture
def uv(home, cache):
    assert UV, "uv is not on the PATH"
    own = {"UV_PYTHON": sys.executable, "UV_TOOL_BIN_DIR": str(home / "bin")}
    env = {"UV_CACHE_DIR": str(cache)} | NETWORK | dict(os.environ) | own
    env["PATH"] += os.pathsep + os.path.dirname(GIT)
    return lambda *arguments, **options: run(UV, *arguments, env=env, **options)


@pytest.fixture
def repository(tmp_path):
    """The checkout as it is now, committed."""
    folder = tmp_path / "repository"
    for name in run(GIT, "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=CHECKOUT).stdout.split(
        "\0"
    ):
        if (CHECKOUT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, folder / name)
    run(GIT, "init", cwd=folder)
    run(GIT, "add", ".", cwd=folder)
    run(GIT, "-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-m", "Everything", cwd=folder)
    return folder


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_demo_install_and_serve_work_outside_the_checkout(uv, repository, home, origin):
    if origin == "wheel":
        uv("build", cwd=repository)
        uv("tool", "install", *repository.glob("dist/*.whl"))
    else:
        uv("tool", "install", f"git+{repository.as_uri()}")
    repository.rename(repository.with_name("moved"))
    program = shutil.which("hist-bridge", path=home / "bin")

    assert "# 🗂 交接摘要:" in run(program, "demo").stdout
    run(program, "install", "codex")

    assert (home / ".agents/skills/continue-foreign/SKILL.md").exists()
    entry = tomllib.loads((home / ".codex/config.toml").read_text(encoding="utf-8"))["mcp_servers"]["hist-bridge"]
    assert Path(entry["command"]).resolve().is_relative_to(home.resolve())
    assert "codex" in asyncio.run(served_sources(entry["command"], entry["args"]))


def test_from_uvx_install_refuses_and_names_the_lasting_way(uv, repository, home):
    url = f"git+{repository.as_uri()}"
    done = uv("tool", "run", "--from", url, "hist-bridge", "install", "codex", check=False)
    assert done.returncode != 0
    assert f"uv tool install {url}" in done.stderr
    assert not (home / ".codex").exists()
