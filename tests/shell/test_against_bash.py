"""What is said of a line holds when bash runs it."""

import random
import shutil
import subprocess
import sys
from itertools import count

import pytest
from support.shell import run

LEAVES = [
    *["{p}"] * 12,
    *["x=$({p})", "export x=$({p})", 'echo "$({p})"', "bash -c '{p}; {p}'", "! {p}", "{p} | {p}", "{p} & wait"],
    *["echo {word}", 'echo "{word}=$?"', 'echo "{word}=${{PIPESTATUS[0]}}"', "true", "false", "[ -f x ]", "exit 1"],
]
FORMS = [
    *["{}; {}", "{} && {}"] * 3,
    *["{} || {}", "{} | tail", "( {} )", "{{ {}; }} | tail -1", "if {}; then {}; else {}; fi", "{} >/dev/null"],
    "for i in 1 2; do {} || break; done",
]
# A program that bash does not find is one of the line's: it logs its name, and its name says how it exits.
PROGRAMS = 'command_not_found_handle() { echo "$1" >> "$LOG"; return "${1##*_}"; }'


def random_line(chance):
    numbers = count()

    def piece(depth):
        if depth == 0 or chance.random() < 0.2:
            leaf = chance.choice(LEAVES)
            while "{p}" in leaf:
                leaf = leaf.replace("{p}", f"p{next(numbers)}_{chance.choice('0012')}", 1)
            return leaf.format(word=f"word{next(numbers)}")
        form = chance.choice(FORMS)
        return form.format(*(piece(depth - 1) for _ in range(form.count("{}"))))

    return chance.choice(["", "", "set -e; ", "set -o pipefail; "]) + piece(3)


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("bash"), reason="it needs bash 4 or later")
def test_no_verdict_contradicts_what_bash_did(tmp_path):
    chance, log, start, proved = random.Random(1), tmp_path / "log", tmp_path / "start.sh", 0
    start.write_text(PROGRAMS)
    environment = {"PATH": "/usr/bin:/bin", "BASH_ENV": str(start), "LOG": str(log)}
    for line in (random_line(chance) for _ in range(400)):
        log.write_text("")
        arguments = [shutil.which("bash"), "-c", line]
        done = subprocess.run(arguments, env=environment, cwd=tmp_path, input=b"", capture_output=True, check=False)
        for step in run(line, done.stdout.decode(), done.returncode):
            name, said = step.program.name, step.verdict.status
            if name.startswith("p"):
                truth = "not run" if name not in log.read_text().split() else "passed" if name[-1] == "0" else "failed"
                assert said in (truth, "may have run") or (said == "ran" and truth != "not run"), (line, name)
                proved += said == truth
    assert proved > 200
