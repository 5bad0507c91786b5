"""The `hist-bridge` command."""

import gc
import os
import sys


def main() -> None:
    if sys.getfilesystemencoding() != "utf-8":
        # The agents name their files in UTF-8 whatever the locale, and only a new interpreter can switch to that.
        arguments = [argument.encode(errors="surrogateescape") for argument in sys.argv[1:]]
        os.execv(
            sys.executable, [os.fsencode(sys.executable), b"-X", b"utf8", b"-P", b"-m", b"hist_bridge", *arguments]
        )
    # Imports and outlines make many objects and few cycles, so the default spends much of its time collecting.
    gc.set_threshold(50_000)
    # A host waits only briefly for a server, so `serve` skips the command-line library's import.
    if sys.argv[1:] == ["serve"]:
        from hist_bridge.config import default_settings
        from hist_bridge.server import serve

        serve(default_settings())
    else:
        from hist_bridge.cli.app import run

        run()


if __name__ == "__main__":
    main()
