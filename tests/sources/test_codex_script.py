"""Reading a script's calls out of its text."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hist_bridge.sources.codex.script import MAX_STEPS, read_script


def commands(source):
    return [step.arguments["cmd"] for step in read_script(source).calls]


@pytest.mark.parametrize(
    ("source", "wanted"),
    [
        (r"await tools.exec_command({cmd: 'it\'s \u{1F600}\x41', tty: false,})", ["it's 😀A"]),
        (r"await tools.exec_command({cmd: String.raw`a\n`})", [r"a\n"]),
        ("const dir = '/x'; await tools.exec_command({cmd: `ls ${dir} \\${HOME} $1`})", ["ls /x ${HOME} $1"]),
        ('const cmd = ["a", "b" + "c"].join(" && ");\nawait tools.exec_command({ cmd })', ["a && bc"]),
        ('for (const c of ["a", "b"]) await tools.exec_command({cmd: c})', ["a", "b"]),
        ('const l = [["x", "a"], ["y", "b"]]; l.map(([n, cmd]) => tools.exec_command({cmd}))', ["a", "b"]),
        ('const l = [{c: "a"}, {c: "b"}]; for (const j of l) await tools.exec_command({cmd: j.c})', ["a", "b"]),
        ('if (x) text("y"); const f = () => { return 1 }; await tools.exec_command({cmd: "a"})', ["a"]),
        (
            'for (const c of ["a", "b"]) { await tools.x({cmd: c}); await tools.x({cmd: c + c}) }',
            ["a", "aa", "b", "bb"],
        ),
        ('await tools.exec_command({workdir: load("p", {a: 1}), cmd: "a"})', ["a"]),
        ('// tools.exec_command({cmd: "no"})\ntools.exec_command({cmd: "echo tools.x() if"})', ["echo tools.x() if"]),
    ],
)
def test_plain_calls_are_read(source, wanted):
    assert commands(source) == wanted
    assert read_script(source).complete


@pytest.mark.parametrize(
    "source",
    [
        'if (r.exit_code) await tools.exec_command({cmd: "git reset"})',
        'if (!ok) return; await tools.exec_command({cmd: "git push"})',
        'if (!ok) exit(); await tools.exec_command({cmd: "git push"})',
        'const job = {cmd: "a"}; job.cmd = load("b"); await tools.exec_command(job)',
        'const cmd = "a"; for (const cmd of load("l")) await tools.exec_command({cmd})',
        'ok && await tools.exec_command({cmd: "git push"})',
        'const later = () => tools.exec_command({cmd: "rm x"})',
        "await tools.exec_command({cmd: `rm ${load('x')}`})",
        'await tools.exec_command({cmd: "rm " + name})',
        'await tools.exec_command({cmd: "rm x".replace("rm", "ls")})',
        'let cmd = "rm x"; cmd = "ls"; await tools.exec_command({cmd})',
        'const l = ["a"]; l.pop(); for (const cmd of l) await tools.exec_command({cmd})',
        'await tools["exec_command"]({cmd: "ls"})',
        'await tools.exec_command({cmd: "torn',
    ],
)
def test_what_only_running_it_would_tell_is_not_guessed(source):
    assert read_script(source)[:2] == ([], False)


@given(st.text(), st.booleans(), st.sampled_from(["cmd", '"cmd"']))
def test_any_command_comes_back_as_written(command, ascii_only, key):
    assert commands(f"text(await tools.exec_command({{{key}: {json.dumps(command, ensure_ascii=ascii_only)}}}));") == [
        command
    ]


def test_hostile_scripts_meet_the_limits():
    doubling = "".join(f"const v{n + 1} = v{n} + v{n};" for n in range(60))
    assert commands(f"const v0 = 'xx'; {doubling} tools.exec_command({{cmd: v60}})") == []
    assert commands("tools.exec_command(" + "[" * 50_000) == []
    reading = read_script("tools.exec_command({cmd: 'ls'});" * 5000)
    assert (len(reading.calls), reading.complete) == (MAX_STEPS, False)
