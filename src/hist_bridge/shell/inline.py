"""What inline code changes. Agents turn to Python or JavaScript when their editing tool fails."""

from __future__ import annotations

import re

_MAX_CHARS = 50_000
_LITERAL = r"""r?'[^'\n]{1,300}'|r?"[^"\n]{1,300}\""""
_TARGET = rf"({_LITERAL}|\w{{1,60}})"
_WRITE = re.compile(
    r"""\.write_(?:text|bytes)\(|(?:write|append)File(?:Sync)?\(|File\.write|file_put_contents|\.unlink|shutil\."""
    r"""|os\.re(?:move|name|place)|(?<![\w.])open\([^\n]{0,300}?,\s{0,4}(?:mode=)?["'][wa]|\.save\(|\.to_csv\("""
)
_NAMED_WRITE = re.compile(
    rf"""(?:Path\({_TARGET}\)|\b(\w{{1,60}}))\.write_(?:text|bytes)\(|(?:write|append)File(?:Sync)?\({_TARGET},"""
    rf"""|(?<![\w.])open\({_TARGET},\s{{0,4}}(?:mode=)?["'][wa]"""
)
_USES_SCRATCH = re.compile(r"""tempfile|tmpdir|['"]/tmp/""")
_WRITING_SQL = re.compile(
    r"(?i)\b(?:insert into|delete from|update \w{1,60} set|(?:create|alter|drop) (?:table|index))"
)


def changes_data(sql: str) -> bool:
    return bool(_WRITING_SQL.search(sql[:_MAX_CHARS]))


def writes_files(code: str) -> bool:
    code = code[:_MAX_CHARS]
    return bool(_WRITE.search(code)) and (bool(written_paths(code)) or not _USES_SCRATCH.search(code))


def written_paths(code: str) -> list[str]:
    """Empty unless the code names every one plainly."""
    code = code[:_MAX_CHARS]
    targets = ["".join(groups) for groups in _NAMED_WRITE.findall(code)]
    if len(targets) != len(_WRITE.findall(code)) or len(targets) > 50:
        return []
    paths = []
    for target in dict.fromkeys(targets):
        literals = [target] if target[-1] in "'\"" else _assigned(target, code)
        if not literals:
            return []
        paths += [literal.removeprefix("r")[1:-1] for literal in literals]
    return paths


def _assigned(name: str, code: str) -> list[str]:
    """The strings given to a variable, if it is given nothing else."""
    plain = re.findall(rf"(?m)\b{name} ?= ?(?:(?:pathlib\.)?Path\()?({_LITERAL})\)?(?:;|$)", code)
    lists = re.findall(rf"\bfor {name} in [\[(]((?:\s*(?:{_LITERAL}),?){{1,50}})\s*[\])]:", code)
    is_plain = len(plain) + len(lists) == len(re.findall(rf"\b{name} ?=(?!=)|for [\w, ]{{0,60}}\b{name}\b", code))
    return plain + re.findall(_LITERAL, "".join(lists)) if is_plain else []
