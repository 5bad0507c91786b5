"""Which files a program read or changed."""

import posixpath
import re
from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple

from hist_bridge.projects import join_path
from hist_bridge.shell.evidence import SHELL_COMPLAINS
from hist_bridge.shell.programs import MAX_CODE_CHARS, Program
from hist_bridge.shell.steps import Status, Step
from hist_bridge.shell.table import Nature, wording

_MAX_PATHS, _TAKEN = 200, (Status.PASSED, Status.RAN)
_LITERAL = r"""r?'[^'\n]{1,300}'|r?"[^"\n]{1,300}\""""


class Touch(StrEnum):
    READ = "read"
    CREATED = "new"  # Only an editing tool says so.
    WRITTEN = "modified"
    DELETED = "deleted"
    MOVED = "moved"
    RESTORED = "restored by git"
    REMADE = "made again"  # Never certain: a later program may have, as in `rm app.lock && npm install`.


class FileTouched(NamedTuple):
    path: str  # Whole, with forward slashes. It may be a folder or a glob, and is empty if the line does not name it.
    touch: Touch
    origin: str = ""  # Where it was moved from.
    certain: bool = True  # If not, it "may have" happened.
    is_folder: bool = False  # As far as its name and the command say.


def touches_of(step: Step) -> list[FileTouched]:
    program, run = step.program, step.run
    is_fed = "xargs" in program.wrappers or (step.invocation.setting.source and program.row.files != "written")
    is_elsewhere = any("docker" in wrapper for wrapper in (*program.wrappers, step.invocation.setting.host))
    named = [] if is_fed or is_elsewhere else list(_named(program))[:_MAX_PATHS]
    own = [_located(each, step.folder, program.has("recursive") or bool(each.origin)) for each in named]
    if not own and (program.nature is Nature.EDITS or (program.purpose and program.has("fixes"))):
        own = [FileTouched("", Touch.WRITTEN)]
    written = [_located(FileTouched(step.writes, Touch.WRITTEN), "")] if step.writes else []
    if not (own or written) or step.verdict.status is Status.NOT_RUN or step.verdict.rule == SHELL_COMPLAINS:
        return []
    moves = (e for e in run.flow.invocations if e.succeeds < step.invocation.succeeds and e.program.row.role == "cd")
    # A formatter may find nothing to change, and after a `cd` that failed or was skipped a path is another file.
    is_sure = program.row.files != "formatted" and all(run.verdict(e).status in _TAKEN for e in moves)
    found = [each._replace(certain=is_sure and step.verdict.status is not Status.MAY_HAVE_RUN) for each in written]
    found += [each._replace(certain=is_sure and step.passed) for each in own if step.result != "failed"]
    later = (each.program for each in run.flow.invocations if each.succeeds > step.invocation.succeeds)
    deleted = [each for each in found if each.touch is Touch.DELETED and each.certain and not program.has("recursive")]
    if deleted and any(each.nature >= Nature.RUNS and not (each.purpose or each.row.complains) for each in later):
        found += [each._replace(touch=Touch.REMADE, certain=False) for each in deleted]
    return [each for each in found if not re.fullmatch(r"(?i)/dev/.*|.*/nul", each.path)]


def _located(named: FileTouched, folder: str, is_recursive: bool = False) -> FileTouched:
    path, origin = join_path(folder, named.path), named.origin and join_path(folder, named.origin)
    is_glob = "*" in path + origin and named.touch not in (Touch.DELETED, Touch.RESTORED)
    is_computed = (is_glob or re.search(r"[$?`{]|HK\w+:", path + origin)) and not path.startswith("/tmp/")
    is_folder = is_recursive and bool(re.search(r"/\.?[^/.A-Z][^/.]*$", origin or path))
    return FileTouched("", named.touch) if is_computed else FileTouched(path, named.touch, origin, is_folder=is_folder)


def _named(program: Program) -> Iterator[FileTouched]:
    script, _, kind = program.row.files.rpartition(", ")
    paths = [path.replace("\\", "/") for path in program.operands if path != ".bak"]
    if program.code and not kind:
        kind, paths = "written", _written_by_code(program.code[:MAX_CODE_CHARS])
    elif script and not program.has("gives-script"):
        paths = paths[1:]
    if program.row.role == "reset" and "--hard" in program.arguments:
        yield FileTouched(".", Touch.RESTORED)
    elif program.nature is not (Nature.READS if kind == "read" else Nature.EDITS):
        return
    elif kind in ("moved", "copied", "renamed") and "-t" not in program.arguments:
        yield from (_transfer(source, paths[-1], kind, len(paths) > 2) for source in paths[:-1])
    elif kind == "restored":
        yield from _restorations(program)
    elif kind in ("read", "written", "deleted") or (kind == "formatted" and all(map(wording("name").fullmatch, paths))):
        yield from (FileTouched(path, Touch.__members__.get(kind.upper(), Touch.WRITTEN)) for path in paths)


def _transfer(source: str, target: str, kind: str, is_one_of_many: bool) -> FileTouched:
    name, last = posixpath.basename(source.rstrip("/")), posixpath.basename(target)
    lacks_suffix = "." in name[1:] and "." not in last and not name.startswith(f"{last}.")
    if kind == "renamed":
        target = posixpath.join(posixpath.dirname(source), target)
    elif is_one_of_many or target.endswith(("/", ".")) or lacks_suffix:
        target = f"{target}/{name}"
    return FileTouched(target, Touch.WRITTEN) if kind == "copied" else FileTouched(target, Touch.MOVED, source)


def _restorations(program: Program) -> Iterator[FileTouched]:
    """A file taken from another commit, or from one side of a conflict, is changed and not restored."""
    arguments, paths = program.arguments, program.operands
    if "--" in arguments:
        paths = arguments[arguments.index("--") + 1 :]
    elif program.action == "git checkout" and paths[1:] and not wording("name").fullmatch(paths[0]):
        paths = paths[1:]
    source = program.option("--source", "-s") or next((word for word in program.operands if word not in paths), "HEAD")
    is_restored = source == "HEAD" and {"--ours", "--theirs"}.isdisjoint(arguments)
    return (FileTouched(path, Touch.RESTORED if is_restored else Touch.WRITTEN) for path in paths)


def _written_by_code(code: str) -> list[str]:
    """Agents turn to Python or JavaScript when their editing tool fails. Empty unless it names every file plainly."""
    targets = ["".join(groups) for groups in wording("named-write").findall(code)][:50]
    literals = [[target] if target[-1] in "'\"" else _assigned(target, code) for target in dict.fromkeys(targets)]
    is_plain = all(literals) and len(targets) == len(wording("writing-code").findall(code))
    return [literal.removeprefix("r")[1:-1] for each in literals for literal in each if is_plain]


def _assigned(name: str, code: str) -> list[str]:
    """The strings given to a variable, if it is given nothing else."""
    plain = re.findall(rf"(?m)\b{name} ?= ?(?:(?:pathlib\.)?Path\()?({_LITERAL})\)?(?:;|$)", code)
    lists = re.findall(rf"\bfor {name} in [\[(]((?:\s*(?:{_LITERAL}),?){{1,50}})\s*[\])]:", code)
    is_plain = len(plain) + len(lists) == len(re.findall(rf"\b{name} ?=(?!=)|for [\w, ]{{0,60}}\b{name}\b", code))
    return plain + re.findall(_LITERAL, "".join(lists)) if is_plain else []
