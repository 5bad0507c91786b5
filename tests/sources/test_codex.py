"""What was said in a rollout, and how it ended."""

import json

import pytest
from support.codex import CodexChat, actions, calls, load, patch_of, texts

from hist_bridge.model import Address, Bridged, Change, Edited, Ending, Kind, Outcome, Planned, Ran

both_eras = pytest.mark.parametrize("legacy", [False, True], ids=["paginated", "legacy"])


@both_eras
def test_each_message_comes_once_through_the_server(home, agent, legacy):
    chat = CodexChat(home, "/srv/账本", legacy=legacy).begin()
    chat.message("developer", "<permissions instructions>").message("user", "Wording that no one foresaw.")
    chat.user("修一下余额").say("先跑测试").shell("pytest", "1 failed", 1).reply("还有一个失败")
    messages = [(m["role"], m["text"]) for m in agent.messages(**chat.ref)]
    assert messages == [
        ("user", "修一下余额"),
        ("assistant", "先跑测试"),
        ("tool", "pytest"),
        ("tool", "1 failed"),
        ("assistant", "还有一个失败"),
    ]
    (entry,) = agent.listing()
    assert (entry["project"], entry["branch"], entry["model"]) == ("/srv/账本", "main", "gpt-test-1")


def test_the_earliest_rollouts_have_bare_lines_and_no_events(home, agent):
    def said(role, text):
        return {"type": "message", "role": role, "content": [{"type": "input_text", "text": text}]}

    def shell(call_id, argv, code):
        arguments = json.dumps({"command": argv, "workdir": "/srv/old"})
        chat.raw({"type": "function_call", "name": "shell", "arguments": arguments, "call_id": call_id})
        output = json.dumps({"output": "out", "metadata": {"exit_code": code}})
        chat.raw({"type": "function_call_output", "call_id": call_id, "output": output})

    chat = CodexChat(home)
    chat.path.write_bytes(b"")
    chat.raw({"id": chat.id, "timestamp": "2025-08-09T10:00:00Z"}).raw({"record_type": "state"})
    chat.raw(said("user", "<user_instructions>Be brief.</user_instructions>")).raw(said("user", "Add notes."))
    shell("a", ["grep", "two words"], 1)
    shell("b", ["apply_patch", patch_of("notes.md", "Add")], 0)
    chat.raw(said("assistant", "Added.")).raw(said("user", "Thanks, now the index."))
    conversation = load(chat)
    assert texts(conversation, Kind.PROMPT) == ["Add notes.", "Thanks, now the index."]
    assert calls(conversation)[0] == ("grep 'two words'", Outcome.FAILED, "out")
    assert actions(conversation.messages, Edited) == [Edited("/srv/old/notes.md", Change.ADDED)]
    (entry,) = agent.listing()
    assert (entry["project"], entry["updatedAt"], entry["ended"]) == (
        "/srv/old",
        "2025-08-09T10:00:00.000Z",
        "mid-turn",
    )


@both_eras
def test_an_editors_context_is_cut_from_the_prompt(home, legacy):
    chat = CodexChat(home, legacy=legacy)
    chat.user("# Context from my IDE setup:\n\n## Open tabs:\n- a.py: a.py\n\n## My request for Codex:\nRename it.\n")
    chat.user("# Files mentioned by the user:\n\n## 图.png: /tmp/图.png\n\n## My request:\n看这个")
    chat.user(quoting := "Why does it print this?\n## My request for Codex:\nnothing")
    assert texts(load(chat), Kind.PROMPT) == ["Rename it.", "看这个\n[file: /tmp/图.png]", quoting]


def test_pictures_and_encrypted_reasoning_are_markers(home):
    chat = CodexChat(home).begin()
    chat.item("UserMessage", content=[{"type": "image", "image_url": "data:image/png;base64,AAAA"}])
    chat.response("reasoning", summary=[], encrypted_content="gAAAAAopaque")
    chat.response("reasoning", summary=[{"type": "summary_text", "text": "Looking."}])
    conversation = load(chat)
    assert texts(conversation, Kind.PROMPT) == ["[image]"]
    assert texts(conversation, Kind.REASONING) == ["[reasoning is encrypted and unavailable]", "Looking."]


@both_eras
def test_the_users_own_command_comes_once_and_starts_no_turn(home, legacy):
    chat = CodexChat(home, legacy=legacy).user("Build it.").reply("Built.").begin()
    if not legacy:
        chat.ran("make check", "boom", 2, source="user_shell")
    result = "Exit code: 2\nDuration: 0.1 seconds\nOutput:\nboom"
    chat.message("user", f"<user_shell_command>\n<command>\nmake check\n</command>\n<result>\n{result}</result>").end()
    conversation = load(chat)
    assert texts(conversation, Kind.LOCAL_COMMAND) == ["!make check"]
    assert calls(conversation) == [("make check", Outcome.FAILED, "boom")]
    assert actions(conversation.messages, Ran)[0].by_user
    assert (conversation.turns, conversation.ending) == (1, Ending.COMPLETED)


def test_answers_to_questions_are_the_users_and_start_no_turn(home):
    chat = CodexChat(home).user("Add a store.")
    answers = {"answers": {"db": {"answers": ["SQLite", "user_note: one file"]}, "skipped": {"answers": []}}}
    chat.tool("request_user_input", {"questions": [{"id": "db", "question": "Which?"}]}, json.dumps(answers))
    tag = "send_user_message_question_reply"
    chat.user(f'<{tag}>\n[{{"question": "Port?", "answer": "8080"}}]\n</{tag}>')
    conversation = load(chat)
    assert texts(conversation, Kind.ANSWER) == ["Which? → SQLite\none file", "Port? → 8080"]
    assert conversation.turns == 1


@pytest.mark.parametrize(
    ("next_prompt", "outcome"),
    [("Implement the plan.", Outcome.OK), ("implement it", Outcome.OK), ("Implement it otherwise.", Outcome.UNKNOWN)],
)
def test_a_proposed_plan_is_approved_only_by_an_order_to_implement_it(home, next_prompt, outcome):
    chat = CodexChat(home).user("Plan it.").reply("So:\n<proposed_plan>\n1. Split\n</proposed_plan>").user(next_prompt)
    conversation = load(chat)
    assert [action.plan.read() for action in actions(conversation.messages, Planned)] == ["1. Split"]
    assert calls(conversation)[0][1] is outcome


def test_a_review_preset_is_shown_as_the_command_and_not_as_codexs_prompt(home):
    chat = CodexChat(home).item("EnteredReviewMode", target={"type": "baseBranch"}, user_facing_hint="against main")
    chat.user("Review the changes. The merge base is 1a2b.").item("ExitedReviewMode", review_output={"findings": []})
    chat.reply("No findings.").user("Ship it.")
    assert texts(load(chat), Kind.PROMPT) == ["/review against main", "Ship it."]


def test_a_goal_is_the_users_request_once(home):
    chat = CodexChat(home).event("thread_goal_updated", goal={"objective": "Get CI green", "status": "active"}).begin()
    chat.response("function_call_output", name="goal_objective", output="Get CI green")
    chat.message("user", '<codex_internal_context source="goal">Go on.</codex_internal_context>').reply("Working.")
    chat.event("thread_goal_updated", goal={"objective": "Get CI green", "status": "paused"})
    chat.event("thread_goal_updated", turnId="t", goal={"objective": "The model's idea"})
    assert [message.text.read() for message in load(chat).messages] == ["/goal Get CI green", "Working."]


def test_a_message_sent_during_the_work_is_a_reply_that_ends_nothing(home):
    chat = CodexChat(home).user("Go.")
    chat.item("AgentMessage", content=[{"text": "This will be slow."}], phase="final_answer", delivery="async")
    assert (texts(load(chat), Kind.REPLY), load(chat).ending) == (["This will be slow."], Ending.MID_TURN)


@pytest.mark.parametrize("metadata", [{"compaction_output": True}, None], ids=["marked", "unmarked"])
def test_a_compaction_keeps_earlier_turns_and_its_summary_is_no_reply(home, metadata):
    chat = CodexChat(home).user("Start.").reply("Started.").begin()
    content = [{"type": "output_text", "text": "Half is done."}]
    chat.record("response_item", metadata, type="message", role="assistant", content=content)
    repeated = [{"type": "message", "role": "user", "content": [{"type": "input_text", "text": "Start."}]}]
    chat.record(
        "compacted", message="Another language model started on it:\nHalf is done.", replacement_history=repeated
    )
    conversation = load(chat.end())
    said = [(message.kind, message.text.read()) for message in conversation.messages]
    assert said == [(Kind.PROMPT, "Start."), (Kind.REPLY, "Started."), (Kind.SUMMARY, "Half is done.")]
    assert conversation.ending is Ending.COMPLETED


def used(chat, percent):
    return chat.event("token_count", rate_limits={"primary": {"used_percent": percent}})


@pytest.mark.parametrize(
    ("finish", "ending"),
    [
        (lambda chat: chat.reply("Done."), Ending.COMPLETED),
        (lambda chat: used(chat, 100).reply("Done."), Ending.COMPLETED),
        (lambda chat: chat.reply("Done.").ran("npm run dev", code=137), Ending.COMPLETED),
        (lambda chat: chat.say("Next, the tests."), Ending.MID_TURN),
        (lambda chat: used(chat, 40).end(), Ending.MID_TURN),
        (lambda chat: used(chat, 100).end(), Ending.USAGE_LIMIT),
        (lambda chat: chat.quota(), Ending.USAGE_LIMIT),
        (lambda chat: chat.quota().user("Go on.").reply("Done."), Ending.COMPLETED),
        (lambda chat: chat.end(error={"message": "stream disconnected"}), Ending.ERROR),
        (lambda chat: chat.event("error", message="stream disconnected").end(), Ending.ERROR),
        (lambda chat: chat.interrupt(), Ending.INTERRUPTED),
    ],
)
def test_endings(home, finish, ending):
    assert load(finish(CodexChat(home).user("Go.").shell("make"))).ending is ending


@both_eras
def test_our_own_reply_shrinks_to_a_line(home, legacy):
    reply = "# 历史会话: Coupons\nclaude:abc-123 · /srv/app\n\nThe whole transcript."
    chat = CodexChat(home, legacy=legacy).user("Continue.")
    conversation = load(chat.mcp("get_conversation", {"source": "claude", "id": "latest"}, reply))
    assert texts(conversation, Kind.RESULT) == ["[hist-bridge: loaded claude:abc-123]"]
    assert conversation.messages[-1].loaded == Address("claude", "abc-123")
    assert len(actions(conversation.messages, Bridged)) == 1


def test_an_import_names_its_origin_and_gets_its_tools_back(home):
    chat = CodexChat(home, legacy=True)
    record = {"source_path": "C:\\Users\\li\\.claude\\projects\\p\\abc-123.jsonl", "imported_thread_id": chat.id}
    (chat.root / "external_agent_session_imports.json").write_text(json.dumps({"records": [record]}))
    chat.begin("external-import-turn-1").user("<task-notification>done</task-notification>")
    chat.user("<system-reminder>Be brief.</system-reminder>\nFix the build.")
    chat.say(
        "Trying.\n[external_agent_tool_call: Bash]\ndescription: Build\ncommand: make\n[/external_agent_tool_call]"
    )
    chat.say("[external_agent_tool_result: error]\nExit code 2\nno rule\n[/external_agent_tool_result]")
    chat.say("[external_agent_tool_call: Edit]\nfile: /srv/app/Makefile\n[/external_agent_tool_call]")
    chat.say("[external_agent_tool_result]\nok\n[/external_agent_tool_result]").say("Fixed.")
    conversation = load(chat.event("agent_message", message="<EXTERNAL SESSION IMPORTED>").end())
    assert conversation.copied_from == Address("claude", "abc-123")
    assert texts(conversation, Kind.PROMPT) == ["Fix the build."]
    assert texts(conversation, Kind.REPLY) == ["Trying.", "Fixed."]
    assert calls(conversation)[0][:2] == ("make", Outcome.FAILED)
    assert actions(conversation.messages, Edited) == [Edited("/srv/app/Makefile")]
    assert conversation.ending is Ending.COMPLETED


@both_eras
def test_what_a_subagent_sent_in_the_assistants_role_is_a_notice(home, legacy):
    report = json.dumps({"status": {"completed": "No fault found."}})
    mail = {"author": "/root/review", "content": f"<subagent_notification>\n{report}\n</subagent_notification>"}
    chat = CodexChat(home, legacy=legacy).begin().user("Review it.").say(json.dumps(mail, separators=(",", ":")))
    conversation = load(chat.reply("It is sound."))
    assert texts(conversation, Kind.NOTICE) == ["completed: No fault found."]
    assert texts(conversation, Kind.REPLY) == ["It is sound."]


def test_a_refusal_that_quotes_a_long_command_is_one(home):
    script = "Remove-Item old.txt\n" * 60
    chat = CodexChat(home).user("Tidy up.")
    chat.tool("shell_command", {"command": script}, f"`powershell.exe -Command '{script}'` rejected: blocked by policy")
    assert [message.call.outcome for message in load(chat).messages if message.kind is Kind.CALL] == [Outcome.REFUSED]


@both_eras
def test_the_memories_that_a_reply_cites_are_no_part_of_it(home, legacy):
    chat = CodexChat(home, legacy=legacy).begin().user("Round it.")
    chat.reply("Rounded.\n\n<oai-mem-citation>\nMEMORY.md:3-4\n</oai-mem-citation>")
    assert texts(load(chat), Kind.REPLY) == ["Rounded."]
