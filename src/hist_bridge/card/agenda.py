"""What was left to do: the latest plan, and the agent's own list."""

from __future__ import annotations

from dataclasses import dataclass

from hist_bridge.model import Conversation, Kind, Outcome, Planned, Progress, SetTodos

_STATUS = {Outcome.OK: "approved", Outcome.REFUSED: "not approved", Outcome.RUNNING: "awaiting approval"}


@dataclass(slots=True)
class TodoList:
    turn: int
    position: int
    open: list[tuple[str, Progress]]
    closed: int


@dataclass(slots=True)
class Plan:
    turn: int
    position: int
    text: str
    status: str

    def left_out_of(self, text: str) -> str:
        """A prompt or a reply that holds the plan, without it, since no passage is shown twice."""
        return text.replace(self.text, "[… the plan, under To do]") if self.text else text


def todo_list_of(conversation: Conversation) -> TodoList | None:
    for position in range(len(conversation.messages) - 1, -1, -1):
        message = conversation.messages[position]
        for action in message.call.actions if message.call else ():
            if (
                type(action) is SetTodos
                and message.call
                and message.call.outcome not in (Outcome.FAILED, Outcome.REFUSED)
            ):
                left = [todo for todo in action.todos if todo.progress not in (Progress.DONE, Progress.DROPPED)]
                items = [(todo.text.read(), todo.progress) for todo in left]
                return TodoList(message.turn, position, items, len(action.todos) - len(left))
    return None


def plan_of(conversation: Conversation) -> Plan | None:
    """The newest that the agent put forward, or that a prompt handed it."""
    for position in range(len(conversation.messages) - 1, -1, -1):
        message = conversation.messages[position]
        if message.plan:
            return Plan(message.turn, position, message.plan.read().strip(), "given by the user")
        if message.kind is Kind.CALL and (call := message.call):
            for action in call.actions:
                if type(action) is Planned:
                    status = _STATUS.get(call.outcome, "approval not recorded")
                    return Plan(message.turn, position, action.plan.read().strip(), status)
    return None
