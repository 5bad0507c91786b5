"""The `hist-bridge` command."""

import gc
import os
import sys


def main() -> None:
    arguments = sys.argv[1:]
    # Windows has no execv that keeps the process, and its file names are Unicode anyway.
    if sys.getfilesystemencoding() != "utf-8" and sys.platform != "win32":
        # The agents name their files in UTF-8 whatever the locale, and only a new interpreter can switch to that.
        encoded = [argument.encode(errors="surrogateescape") for argument in arguments]
        os.execv(sys.executable, [os.fsencode(sys.executable), b"-X", b"utf8", b"-P", b"-m", b"hist_bridge", *encoded])
    # Imports and outlines make many objects and few cycles, so the default spends much of its time collecting.
    gc.set_threshold(50_000)
    # A host waits for these two, so they skip the command-line library's import.
    match arguments:
        case ["serve"]:
            from hist_bridge.config import default_settings
            from hist_bridge.server import serve

            serve(default_settings())
        case ["hook", host] if not host.startswith("-"):
            from hist_bridge.cli.hook import run_hook

            run_hook(host)
        case _:
            from hist_bridge.cli.app import run

            run()


if __name__ == "__main__":
    main()
