"""A made-up machine. Each command runs in a new sandbox with an empty environment and only loopback; the home stays."""

import json
import subprocess
from pathlib import Path
from types import SimpleNamespace

CHECKOUT = Path(__file__).resolve().parents[2]
HARNESSES = CHECKOUT.parent / "shared" / "tools"
KIT = "/mnt/io"
HOME = "/home/dev"
PROJECT = f"{HOME}/shop"

REPEAT_LAST_LINE = {"repeat": True}
"""The model makes the call that it finds on the last line of the result before."""
FOLLOW_THE_NOTICE = {"notice": True}
"""The model makes the call that the session-start hook gave it."""
USAGE_LIMIT = {"limit": True}


def skill(name):
    return own_tool("Skill", {"skill": name}) | {"unread": True}


def call(tool, **arguments):
    return {"tool": tool, "arguments": arguments}


def direct(step):
    """As Codex's models without code mode make a call."""
    return step | {"direct": True}


def own_tool(name, given):
    """A tool of Claude Code or Codex itself."""
    return {"own": name, "input": given}


def shell(command):
    return {"shell": command}


def say(text):
    return {"say": text}


class Machine:
    def __init__(self, state, clients):
        self.state, self.clients = state, clients
        self.home = state / "home"
        self.env = {
            "PATH": f"{KIT}/installed:{KIT}/bin:/usr/bin:/bin",
            "UV_CACHE_DIR": f"{KIT}/uv-cache",
            "HIST_BRIDGE_HOOK_SECONDS": "5",  # These tests are not about its speed.
            "UV_OFFLINE": "1",
            "UV_LINK_MODE": "copy",
        }

    def _job(self, **job):
        done = subprocess.run(
            [HARNESSES / "claude-harness/sandbox.sh", self.state, self.clients, "python3", f"{KIT}/driver.py"],
            input=json.dumps({"env": self.env, **job}),
            env={"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"},
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
        )
        assert done.returncode == 0, done.stderr
        return SimpleNamespace(**json.loads(done.stdout))

    def shell(self, command, cwd=None, check=True):
        done = self._job(command=["sh", "-c", command], cwd=cwd or (PROJECT if (self.home / "shop").exists() else "/"))
        assert done.code == 0 or not check, done.output + done.errors
        return done.output

    def json(self, command):
        return json.loads(self.shell(command, check=False))

    def configure(self, client):
        """Write the settings that point a client at the scripted model, as a user's own."""
        self._job(client=client, command=["true"], cwd="/")

    def ask(self, client, prompt, *script, flags=(), server="hist-bridge"):
        """One headless run. Gives `results`, each call's as the model got it, and the model's `first_request`."""
        return self._played(client=client, prompt=prompt, flags=flags, script=script, server=server, cwd=PROJECT)

    def in_terminal(self, client, command, *script, typing=(), cwd=PROJECT, server="hist-bridge"):
        """As `ask`, for a command that opens the client's own interface. Also gives the number of `approvals`."""
        return self._played(client=client, terminal=command, typing=typing, script=script, server=server, cwd=cwd)

    def _played(self, **job):
        done = self._job(**job)
        assert done.unplayed == 0, f"{done.results}\n{done.output[-3000:]}\n{done.errors[-3000:]}"
        return done
