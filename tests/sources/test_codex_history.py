"""Finding rollouts, and following undo, forks and subagents across them."""

import json
import shutil
import sys

import pytest
from support.codex import CodexChat, actions, calls, load, new_id, ref_of, source, texts

from hist_bridge.model import Address, Delegated, Edited, Ending, Kind
from hist_bridge.sources.codex import lineage

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

both_eras = pytest.mark.parametrize("legacy", [False, True], ids=["paginated", "legacy"])


def turns(chat, *names):
    for name in names:
        chat.user(name).edit(f"{name}.py").reply(f"Did {name}.")
    return chat


def prompts(chat):
    return texts(load(chat), Kind.PROMPT)


def undone(chat):
    edits = actions([aside.message for aside in load(chat).undone_work], Edited)
    return sorted(edit.path.removeprefix("/srv/app/") for edit in edits)


def compress(chat, keep=False):
    packed = chat.path.with_name(chat.path.name + ".zst")
    packed.write_bytes(zstd.compress(chat.path.read_bytes()))
    if not keep:
        chat.path.unlink()
    return packed


@both_eras
def test_undone_turns_are_gone_and_their_edits_are_kept_apart(home, agent, legacy):
    chat = turns(turns(CodexChat(home, legacy=legacy), "a", "b", "c").undo(), "d")
    assert (prompts(chat), undone(chat)) == (["a", "b", "d"], ["c.py"])
    chat = turns(chat.undo(2), "e")
    assert (prompts(chat), undone(chat)) == (["a", "e"], ["b.py", "c.py", "d.py"])
    assert {aside.position for aside in load(chat).undone_work} == {4}
    assert [(entry["id"], entry["lastRequest"]) for entry in agent.listing()] == [(chat.id, "e")]


def test_a_legacy_undo_counts_prompts_and_not_tasks(home):
    chat = turns(CodexChat(home, legacy=True), "a").user("b").user("typed mid-turn").quota().begin().end().undo(2)
    assert (prompts(chat), load(chat).ending) == (["a"], Ending.COMPLETED)
    assert prompts(chat.undo(99)) == []


@both_eras
def test_a_fork_has_what_it_inherited_and_nothing_later(home, agent, legacy):
    parent = turns(CodexChat(home, legacy=legacy), "a").name("Parent")
    fork = turns(parent.fork(), "b")
    turns(parent, "later")
    assert (prompts(fork), undone(fork)) == (["a", "b"], [])
    assert (load(fork).copied_from, load(fork).name) == (Address("codex", parent.id), None)
    thread = agent.data("link_thread", members=[parent.ref, fork.ref])["thread"]["id"]
    assert sorted(agent.said("get_thread", thread_id=thread)) == ["a", "b", "later"]


def test_bases_chain_through_compressed_archived_and_converted_files(home):
    first = turns(CodexChat(home), "a", "x")
    second = turns(first.undo(), "b")
    third = turns(second.fork(), "c")
    last = turns(third.fork(), "d")
    turns(second, "later")
    compress(first)
    second.path.write_bytes(second.path.read_bytes().replace(b"\n", b"\r\n"))
    (home / ".codex/archived_sessions").mkdir()
    shutil.move(third.path, home / ".codex/archived_sessions")
    assert (prompts(last), load(last).notes) == (["a", "b", "c", "d"], [])


@pytest.mark.parametrize("fault", ["deleted", "not an archive", "linked out", "named by a path"])
def test_a_base_that_cannot_be_followed_is_said_to_be_missing(home, fault):
    parent = turns(CodexChat(home), "a")
    base = parent.here()
    outside = shutil.move(parent.path, home)
    if fault == "not an archive":
        parent.path.with_name(parent.path.name + ".zst").write_bytes(b"junk")
    elif fault == "linked out":
        parent.path.symlink_to(outside)
    elif fault == "named by a path":
        base["thread_id"] = str(outside)
    fork = turns(CodexChat(home, history_base=base), "b")
    assert (prompts(fork), load(fork).notes) == (["b"], [lineage.MISSING])


def test_circular_bases_give_each_turn_once(home):
    ids = new_id(), new_id()
    one, _ = (
        turns(CodexChat(home, id_=own, history_base={"thread_id": other}), name)
        for own, other, name in ((*ids, "a"), (*reversed(ids), "b"))
    )
    assert (prompts(one), load(one).notes) == (["b", "a"], [lineage.CIRCULAR])


def test_a_plain_file_wins_over_its_archive(home):
    chat = turns(CodexChat(home), "a")
    compress(chat, keep=True)
    assert prompts(turns(chat, "b")) == ["a", "b"]


def test_a_truncated_archive_gives_what_is_intact_and_counts_the_loss(home, agent):
    chat = turns(CodexChat(home), *map(str, range(120)))
    packed = compress(chat)
    packed.write_bytes(packed.read_bytes()[:-50])
    said = agent.said(**chat.ref)
    assert 10 < len(said) < 120
    assert said == [str(number) for number in range(len(said))]
    assert (load(chat).skipped, len(agent.listing())) == (1, 1)


def test_the_last_name_given_is_the_title_and_changes_the_stamp(home, agent):
    chat = turns(CodexChat(home), "a").event("thread_name_updated", thread_name="In the file")
    (before,) = agent.listing()
    assert before["title"] == "In the file"
    chat.name("First").name("第二").name(" ")
    assert agent.listing()[0]["title"] == "第二"
    assert "第二" not in ref_of(chat, source()).stamp
    chat.event("thread_name_updated", thread_name="Again")
    assert agent.listing()[0]["updatedAt"] == before["updatedAt"]


@pytest.mark.parametrize("given", [".", ".codex", ".codex/sessions", ".codex/sessions/2026/05"])
def test_the_folder_above_or_below_means_the_root(home, given):
    CodexChat(home)
    assert source().locate(home / given) == home / ".codex"


def test_the_variable_moves_the_root_and_a_link_loop_does_no_harm(home, monkeypatch):
    chat = turns(CodexChat(home, root="elsewhere"), "a")
    (chat.root / "sessions/loop").symlink_to(chat.root / "sessions")
    monkeypatch.setenv("CODEX_HOME", str(chat.root))
    assert prompts(chat) == ["a"]


def test_a_subagent_is_not_listed_and_its_work_counts_for_its_parent(home, agent):
    parent = CodexChat(home).user("Delegate the tax module.")
    child = parent.subagent("Write tax.py.").edit("tax.py").reply("Written.")
    parent.reply("Done.")
    assert [entry["id"] for entry in agent.listing()] == [parent.id]
    assert actions(load(parent).messages, Delegated) == [Delegated(child.id)]
    assert agent.said(**child.ref) == []
    assert "tax.py" in agent.text("summarize_conversation", **parent.ref)


@both_eras
@pytest.mark.parametrize("has_header", [True, False])
def test_a_subagents_copy_of_its_parent_is_dropped(home, legacy, has_header):
    parent = CodexChat(home, legacy=legacy).user("Start.").shell("parent's").interrupt()
    copied = [json.loads(line) for line in parent.path.read_bytes().splitlines()][not has_header :]
    boundary = {} if legacy else {"subagent_history_start_ordinal": len(copied) + 1}
    origin = {"forked_from_id": parent.id, "source": {"subagent": {"thread_spawn": {"parent_thread_id": parent.id}}}}
    child = CodexChat(home, legacy=legacy, **origin, **boundary)
    for record in copied:
        child.record(record["type"], **record["payload"])
    conversation = load(child.user("Help.").shell("child's").reply("Helped."))
    assert [text for text, _, _ in calls(conversation)] == ["child's"]
    assert (conversation.parent_id, conversation.copied_from) == (parent.id, None)
    assert texts(conversation, Kind.INTERRUPTION) == []


def test_a_forked_subagent_with_no_copy_keeps_a_turn_whose_id_has_no_time(home):
    parent = new_id()
    origin = {"forked_from_id": parent, "source": {"subagent": {"thread_spawn": {"parent_thread_id": parent}}}}
    child = CodexChat(home, legacy=True, **origin).begin("1").user("Help.").shell("child's").reply("Helped.")
    assert [text for text, _, _ in calls(load(child))] == ["child's"]


def test_an_undo_of_every_turn_starts_a_rollout_with_no_base(home):
    first = turns(CodexChat(home), "a")
    chat = turns(CodexChat(home, id_=first.id, rollout_id=new_id()), "b")
    assert (prompts(chat), undone(chat)) == (["b"], ["a.py"])
