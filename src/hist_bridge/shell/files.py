"""What a program does to files, as far as its words say."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator

from hist_bridge.shell.facts import Effect, FileTouched, Nature, Touch, UnnamedFilesChanged
from hist_bridge.shell.inline import written_paths
from hist_bridge.shell.programs import Program, join_path

_COMPUTED = re.compile(r"[$`{]")
_FILE_NAME = re.compile(r".*\w\.\w+")
_SCRIPT_OPTIONS = frozenset({"-e", "-f", "--expression", "-pe", "-ne"})
_MAX_PATHS = 200


def file_effects(program: Program, folder: str, is_fed: bool) -> list[Effect]:
    """`is_fed` if a pipe may bring it more paths."""
    changes = program.nature is Nature.EDITS
    if not changes and not (program.row.files.endswith("read") and program.nature is Nature.READS):
        return [UnnamedFilesChanged()] if program.purpose and "--fix" in program.arguments else []
    is_elsewhere = any(wrapper.startswith("docker") for wrapper in program.wrappers)
    is_fed = "xargs" in program.wrappers or (is_fed and program.row.files != "written")
    named = [] if is_elsewhere or is_fed else list(_named(program))
    effects: list[Effect] = []
    for path, touch, origin in named[:_MAX_PATHS]:
        effects += touched(join_path(folder, path), touch, origin and join_path(folder, origin))
    only_formats = program.row.files == "formatted" or bool(program.tasks)
    return effects if named or not changes else [UnnamedFilesChanged(only_formats)]


def touched(path: str, touch: Touch, origin: str = "") -> list[Effect]:
    if path.startswith("/dev/") or posixpath.basename(path).lower() == "nul":
        return []
    is_glob = "*" in path + origin and touch not in (Touch.DELETED, Touch.RESTORED)
    if (_COMPUTED.search(path + origin) or is_glob) and not path.startswith("/tmp/"):
        return [] if touch is Touch.READ else [UnnamedFilesChanged()]
    return [FileTouched(path, touch, origin)]


def _named(program: Program) -> Iterator[tuple[str, Touch, str]]:
    script, _, kind = program.row.files.rpartition(", ")
    paths = [path for path in program.operands if path not in ("-", ".bak")]
    if program.code and not kind:
        kind, paths = "written", written_paths(program.code)
    elif script and _SCRIPT_OPTIONS.isdisjoint(program.arguments):
        paths = paths[1:]
    if kind in ("moved", "copied", "renamed"):
        yield from _transfers(paths, kind) if len(paths) > 1 and "-t" not in program.arguments else ()
    elif kind == "restored":
        yield from _restorations(program)
    elif kind == "formatted":
        yield from ((path, Touch.WRITTEN, "") for path in paths if all(map(_FILE_NAME.fullmatch, paths)))
    elif kind in ("read", "written", "deleted"):
        yield from ((path, Touch(kind), "") for path in paths)


def _transfers(paths: list[str], kind: str) -> Iterator[tuple[str, Touch, str]]:
    *sources, target = (path.replace("\\", "/") for path in paths)
    for source in sources:
        name = posixpath.basename(source.rstrip("/"))
        last = posixpath.basename(target)
        lacks_suffix = "." in name[1:] and "." not in last and not name.startswith(f"{last}.")
        if kind == "renamed":
            path = posixpath.join(posixpath.dirname(source), target)
        else:
            path = f"{target}/{name}" if len(sources) > 1 or target.endswith(("/", ".")) or lacks_suffix else target
        yield (path, Touch.WRITTEN, "") if kind == "copied" else (path, Touch.MOVED, source)


def _restorations(program: Program) -> Iterator[tuple[str, Touch, str]]:
    """A file taken from another commit, or from one side of a conflict, is changed and not restored."""
    arguments, paths = program.arguments, program.operands
    if "--" in arguments:
        paths = arguments[arguments.index("--") + 1 :]
    elif program.action == "git checkout" and paths[1:] and not _FILE_NAME.fullmatch(paths[0]):
        paths = paths[1:]
    source = program.option("--source", "-s") or next((word for word in program.operands if word not in paths), "HEAD")
    is_restored = source == "HEAD" and {"--ours", "--theirs"}.isdisjoint(arguments)
    yield from ((path, Touch.RESTORED if is_restored else Touch.WRITTEN, "") for path in paths)
