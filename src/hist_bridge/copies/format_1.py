"""The lines of a copy that 0.1.0 wrote, as those of the present format."""

from __future__ import annotations

from typing import Any

from hist_bridge.storage.fields import Record

_TRACKS = {"subagent": "subagent_work", "undone": "undone_work"}
_ANSWERED = " → "


def header(old: Record) -> Record:
    about = old | {"copied_from": _address(old.get("copied_from"))}
    return {"version": 1, "stamp": old.get("stamp"), "messages": old.get("messages"), "conversation": about}


def line(old: Record) -> Record:
    message: Record = old | {"loaded": _address(old.get("loaded"))}
    if "call" in old:
        message["call"] = {"number": old["call"]}
    if "tool" in old:
        message["call"] |= {name: old.get(name) for name in ("outcome", "exit_code", "output")}
        message["call"] |= {"name": old["tool"], "actions": list(map(_action, old["actions"]))}
    if old["kind"] == "answer":
        message["answers"] = _answers(old["text"])
    if "track" in old:
        return {"track": _TRACKS[old["track"]], "position": old["position"], "message": message}
    return message


def _address(pair: Any) -> Record | None:
    return {"source": pair[0], "id": pair[1]} if pair else None


def _action(old: Record) -> Record:
    if old["type"] == "todos":
        return {"type": "set_todos", "todos": [{"text": text, "progress": progress} for text, progress in old["todos"]]}
    return old | {"asked": _address(old.get("asked"))}


def _answers(text: str) -> list[Record]:
    """Each was `question → answer`, on lines of its own. A note on a rejected call has no arrow in its first line."""
    answers: list[Record] = []
    for each in text.split("\n"):
        question, arrow, answer = each.partition(_ANSWERED)
        if arrow:
            answers.append({"question": question, "answer": answer})
        elif answers:
            answers[-1]["answer"] += f"\n{each}"
        else:
            return []
    return answers
