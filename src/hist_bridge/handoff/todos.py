"""What was left to do, by the agent's own list or the latest plan."""

from __future__ import annotations

import re

from hist_bridge.handoff.facts import Plan, Request, Since, TodoList, Work
from hist_bridge.model import Conversation, Kind, Outcome, Planned, Progress, SetTodos

_STATUS = {Outcome.OK: "approved", Outcome.REFUSED: "not approved", Outcome.RUNNING: "awaiting approval"}
_HEADING = re.compile(r"^#{1,4} ", re.MULTILINE)


def agenda(conversation: Conversation, requests: list[Request], work: Work) -> tuple[TodoList | None, Plan | None]:
    """The plan is left out where a list was written after it, since the list then tracks it."""

    def since(position: int, turn: int) -> Since:
        commits = sum(commit.place.position > position for commit in work.commits)
        files = sum(file.place.position > position and not file.incidental for file in work.files)
        return Since(conversation.turns - turn, commits, files)

    given = next((request for request in reversed(requests) if _is_plan(request.text)), None)
    plan = None
    for position in range(len(conversation.messages) - 1, -1, -1):
        message = conversation.messages[position]
        if given and position == given.position:
            plan = plan or Plan(given.turn, given.text, "given by the user", since(position, given.turn))
        if not message.call:
            continue
        outcome = message.call.outcome
        for action in message.call.actions:
            if type(action) not in (SetTodos, Planned) or message.kind is not Kind.CALL:
                continue
            if type(action) is SetTodos and outcome not in (Outcome.FAILED, Outcome.REFUSED):
                left = [todo for todo in action.todos if todo.progress not in (Progress.DONE, Progress.DROPPED)]
                items = [(todo.text.read(), todo.progress) for todo in left]
                return TodoList(message.turn, items, len(action.todos) - len(left), since(position, message.turn)), plan
            if type(action) is Planned and plan is None and outcome is not Outcome.FAILED:
                status = _STATUS.get(outcome, "approval not recorded")
                plan = Plan(message.turn, action.plan.read(), status, since(position, message.turn))
    return None, plan


def _is_plan(text: str) -> bool:
    is_outlined = "# " in text and len(_HEADING.findall(text[:20_000])) >= 3
    return is_outlined and bool(re.search(r"(?i)\bplan\b|计划|方案", text[:120]))
