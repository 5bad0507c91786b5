"""What a repository on this machine says of a commit, a file or a line. It only reads, and never fetches."""

from __future__ import annotations

import os
import subprocess
import sys
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from hist_bridge.config import program_on_path
from hist_bridge.errors import BridgeError
from hist_bridge.projects import repository_of

_PATIENCE_SECONDS = 30
_FORMAT = "--format=%x01%H %at %ct %s"


class GitCommit(NamedTuple):
    hash: str
    authored: int  # A rebase or an amendment keeps this time.
    committed: int
    subject: str
    paths: list[str]  # From the top of the repository.


class BlamedLine(NamedTuple):
    commit: str | None  # None if it is not committed yet.
    path: str  # The file's name in that commit.
    text: str


class Repository:
    def __init__(self, top: str) -> None:
        self.top = top

    @classmethod
    def holding(cls, path: str | Path) -> Repository | None:
        top = repository_of(os.path.realpath(path))
        return cls(top) if top else None

    def relative(self, path: str | Path) -> str:
        return Path(os.path.relpath(os.path.realpath(path), self.top)).as_posix()

    def commit(self, revision: str) -> GitCommit | None:
        return next(iter(self._log("-1", "--end-of-options", f"{revision}^{{commit}}", "--")), None)

    def history_of(self, path: str) -> list[GitCommit]:
        """Newest first and across renames. Each commit has only this file's path."""
        return self._log("--follow", "--", path)

    def blame(self, path: str, line: int) -> BlamedLine:
        result = self._run("blame", "--porcelain", "--no-textconv", "-w", f"-L{line},{line}", "--", path)
        if result.returncode:
            raise BridgeError(f"git blame: {result.stderr.strip().removeprefix('fatal: ')}")
        first, *fields = result.stdout.split("\n")
        name = next((field.removeprefix("filename ") for field in fields if field.startswith("filename ")), path)
        text = next((field[1:] for field in fields if field.startswith("\t")), "")
        commit = first.split()[0]
        return BlamedLine(commit if commit.strip("0") else None, name, text)

    @cached_property
    def names(self) -> set[str]:
        """What a clone of it is likely to be called."""
        origin = self._run("config", "remote.origin.url").stdout.strip().replace("\\", "/").rstrip("/")
        return {Path(self.top).name, origin.removesuffix(".git").rpartition("/")[2]} - {""}

    @cached_property
    def first_commits(self) -> set[str]:
        return set(self._run("rev-list", "--max-parents=0", "HEAD", "--").stdout.split())

    def _log(self, *arguments: str) -> list[GitCommit]:
        commits = []
        output = self._run("log", "--no-show-signature", "--encoding=UTF-8", "--name-only", _FORMAT, *arguments).stdout
        for record in f"\n{output}".split("\n\x01")[1:]:
            heading, *paths = record.split("\n")
            hash_, authored, committed, subject = heading.split(" ", 3)
            commits.append(
                GitCommit(hash_, int(authored or 0), int(committed or 0), subject, list(filter(None, paths)))
            )
        return commits

    def _run(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        settings = ("-c", "core.quotePath=false", "-c", "core.fsmonitor=false", "-c", "protocol.allow=never")
        if (git := program_on_path("git", os.environ, sys.platform)) is None:
            return subprocess.CompletedProcess(arguments, 1, "", "it is not on the PATH.")
        try:
            return subprocess.run(
                [git, "-C", self.top, "--literal-pathspecs", *settings, *arguments],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                env=os.environ | {"GIT_NO_LAZY_FETCH": "1", "GIT_OPTIONAL_LOCKS": "0"},
                timeout=_PATIENCE_SECONDS,
                check=False,
            )
        except (OSError, ValueError, subprocess.TimeoutExpired) as error:
            return subprocess.CompletedProcess(arguments, 1, "", f"it could not be run ({type(error).__name__}).")
