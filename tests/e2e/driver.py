"""Runs inside the sandbox: one job from stdin, its outcome to stdout. It needs only the standard library."""

import ast
import importlib.util
import json
import os
import re
import socket
import subprocess
import sys
import time
from collections import deque
from pathlib import Path

HOME = Path.home()
KEY = "no-key-is-needed-on-loopback"
MODEL_URL = re.compile(r"http://127\.0\.0\.1:\d+")
NOTICE_CALL = re.compile(r"stopped unfinished in this project.*?call (\w+\(.*?\))")
APPROVAL = re.compile(r"Do you want to proceed\?|Use skill .*\?|Allow .*\?")
TERMINAL_SECONDS = 90
SERVER_SECONDS = 8


def harness(name):
    spec = importlib.util.spec_from_file_location("mock", Path(__file__).parent / "harnesses" / name)
    module = sys.modules["mock"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def settle(path, text, url=""):
    """Written once. After that only the model's port changes, so that what `install` wrote stays."""
    path = HOME / path
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(MODEL_URL.sub(url, path.read_text()) if path.exists() else text)


def joined(content):
    return content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)


class Script:
    def __init__(self, steps):
        self.steps, self.results, self.first_request, self._awaiting = deque(steps), [], None, False

    def next(self, request, last_result):
        self.first_request = self.first_request or request
        if self._awaiting:
            self.results.append(last_result(request))
        step = self.steps.popleft() if self.steps else {"say": "Nothing more."}
        if step.get("repeat"):
            step = call_in(self.results[-1].strip().splitlines()[-1])
        if step.get("notice"):
            step = call_in(NOTICE_CALL.search(json.dumps(self.first_request).replace('\\"', '"'))[1])
        self._awaiting = ("tool" in step or "shell" in step or "own" in step) and not step.get("unread")
        return step


def call_in(line):
    found = ast.parse(re.search(r"\w+\(.*\)", line)[0], mode="eval").body
    return {"tool": found.func.id, "arguments": {k.arg: ast.literal_eval(k.value) for k in found.keywords}}


def claude(script, job):
    mock = harness("claude-harness/mock_api.py")
    prefix = f"mcp__{job.get('server')}__"
    if calls := [n for n, step in enumerate(script.steps) if "tool" in step or "notice" in step]:
        search = {"query": "+hist-bridge", "max_results": 20}
        script.steps.insert(calls[0], {"own": "ToolSearch", "input": search, "unread": True})

    def last_result(request):
        blocks = [block for m in request["messages"] if isinstance(m["content"], list) for block in m["content"]]
        return joined([block for block in blocks if "tool_use_id" in block][-1]["content"])

    class Model(mock.MockApi):
        def answer(self, request):
            if len(request.get("tools", [])) > 2:
                match script.next(request, last_result):
                    case {"tool": name, "arguments": arguments}:
                        block = mock.tool(prefix + name, **arguments)
                    case {"shell": command}:
                        block = mock.tool("Bash", command=command)
                    case {"own": name, "input": arguments}:
                        block = mock.tool(name, **arguments)
                    case {"limit": _}:
                        return mock.failure(429, "rate_limit_error", "Usage limit reached for this hour.")
                    case {"say": block}:
                        pass
                self.script(mock.reply(block))
            return super().answer(request)

    if "terminal" in job:
        path = HOME / ".claude.json"
        answered = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": [KEY[-20:]]},
            "projects": {str(HOME / "shop"): {"hasTrustDialogAccepted": True}},
        }
        path.write_text(json.dumps(json.loads(path.read_text()) | answered))
    env = {"ANTHROPIC_BASE_URL": Model().url, "ANTHROPIC_API_KEY": KEY, "ANTHROPIC_MODEL": "claude-sonnet-5-6"}
    env["CLAUDE_CODE_MAX_RETRIES"] = "0"
    return env, ["claude", "-p", job.get("prompt"), *job.get("flags", ())]


def codex(script, job):
    mock = harness("codex-harness/mock_model.py")

    def last_result(request):
        output = next(item["output"] for item in reversed(request["input"]) if item["type"].endswith("call_output"))
        # The first part is Codex's own report on the script.
        return joined(output if isinstance(output, str) else output[1:] or output)

    def answer(request):
        match script.next(request, last_result):
            case {"tool": name, "arguments": arguments, "direct": True}:
                return [mock.call(name, arguments, namespace="mcp__hist_bridge")]
            case {"tool": name, "arguments": arguments}:
                code = f"text((await tools.mcp__hist_bridge__{name}({json.dumps(arguments)})).content[0].text);"
            case {"shell": command}:
                code = f"text(await tools.exec_command({json.dumps({'cmd': command})}));"
            case {"own": name, "input": given}:
                code = f"text(await tools.{name}({json.dumps(given)}));"
            case {"limit": _}:
                return mock.USAGE_LIMIT
            case {"say": text}:
                return [mock.say(text)]
        return [mock.custom("exec", code)]

    model = mock.MockModel()
    model.steps += [answer] * (len(script.steps) + 1)
    settings = f"""# My own settings.
model = "gpt-6.3-astra"
model_provider = "scripted"
check_for_update_on_startup = false

[model_providers.scripted]
name = "scripted"
base_url = "{model.url}"
wire_api = "responses"

[projects."{HOME}/shop"]
trust_level = "trusted"
"""
    settle(".codex/config.toml", settings, model.url.removesuffix("/v1"))
    return {}, ["codex", "exec", *job.get("flags", ()), job.get("prompt")]


def chat_model(script, as_call, limit="Usage limit reached for this hour."):
    """The URL of a model that speaks OpenAI's chat completions and Gemini's API."""
    mock = harness("more-harness/mock_api.py")

    def last_result(request):
        if "messages" in request:
            return joined([message for message in request["messages"] if message["role"] == "tool"][-1]["content"])
        parts = [part for content in request["contents"] for part in content["parts"] if "functionResponse" in part]
        return "\n".join(map(str, parts[-1]["functionResponse"]["response"].values()))

    class Model(mock.MockApi):
        def answer(self, request):
            if request.get("tools"):
                step = script.next(request, last_result)
                if "limit" in step:
                    self.script.append(mock.failure(429, limit))  # It stays first, so retries fail too.
                    return super().answer(request)
                self.script.append(mock.reply(step.get("say") or mock.Call(*as_call(step["tool"], step["arguments"]))))
            return super().answer(request)

    return Model().url


def prefixed(prefix):
    return lambda tool, arguments: (prefix + tool, arguments)


def opencode(script, job, as_call=None):
    url = chat_model(script, as_call or prefixed("hist-bridge_"))
    provider = {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": f"{url}/v1"}, "models": {"glm-4.6": {}}}
    settings = {"model": "scripted/glm-4.6", "provider": {"scripted": provider}}
    settle(".config/opencode/opencode.json", json.dumps(settings, indent=2), url)
    return {}, ["opencode", "run", job.get("prompt")]


def opencode2(script, job):
    def as_script(tool, arguments):
        if tool == "wait":
            time.sleep(SERVER_SECONDS)
            return "execute", {"code": "return 0"}
        return "execute", {"code": f'return await tools["hist-bridge"].{tool}({json.dumps(arguments)})'}

    # It does not wait for its servers, so the first request after it starts lacks their tools.
    script.steps.appendleft({"tool": "wait", "arguments": {}})
    return opencode(script, job, as_script)[0], ["opencode2", "run", "--auto", job.get("prompt")]


def gemini(script, job):
    url = chat_model(script, prefixed("mcp_hist-bridge_"))
    settings = {
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        "privacy": {"usageStatisticsEnabled": False},
        "security": {"auth": {"selectedType": "gemini-api-key"}},
    }
    settle(".gemini/settings.json", json.dumps(settings, indent=2))
    env = {"GEMINI_API_KEY": KEY, "GOOGLE_GEMINI_BASE_URL": url, "GEMINI_MODEL": "gemini-2.5-pro"}
    return env | {"GEMINI_CLI_TRUST_WORKSPACE": "true"}, ["gemini", "--yolo", "-p", job.get("prompt")]


def copilot(script, job):
    url = chat_model(script, prefixed("hist-bridge-"))
    env = {"COPILOT_PROVIDER_BASE_URL": f"{url}/v1", "COPILOT_PROVIDER_API_KEY": KEY}
    env |= {"COPILOT_MODEL": "claude-sonnet-4.5", "COPILOT_ALLOW_ALL": "true"}
    return env, ["copilot", "--allow-all", "-p", job.get("prompt")]


def pi(script, job):
    url = chat_model(script, prefixed("mcp__hist_bridge__"))
    provider = {"baseUrl": f"{url}/v1", "api": "openai-completions", "apiKey": KEY, "models": [{"id": "glm-4.6"}]}
    settle(".pi/agent/models.json", json.dumps({"providers": {"scripted": provider}}), url)
    settings = {"defaultProvider": "scripted", "defaultModel": "glm-4.6", "retry": {"enabled": False}}
    settle(".pi/agent/settings.json", json.dumps(settings))
    return {"PI_OFFLINE": "1"}, ["pi", "-p", job.get("prompt")]


def qwen(script, job):
    def deferred(tool, arguments):
        return "tool_call", {"name": f"mcp__hist-bridge__{tool}", "arguments": arguments}

    settings = {
        "general": {"enableAutoUpdate": False},
        "privacy": {"usageStatisticsEnabled": False},
        "security": {"auth": {"selectedType": "openai"}},
        # These would send requests of their own to the scripted model.
        "memory": {"enableManagedAutoMemory": False},
        "ui": {"enableFollowupSuggestions": False},
    }
    settle(".qwen/settings.json", json.dumps(settings, indent=2))
    # It retries for minutes, unless the words say that a quota has ended.
    url = chat_model(script, deferred, limit="Your quota has been exhausted. It will reset at 10:00.")
    env = {"OPENAI_BASE_URL": f"{url}/v1", "OPENAI_API_KEY": KEY, "OPENAI_MODEL": "qwen3-coder-plus"}
    return env, ["qwen", "--yolo", "-p", job.get("prompt")]


def kimi_settings(folder, url):
    settings = f"""default_model = "k2"
telemetry = false

[providers.scripted]
type = "kimi"
base_url = "{url}/v1"
api_key = "{KEY}"

[models.k2]
provider = "scripted"
model = "kimi-k2"
max_context_size = 200000
"""
    settle(f"{folder}/config.toml", settings, url)


def kimi(script, job):
    kimi_settings(".kimi-code", chat_model(script, prefixed("mcp__hist-bridge__")))
    return {"KIMI_CODE_NO_AUTO_UPDATE": "1"}, ["kimi", "-p", job.get("prompt")]


def kimi_cli(script, job):
    kimi_settings(".kimi", chat_model(script, prefixed("")))
    return {"KIMI_CLI_NO_AUTO_UPDATE": "1"}, ["kimi-cli", "--print", "-p", job.get("prompt")]


CLIENTS = {
    client.__name__: client
    for client in (claude, codex, opencode, opencode2, gemini, copilot, pi, qwen, kimi, kimi_cli)
}
NO_TRAFFIC = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "COPILOT_OFFLINE": "true",
    "npm_config_offline": "true",
    **{f"OPENCODE_DISABLE_{what}": "1" for what in ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")},
}


def in_terminal(command, script, typing, options):
    """Until the script is played. The sandbox ends the client with this process.

    `typing` is pairs of words to wait for on the screen and keys to press then. Approvals are given, and counted.
    """

    def tmux(*words):
        return subprocess.run(["tmux", "-u", "-S", "/tmp/terminal", *words], check=True, **options)

    def press(*keys):
        for key in keys:
            time.sleep(1)  # Clients take keys that come at once for a paste, and ignore them in a new dialog.
            tmux("send-keys", key)
        time.sleep(1)

    tmux("new-session", "-d", "-x", "150", "-y", "50", f"{command}; sleep 600")
    typing, approvals, deadline = deque(typing), 0, time.monotonic() + TERMINAL_SECONDS
    while (script.steps or typing) and time.monotonic() < deadline:
        screen = tmux("capture-pane", "-p").stdout
        if typing and typing[0][0] in screen:
            press(*typing.popleft()[1])
        elif APPROVAL.search(screen):
            approvals += 1
            press("Enter")
        time.sleep(0.2)
    script.steps += typing
    time.sleep(1)
    return tmux("capture-pane", "-p"), approvals


def main():
    assert not [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en", "wl"))], "not in the sandbox"
    job = json.load(sys.stdin)
    script = Script(job.get("script", ()))
    env, command = CLIENTS[job["client"]](script, job) if "client" in job else ({}, None)
    env = {**os.environ, **NO_TRAFFIC, **job["env"], **env, "PWD": job["cwd"], "TERM": "xterm-256color"}
    del env["PYTHONPATH"]
    options = {"cwd": job["cwd"], "env": env, "stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
    if "terminal" in job:
        done, approvals = in_terminal(job["terminal"], script, job["typing"], options)
    else:
        approvals = 0
        done = subprocess.run(job.get("command", command), timeout=200, check=False, **options)
    outcome = {"code": done.returncode, "output": done.stdout, "errors": done.stderr, "unplayed": len(script.steps)}
    first_request = json.dumps(script.first_request, ensure_ascii=False)
    json.dump(outcome | {"results": script.results, "approvals": approvals, "first_request": first_request}, sys.stdout)


if __name__ == "__main__":
    main()
