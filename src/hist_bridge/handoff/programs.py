"""What a program does, as far as its name and arguments say."""

from __future__ import annotations

import re
from enum import IntEnum
from functools import lru_cache
from itertools import pairwise

from hist_bridge.handoff.scripts import writes_files
from hist_bridge.handoff.shell import Command


class Effect(IntEnum):
    """In rising order of interest to the next agent."""

    NONE = 0  # cd, echo, sleep.
    READS = 1
    TRIES = 2  # It can fail in a way that matters, but leaves nothing to report: inline code, `git add`.
    UNKNOWN = 3  # A script, or a program that we don't know.
    CHANGES = 4  # Something other than the project's files: a branch, a package, a service.
    EDITS = 5
    CHECKS = 6


def names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_IDLE = names(
    "cd pushd popd set-location echo printf write-host write-output sleep start-sleep true false : export unset set "
    "source . exit return wait trap for case read local shift clear break continue alias ulimit umask disown shopt"
)
_READERS = names(
    "ls ll dir tree cat bat head tail less more nl tac wc grep egrep fgrep rg ag ack findstr find fd test [ [[ sed awk "
    "jq yq cut sort uniq tr column paste comm diff cmp stat file du df pwd which whereis where type command whoami id "
    "uname hostname date env printenv ps pgrep top lsof netstat ss free uptime nproc realpath readlink basename seq "
    "dirname xxd od hexdump strings md5 md5sum shasum sha1sum sha256sum base64 man dig nslookup ping nc curl tee open "
    "cloc tokei zcat journalctl dmesg nvidia-smi sw_vers otool ldd nm objdump fold rev expr bc jobs mktemp pbpaste "
    "select-string select-object where-object foreach-object sort-object measure-object format-table format-list "
    "test-path resolve-path out-string out-null gc gci sls tasklist json.tool"
)
PLAIN = dict.fromkeys(_IDLE, Effect.NONE) | dict.fromkeys(_READERS - names("sed yq find curl env"), Effect.READS)
"""Programs whose arguments make no difference."""
_EDITORS = names(
    "rm mv cp touch ln patch truncate unlink rsync unzip rename sd remove-item move-item copy-item rename-item "
    "set-content add-content out-file del black isort rustfmt"
)
FORMATTERS = names("gofmt goimports gofumpt prettier clang-format shfmt")
_CHORES = names("chmod chown mkdir rmdir kill pkill killall taskkill stop-process new-item")
_INTERPRETERS = names("python node ruby perl php deno bun tsx ts-node psql sqlite3 mysql osascript")
_SHELLS = names("bash sh zsh dash pwsh powershell cmd")
_MANAGERS = names(
    "npm pnpm yarn bun pip uv poetry pdm conda mamba pipx cargo rustup go gem bundle composer brew apt apt-get dnf yum "
    "mise asdf docker podman docker-compose kubectl helm terraform systemctl launchctl gh glab aws gcloud az dotnet"
)
_READING_VERBS = names(
    "list ls view show info status log logs ps images inspect get describe search outdated why tree freeze doc env "
    "version help diff checks watch which where current top history plan whoami graph metadata is-active audit tasks "
    "capture count"
)
_GIT_READS = names(
    "status diff log show blame grep ls-files ls-tree ls-remote rev-parse rev-list describe shortlog reflog cat-file "
    "merge-base show-ref for-each-ref name-rev check-ignore diff-tree count-objects symbolic-ref cherry range-diff "
    "merge-tree fsck verify-commit help version fetch var show-branch check-attr"
)
_GIT_LISTS = names("branch tag remote config stash worktree submodule notes")
_GIT_LISTING = names(
    "-l --list list show status -a -r -v -vv --all --get --get-all --get-regexp get-url --contains --merged "
    "--no-merged --show-current --points-at --show-origin"
)
_GIT_EDITS = names("mv rm restore apply am clean")

# What runs another command, and its options that take a value.
_WRAPPERS = {
    "sudo": "-u -g", "env": "-u -C", "time": "", "nice": "-n", "nohup": "", "exec": "", "stdbuf": "", "xvfb-run": "",
    "timeout": "-s -k", "gtimeout": "-s -k", "xargs": "-n -I -P -L -d", "npx": "-p --package", "bunx": "", "pnpx": "",
    "uvx": "--from --with --python -p", "cross-env": "", "dotenv": "-e", "caffeinate": "", "rtk": "", "corepack": "",
    "uv run": "--with --python -p --project --directory --extra --group --package --env-file",
    "poetry run": "", "pdm run": "", "pipenv run": "", "hatch run": "", "pipx run": "", "rye run": "", "pixi run": "-e",
    "conda run": "-n --name -p", "bundle exec": "", "npm exec": "", "pnpm exec": "", "pnpm dlx": "", "yarn dlx": "",
    "yarn exec": "", "bun x": "", "mise exec": "", "mise x": "", "coverage run": "--source", "go tool": "",
    "python -m": "", "python -u -m": "", "python -B -m": "",
    "docker exec": "-e -u -w", "docker compose exec": "-e -u -w", "docker compose run": "-e -u -w -v",
}  # fmt: skip
_WRAPPER_STARTS = frozenset(name.split()[0] for name in _WRAPPERS)
_WITH_OPERAND = names("timeout gtimeout docker")  # A duration or a container comes before the command.
_ASSIGNMENT = re.compile(r"(?:\$(?:env:)?)?[A-Za-z_]\w*+=")
_VERSIONED = re.compile(r"(python|pip)[\d.]*|(py)|g(sed|awk|make)")
_WRITING_SQL = re.compile(
    r"(?i)\b(?:insert into|delete from|update \w{1,60} set|(?:create|alter|drop) (?:table|index))"
)


@lru_cache(maxsize=256)
def program_name(word: str) -> str:
    name = word.replace("\\", "/").rpartition("/")[2].lower().removesuffix(".exe").removesuffix(".cmd")
    if found := _VERSIONED.fullmatch(name):
        return found[1] or found[3] or "python"
    return name.partition("@")[0] or name


def unwrap(words: list[str]) -> list[str]:
    """The command that really runs, under its plain name: `CI=1 uv run python3 -m pytest -q` is `pytest -q`."""
    at = 0
    while at < len(words):
        if _ASSIGNMENT.match(words[at]):
            at += 1
            continue
        name = program_name(words[at])
        inner = _past_wrapper(name, words, at) if name in _WRAPPER_STARTS else len(words)
        if inner >= len(words):
            return [name, *words[at + 1 :]]
        at = inner
    return []


def _past_wrapper(name: str, words: list[str], at: int) -> int:
    spellings = (" ".join([name, *words[at + 1 : at + length]]) for length in (3, 2, 1))
    wrapper = next((spelling for spelling in spellings if spelling in _WRAPPERS), None)
    if wrapper is None:
        return len(words)
    at += wrapper.count(" ") + 1
    if name == "mise" and "--" in words[at : at + 8]:
        return words.index("--", at) + 1
    while at < len(words) and words[at].startswith("-"):
        at += 2 if words[at] in _WRAPPERS[wrapper].split() else 1
    return at + (name in _WITH_OPERAND)


def inner_script(words: list[str]) -> str | None:
    """The line in `bash -c LINE`."""
    if len(words) > 2 and words[0] in _SHELLS and re.fullmatch(r"(?i)-[a-z]{0,4}c|-command|/c", words[-2]):
        return words[-1]
    return None


def operands(arguments: list[str], valued: frozenset[str] = frozenset()) -> list[str]:
    """The arguments that are neither options nor the values of those in `valued`."""
    if valued and not valued.isdisjoint(arguments):
        arguments = [word for before, word in pairwise(["", *arguments]) if before not in valued]
    return [word for word in arguments if word and word[0] != "-"]


def git_words(words: list[str]) -> list[str]:
    """From the subcommand on."""
    at = 1
    while at < len(words) and words[at].startswith("-"):
        at += 2 if words[at] in ("-C", "-c", "--git-dir", "--work-tree") else 1
    return words[at:] or ["help"]


def edits_in_place(words: list[str]) -> bool:
    if words[0] in ("sed", "perl", "yq"):
        return any(re.match(r"-[0Enprsz]{0,6}i|--in-?place", word) for word in words[1:])
    return False


def inline_code(words: list[str], command: Command) -> str:
    if words[0] not in _INTERPRETERS and words[0] not in _SHELLS:
        return ""
    given = (code for flag, code in pairwise(words) if flag in ("-c", "-e", "-p", "-r", "--eval"))
    return command.heredoc or next(given, "") or (words[-1] if words[0] == "sqlite3" else "")


def effect_of(words: list[str], command: Command) -> Effect:
    """Of an unwrapped command that is no check, redirections aside."""
    if not words or words[0] in _IDLE:
        return Effect.NONE
    name = words[0]
    if words[-1] in ("--version", "--help", "-h", "-version") or words[1:] in (["-v"], ["-V"], ["version"], ["help"]):
        return Effect.READS
    if name in _EDITORS or edits_in_place(words) or is_formatting(words):
        return Effect.EDITS
    if name in _READERS or name in FORMATTERS or name.startswith(("get-", "$")):
        return _reader_effect(words)
    if name == "git":
        return _git_effect(*git_words(words))
    if code := inline_code(words, command):
        sql = Effect.CHANGES if _WRITING_SQL.search(code) else Effect.TRIES
        return Effect.EDITS if writes_files(code) else sql
    if name in _MANAGERS:
        return _manager_effect(words)
    if name in _CHORES:
        return Effect.TRIES
    return Effect.READS if name not in _INTERPRETERS and name not in _SHELLS and _says_read(words) else Effect.UNKNOWN


def is_formatting(words: list[str]) -> bool:
    """A formatter, or a linter told to fix."""
    if any(word in ("--check", "--diff", "--dry-run", "-n") for word in words):
        return False
    if words[0] in FORMATTERS:
        return not {"-w", "--write", "-i"}.isdisjoint(words)
    return words[0] not in _READERS and words[0] != "git" and not {"fmt", "format", "--fix"}.isdisjoint(words[1:4])


def _reader_effect(words: list[str]) -> Effect:
    if words[0] == "find":
        run = next((words[at + 1 :] for at, word in enumerate(words) if word in ("-exec", "-execdir")), None)
        if "-delete" in words or (run and (run[0] in _EDITORS or edits_in_place(run))):
            return Effect.EDITS
    return Effect.UNKNOWN if words[0] == "curl" and _sends(words) else Effect.READS


def _sends(words: list[str]) -> bool:
    return any(word.removeprefix("-X") in ("POST", "PUT", "PATCH", "DELETE", "-d", "--data") for word in words)


def _git_effect(verb: str, *rest: str) -> Effect:
    given = operands(list(rest))
    listing = (not given and verb != "stash") or not _GIT_LISTING.isdisjoint(rest[:1]) or "--list" in rest
    if verb in _GIT_READS or (verb in _GIT_LISTS and listing) or (verb == "config" and len(given) < 2):
        return Effect.READS
    if verb == "add" or not {"--dry-run", "--check", "--staged", "--cached"}.isdisjoint(rest):
        return Effect.TRIES
    return Effect.EDITS if verb in _GIT_EDITS or (verb == "checkout" and "--" in rest) else Effect.CHANGES


def _manager_effect(words: list[str]) -> Effect:
    verbs = operands(words[1:])[:2]
    if verbs[:1] == ["api"]:
        fields = not {"-f", "-F", "--field", "--raw-field", "--input"}.isdisjoint(words) and "GET" not in words
        changes = any("mutation" in word for word in words) if "graphql" in verbs else fields or _sends(words)
        return Effect.CHANGES if changes else Effect.READS
    if (verbs[:1] == ["run"] or any("." in verb for verb in verbs[:1])) and words[0] not in ("gh", "glab"):
        return Effect.UNKNOWN
    if words[0] == "go" and verbs[:1] == ["get"]:
        return Effect.CHANGES
    return Effect.READS if _says_read(words) else Effect.CHANGES


def _says_read(words: list[str]) -> bool:
    prefixes = ("describe-", "list-", "get-", "show-", "display-", "capture-")
    return any(verb in _READING_VERBS or verb.startswith(prefixes) for verb in operands(words[1:])[:2])
