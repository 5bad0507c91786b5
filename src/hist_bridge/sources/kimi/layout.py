"""Where a transcript lies, and what the files around it say.

Kimi Code: `sessions/<project>/<session>/agents/<main or a subagent>/wire.jsonl`
Kimi CLI:  `sessions/<hash of project>/<session>/wire.jsonl`, and below it `subagents/<id>/wire.jsonl`
"""

from __future__ import annotations

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from hist_bridge.errors import UnreadableError
from hist_bridge.sources.base import Ref
from hist_bridge.sources.streaming import first_records
from hist_bridge.storage.fields import Record, embedded, integer, mapping, mappings, moment, string
from hist_bridge.storage.files import side_file

SESSIONS = "sessions"
WIRE = "wire.jsonl"
STATE = "state.json"
CODE_AGENTS = "agents"
CLI_AGENTS = "subagents"
CLI_PROJECTS = "kimi.json"
MAIN = "main"

# Other records are written when a session is merely opened or forked.
_CODE_ACTIVITY = frozenset({"turn.prompt", "context.append_loop_event", "turn.step.retrying", "turn.ended"})
_PROJECT_IN_PROMPT = r"The current working directory is `([^`\n]+)`"


class TranscriptLocation(NamedTuple):
    root: str
    folder: Path  # The session's.
    agent: str
    is_cli: bool

    @classmethod
    def of(cls, ref: Ref) -> TranscriptLocation:
        _, project, session, *below = Path(ref.path).relative_to(ref.root).parts[:-1]
        agent = below[1] if below else MAIN
        return cls(ref.root, Path(ref.root, SESSIONS, project, session), agent, CODE_AGENTS not in below[:1])

    @property
    def parent_id(self) -> str | None:
        return None if self.agent == MAIN else self.folder.name

    def state(self) -> Record:
        return embedded(side_file(self.folder / STATE, self.root))

    def project(self, state: Record) -> str:
        if not self.is_cli:
            return string(state.get("cwd")) or string(state.get("workDir"))
        return cli_projects(self.root).get(self.folder.parent.name) or self._project_in_prompt()

    def _project_in_prompt(self) -> str:
        """Clients that run side by side overwrite each other's list of projects, and exclusion needs the folder."""
        with suppress(UnreadableError):
            first = next(first_records(str(self.folder / "context.jsonl"), 1), {})
            if first.get("role") == "_system_prompt":
                return found[1] if (found := re.search(_PROJECT_IN_PROMPT, string(first.get("content")))) else ""
        return ""


def transcript_id(session: str, agent: str) -> str:
    """A subagent's name is unique only in its session. It comes first, so that a session's prefix matches no other."""
    return session if agent == MAIN else f"{agent}.{session}"


def cli_projects(root: str) -> dict[str, str]:
    """Each project's folder, by the name of the folder that holds its sessions."""
    from hashlib import md5

    projects = {}
    for each in mappings(embedded(side_file(os.path.join(root, CLI_PROJECTS), root)).get("work_dirs")):
        path, machine = string(each.get("path")), string(each.get("kaos"))
        digest = md5(path.encode(), usedforsecurity=False).hexdigest()
        projects[digest if machine in ("", "local") else f"{machine}_{digest}"] = path
    return projects


def migrated_from(state: Record) -> str:
    """The id of the Kimi CLI session of which this is Kimi Code's copy."""
    return string(mapping(state.get("custom")).get("kimi_cli_session_id"))


def activity_time(record: Record) -> float | None:
    """When a record of either client was written, if it shows work in a turn."""
    if isinstance(seconds := record.get("timestamp"), float | int):
        return None if mapping(record.get("message")).get("type") == "Notification" else moment(seconds * 1000)
    return moment(integer(record.get("time"))) if string(record.get("type")) in _CODE_ACTIVITY else None
