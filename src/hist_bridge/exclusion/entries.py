"""One entry of `exclude`, and the folders that it names."""

from __future__ import annotations

import glob
import re
from fnmatch import fnmatchcase
from itertools import product

from hist_bridge.projects import aliases, canonical, folded, is_absolute, is_within, on_disk, slug, worktrees_of
from hist_bridge.redact import MARK, mask

_WILDCARD = re.compile(r"[*?\[]")
_CHOICES = re.compile(r"\{([^{},]*,[^{}]*)\}")
_ANY_DEPTH = "**"


class ExcludeEntry:
    """A path, a glob or a fragment of a name. One that could be a glob also matches as it is written."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.paths: set[str] = set()  # Canonical.
        self._patterns: set[tuple[str, ...]] = set()
        self._fragments: set[str] = set()
        # A conversation's folder is masked before it gets here.
        self._written = {_without_contents(each) for each in (text, mask(text), *_choices(text))}
        for written in self._written:
            if is_absolute(written):
                self.paths |= {canonical(written), folded(written).rstrip("/")}
            else:
                self._fragments.add(folded(written))
            if _WILDCARD.search(written):
                self._patterns |= _patterns(written)

    def matches(self, name: str, whole_names: bool = False) -> bool:
        """`name` is canonical or folded. With `whole_names`, a fragment must be the whole name of a folder in it."""
        if any(is_within(name, path) for path in self.paths):
            return True
        if any(f"/{fragment}/" in f"{name}/" if whole_names else fragment in name for fragment in self._fragments):
            return True
        return any(_starts_like(name.split("/"), pattern) for pattern in self._patterns)

    def may_match_masked(self, folder: str) -> bool:
        """A copy's folder is masked where it repeats a secret. The masked part could be anything."""
        before, mark, _ = folder.partition(MARK)
        if not mark:
            return False
        return bool(self._fragments or self._patterns) or any(path.startswith(canonical(before)) for path in self.paths)

    def may_match_slug(self, name: str) -> bool:
        """A slug has lost its separators, so it is enough that the entry's plain words are in it, in order."""
        return any(_has_in_order(f"-{name}-", _slug_pieces(written)) for written in self._written)

    def other_names(self) -> dict[str, str]:
        """Its symlinks' targets and its worktrees on this machine now, each with the folder that it stands for."""
        folders = [written for written in self._written if is_absolute(written)]
        for written in list(folders):
            # Walking a whole disk for `**` would be slow. Those are found from the conversations' side.
            if _WILDCARD.search(written) and _ANY_DEPTH not in written and (local := on_disk(written)):
                folders += glob.glob(local)
        return {
            canonical(name): canonical(folder)
            for folder in folders
            for name in (*aliases(folder), *worktrees_of(folder))
            if canonical(name) != canonical(folder)
        }


def _choices(text: str) -> list[str]:
    """`{a,b}` spelled out."""
    pieces = [piece.split(",") if number % 2 else [piece] for number, piece in enumerate(_CHOICES.split(text))]
    return ["".join(choice) for choice in product(*pieces)]


def _without_contents(text: str) -> str:
    """`work/*` means the folder too: that is where its conversations began."""
    parts = text.replace("\\", "/").split("/")
    while len(parts) > 1 and parts[-1] in ("", "*", "*.*", _ANY_DEPTH):
        parts.pop()
    return "/".join(parts) or "/"


def _patterns(written: str) -> set[tuple[str, ...]]:
    if not is_absolute(written):
        return {(_ANY_DEPTH, *folded(written).split("/"))}
    plain = _WILDCARD.split(written)[0].rpartition("/")[0]
    resolved = (name + written[len(plain) :] for name in aliases(plain))
    return {tuple(form(name).split("/")) for name in resolved for form in (canonical, folded)}


def _starts_like(parts: list[str], pattern: tuple[str, ...]) -> bool:
    """Whether the first parts of a path match the whole pattern."""
    reached = {0}
    for piece in pattern:
        if piece == _ANY_DEPTH:
            reached = set(range(min(reached), len(parts) + 1))
        else:
            reached = {n + 1 for n in reached if n < len(parts) and (parts[n] == piece or fnmatchcase(parts[n], piece))}
        if not reached:
            return False
    return True


def _slug_pieces(written: str) -> list[str]:
    if is_absolute(written) and not _WILDCARD.search(written):
        return [f"-{slug(canonical(written))}-".replace("--", "-")]
    return [slug(piece) for piece in re.split(r"\[[^\]]*\]|[*?]", canonical(written))]


def _has_in_order(text: str, pieces: list[str]) -> bool:
    place = 0
    for piece in pieces:
        if (place := text.find(piece, place)) < 0:
            return False
        place += len(piece)
    return True
