"""Stand-ins for agents' commands, and settings for a made-up machine."""

import json
import sys
from dataclasses import replace

from hist_bridge.config import default_settings
from hist_bridge.hosts import registry
from hist_bridge.service.bridge import Bridge

CONFIGS = {
    "claude": ".claude.json",
    "codex": ".codex/config.toml",
    "cursor": ".cursor/mcp.json",
    "opencode": ".config/opencode/opencode.json",
    "gemini": ".gemini/settings.json",
    "copilot": ".copilot/mcp-config.json",
    "kimi": ".kimi-code/mcp.json",
}


def bridge(platform=sys.platform, **env):
    """Its PATH has only the fakes."""
    settings = default_settings()
    own = {"PATH": str(settings.home / "bin")} | {name: str(value) for name, value in env.items()}
    return Bridge(replace(settings, platform=platform, env={**settings.env, **own}))


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def files(home):
    return {path: path.read_bytes() for path in home.rglob("*") if path.is_file()}


def host(name, *arguments, **env):
    return registry.first_named(bridge(*arguments, **env).history.settings, name)


class FakeProgram:
    """Notes how it was run, then runs `code`."""

    def __init__(self, home, name, code=""):
        self.log = home.parent / f"{name}.log"
        note = "json.dumps({'arguments': sys.argv[1:], 'cwd': os.getcwd(), 'env': dict(os.environ)})"
        script = f"import json, os, sys\nprint({note}, file=open({str(self.log)!r}, 'a'), flush=True)\n{code}"
        if sys.platform == "win32":
            write(home / "bin" / f"{name}.py", script)
            self.path = home / "bin" / f"{name.removesuffix('.cmd')}.cmd"
            write(self.path, f'@"{sys.executable}" "%~dp0{name}.py" %*\r\n')
        else:
            self.path = write(home / "bin" / name, f"#!{sys.executable}\n{script}")
            self.path.chmod(0o755)

    @property
    def runs(self):
        return [json.loads(line) for line in self.log.read_bytes().splitlines()] if self.log.exists() else []
