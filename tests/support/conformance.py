"""The fixtures in `tests/fixtures/sources`, laid out in a test's home."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from hist_bridge.config import default_settings
from hist_bridge.history import History, configured
from hist_bridge.model import Edited, Kind, Outcome, Ran, Viewed

FIXTURES = Path(__file__).parent.parent / "fixtures" / "sources"


class Fixture(NamedTuple):
    source: str
    quirk: str

    def __str__(self):
        return f"{self.source}/{self.quirk}"

    @property
    def expected(self):
        return json.loads((FIXTURES / self.source / self.quirk / "expected.json").read_text(encoding="utf-8"))

    def install(self, home, replacing=None):
        """Copy it into the home, and make that the source's root."""
        root = shutil.copytree(FIXTURES / self.source / self.quirk / "root", home / "root")
        for old, new in (replacing or {}).items():
            for path in filter(Path.is_file, root.rglob("*")):
                path.write_bytes(path.read_bytes().replace(old.encode(), new.encode()))
        for script in list(root.rglob("*.sql")):
            with closing(sqlite3.connect(script.with_suffix(""))) as database:
                database.executescript(script.read_text(encoding="utf-8"))
            script.unlink()
        config = default_settings().config_file
        config.parent.mkdir(parents=True, exist_ok=True)
        config.write_text(json.dumps({"sources": {self.source: {"root": str(root)}}}), encoding="utf-8")
        return root


def all_fixtures():
    return [Fixture(path.parent.parent.name, path.parent.name) for path in sorted(FIXTURES.glob("*/*/expected.json"))]


def fresh_history():
    return History(configured(default_settings()))


def facts_of(conversation):
    """Everything that an `expected.json` may name."""
    messages = conversation.messages
    calls = [message.call for message in messages if message.kind is Kind.CALL]
    delegated = [aside.message.call for aside in conversation.subagent_work if aside.message.kind is Kind.CALL]
    actions = [action for call in calls for action in call.actions]
    succeeded = [action for call in calls + delegated if call.outcome is Outcome.OK for action in call.actions]
    commands = [action for action in actions if type(action) is Ran]
    return {
        "title": conversation.title,
        "project": conversation.project,
        "began_in": conversation.began_in,
        "folders": list(conversation.folders),
        "base_commit": conversation.base_commit,
        "client_version": conversation.client_version,
        "updated": conversation.updated,
        "ending": conversation.ending,
        "model": conversation.model,
        "turns": conversation.turns,
        "parent": conversation.parent_id,
        "copied_from": conversation.copied_from and str(conversation.copied_from),
        "is_bare_import": conversation.is_bare_import,
        "plan_mode": conversation.plan_mode,
        "unknown_kinds": conversation.unknown_kinds,
        "said": [message.text.read() for message in messages if message.role == "user"],
        "replies": [message.text.read() for message in messages if message.kind is Kind.REPLY],
        "answers": [
            [answer.question.read(), answer.answer.read(), [option.read() for option in answer.options]]
            for message in messages
            for answer in message.answers
        ],
        "handed_plans": [message.plan.read() for message in messages if message.plan],
        "calls": [[call.name, call.outcome] for call in calls],
        "exit_codes": [call.exit_code for call in calls],
        "shells": [ran.shell for ran in commands],
        "escalations": [ran.escalation.read() for ran in commands if ran.escalation],
        "edited": [action.path for action in succeeded if type(action) is Edited],
        "viewed": [action.path for action in actions if type(action) is Viewed],
    }
