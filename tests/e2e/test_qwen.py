from e2e.machine import call, say


def test_current_is_the_open_session_after_clear_too(machine):
    machine.configure("qwen")
    machine.shell("hist-bridge install qwen")
    own = call("get_conversation", source="qwen", id="current")
    while_the_server_starts = [""] * 8
    typing = [
        ("Type your", [*while_the_server_starts, "first task", "Enter"]),
        ("One done.", ["/clear", "Enter", "", "", "second task", "Enter"]),
    ]
    run = machine.in_terminal("qwen", "qwen --yolo", own, say("One done."), own, say("Two done."), typing=typing)
    assert [result.splitlines()[0] for result in run.results] == ["# 历史会话: first task", "# 历史会话: second task"]
