"""What was left to do: the latest plan, and the agent's own list."""

from typing import NamedTuple

from hist_bridge.model import Conversation, Edited, Kind, Outcome, Planned, Progress, SetTodos, Todo

_STATUS = {Outcome.OK: "approved", Outcome.REFUSED: "not approved", Outcome.RUNNING: "awaiting approval"}


class TodoList(NamedTuple):
    turn: int
    position: int
    open: list[Todo]
    closed: int
    begun: int  # The turn since which it has had open items.


class Plan(NamedTuple):
    turn: int
    position: int
    text: str
    status: str
    path: str = ""  # If it is the text of a file.


def agenda_of(conversation: Conversation) -> tuple[Plan | None, TodoList | None]:
    """The plan is the newest that the agent put forward or wrote as a file, or that a prompt handed it."""
    plan = todos = None
    for at, message in enumerate(conversation.messages):
        if message.plan and not message.call:
            plan = Plan(message.turn, at, message.plan.read().strip(), "given by the user")
        elif message.kind is Kind.CALL and (call := message.call):
            for action in call.actions:
                if type(action) is Planned:
                    status = _STATUS.get(call.outcome, "approval not recorded")
                    plan = Plan(message.turn, at, action.plan.read().strip(), status)
                elif type(action) is Edited and message.plan and (text := message.plan.read().strip()):
                    # Another plan that is written while an agreed one is carried out is a part of that work.
                    is_agreed = plan and plan.turn == message.turn and plan.status in ("approved", "given by the user")
                    if not (plan and is_agreed) or text.startswith(plan.text.partition("\n")[0]):
                        plan = Plan(message.turn, at, text, "written as a file", action.path)
                elif type(action) is SetTodos and call.outcome not in (Outcome.FAILED, Outcome.REFUSED):
                    left = [todo for todo in action.todos if todo.progress not in (Progress.DONE, Progress.DROPPED)]
                    begun = todos.begun if todos and todos.open else message.turn
                    todos = TodoList(message.turn, at, left, len(action.todos) - len(left), begun)
    return plan, todos
