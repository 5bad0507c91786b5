#!/bin/sh
# The script that pip writes names its Python by a path that the sandbox does not have.
exec "$(dirname "$(realpath "$0")")/../python/bin/python" -m kimi_cli "$@"
