"""Choosing the parts of what was said. What is kept is verbatim and in order, and every gap is marked."""

import re
from itertools import groupby

from hist_bridge.render.quoting import both_ends, clip, fits, size

_SCANNED_CHARS, _LEAST_PASTED_LINES = 40_000, 6
CODE_BLOCK = re.compile(r"(?ms)^ {0,8}```.{0,4000}?^ {0,8}```$")
_PROSE = re.compile(r" {0,3}(?:[-*>#]+ |\d+[.)] )?(?:[^\W\d_]+[,.:?!'’]{0,3}\w? +){3}|.{0,12}[^\x00-\u2fff]{4}")
_OPTION = re.compile(r"(?i)[-#*(| ]{,8}(?:[a-zà-ӿ]+ |.?[案项] ?)?([\da-f一二三四五])(?:\.(?!\d)|[):：、*]| [-—–(|])")
_LONE_LABEL = r"(?<![\w./#-])(?<!\ball |\bthe )(?<!those |these )(?:\d|[A-F](?! [a-z]{5})|[a-f](?! \w))(?![\w/-]|\.\d)"
_CHOICE = re.compile(rf"(?a){_LONE_LABEL}|(?<=[案第项选])[\d一二三四五A-F]")
_QUESTION_MARK = re.compile(r"\?(?![\w=.)])|？")
_FIELD = re.compile(r'"(?:title|path|\w*body|description)": ?"(?!")[^"\\]*(?:\\.[^"\\]*)*"|"(?:id|number|line)": ?\d+')
_NUMERALS = str.maketrans("一二三四五", "12345")


def without_pasted_output(text: str) -> str:
    """Long runs of lines that are not prose keep their first two and their last."""
    if len(text) > _SCANNED_CHARS or text.count("\n") < _LEAST_PASTED_LINES:
        return text
    kept: list[str] = []
    for is_prose, (*lines,) in groupby(text.split("\n"), key=lambda line: bool(_PROSE.match(line))):
        is_pasted = not is_prose and len(filled := [line for line in lines if line.strip()]) >= _LEAST_PASTED_LINES
        kept += [*filled[:2], f"[… {len(filled) - 3} lines left out]", filled[-1]] if is_pasted else lines
    return "\n".join(kept)


def records(output: str, limit: int, where: str) -> str:
    """Of issues or comments as JSON, the fields that say what is asked and where. Each text has an even share."""
    fields = [] if fits(output, limit // 4) else [e for e, _ in groupby(_FIELD.findall(output[: _SCANNED_CHARS * 2]))]
    if not (texts := sum(len(field) > 100 for field in fields)):
        return both_ends(output, limit, where)
    kept = ", ".join(clip(field, max(limit // texts - 100, 200)) for field in fields)
    return f"{clip(kept, limit)}\n[… other fields left out: {where}]"


def chosen_options(reply: str, answer: str) -> list[str]:
    """The lines of the reply's last list that have a number or a letter which the answer names."""
    labels = {choice.lower().translate(_NUMERALS) for choice in _CHOICE.findall(answer[:200])}
    lines = re.split(r"\n| (?=\(\d\) )", reply[-_SCANNED_CHARS:]) if labels else []
    last = {e[1].lower().translate(_NUMERALS): at for at, line in enumerate(lines) if (e := _OPTION.match(line))}
    return [lines[at].strip() for at in sorted(last[label] for label in labels & last.keys())]


def closing_words(reply: str) -> tuple[str, bool]:
    """Its last paragraph or its last question, with what leads up to a short one, and whether it asks anything."""
    paragraphs = [paragraph for paragraph in reply[-4000:].split("\n\n") if paragraph.strip()][-4:]
    questions = [at for at, paragraph in enumerate(paragraphs) if _QUESTION_MARK.search(paragraph)]
    start = questions[-1] if questions else len(paragraphs) - 1
    while start > 0 and size("".join(paragraphs[start:])) < 70:
        start -= 1
    return "\n\n".join(paragraphs[start:]).strip(), bool(questions)
