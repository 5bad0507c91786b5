"""Calls made directly and from scripts, and what became of them."""

import json

import pytest
from support.codex import CodexChat, actions, calls, load, patch_of, texts

from hist_bridge.model import Change, Edited, Ending, Kind, Outcome, Progress, Ran, SetTodos

OK, FAILED, UNKNOWN, STOPPED = Outcome.OK, Outcome.FAILED, Outcome.UNKNOWN, Outcome.INTERRUPTED


@pytest.fixture
def chat(home):
    return CodexChat(home).user("Go.")


def running(output, session=7):
    return f"Chunk ID: 1\nWall time: 1 seconds\nProcess running with session ID {session}\nOutput:\n{output}"


def exited(output, code):
    return f"Chunk ID: 2\nWall time: 1 seconds\nProcess exited with code {code}\nOutput:\n{output}"


def poll(chat, output, chars=""):
    return chat.tool("write_stdin", {"session_id": 7, "chars": chars}, output)


@pytest.mark.parametrize(
    ("output", "outcome", "body"),
    [
        (json.dumps({"output": "no", "metadata": {"exit_code": 1}}), FAILED, "no"),
        ("Exit code: 2\nWall time: 0 seconds\nTotal output lines: 900\nOutput:\nno", FAILED, "no"),
        ("Command: echo 'Output:\n'\n" + exited("yes", 0), OK, "yes"),
        (exited("Process exited with code 1\nrejected by user", 0), OK, None),
        ("exec command rejected by user", Outcome.REFUSED, None),
        ('exec_command failed for `make`: CreateProcess { message: "Rejected(\\"no\\")" }', Outcome.REFUSED, None),
        ("failed in sandbox: denied", FAILED, None),
        ("Command blocked by PreToolUse hook: not so. " + "git add a.py; " * 60, Outcome.REFUSED, None),
        ("Wall time: 3.0 seconds\naborted by user", STOPPED, None),
        ("Something new.", UNKNOWN, None),
    ],
)
def test_a_commands_outcome_in_each_eras_words(chat, output, outcome, body):
    ((_, got, shown),) = calls(load(chat.tool("shell_command", {"command": "make"}, output)))
    assert got is outcome
    assert body is None or shown == body


def test_wrappers_and_windows_folders(chat):
    chat.item(
        "CommandExecution", command=["C:\\pwsh.exe", "-NoProfile", "-Command", "dir"], cwd="file:///C:/%E8%B4%A6/a"
    )
    chat.tool("shell", {"command": ["python", "-c", "pass"], "workdir": "sub"})
    ran = [(action.command.read(), action.cwd) for action in actions(load(chat).messages, Ran)]
    assert ran == [("dir", "C:\\账\\a"), ("python -c pass", "/srv/app/sub")]


def test_a_patch_in_a_here_document_is_an_edit(chat):
    patch = "*** Begin Patch\n*** Update File: a.py\n*** Move to: b.py\n*** Delete File: /x/c.py\n*** End Patch"
    chat.tool("shell_command", {"command": f"cd lib && apply_patch <<'EOF'\n{patch}\nEOF"}, exited("Success.", 0))
    assert actions(load(chat).messages, Edited) == [
        Edited("/srv/app/lib/a.py", moved_to="/srv/app/lib/b.py"),
        Edited("/x/c.py", Change.DELETED),
    ]


@pytest.mark.parametrize("legacy", [False, True])
def test_a_failed_patch_names_its_file_as_an_applied_one_does(home, legacy):
    conversation = load(CodexChat(home, legacy=legacy).user("Go.").edit("a.py", "no such lines").edit("a.py"))
    assert [outcome for _, outcome, _ in calls(conversation)] == [FAILED, OK]
    assert actions(conversation.messages, Edited) == [Edited("/srv/app/a.py")] * 2


@pytest.mark.parametrize("with_item", [False, True])
def test_polls_fold_into_the_command_that_they_wait_for(chat, with_item):
    first = chat.tool("exec_command", {"cmd": "pytest"}, running("one ")).call_id
    poll(chat, running("two "))
    assert calls(load(chat)) == [("pytest", Outcome.RUNNING, "one two ")]
    if with_item:
        chat.ran("pytest", "one two three", 1, id=first, process_id="7")
    conversation = load(poll(chat, exited("three", 1)))
    assert calls(conversation) == [("pytest", FAILED, "one two three")]
    assert texts(conversation, Kind.RESULT) == ["one two three"]


def test_output_polled_in_a_later_turn_is_shown_there_and_ctrl_c_is_no_failure(chat):
    chat.tool("exec_command", {"cmd": "npm run dev"}, running("up ")).reply("Serving.").user("Stop it.")
    conversation = load(poll(poll(chat, running("GET / ")), exited("bye", 1), "\x03"))
    assert calls(conversation)[0] == ("npm run dev", STOPPED, "up GET / bye")
    results = [(m.turn, m.text.read()) for m in conversation.messages if m.kind is Kind.RESULT]
    assert results == [(1, "up "), (2, "GET / "), (2, "bye")]


def test_a_secret_split_between_polls_is_masked(chat):
    key = "ghp_" + "a1B2c3D4e5F6" * 3
    poll(chat.tool("exec_command", {"cmd": "env"}, running(key[:26])), exited(key[26:], 0))
    (shown,) = texts(load(chat), Kind.RESULT)
    assert key[4:26] not in shown
    assert key[26:] not in shown


def test_our_command_line_shrinks_however_long_it_runs(chat):
    chat.tool("exec_command", {"cmd": "hist-bridge get claude latest"}, running(""))
    poll(chat, exited("# 历史会话: Old\nclaude:abc · x\n\nwords", 0))
    assert texts(load(chat), Kind.RESULT) == ["[hist-bridge: loaded claude:abc]"]


def test_each_call_of_a_script_is_its_own_whatever_order_they_end_in(chat):
    chat.script(
        "const r = await Promise.allSettled([tools.exec_command({cmd: 'make'}), tools.exec_command({cmd: 'ls'})]);\n"
        "r.forEach((x, i) => text({i, ...x}));"
    )
    chat.ran("ls", "a.c").ran("make", "no rule", 2)
    chat.printed(*({"i": 0, "value": {"exit_code": code, "output": out}} for code, out in ((2, "no rule"), (0, "a.c"))))
    assert calls(load(chat)) == [("make", FAILED, "no rule"), ("ls", OK, "a.c")]


def test_a_script_is_shown_when_its_text_or_its_output_says_more(chat):
    chat.script(computed := "for (const f of load('files')) text((await tools.exec_command({cmd: 'wc ' + f})).output)")
    chat.ran("wc a", "3 a").printed("3 a")
    chat.script(summed := "const r = await tools.exec_command({cmd: 'cat n'}); text(sum(r.output))")
    chat.ran("cat n", "1 2").printed("three")
    assert calls(load(chat)) == [(computed, OK, ""), ("wc a", OK, "3 a"), ("cat n", OK, "1 2"), (summed, OK, "three")]


@pytest.mark.parametrize(
    ("printing", "parts", "outcome"),
    [
        ("text(r.output)", ["1 failed\nexit=1"], UNKNOWN),
        ("text(r)", [{"exit_code": 1, "output": "1 failed"}], FAILED),
        ("text(r.output); text(`exit=${r.exit_code}`)", ["1 failed", "exit=1"], FAILED),
        (
            "text(r.output); if (r.session_id) text(`SESSION_ID=${r.session_id}`)",
            ["1 failed", "SESSION_ID=7"],
            "running",
        ),
    ],
)
def test_without_an_item_only_what_was_printed_gives_the_outcome(chat, printing, parts, outcome):
    chat.script(f'const r = await tools.exec_command({{cmd: "pytest"}}); {printing};').printed(*parts)
    ((command, got, output),) = calls(load(chat))
    assert (command, got) == ("pytest", outcome)
    assert output.startswith("1 failed")


def test_results_printed_in_no_known_order_are_given_to_no_command(chat):
    chat.script(
        'const all = ["a", "b"]; await Promise.all(all.map(async cmd => text(await tools.exec_command({cmd}))))'
    ).printed({"exit_code": 1, "output": "from b"}, {"exit_code": 0, "output": "from a"})
    conversation = load(chat)
    assert calls(conversation)[:2] == [("a", UNKNOWN, None), ("b", UNKNOWN, None)]
    assert "from b" in texts(conversation, Kind.RESULT)[-1]


@pytest.mark.parametrize(
    ("source", "outcomes"),
    [
        ("const rs = await Promise.all(all.map(async cmd => await tools.exec_command({cmd})))", [FAILED, OK]),
        ("await Promise.all(all.map(async cmd => rs.push(await tools.exec_command({cmd}))))", [UNKNOWN, UNKNOWN]),
        ("await Promise.all(all.map(async cmd => keep(await tools.exec_command({cmd}))))", [UNKNOWN, UNKNOWN]),
        ("await Promise.all(all.map(cmd => tools.exec_command({cmd}).then(r => rs.push(r))))", [UNKNOWN, UNKNOWN]),
    ],
)
def test_results_printed_in_a_list_go_to_their_commands_if_they_kept_their_order(chat, source, outcomes):
    chat.script(f'const all = ["rg async", "b"]; {source}; text(JSON.stringify(rs))')
    chat.printed([{"exit_code": 1, "output": "no"}, {"exit_code": 0, "output": "yes"}])
    assert [outcome for _, outcome, _ in calls(load(chat))[:2]] == outcomes


@pytest.mark.parametrize(
    ("printed", "outcome"),
    [("--- 1 exit=2 ---\nno", FAILED), ("no\nexit=2 session=", FAILED), ("run.py:3: exit_code=2\nno", UNKNOWN)],
)
def test_an_exit_code_in_a_scripts_own_label_counts(chat, printed, outcome):
    chat.script('const r = await tools.exec_command({cmd: "a"}); text(`1 exit=${r.exit_code} ${r.output}`)')
    assert calls(load(chat.printed(printed)))[0][1] is outcome


def test_a_commands_own_first_line_is_no_label(chat):
    chat.script('const r = await tools.exec_command({cmd: "a"}); text(r.output); if (r.session_id) text(r.session_id)')
    assert calls(load(chat.printed("return Result(exit_code=1)")))[0][1] is UNKNOWN


def test_results_printed_in_an_object_keep_its_keys_and_go_to_no_command(chat):
    chat.script(
        'const a = await tools.exec_command({cmd: "a"}), b = await tools.exec_command({cmd: "b"}); text({b, a})'
    )
    results = {"b": {"exit_code": 1, "output": "no"}, "a": {"exit_code": 0, "output": "yes"}}
    conversation = load(chat.printed(results | {"db_password": "quince-4471-marmalade"}))
    assert calls(conversation)[:2] == [("a", UNKNOWN, None), ("b", UNKNOWN, None)]
    assert "[redacted:password]" in texts(conversation, Kind.RESULT)[-1]


def test_calls_after_the_one_that_threw_were_never_made(chat):
    patches = "".join(f"await tools.apply_patch({json.dumps(patch_of(name))});" for name in ("a.py", "b.py"))
    chat.script(patches + "await tools.exec_command({cmd: 'pytest'});")
    chat.item("FileChange", changes={"/srv/app/a.py": {"type": "update"}}, status="completed")
    chat.printed("Script error:\napply_patch verification failed: no such lines in b.py", status="failed")
    assert [outcome for _, outcome, _ in calls(load(chat))] == [OK, FAILED, STOPPED]


def test_a_file_that_one_patch_deletes_and_adds_is_not_new(chat):
    patch = "*** Begin Patch\n*** Delete File: a.py\n*** Add File: a.py\n+x\n*** Add File: b.py\n+y\n*** End Patch"
    chat.script(f"await tools.apply_patch({json.dumps(patch)});")
    changes = {f"{chat.cwd}/{name}": {"type": "add"} for name in ("a.py", "b.py")}
    chat.item("FileChange", changes=changes, status="completed").printed("{}")
    assert [edit.change for edit in actions(load(chat).messages, Edited)] == ["modified", "added"]


def test_a_todo_list_survives_as_script_text(chat):
    chat.script("await tools.update_plan({plan: [\n  {step: '写测试', status: 'in_progress'},\n]})").printed("{}")
    conversation = load(chat)
    ((todo,),) = (action.todos for action in actions(conversation.messages, SetTodos))
    assert (todo.text.read(), todo.progress, calls(conversation)[0][1]) == ("写测试", Progress.IN_PROGRESS, OK)


def test_a_script_that_yields_ends_through_wait(chat):
    chat.script('text(await tools.exec_command({"cmd": "make"}));').result("Script running with cell ID 3\nOutput:\n")
    assert calls(load(chat)) == [("make", Outcome.RUNNING, None)]
    chat.start("wait", {"cell_id": "3"}).printed({"exit_code": 2, "output": "no rule"})
    assert calls(load(chat)) == [("make", FAILED, "no rule")]


def test_an_item_that_comes_during_a_later_script_settles_the_earlier_call(chat):
    chat.script('text((await tools.exec_command({cmd: "make"})).output)').printed("")
    chat.script('text((await tools.exec_command({cmd: "ls"})).output)')
    chat.ran("make", "no rule", 2).ran("ls", "a.c").printed("a.c")
    assert calls(load(chat)) == [("make", FAILED, "no rule"), ("ls", OK, "a.c")]


@pytest.mark.parametrize("item_first", [False, True])
def test_a_command_killed_by_an_interruption_did_not_fail(chat, item_first):
    chat.shell("hog", "Killed", 137).script('await tools.exec_command({cmd: "sleep 99"})')
    steps = [lambda: chat.result("aborted by user after 1.2s").interrupt(), lambda: chat.ran("sleep 99", code=137)]
    for step in reversed(steps) if item_first else steps:
        step()
    conversation = load(chat)
    assert [call[:2] for call in calls(conversation)] == [("hog", FAILED), ("sleep 99", STOPPED)]
    assert conversation.ending is Ending.INTERRUPTED


def test_an_mcp_error_is_known_from_the_item(chat):
    chat.start("deploy", {"to": "prod"}, namespace="mcp__ops")
    result = {"Ok": {"content": [{"type": "text", "text": "no access"}], "isError": True}}
    chat.event("mcp_tool_call_end", call_id=chat.call_id, invocation={"server": "ops", "tool": "deploy"}, result=result)
    assert calls(load(chat.result("Wall time: 1 seconds\nOutput:\nno access"))) == [("to: prod", FAILED, "no access")]


def test_our_reply_is_left_out_in_whatever_form_a_script_prints_it(chat):
    chat.script("const r = await tools[name]({query}); text(r.content[0].text.toUpperCase())")
    chat.item("McpToolCall", server="hist-bridge", tool="search_conversations", result={"content": [{"text": "hits"}]})
    assert not any("hits" in text.lower() for text in texts(load(chat.printed("HITS")), Kind.RESULT))


@pytest.mark.parametrize("printed", [True, False])
def test_a_patch_whose_failure_the_script_caught_changed_no_file(home, agent, printed):
    chat = CodexChat(home).user("Go.")
    chat.script(f"await Promise.allSettled([tools.apply_patch({json.dumps(patch_of('a.py'))})])")
    rejected = {"i": 0, "status": "rejected", "reason": "apply_patch verification failed: no such lines"}
    chat.printed(*[rejected] * printed).reply("Tried.")
    assert [outcome for _, outcome, _ in calls(load(chat))] == [FAILED if printed else UNKNOWN]
    done = agent.text("summarize_conversation", **chat.ref).partition("## ✅")[2].partition("## ⚠")[0]
    assert "a.py" not in done


def test_a_command_that_the_sandbox_timed_out_was_not_refused_though_codex_calls_it_declined(chat):
    chat.script('await tools.exec_command({cmd: "./launch.sh"})')
    chat.ran("./launch.sh", "sandbox error: command timed out", code=-1, status="declined")
    chat.printed("Script error:\nsandbox error: command timed out", status="failed")
    assert calls(load(chat))[0][1] is FAILED


def test_a_declined_command_is_refused_once_and_is_no_failure_of_its_script(chat):
    chat.script('await tools.exec_command({cmd: "git push"}); await tools.exec_command({cmd: "gh pr create"})')
    chat.ran("git push", code=-1, status="declined")
    chat.printed('Script error:\nexec_command failed: Rejected("rejected by user")', status="failed")
    assert [outcome for _, outcome, _ in calls(load(chat))] == [Outcome.REFUSED, STOPPED]


@pytest.mark.parametrize("with_item", [False, True])
def test_a_printed_result_that_codex_cut_still_gives_its_exit_code(chat, with_item):
    chat.script('text(await tools.exec_command({cmd: "make"}))')
    if with_item:
        chat.ran("make", "line\n" * 100, 2)
    cut = '{"chunk_id":"a1","wall_time_seconds":0.1,"exit_code":2,"output":"line…9 tokens truncated…'
    chat.printed(f"Warning: truncated output (original token count: 99)\nTotal output lines: 1\n\n{cut}")
    assert [call[:2] for call in calls(load(chat))] == [("make", FAILED)]


def headed(output, code=0):
    return f"Exit code: {code}\nWall time: 1.5 seconds\nOutput:\n{output}"


def test_a_script_gets_a_shell_commands_exit_code_in_its_text_or_as_an_error(chat):
    script = 'const r = await tools.shell_command({"command": "npm test"}); text(r)'
    chat.script(script).printed(headed("3 passed"))
    chat.script(script).printed(f"Script error:\n{headed('1 failed', 2)}", status="failed")
    chat.script(script).printed(f"Total output lines: 900\n\nScript error:\n{headed('1 failed', 2)}", status="failed")
    assert calls(load(chat)) == [("npm test", OK, "3 passed"), *[("npm test", FAILED, "1 failed")] * 2]


@pytest.mark.parametrize(("status", "outcome"), [("completed", OK), ("failed", UNKNOWN)])
def test_shell_commands_that_did_not_throw_all_worked_and_of_several_none_is_blamed(chat, status, outcome):
    chat.script('await tools.shell_command({command: "a"}); await tools.shell_command({command: "b"});')
    chat.printed(*[f"Script error:\n{headed('no', 1)}"] * (status == "failed"), status=status)
    assert [got for _, got, _ in calls(load(chat))[:2]] == [outcome, outcome]


def test_a_header_in_a_commands_own_output_is_no_exit_code(chat):
    chat.script('const r = await tools.exec_command({cmd: "cat run.log"}); text(r.output)').printed(headed("no", 1))
    assert calls(load(chat)) == [("cat run.log", UNKNOWN, headed("no", 1))]


def test_a_result_that_was_printed_under_a_label_has_its_exit_code(chat):
    chat.script('const r = await tools.exec_command({cmd: "pytest"}); text("tests:\\n" + JSON.stringify(r))')
    chat.printed('tests:\n{"chunk_id":"a1","exit_code":1,"output":"1 failed"}')
    assert calls(load(chat)) == [("pytest", FAILED, "1 failed")]


@pytest.mark.parametrize(("output", "outcome"), [('{"agent_id":"a7"}', OK), ("Provide either one or none.", FAILED)])
def test_an_agent_that_was_not_spawned_is_a_failed_call(chat, output, outcome):
    assert calls(load(chat.tool("spawn_agent", {"message": "Review."}, output)))[0][1] is outcome


def test_a_check_whose_output_the_script_did_not_print_was_not_silent(agent, chat):
    chat.script('await tools.exec_command({cmd: "go vet ./..."}); await tools.exec_command({cmd: "ls"})').printed()
    assert "`go vet ./...` → unknown" in agent.text("summarize_conversation", **chat.ref)
