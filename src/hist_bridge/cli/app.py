"""The commands, and how they fail."""

import io
import os
import re
import sys
from importlib import import_module
from typing import Annotated

from typer import Abort, Argument, Exit, Option, Typer, TyperException

from hist_bridge import __version__
from hist_bridge.cli import output
from hist_bridge.config import APP, default_settings
from hist_bridge.errors import BridgeError
from hist_bridge.redact import mask

_MODULES = {
    "conversations": ("sources", "list", "get", "summarize"),
    "search": ("search", "index"),
    "why": ("why",),
    "threads": ("thread",),
    "keeping": ("keep", "forget", "export", "import"),
    "setup": ("install", "uninstall", "doctor", "continue"),
    "demo": ("demo",),
}
# The use cases word their errors for an agent, and so name tools.
_COMMAND_OF_TOOL = {
    "list_sources": "sources",
    "list_conversations": "list",
    "get_conversation": "get",
    "summarize_conversation": "summarize",
    "search_conversations": "search",
    "link_thread": "thread link",
    "list_threads": "thread list",
    "get_thread": "thread get",
    "summarize_thread": "thread summarize",
    "append_to_thread": "thread append",
    "unlink_thread": "thread unlink",
}
_TOOL_NAME = re.compile(rf"(?<![^\s(])(?:{'|'.join(_COMMAND_OF_TOOL)})\b")


def _print_version(asked: bool) -> None:
    if asked:
        print(APP, __version__)
        raise Exit


def _main(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Hand a task over from one coding agent to another."""


def _serve() -> None:
    """Run the MCP server on stdio."""
    from hist_bridge.server import serve

    serve(default_settings())


def _hook(host: Annotated[str, Argument(metavar="HOST")]) -> None:
    """Tell a starting agent of work that stopped in its project. `install` makes each agent run it."""
    from hist_bridge.cli.hook import run_hook

    run_hook(host)


def build(command: str = "") -> Typer:
    """With every command, or for a quick start with only the module that has `command`."""
    app = Typer(name=APP, pretty_exceptions_enable=False, context_settings={"help_option_names": ["-h", "--help"]})
    app.callback()(_main)
    app.command("serve")(_serve)
    app.command("hook")(_hook)
    for module in [name for name, commands in _MODULES.items() if command in commands] or _MODULES:
        import_module(f"hist_bridge.cli.{module}").register(app)
    return app


def run() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    arguments = sys.argv[1:] or ["continue" if output.is_interactive() else "--help"]
    try:
        status = build(arguments[0])(arguments, prog_name=APP, standalone_mode=False)
        sys.stdout.flush()
    except BrokenPipeError:  # As under `| head`. The interpreter would complain again at its last flush.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 0
    except (Abort, KeyboardInterrupt):
        status = 130
    except Exception as error:
        output.warn(mask(f"{APP}: {_explain(error)}"))
        status = getattr(error, "exit_code", 1)
    sys.exit(status if isinstance(status, int) else 0)


def _explain(error: Exception) -> str:
    if isinstance(error, BridgeError | OSError):
        return _TOOL_NAME.sub(lambda found: f"`{APP} {_COMMAND_OF_TOOL[found[0]]}`", str(error))
    if isinstance(error, TyperException):
        return f"{error.format_message()} See {APP} --help."
    return f"unexpected {type(error).__name__}: {error}"
