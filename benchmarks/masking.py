"""Measure masking: what it masks in histories or code, how fast, and how its time grows on hostile text.

    python benchmarks/masking.py alarms PATH...   every distinct masked line, to be read for false alarms
    python benchmarks/masking.py speed PATH...    throughput, beside a bare orjson pass over the same strings
    python benchmarks/masking.py gitleaks PATH    how many positive examples in a gitleaks checkout are masked
    python benchmarks/masking.py growth           time at ten times the input; exits 1 if any is far from linear

A PATH is a file or a folder. Each string of a .jsonl file counts as one text, and any other source file as one.
`alarms` prints what it masks, so run it only on histories whose secrets you may see.
"""

import argparse
import ast
import re
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

import orjson

from hist_bridge.redact import mask

SOURCE_FILES = {".py", ".pyi", ".js", ".ts", ".go", ".rs", ".md", ".rst", ".toml", ".yaml", ".yml", ".sh", ".cfg"}
MARKER = re.compile(r"\[redacted:([a-z-]+)\]")
GO_TOKEN = re.compile(r"""//[^\n]*|/\*.*?\*/|`[^`]*`|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\]|\\.)'|\w+|:=|\S""", re.DOTALL)
RECALL_TARGET = 0.9
SHORT = 80
WORST_GROWTH = 20
HOSTILE = [
    *("a", " ", "\\", '"', "-", "@", "a@", "://a:", "://a:b@", "a:a@tcp(", "\x1b[", "\x1b]", "\0a", "\\u001b[0m"),
    *("sk-", "sk-x ", "eyJ", "eyJ" + "a" * 20 + ".", "a" * 20 + "_ ", "ABSK" + "a" * 20 + "/", "AKIA" + "A" * 16),
    *(
        "key",
        "token=",
        "token=a.",
        'password="',
        "password: ",
        'secret=\\"\\',
        "password=$",
        "密码",
        "密码：a(",
        "key \n",
    ),
    *("Cookie: a=", "cookie=a;", "Authorization: ", "Bearer ", "Bearer a.", "&sig=", "identified by '"),
    *("Bearer a!", "password\na: b\n", "password → "),
    *(
        "key a b ",
        "token " + "a1" * 9 + " ",
        "my key ",
        "password for a ",
        "echo a | sudo -S ",
        "auth=('",
        "1Q~",
        "login ",
    ),
    *(
        "kind: Secret\ndata:\n",
        "kind: Secret" + " " * 5000,
        "token: " + "aB" * 70 + "! ",
        "[a]\npassword = a\n",
        "密钥是",
    ),
    *("mysql ", "mysql -p ", "curl -u a:", "hooks.slack.com/services/xxxxxx/", "/bot/v2/hook/xxxxxx"),
    *(f"-----{edge} PRIVATE KEY-----{body}" for edge in ("BEGIN", "END") for body in ("", "\n" + "1" * 39, " 1" * 900)),
]


def strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings(item)


def texts(paths: list[Path]) -> Iterator[str]:
    for path in paths:
        for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
            if file.suffix == ".jsonl":
                for line in file.read_bytes().split(b"\n"):
                    try:
                        yield from strings(orjson.loads(line))
                    except orjson.JSONDecodeError:
                        continue
            elif file.suffix in SOURCE_FILES and file.is_file():
                yield file.read_text(encoding="utf-8", errors="replace")


def seconds(work: Callable[[str], object], inputs: list[str]) -> float:
    """The least CPU time of three runs."""
    times = []
    for _ in range(3):
        start = time.process_time()
        for text in inputs:
            work(text)
        times.append(time.process_time() - start)
    return min(times)


def alarms(paths: list[Path]) -> None:
    seen: Counter[str] = Counter()
    count = size = 0
    for text in texts(paths):
        count, size = count + 1, size + len(text.encode())
        masked, position, done = mask(text), 0, 0
        if masked == text:
            continue
        for marker in MARKER.finditer(masked):
            start = position + marker.start() - done
            following = masked[marker.end() : marker.end() + 30].partition("[redacted:")[0]
            position, done = text.find(following, start + 1) if following else len(text), marker.end()
            seen[
                f"{marker[1]:12}{text[max(start - 45, 0) : start]!r} ▶{text[start:position][:70]!r}◀ {following[:15]!r}"
            ] += 1
    for line, times in sorted(seen.items()):
        print(f"{times:4} {line}")
    print(f"{seen.total()} masked, {len(seen)} distinct, in {count} texts of {size / 1e6:.1f} MB")


def speed(paths: list[Path]) -> None:
    everything = list(texts(paths))
    groups = {
        "all": everything,
        f"under {SHORT} characters": [text for text in everything if len(text) < SHORT],
        "longer": [text for text in everything if len(text) >= SHORT],
    }
    for name, group in groups.items():
        if group:
            size, spent = sum(len(text.encode()) for text in group) / 1e6, seconds(mask, group)
            bare = seconds(lambda text: orjson.loads(orjson.dumps(text)), group)
            print(
                f"{name:20} {len(group):8} texts {size:7.1f} MB {size / spent:6.1f} MB/s "
                f"{spent / len(group) * 1e6:7.2f} µs each {spent / bare:5.1f}× an orjson round trip"
            )


def positives(source: str) -> Iterator[str]:
    """The plain string literals that a gitleaks rule lists under `tps`. It generates its other examples."""
    tokens = [token for token in GO_TOKEN.findall(source) if not token.startswith(("//", "/*"))]
    depth = None
    for before, token, after in zip(tokens, tokens[1:], tokens[2:], strict=False):
        if before == "tps" and token in (":=", "=") and after in ("[", "append", "map"):
            depth = 0
        elif depth is not None and token in ("{", "(", "}", ")"):
            depth += 1 if token in "{(" else -1
            depth = depth or None
        elif depth == 1 and token[0] in '`"' and len(token) > 2 and before in "{,:" and after in ",})":
            yield token[1:-1] if token[0] == "`" else ast.literal_eval(token)


def gitleaks(paths: list[Path]) -> None:
    rules = sorted((paths[0] / "cmd/generate/config/rules").glob("*.go"))
    examples = [(rule.stem, text) for rule in rules for text in positives(rule.read_text(encoding="utf-8"))]
    if not examples:
        sys.exit(f"{paths[0]} is no checkout of gitleaks.")
    missed = Counter(name for name, text in examples if mask(text) == text)
    masked = len(examples) - missed.total()
    print("missed:", ", ".join(f"{name} {count}" for name, count in missed.most_common()))
    print(f"{masked} of {len(examples)} masked: {masked / len(examples):.1%} (target {RECALL_TARGET:.0%})")
    sys.exit(masked < RECALL_TARGET * len(examples))


def growth() -> None:
    worst = 0.0
    for unit in HOSTILE:
        small, large = (seconds(mask, [unit * (size // len(unit))]) for size in (20_000, 200_000))
        worst = max(worst, large / small)
        print(f"{unit[:40]!r:48} {large / small:5.1f}× {0.2 / large:7.1f} MB/s")
    print(f"worst growth at ten times the input: {worst:.1f}×")
    sys.exit(worst > WORST_GROWTH)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", choices=["alarms", "speed", "gitleaks", "growth"])
    parser.add_argument("paths", nargs="*", type=Path)
    arguments = parser.parse_args()
    if arguments.measure == "growth":
        growth()
    elif not arguments.paths:
        parser.error("name at least one file or folder")
    else:
        {"alarms": alarms, "speed": speed, "gitleaks": gitleaks}[arguments.measure](arguments.paths)


if __name__ == "__main__":
    main()
