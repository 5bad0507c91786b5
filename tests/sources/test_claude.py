import json
import random
from functools import partial

import pytest
from support.adapters import section
from support.claude import ClaudeChat, now

from hist_bridge.config import default_settings
from hist_bridge.history import History
from hist_bridge.model import Edited, Kind, Outcome, Progress, SetTodos
from hist_bridge.sources.claude.parser import ClaudeParser


@pytest.fixture
def chat(home):
    return ClaudeChat(home)


def load(chat):
    history = History(default_settings())
    return history.load(history.find("claude", chat.id), subagents=True)


def calls(chat):
    return [message.call for message in load(chat).messages if message.kind is Kind.CALL]


def test_results_of_parallel_calls_are_not_dead_branches(agent, chat):
    chat.user("Check both.").start("Bash", {"command": "one"}, "reply")
    first_call, first_leaf = chat.call_id, chat.leaf
    chat.start("Bash", {"command": "two"}, "reply").result("second done")
    chat.rewind(first_leaf).result("Exit code 3\nfirst broke", True, first_call).reply("One broke.")
    results = [m for m in agent.messages(**chat.ref) if m["kind"] == "result"]
    assert [(m["outcome"], m.get("exitCode")) for m in results] == [("ok", None), ("failed", 3)]


def test_a_result_written_before_its_call(agent, chat):
    chat.user("Edit it.").edit("a.py").reply("Edited.")
    prompt, call, result, reply = chat.path.read_bytes().splitlines(keepends=True)
    chat.path.write_bytes(prompt + result + call + reply)
    shown = [(m["kind"], m.get("tool"), m.get("outcome")) for m in agent.messages(**chat.ref)]
    assert shown[1:-1] == [("call", "Edit", None), ("result", "Edit", "ok")]


def test_a_hook_without_a_parent_hides_nothing(agent, chat):
    chat.user("One.").reply("1.").rewind(None).record("progress").user("Two.")
    assert agent.said(**chat.ref) == ["One.", "Two."]


def test_a_rewound_turn_is_gone_but_its_edit_is_remembered(agent, chat):
    kept = chat.user("Start.").reply("Started.").leaf
    chat.user("Use tabs.").edit("style.css").reply("Tabs.")
    assert agent.said(**chat.ref) == ["Start.", "Use tabs."]
    chat.rewind(kept).user("Use spaces.").reply("Spaces.")
    assert agent.said(**chat.ref) == ["Start.", "Use spaces."]
    assert [aside.message.call.actions for aside in load(chat).undone_work] == [(Edited("/srv/app/style.css"),)]


@pytest.mark.parametrize("subtype", ["api_error", "stop_hook_summary"])
def test_a_note_that_was_written_late_drops_no_work(agent, chat, subtype):
    early = chat.user("Start.").reply("Starting.").leaf
    chat.edit("cart.py").reply("The cart is done.")
    chat.rewind(early).record("system", subtype=subtype, timestamp="2020-01-01T00:00:00Z").user("Next.").reply("Yes.")
    replies = [m["text"] for m in agent.messages(**chat.ref) if m["role"] == "assistant"]
    assert replies == ["Starting.", "The cart is done.", "Yes."]
    assert load(chat).undone_work == []


def test_a_retry_does_not_drop_words_that_were_handed_over_within_the_turn(agent, chat):
    before = queue(queue(chat.user("Round the tax.").edit("tax.py"), "enqueue", "In cents."), "remove").leaf
    chat.assistant({"type": "thinking", "thinking": "Cents, then."})
    chat.rewind(before).record("system", subtype="api_error", error={"cause": {}})
    assert agent.said(**chat.ref) == ["Round the tax.", "In cents."]


@pytest.mark.parametrize(
    ("error", "line"),
    [
        ({"status": 401}, "Ended: error; the client said `HTTP 401`"),
        ({"cause": {"code": "ConnectionRefused"}}, "Ended: error; the client said `ConnectionRefused`"),
        ({"cause": {}}, "Ended: error"),
        ({"status": 429, "error": {"message": "速率限制"}}, "Ended: usage limit; the client said `速率限制`"),
    ],
)
def test_a_turn_that_only_met_failures_ends_in_the_last_though_a_filler_passes_over_it(agent, chat, error, line):
    prompt = chat.user("Start.").quota().user("继续").leaf
    chat.record("system", subtype="api_error", error=error).rewind(prompt)
    chat.assistant({"type": "text", "text": "No response requested."}, model="<synthetic>")
    assert line in agent.text("summarize_conversation", **chat.ref).splitlines()


def test_a_plan_that_is_handed_over_in_the_same_file_keeps_the_request(agent, chat):
    chat.user("Add coupons.").tool("ExitPlanMode", {"plan": "# Coupons"}, "Rejected.", error=True)
    for _ in range(20):
        chat.record("progress", data={"type": "hook_progress"})
    chat.rewind(None).user("Implement the following plan:\n\n# Coupons", planContent="# Coupons")
    assert agent.said(**chat.ref)[0] == "Add coupons."
    chat.edit("cart.py").user("Use tabs.").rewind(None)
    chat.user("Implement the following plan:\n\n# Coupons", planContent="# Coupons")
    assert "Use tabs." not in agent.said(**chat.ref)


def test_the_clients_note_on_sending_a_plan_away_is_not_the_persons(agent, chat):
    note = "The tool use was rejected. To tell you how to proceed, the user said:\nI'm sending this plan to Ultraplan."
    chat.user("Add coupons.").tool("ExitPlanMode", {"plan": "# C"}, f"The user doesn't want to proceed. {note}", True)
    assert agent.said(**chat.ref) == ["Add coupons."]


def test_a_rewind_holds_though_a_note_comes_before_the_new_prompt(agent, chat):
    kept = chat.user("Start.").reply("Started.").leaf
    chat.user("Use tabs.").reply("Tabs.").rewind(kept).record("system", subtype="stop_hook_summary").user("Use spaces.")
    assert agent.said(**chat.ref) == ["Start.", "Use spaces."]


def test_a_paste_that_has_the_clients_words_on_a_plan_is_kept_whole(agent, chat):
    words = (
        "Why this error?\n\nIf you need specific details from before exiting plan mode, read a/b.jsonl\nexit status 1"
    )
    assert [m["text"] for m in agent.messages(**chat.user(words).ref)] == [words]


def test_a_rewind_to_the_very_start(agent, chat):
    chat.user("Wrong idea.").reply("Oh.").rewind(None).user("Right idea.").reply("Yes.")
    assert agent.said(**chat.ref) == ["Right idea."]


@pytest.mark.parametrize("parent", ["never-written", 7, "itself"])
def test_a_broken_parent_link_hides_nothing(agent, chat, parent):
    chat.user("One.").reply("1.").user("Two.", uuid="itself", parentUuid=parent).rewind("itself").reply("2.")
    assert agent.said(**chat.ref) == ["One.", "Two."]


@pytest.mark.parametrize("linked", [True, False])
def test_turns_before_a_compaction_stay(agent, chat, linked):
    leaf = chat.user("Before.").reply("Yes.").leaf
    chat.rewind(None).record("system", subtype="compact_boundary", logicalParentUuid=leaf if linked else None)
    chat.user("Ran out of context.\n\nSummary:\nThe parser is half done.", isCompactSummary=True).user("After.")
    messages = [(m["role"], m["text"]) for m in agent.messages(**chat.ref)]
    assert messages[0] == ("user", "Before.")
    assert messages[2:] == [("system", "The parser is half done."), ("user", "After.")]


def test_a_command_comes_with_what_it_stands_for_but_that_is_not_the_persons(agent, chat):
    chat.user("Caveat: local commands follow.", isMeta=True).user("<command-name>/notes</command-name>")
    chat.user("Write the release notes.", isMeta=True).reply("Reading the log.").user("A hook's words.", isMeta=True)
    assert [(m["role"], m["text"]) for m in agent.messages(**chat.ref)] == [
        ("user", "/notes"),
        ("system", "Write the release notes."),
        ("assistant", "Reading the log."),
    ]


def test_a_task_that_someone_else_closed_is_known_from_the_listing(agent, chat):
    chat.user("Do both.")
    for id_, subject in (("1", "Add the table"), ("2", "Add the route")):
        chat.tool("TaskCreate", {"subject": subject}, toolUseResult={"task": {"id": id_}})
    tasks = [{"id": "1", "subject": "Add the table", "status": "completed"}, {"id": "3", "subject": "Add the page"}]
    card = agent.text("summarize_conversation", **chat.tool("TaskList", {}, toolUseResult={"tasks": tasks}).ref)
    assert "(t1, 1 more closed):\n- `Add the route`\n- `Add the page`" in card


@pytest.mark.parametrize(("status", "is_closed"), [("in_progress", False), ("completed", True)])
def test_an_empty_listing_leaves_no_task_open_and_closes_none(agent, chat, status, is_closed):
    chat.user("Do it.").tool("TaskCreate", {"subject": "Add the table"}, toolUseResult={"task": {"id": "1"}})
    chat.tool("TaskUpdate", {"taskId": "1", "status": status}).tool("TaskList", {}, toolUseResult={"tasks": []})
    to_do = agent.text("summarize_conversation", **chat.ref).partition("To do")[2].partition("Last state")[0]
    assert ("Add the table" in to_do, "all closed" in to_do) == (False, is_closed)


def test_a_chosen_option_comes_with_what_it_stood_for(agent, chat):
    options = [
        {"label": "Purge", "description": "Daily, after 30 days."},
        {"label": "Keep", "description": "For ever."},
    ]
    details = {"questions": [{"question": "Old runs?", "options": options}], "answers": {"Old runs?": "Purge"}}
    chat.user("Tidy up.").tool("AskUserQuestion", {}, toolUseResult=details).reply("I will.")
    card = agent.text("summarize_conversation", **chat.ref)
    assert "(asked `Old runs?`, offering `Purge: Daily, after 30 days.`): `Purge`" in card
    assert "For ever." not in card


@pytest.mark.parametrize(
    ("answer", "notes", "shown"),
    [("不跑", "", "offering `不跑: 跳过`): `不跑`"), ("(notes only)", "明天", "offering `跑 | 不跑`): `明天`")],
)
def test_an_answer_is_only_what_was_chosen_or_typed(agent, chat, answer, notes, shown):
    options = [{"label": "跑", "description": "现在"}, {"label": "不跑", "description": "跳过"}]
    asked = {"questions": [{"question": "测试?", "options": options}]}
    details = asked | {"answers": {"测试?": answer}, "annotations": {"测试?": {"notes": notes}}}
    chat.user("收尾。").tool("AskUserQuestion", {}, toolUseResult=details)
    assert shown in agent.text("summarize_conversation", **chat.ref)


def test_the_clients_complaint_and_news_of_ci_are_not_the_persons_words(agent, chat):
    chat.user("Ship it.").reply("Shipped.").user("Unknown skill: shp").user("Unknown skill: shp, it says. Why?")
    chat.user("<ci-monitor-event>A job failed.</ci-monitor-event>", origin={"kind": "human"})
    assert agent.said(**chat.ref) == ["Ship it.", "Unknown skill: shp, it says. Why?"]


def test_a_teammates_task_stays_though_the_next_record_names_no_parent(agent, chat):
    chat.user('<teammate-message teammate_id="lead">\nRound the tax.</teammate-message>')
    chat.rewind(None).record("progress").reply("Rounded.")
    assert "lead: Round the tax." in agent.text("summarize_conversation", **chat.ref)
    assert [entry["title"] for entry in agent.listing()] == ["lead: Round the tax."]


def test_giving_up_on_a_limit_is_still_the_limit_though_a_notice_came_between(agent, chat):
    chat.user("Round the tax.").edit("tax.py").quota()
    chat.user("<task-notification>\n<summary>The build has ended.</summary>\n</task-notification>")
    chat.user("[Request interrupted by user]")
    assert Kind.NOTICE in [message.kind for message in load(chat).messages]
    assert [entry["ended"] for entry in agent.listing()] == ["usage limit"]


def test_a_skill_that_answers_the_request_is_kept_but_not_one_that_is_loaded_on_the_way(agent, chat):
    chat.user("Ship it.").tool("Skill", {"skill": "ship"})
    chat.user("Tag, then push.", isMeta=True, sourceToolUseID=chat.call_id).tool("Skill", {"skill": "style"})
    chat.user("Write briefly.", isMeta=True, sourceToolUseID=chat.call_id)
    card = agent.text("summarize_conversation", **chat.ref)
    assert "The instructions that it loaded for the request (t1): `Tag, then push.`" in card
    assert "Write briefly." not in card


def test_a_report_that_arrives_right_after_a_skill_is_not_its_instructions(agent, chat):
    report = "The sweep is mended. " * 40
    chat.user("Review it.").tool("Skill", {"skill": "review"})
    chat.user(f"<task-notification><task-id>a1</task-id><result>{report}</result></task-notification>")
    card = agent.text("summarize_conversation", **chat.tool("Read", {"file_path": "a.py"}).ref)
    assert "instructions that it loaded" not in card
    assert "A report or notice (t1):" in card


def test_words_that_were_still_queued_at_a_stop_are_shown_and_said_to_be_unseen(agent, chat):
    chat.user("Add coupons.").edit("cart.py")
    for words in ("Leave the tax alone.", "/compact"):
        chat.raw({"type": "queue-operation", "operation": "enqueue", "content": words})
    card = agent.text("summarize_conversation", **chat.quota().ref)
    assert agent.said(**chat.ref) == ["Add coupons.", "Leave the tax alone."]
    assert "never saw them" in card
    assert "Ended: usage limit" in card
    chat.raw({"type": "queue-operation", "operation": "dequeue"}).user("Leave the tax alone.")
    assert agent.said(**chat.ref) == ["Add coupons.", "Leave the tax alone."]
    assert "never saw them" not in agent.text("summarize_conversation", **chat.ref)


def test_plan_mode_is_known_from_a_refused_plan_and_ends_with_an_edit_of_the_project(chat):
    chat.user("Plan it.").tool("ExitPlanMode", {"plan": "# A"}, "The user doesn't want to proceed with this.", True)
    assert load(chat.edit("plans/a.md")).plan_mode
    assert not load(chat.edit("cart.py")).plan_mode


def test_the_orders_of_an_app_that_runs_the_client_are_not_the_persons_words(agent, chat):
    attached = "The user has attached these files.\n- cart.png"
    chat.user(
        "<system_instruction>\nYou are working inside Conductor.\n</system_instruction>\n\n"
        f"<system_instruction>\n{attached}\n</system_instruction>\n"
        "<system-instruction>Rename the branch.</system-instruction>\n\nAlign the cart."
    )
    typed = "<system_instruction>Be brief.</system_instruction> Is this a good prompt?"
    assert agent.said(**chat.user(typed).ref) == [f"Align the cart.\n\n{attached}", typed]
    assert load(chat).title.startswith("Align the cart.")


def test_only_the_persons_words_are_theirs_and_only_prompts_start_turns(agent, chat):
    chat.user("<command-name>/effort</command-name><command-args>high</command-args>")
    chat.user("<local-command-stdout>\x1b[1mSet\x1b[0m</local-command-stdout>").user("Skill body", isMeta=True)
    chat.user("<system-reminder>be brief</system-reminder>\n<div> is misaligned").start("Bash", {"command": "make"})
    chat.record(
        "attachment", attachment={"type": "queued_command", "prompt": "Also the footer.", "commandMode": "prompt"}
    )
    chat.result("The user doesn't want to proceed.", True, userFeedback="Use ninja.", toolDenialKind="user-rejected")
    chat.tool("AskUserQuestion", {}, "Answered.", toolUseResult={"answers": {"Colour?": "蓝色"}})
    chat.user("<task-notification><summary>Done</summary></task-notification>")
    chat.user(
        "<command-message>ship</command-message><command-name>/ship</command-name><command-args>v2</command-args>"
    )
    said = [(m["turn"], m["text"]) for m in agent.messages(**chat.ref) if m["role"] == "user"]
    assert said == [
        (1, "/effort high"),
        (1, "<div> is misaligned"),
        (2, "Also the footer."),
        (2, "Use ninja."),
        (2, "Colour? → 蓝色"),
        (3, "/ship v2"),
    ]
    assert agent.listing()[0]["title"] == "<div> is misaligned"


def test_endings(agent, home):
    endings = {
        "completed": lambda chat: chat.reply("Done.").user("<command-name>/exit</command-name>"),
        "usage limit": lambda chat: chat.quota(),
        "interrupted": lambda chat: chat.user("[Request interrupted by user]"),
        "mid-turn": lambda chat: chat.start("Bash", {"command": "make"}),
    }
    for name, finish in endings.items():
        finish(ClaudeChat(home).user(name).shell("ls"))
    assert {e["title"]: (e["ended"], e["model"]) for e in agent.listing()} == {n: (n, "claude-test-1") for n in endings}


def test_titles(agent, chat):
    chat.user("hi").reply("Hello.").user("Fix the login.").reply("Fixed.")
    assert agent.listing()[0]["title"] == "Fix the login."
    chat.raw({"type": "summary", "summary": "Another file's", "leafUuid": "elsewhere"})
    assert agent.listing()[0]["title"] == "Fix the login."
    chat.raw({"type": "custom-title", "customTitle": "登录"}).raw({"type": "ai-title", "aiTitle": "Login fix"})
    assert agent.listing()[0]["title"] == "登录"


def test_a_title_does_not_survive_clear(agent, chat):
    chat.raw({"type": "custom-title", "customTitle": "Old work"}).user("<command-name>/clear</command-name>")
    assert agent.listing() == []
    chat.user("New work").raw({"type": "custom-title", "customTitle": "Old work"})
    assert agent.listing()[0]["title"] == "New work"


def test_tasks_are_replayed(chat):
    chat.user("Plan.")
    for number, subject in enumerate(["Write", "Test"], 1):
        chat.tool("TaskCreate", {"subject": subject}, toolUseResult={"task": {"id": str(number)}})
    chat.tool("TaskUpdate", {"taskId": "1", "status": "completed"})
    chat.tool("TaskUpdate", {"taskId": "2", "description": "the tax, then the total"})
    assert all(call.does(SetTodos) for call in calls(chat))
    assert [(todo.text.read(), todo.progress) for todo in calls(chat)[-1].actions[0].todos] == [
        ("Write", Progress.DONE),
        ("Test: the tax, then the total", Progress.PENDING),
    ]


def test_a_task_that_takes_an_old_number_begins_a_new_list(agent, chat):
    chat.user("Add the table.")
    for id_ in "12":
        chat.tool("TaskCreate", {"subject": "Old", "description": "long done"}, toolUseResult={"task": {"id": id_}})
        chat.tool("TaskUpdate", {"taskId": id_, "status": "completed"})
    chat.user("Now the route.").tool("TaskCreate", {"subject": "Add the route"}, toolUseResult={"task": {"id": "1"}})
    assert "Open on the agent's list (t2):\n- `Add the route`\n" in agent.text("summarize_conversation", **chat.ref)


def test_a_background_command_is_running_until_it_is_seen_to_end(chat):
    chat.user("Test.").tool("Bash", {"command": "make test"}, "Started.", toolUseResult={"backgroundTaskId": "b1"})
    assert calls(chat)[0].outcome is Outcome.RUNNING
    chat.user(
        "<task-notification><task-id>b1</task-id><status>failed</status>"
        "<summary>Background command failed with exit code 2</summary></task-notification>"
    )
    assert (calls(chat)[0].outcome, calls(chat)[0].exit_code) == (Outcome.FAILED, 2)


def ended_in_the_background(chat):
    chat.user("Test.").tool("Bash", {"command": "pytest | tail"}, "Started.", toolUseResult={"backgroundTaskId": "b1"})
    return chat.user(
        "<task-notification><task-id>b1</task-id><status>completed</status>"
        '<summary>Background command "Test" completed (exit code 0)</summary></task-notification>'
    )


@pytest.mark.parametrize(
    ("command", "result"),
    [
        ("cat /tmp/x/tasks/b1.output", "failed"),
        ("tail -n 20 /tmp/x/tasks/b1.output 2>&1", "failed"),
        ("sleep 5 && cat /tmp/x/tasks/b1.output 2>/dev/null | tail -20", "failed"),
        ("until grep -q done /tmp/x/tasks/b1.output; do sleep 2; done; tail -9 /tmp/x/tasks/b1.output", "failed"),
        ("until ./try.sh; do sleep 2; done; tail -9 /tmp/x/tasks/b1.output", "unknown"),
        ("cat /tmp/x/tasks/b2.output", "unknown"),
        ("grep -v x /tmp/x/tasks/b1.output", "unknown"),
        ("cat /tmp/x/tasks/b1.output; cat old.log", "unknown"),
    ],
)
def test_a_background_commands_output_is_its_file_where_the_agent_printed_just_that(agent, chat, command, result):
    ended_in_the_background(chat).tool("Bash", {"command": command}, "1 failed, 2 passed in 0.1s").reply("One failed.")
    card = agent.text("summarize_conversation", source="claude", id=chat.id)
    assert f"`pytest` → {result}" in card
    assert ("said next: `One failed.`" in card) is (result == "failed")


@pytest.mark.parametrize(
    ("first", "count", "output"), [(1, 9, "3 passed"), (5, 5, "[… lines truncated]\n3 passed"), (1, 4, "Background")]
)
def test_a_background_commands_file_counts_if_it_was_read_to_its_end(chat, first, count, output):
    path = "C:\\Temp\\tasks\\b1.output"
    file = {"filePath": path, "content": "3 passed", "startLine": first, "numLines": count, "totalLines": 9}
    ended_in_the_background(chat).tool("Read", {"file_path": path}, "1→3 passed", toolUseResult={"file": file})
    assert calls(chat)[0].output.read().startswith(output)


@pytest.mark.parametrize(
    ("printed", "output"),
    [
        ("1 failed in 0.1s\n", "1 failed in 0.1s\n"),
        ("[Truncated. Full output: b1.output]\n1 failed in 0.1s\n", "[… lines truncated]\n1 failed in 0.1s\n"),
        ("\n", 'Background command "Test" completed (exit code 0)'),
    ],
)
def test_a_poll_gives_a_background_commands_output_though_its_end_was_announced_first(agent, chat, printed, output):
    polled = f"<status>completed</status>\n\n<exit_code>0</exit_code>\n\n<output>\n{printed}</output>"
    ended_in_the_background(chat).tool("TaskOutput", {"task_id": "b1"}, polled)
    assert calls(chat)[0].output.read() == output
    assert ("`pytest` failed" in agent.text("summarize_conversation", **chat.ref)) is ("failed" in printed)


def test_a_poll_of_a_running_command_gives_its_output_so_far(agent, chat):
    chat.user("Serve.").tool("Bash", {"command": "./serve"}, "Started.", toolUseResult={"backgroundTaskId": "b1"})
    chat.tool("TaskOutput", {"task_id": "b1"}, "<status>running</status>\n<output>\nListening on 8080\n</output>")
    assert "`./serve` gave so far: `Listening on 8080`" in agent.text("summarize_conversation", **chat.ref)


def subagent_ended(chat, report):
    status = "<task-id>a7</task-id><status>completed</status>"
    return chat.user(f"<task-notification>{status}<result>{report}</result></task-notification>")


def test_a_subagents_report_is_unescaped_and_its_talk_of_exit_codes_is_no_failure(chat):
    chat.user("Look.").tool("Agent", {"prompt": "Look."}, "Launched.", toolUseResult={"isAsync": True, "agentId": "a7"})
    (call,) = calls(subagent_ended(chat, "With a &lt; b &amp;&amp; c it gives exit code 2."))
    assert (call.outcome, call.output.read()) == (Outcome.OK, "With a < b && c it gives exit code 2.")


def test_a_subagent_that_a_message_woke_runs_until_it_ends_again(agent, chat):
    chat.user("Look.").tool("Agent", {"prompt": "Look."}, "Launched.", toolUseResult={"isAsync": True, "agentId": "a7"})
    woken = {"success": True, "message": 'Agent "a7" had no active task; resumed from transcript.'}
    subagent_ended(chat, "Looked.").tool("SendMessage", {"to": "a7", "message": "Mend it."}, toolUseResult=woken)
    assert "not seen to end:\n- SendMessage" in agent.text("summarize_conversation", **chat.reply("Waiting.").ref)
    assert [call.outcome for call in calls(subagent_ended(chat, "Mended."))] == [Outcome.OK, Outcome.OK]


def test_a_forked_skill_is_a_subagent(agent, chat):
    chat.user("Tidy.").tool("Skill", {"skill": "tidy"}, "Tidied.", toolUseResult={"status": "forked", "agentId": "a9"})
    assert "subagents is not recorded for 1 call" in agent.text("summarize_conversation", **chat.ref)
    chat.subagent("a9").user("Tidy.").edit("deep.py")
    assert "`deep.py`" in agent.text("summarize_conversation", **chat.reply("Done.").ref)


@pytest.mark.parametrize(
    ("is_refused", "ended"), [(False, "completed\nLast reply (t1): `subject: Tax`"), (True, "mid")]
)
def test_a_structured_answer_that_the_client_took_ends_the_run(agent, chat, is_refused, ended):
    chat.user("Name the commit.").tool("StructuredOutput", {"subject": "Tax"}, error=is_refused)
    assert f"Ended: {ended}" in agent.text("summarize_conversation", **chat.ref)


def test_a_scheduled_prompt_is_a_notice(agent, chat):
    chat.user("Watch it.").reply("I will.").record("system", subtype="scheduled_task_fire", content="Resuming.")
    chat.user("Merge it if it is green.", isMeta=True).user("A hook's words.", isMeta=True)
    assert [(m["role"], m["text"]) for m in agent.messages(**chat.ref)][2:] == [("system", "Merge it if it is green.")]


def queue(chat, operation, words=None, time=None):
    return chat.raw({"type": "queue-operation", "operation": operation, "content": words, "timestamp": time or now()})


def test_words_that_were_queued_just_after_a_prompt_are_kept_though_they_were_logged_before_it(agent, chat):
    typed_at = now()
    queue(chat, "enqueue", "Lost in a crash.", "2026-01-01T00:00:00Z")
    queue(chat, "enqueue", "In cents.").user("Round the tax.", timestamp=typed_at).edit("tax.py")
    queue(chat, "remove").reply("In cents, then.")
    assert agent.said(**chat.ref) == ["Round the tax.", "In cents."]


def test_a_last_prompt_that_left_the_queue_and_has_no_record_is_kept(agent, chat):
    queue(queue(chat.user("Round the tax.").reply("Rounded."), "enqueue", "Now the fees."), "dequeue")
    assert agent.said(**chat.ref) == ["Round the tax.", "Now the fees."]
    assert "Ended: mid-turn" in agent.text("summarize_conversation", **chat.ref)


def test_a_queued_command_that_the_client_ran_is_not_left_over(agent, chat):
    queue(queue(chat.user("Round the tax.").reply("Rounded."), "enqueue", "/rename tax work"), "dequeue")
    chat.record("system", subtype="local_command", content="<command-name>/rename</command-name>")
    assert "tax work" not in agent.text("summarize_conversation", **chat.ref)


def test_a_queued_prompt_is_one_though_its_attachment_comes_before_it_leaves_the_queue(agent, chat):
    queue(chat.user("Round the tax.").edit("tax.py"), "enqueue", "In cents.")
    chat.record("attachment", attachment={"type": "queued_command", "prompt": "In cents.", "commandMode": "prompt"})
    assert agent.said(**queue(chat, "remove", "In cents.").reply("So.").ref) == ["Round the tax.", "In cents."]


@pytest.mark.parametrize(("is_late", "said"), [(True, ["One.", "Two.", "Three."]), (False, ["One.", "Three."])])
def test_a_record_from_before_a_prompt_does_not_undo_it_by_being_written_late(agent, chat, is_late, said):
    leaf, time = chat.user("One.").reply("Done.").leaf, now()
    chat.user("Two.").reply("Done.").rewind(leaf).record("progress", timestamp=time if is_late else now())
    assert agent.said(**chat.user("Three.").ref) == said


def test_a_secret_in_a_background_commands_file_is_masked_on_the_card(agent, chat):
    output = "E   DB_PASSWORD=quince-4471-marmalade was refused\n1 failed in 0.1s"
    file = {"filePath": "/tmp/tasks/b1.output", "content": output, "startLine": 1, "numLines": 2, "totalLines": 2}
    ended_in_the_background(chat).tool("Read", {"file_path": file["filePath"]}, "Read.", toolUseResult={"file": file})
    card = agent.text("summarize_conversation", source="claude", id=chat.id)
    assert "was refused" in card
    assert "quince" not in card


def test_an_empty_file_of_a_background_command_is_not_taken_for_its_silence(chat):
    ended_in_the_background(chat).tool(
        "Bash", {"command": "cat /tmp/tasks/b1.output"}, "(Bash completed with no output)"
    )
    assert calls(chat)[0].output.read().startswith("Background")


def test_a_background_subagents_report_is_one_though_it_came_through_a_poll(agent, chat):
    chat.user("Review.").tool(
        "Agent", {"prompt": "Review."}, "Launched.", toolUseResult={"isAsync": True, "agentId": "a7"}
    )
    report = "<status>completed</status>\n" + "The totals are rounded twice. " * 10
    card = partial(agent.text, "summarize_conversation", source="claude", id=chat.id)
    chat.tool("TaskOutput", {"task_id": "a7"}, "<status>running</status>" + " Reading." * 40)
    assert "A report or notice" not in card()
    chat.tool("TaskOutput", {"task_id": "a7"}, report)
    assert "A report or notice" in card()
    assert card().count("rounded twice") == 10


def test_a_subagent_is_unlisted_loads_by_id_and_works_for_its_parent(agent, chat):
    chat.user("Delegate.").start("Agent", {"prompt": "Edit it."})
    chat.subagent("a77").user("Edit it.").edit("deep.py").reply("Edited.")
    chat.result("Edited.", toolUseResult={"agentId": "a77"})
    assert [entry["id"] for entry in agent.listing()] == [chat.id]
    assert agent.said(source="claude", id="agent-a77") == ["Edit it."]
    assert [aside.message.call.actions for aside in load(chat).subagent_work] == [(Edited("/srv/app/deep.py"),)]


def test_subagents_of_different_parents_may_share_an_id(agent, home):
    parents = {word: ClaudeChat(home).user("Delegate.").start("Agent", {}) for word in ("walnut", "pistachio")}
    for word, parent in parents.items():
        parent.subagent("a1").user("Edit it.").edit(f"{word}.py")
    for word, parent in parents.items():
        assert [hit["id"] for hit in agent.data("search_conversations", query=word)["results"]] == [parent.id]
        assert f"{word}.py" in agent.text("summarize_conversation", **parent.ref)


def test_a_cycle_of_parents_ends(agent, chat):
    chat.user("One.", parentUuid="last").reply("1.").user("Two.", uuid="last")
    assert agent.said(**chat.ref) == ["One.", "Two."]


def test_a_spilled_result_is_followed_only_inside_the_history(agent, chat, home):
    (folder := chat.path.with_suffix("") / "tool-results").mkdir(parents=True)
    (folder / "whole.txt").write_text("the whole output")
    (home / "private.txt").write_text("not history")
    (folder / "link.txt").symlink_to(home / "private.txt")
    chat.user("Run.")
    for path in ("C:\\moved\\tool-results\\whole.txt", home / "private.txt", folder / "link.txt"):
        chat.shell("make", f"<persisted-output>\nFull output saved to: {path}\n\nPreview")
    results = [m["text"] for m in agent.messages(**chat.ref) if m["kind"] == "result"]
    assert results[0] == "the whole output"
    assert all(text.endswith("Preview") for text in results[1:])


def test_damage_is_counted_and_an_unknown_format_is_named(agent, chat, home):
    chat.user("One.").raw(b'{"type":"assistant","mess\n').raw({"type": "user", "uuid": "u", "message": 7}).user("Two.")
    alien = ClaudeChat(home).raw({"speaker": "someone", "words": "hello"})
    assert "Skipped 2 damaged records" in agent.text("get_conversation", **chat.ref)
    assert "does not understand" in agent.refusal("get_conversation", **alien.ref)
    reply = agent.data("list_conversations")
    assert ([entry["id"] for entry in reply["conversations"]], reply["skipped"]) == ([chat.id], 1)


def test_a_grown_file_is_parsed_only_from_where_it_ended(agent, chat, monkeypatch):
    chat.user("One.").reply("1.")
    agent.said(**chat.ref)
    fed, feed = [], ClaudeParser.feed
    monkeypatch.setattr(ClaudeParser, "feed", lambda parser, line: (fed.append(line), feed(parser, line)))
    chat.user("Two.")
    assert (agent.said(**chat.ref), len(fed)) == (["One.", "Two."], 1)
    chat.path.write_bytes(chat.path.read_bytes().replace(b"One.", b"Uno.") + b"\n")
    assert agent.said(**chat.ref) == ["Uno.", "Two."]


def test_a_bookmark_resumes_unless_a_rewind_reaches_behind_it(chat):
    source = History(default_settings()).sources["claude"]

    def read(bookmark):
        return source.read(source.lookup(chat.id)[0], bookmark)

    early = chat.user("One.").reply("1.").leaf
    chat.user("Two.").reply("2.").user("Three.")
    bookmark = read(None).bookmark
    chat.reply("3.").user("Four.")
    reading = read(bookmark)
    assert (reading.first_turn, reading.earlier_messages) == (3, 4)
    assert [(m.turn, m.text.read()) for m in reading.conversation.messages] == [(3, "Three."), (3, "3."), (4, "Four.")]
    chat.rewind(early).user("Two again.")
    assert read(reading.bookmark).first_turn == 1


def test_running_out_of_memory_is_a_refusal(agent, chat, monkeypatch):
    def feed(parser, line):
        raise MemoryError

    monkeypatch.setattr(ClaudeParser, "feed", feed)
    assert "too many messages" in agent.refusal("get_conversation", **chat.user("One.").ref)


def mutate(value, rng):
    if isinstance(value, dict) and value and rng.random() < 0.8:
        key = rng.choice(list(value))
        return value | {key: mutate(value[key], rng)}
    if isinstance(value, list) and value and rng.random() < 0.8:
        return [mutate(item, rng) for item in value]
    return rng.choice([None, 7, 1e300, True, "", "x", [], [3], {}, {"type": []}])


def test_fields_of_the_wrong_type_never_cost_more_than_their_record(chat):
    chat.user("Go.").shell("make", "no", 2).edit("a.py").tool("TodoWrite", {"todos": [{"content": "x"}]})
    chat.tool("TaskCreate", {"subject": "s"}, toolUseResult={"task": {"id": "1"}}).quota().reply("Done.")
    records = [json.loads(line) for line in chat.path.read_bytes().splitlines()]
    rng = random.Random(3)
    for _ in range(300):
        damaged = [mutate(record, rng) if rng.random() < 0.4 else record for record in records]
        chat.path.write_text("".join(json.dumps(record) + "\n" for record in damaged))
        chat.rewind("lost").user("Still here.")
        assert load(chat).entry().last_request == "Still here."


def test_a_call_that_the_client_cancelled_is_no_interruption_of_the_turn(home, agent):
    chat = ClaudeChat(home).user("Run both.").shell("make", "No rule.", 2)
    chat.tool("Bash", {"command": "pytest"}, "<tool_use_error>Sibling tool call errored</tool_use_error>", error=True)
    assert agent.listing()[0]["ended"] == "mid-turn"


def test_an_interruption_before_a_long_output_is_no_failure(home, agent):
    output = "[Request interrupted by user for tool use]\n" + "waiting for the server\n" * 50
    chat = ClaudeChat(home).user("Test it.").shell("pytest", output, 137)
    card = agent.text("summarize_conversation", **chat.ref)
    assert ("Ended: interrupted" in card, "→ failed" in card) == (True, False)


def test_a_command_whose_arguments_the_client_turned_down_never_ran(chat):
    chat.user("Test.").start("Bash", {"command": "pytest", "timeout": "long"})
    chat.result("<tool_use_error>InputValidationError: timeout is no number</tool_use_error>", error=True)
    assert (calls(chat)[0].outcome, calls(chat)[0].actions) == (Outcome.FAILED, ())


def test_an_editors_own_tools_edit_files(chat):
    chat.user("Write.").tool("mcp__acp__Write", {"file_path": "/srv/app/cart.py", "content": "pass"})
    assert calls(chat)[0].actions == (Edited("/srv/app/cart.py"),)


def test_reasoning_that_was_written_before_a_reply_is_no_part_of_it(chat):
    chat.user("Why?").reply("<thinking>\nPerhaps the tax.\n</thinking>\n\nIt is the rounding.")
    said = [(message.kind.value, message.text.read()) for message in load(chat).messages[1:]]
    assert said == [("reasoning", "Perhaps the tax."), ("reply", "It is the rounding.")]


@pytest.mark.parametrize(
    ("version", "error", "outcome"),
    [
        ("2.1.50", "This session may only run commands in its own worktree.", Outcome.REFUSED),
        ("2.1.50", "Exit code 1\nnothing to commit", Outcome.FAILED),
        ("2.1.50", "ENOSPC: no space left on device", Outcome.FAILED),
        ("2.0.28", "nothing to commit", Outcome.FAILED),
    ],
)
def test_a_command_did_not_run_if_its_error_lacks_the_code_that_its_release_gives(chat, version, error, outcome):
    chat.user("Commit.").tool(
        "Bash", {"command": "git commit"}, error, True, version=version, toolUseResult=f"Error: {error}"
    )
    assert load(chat).messages[-1].call.outcome is outcome


def test_a_teammate_works_until_it_is_heard_from_and_only_its_words_are_a_report(agent, chat):
    def mail(body):
        message = f'<teammate-message teammate_id="tax" color="red">\n{body}\n</teammate-message>'
        chat.user(f"Another Claude session sent a message:\n{message}\n\n{'Mind your permissions. ' * 40}")
        return agent.text("summarize_conversation", **chat.ref)

    receipt, details = "Spawned successfully. " * 12, {"status": "teammate_spawned", "name": "tax"}
    chat.user("Split the work.").tool("Agent", {"prompt": "Round the tax."}, receipt, toolUseResult=details)
    assert calls(chat)[0].outcome is Outcome.RUNNING
    assert "report" not in mail('{"type":"idle_notification","from":"tax","idleReason":"available"}')
    assert calls(chat)[0].outcome is Outcome.OK
    card = mail("The totals are rounded twice. " * 25)
    assert "A report or notice (t1): `tax: The totals are rounded twice." in card
    assert "permissions" not in card


def test_a_subagent_that_the_limit_stopped_has_failed_though_the_client_calls_it_completed(agent, home):
    chat = ClaudeChat(home).user("Review it.")
    chat.tool(
        "Task", {"prompt": "Look."}, "You've hit your limit", toolUseResult={"status": "completed", "agentId": "a1"}
    )
    card = agent.text("summarize_conversation", **chat.quota().ref)
    assert "(failed) gave: `You've hit your limit`" in card
    assert "not recorded for 1 call" in card


@pytest.mark.parametrize(
    ("name", "receipt", "tag"),
    [
        ("Agent", {"isAsync": True, "agentId": "b1"}, "worktreePath"),
        ("Bash", {"backgroundTaskId": "b1"}, "output-file"),
    ],
)
def test_background_work_that_ended_after_the_last_words_is_told_with_where_to_look(agent, home, name, receipt, tag):
    chat = ClaudeChat(home).user("Mend it.").tool(name, {"command": "./mend"}, toolUseResult=receipt).reply("It runs.")
    summary = f'{"Agent" if name == "Agent" else "Background command"} "Mend the rounding" failed at the limit'
    news = f"<task-id>b1</task-id><status>failed</status><summary>{summary}</summary><{tag}>/srv/left</{tag}>"
    chat.user(f"<task-notification>{news}</task-notification>")
    assert "A report or notice (t1):\n```\n/srv/left\n" in section(agent, chat.quota(), "Last state")
    assert "/srv/left" not in section(agent, chat.user("Go on.").reply("I start it again.").quota(), "Last state")


def test_a_call_that_an_outage_held_back_was_not_forbidden(agent, home):
    error = "The model is temporarily unavailable, so auto mode cannot determine the safety of Bash right now."
    chat = ClaudeChat(home).user("Test it.").tool("Bash", {"command": "pytest"}, error, True, toolDenialKind="automode")
    card = agent.text("summarize_conversation", **chat.quota().ref)
    assert "temporarily unavailable" in card
    assert "not allowed" not in card
    assert "→ failed" not in card
