"""How the tools are offered, how they fail, and the server's life."""

from __future__ import annotations

import gc
import logging
import os
import threading
import traceback
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial, wraps
from typing import Any

from anyio import to_thread
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult, InputRequiredResult, Tool, ToolAnnotations
from pydantic import ValidationError

from hist_bridge import __version__
from hist_bridge.cancellation import run_until
from hist_bridge.code_version import code_fingerprint
from hist_bridge.config import APP, Settings
from hist_bridge.errors import BridgeError
from hist_bridge.redact import mask
from hist_bridge.render.quoting import clip, printable
from hist_bridge.server.prompts import resume_prompt
from hist_bridge.server.tools import INSTRUCTIONS, Tools
from hist_bridge.service.bridge import Bridge
from hist_bridge.service.upkeep import upkeep
from hist_bridge.storage.private_copies import remove_copies_for_good, sweep

# Hosts that go by these ask no approval for a tool that is read-only, or neither destructive nor open to the world.
_READS = ToolAnnotations(read_only_hint=True, open_world_hint=False)
_LINKS = ToolAnnotations(read_only_hint=False, destructive_hint=False, idempotent_hint=True, open_world_hint=False)
_UNLINKS = ToolAnnotations(read_only_hint=False, destructive_hint=True, open_world_hint=False)
_ANNOTATIONS = {
    "list_sources": _READS,
    "list_conversations": _READS,
    "get_conversation": _READS,
    "summarize_conversation": _READS,
    "search_conversations": _READS,
    "link_thread": _LINKS,
    "list_threads": _READS,
    "get_thread": _READS,
    "summarize_thread": _READS,
    "append_to_thread": _LINKS,
    "unlink_thread": _UNLINKS,
}
_ERROR_BYTES = 8000
_UPKEEP_DELAY_SECONDS = 0.3  # So as not to slow the handshake, for which a host may wait only a second.
_EXIT_SECONDS = 1.0


class BridgeServer(MCPServer[None]):
    def __init__(self, bridge: Bridge) -> None:
        super().__init__(APP, instructions=INSTRUCTIONS, version=__version__, log_level="WARNING")
        tools = Tools(bridge)
        for name, hints in _ANNOTATIONS.items():
            tool = getattr(tools, name)
            description = " ".join(tool.__doc__.split())
            self.add_tool(_cancellable(tool), description=description, annotations=hints, structured_output=False)
        self.add_prompt(resume_prompt())

    async def list_tools(self) -> list[Tool]:
        tools = await super().list_tools()
        for tool in tools:
            tool.input_schema = _compact(tool.input_schema, tool.input_schema.get("$defs", {}))
        return tools

    async def call_tool(
        self, name: str, arguments: dict[str, Any], context: Context[None, Any] | None = None
    ) -> CallToolResult | InputRequiredResult:
        valid = next((list(t.input_schema["properties"]) for t in await super().list_tools() if t.name == name), None)
        if valid is None:
            raise ToolError(_fit(f"Unknown tool {name!r}. The tools are: {', '.join(_ANNOTATIONS)}."))
        usage = f"The arguments of {name} are: {', '.join(valid) or 'none'}."
        # The SDK would ignore a misspelled argument, and so answer another question.
        if unknown := [key[:40] for key in arguments if key not in valid]:
            raise ToolError(_fit(f"Unknown argument {', '.join(unknown[:10])}. {usage}"))
        try:
            return await super().call_tool(name, arguments, context)
        except ToolError as error:
            raise ToolError(_fit(_explain(error.__cause__, name, usage))) from None


def _cancellable(tool: Callable[..., str]) -> Callable[..., Awaitable[str | None]]:
    """The SDK would wait for the tool's thread, and never tell it that the call was cancelled."""

    @wraps(tool)
    async def call(**arguments: Any) -> str | None:
        cancelled = threading.Event()
        try:
            return await to_thread.run_sync(run_until, cancelled, partial(tool, **arguments), abandon_on_cancel=True)
        finally:
            cancelled.set()

    return call


def _explain(cause: BaseException | None, name: str, usage: str) -> str:
    if isinstance(cause, BridgeError):
        return str(cause)
    if isinstance(cause, ValidationError):
        problems = (f"{'.'.join(map(str, error['loc']))}: {error['msg']}" for error in cause.errors()[:5])
        return f"{'; '.join(problems)}. {usage}"
    logging.getLogger(APP).error("%s failed\n%s", name, mask("".join(traceback.format_exception(cause))))
    return (
        f"{name} failed unexpectedly with {type(cause).__name__}. Run `hist-bridge doctor`; other calls may still work."
    )


def _fit(message: str) -> str:
    return clip(printable(mask(message.encode(errors="replace").decode())), _ERROR_BYTES)


def _compact(schema: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    """Without titles, references and unions with null: they cost tokens, and some hosts reject them."""
    if "$ref" in schema:
        return _compact(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    merged = schema.get("anyOf", [{}])[0] | schema
    compact = {k: v for k, v in merged.items() if k not in ("title", "anyOf", "$defs") and v is not None}
    if "properties" in compact:
        compact["properties"] = {key: _compact(value, definitions) for key, value in compact["properties"].items()}
    if "items" in compact:
        compact["items"] = _compact(compact["items"], definitions)
    return compact


def serve(settings: Settings) -> None:
    """Until stdin closes."""
    sweep()
    code_fingerprint()
    bridge = Bridge(settings)
    server = BridgeServer(bridge)
    gc.freeze()  # Or every full collection walks all that the SDK imported.
    ended = threading.Event()
    background = threading.Timer(_UPKEEP_DELAY_SECONDS, run_until, [ended, partial(upkeep, bridge)])
    background.daemon = True
    background.start()
    try:
        with suppress(KeyboardInterrupt):
            server.run("stdio")
    finally:
        deadline = threading.Timer(_EXIT_SECONDS, _exit_now)
        deadline.daemon = True
        deadline.start()
        ended.set()
        background.cancel()
        bridge.close()
        background.join()  # So that it removes what it had half written.


def _exit_now() -> None:
    """For work that is stuck between checkpoints. Our writes survive a kill, and the workers end with us."""
    try:
        remove_copies_for_good()
    finally:
        os._exit(0)
