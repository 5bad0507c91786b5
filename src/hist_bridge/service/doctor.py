"""Check the config, every source and host, the index and the thread store. Each problem comes with its fix."""

from __future__ import annotations

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from enum import StrEnum

from hist_bridge.config import Settings
from hist_bridge.errors import BridgeError, UnreadableError
from hist_bridge.history import Found, History
from hist_bridge.hosts import registry
from hist_bridge.hosts.base import VARIABLES, Host, Registration
from hist_bridge.hosts.probe import probe
from hist_bridge.redact import mask
from hist_bridge.render.quoting import counted
from hist_bridge.service import search, threads
from hist_bridge.service.bridge import Bridge
from hist_bridge.sources.base import Source
from hist_bridge.text import brief

# A new release of an agent shows in its newest conversations, so those are read through.
_READ_CONVERSATIONS = 50
_READ_BYTES = 200 << 20
_SHOWN_PROBLEMS = 5
_PROBLEM_CHARS = 600
_OUR_TOOL = "summarize_conversation"


class Status(StrEnum):
    OK = "ok"
    ABSENT = "absent"
    WARNING = "warning"  # It works, with something missing.
    ERROR = "error"


@dataclass(frozen=True, slots=True)
class Problem:
    status: Status
    what: str
    fix: str


@dataclass(slots=True)
class Check:
    area: str
    name: str
    summary: str = ""
    facts: dict[str, object] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    absent: bool = False

    @property
    def status(self) -> Status:
        found = {problem.status for problem in self.problems} | {Status.ABSENT if self.absent else Status.OK}
        return max(found, key=list(Status).index)

    def warn(self, what: str, fix: str) -> None:
        self.problems.append(Problem(Status.WARNING, brief(mask(what), _PROBLEM_CHARS), fix))

    def fail(self, what: str, fix: str) -> None:
        self.problems.append(Problem(Status.ERROR, brief(mask(what), _PROBLEM_CHARS), fix))


def examine(bridge: Bridge) -> Iterator[Check]:
    """One at a time, since some take seconds. Nothing of a host's or a source's is changed."""
    path = bridge.defaults.config_file
    config = Check("config", "config", f"{path}{'' if os.path.lexists(path) else ' (none, so the defaults hold)'}")
    config.facts["path"] = str(path)
    try:
        history = bridge.history
    except BridgeError as error:
        config.fail(str(error), "Correct or remove the file. Every tool fails until then; the checks below ignore it.")
        history = History(bridge.defaults)
    yield config
    for source in history.sources.values():
        yield _source(history, source)
    # Before any server starts, since a server mends and fills the index.
    stores = [_index(bridge, checked=not config.problems), _thread_store(bridge)]
    with ThreadPoolExecutor(2) as pool:
        yield from pool.map(_host, registry.installations(history.settings))
    yield from stores


def _source(history: History, source: Source) -> Check:
    roots = [str(root) for root in source.roots]
    check = Check("source", source.name, facts={"enabled": source.enabled, "roots": roots})
    setting = f"sources.{source.name}.root in {history.settings.config_file}"
    if not source.enabled:
        check.summary, check.absent = f"off. {source.hint}".strip(), True
        return check
    survey = history.survey(source.name)
    read, skipped = _read_newest(history, survey.conversations, survey.problems)
    unreadable = list(dict.fromkeys(survey.problems))
    check.facts |= {
        "conversations": len(survey.conversations),
        "subagents": len(survey.subagents),
        "read": read,
        "skippedRecords": sum(skipped.values()),
        "unreadable": len(unreadable),
    }
    present = [root for root in roots if os.path.exists(root)]
    if survey.conversations or unreadable or present:
        check.summary = f"{counted(len(survey.conversations), 'conversation')} in {', '.join(present or roots)}"
        check.summary += f"; {counted(len(survey.subagents), 'subagent')}" if survey.subagents else ""
        check.summary += f"; the newest {read} were read through" if read < len(survey.conversations) else ""
    else:
        check.summary, check.absent = f"no history in {', '.join(roots) or 'any folder'}", True
    moved_by = [name for name in source.variables if history.settings.path_in(name) and not present]
    if (source.configured.roots or moved_by) and (missing := [root for root in roots if root not in present]):
        check.warn(
            f"Not there: {', '.join(missing)}", f"If the history is elsewhere, set {' or '.join([*moved_by, setting])}."
        )
    fix = "Check that you can read it. If it is intact, its format is new to this release: update hist-bridge."
    for problem in unreadable[:_SHOWN_PROBLEMS]:
        check.warn(problem, fix)
    if len(unreadable) > _SHOWN_PROBLEMS:
        check.warn(f"{len(unreadable) - _SHOWN_PROBLEMS} more could not be read.", fix)
    if skipped:
        ids = ", ".join(list(skipped)[:_SHOWN_PROBLEMS])
        records = counted(sum(skipped.values()), "damaged record")
        check.warn(
            f"{records} skipped in {counted(len(skipped), 'conversation')}: {ids}",
            "None is needed, since all intact records load. Only a backup can bring the damaged ones back.",
        )
    return check


def _read_newest(history: History, found: list[Found], problems: list[str]) -> tuple[int, dict[str, int]]:
    """How many were read, and how many records were skipped in each that had any."""
    read, budget, skipped = 0, _READ_BYTES, {}
    for ref, _ in found[:_READ_CONVERSATIONS]:
        budget -= ref.size
        if read and budget < 0:
            break
        read += 1
        try:
            if count := history.sources[ref.source].read(ref).conversation.skipped:
                skipped[ref.id] = count
        except UnreadableError as error:
            problems.append(str(error))
    return read, skipped


def _host(host: Host) -> Check:
    check = Check("host", host.source, facts={"present": host.present, "registered": False, "starts": None})
    install = f"hist-bridge install {host.source}"
    if not host.present:
        check.summary, check.absent = f"{host.label} is not on this machine", True
        return check
    try:
        found = host.registration()
    except BridgeError as error:
        check.summary = f"{host.label}: its config cannot be read"
        check.fail(str(error), f"When the file is right, run: {install}")
        return check
    if found is None:
        check.summary = f"{host.label}: not registered"
        check.warn("It does not have the tools.", install)
        return check
    check.summary = f"{host.label}: registered in {found.file}"
    check.facts |= {"registered": True, "config": str(found.file)}
    if not found.enabled:
        check.warn("The server is switched off there.", f"Switch it on in {found.file}.")
    _start(check, found, host.settings, install)
    _compare_variables(check, found, host, install)
    for what, fix in found.advice:
        check.warn(what, fix)
    return check


def _start(check: Check, found: Registration, settings: Settings, install: str) -> None:
    check.facts["starts"] = False
    try:
        started = probe(found, settings.cwd)
    except BridgeError as error:
        check.fail(f"The server does not start: {error}", found.repair or install)
        return
    if _OUR_TOOL not in started.tools:
        check.fail("The command there starts another server.", found.repair or install)
        return
    check.facts |= {"starts": True, "tools": len(started.tools), "seconds": round(started.seconds, 1)}
    check.summary += f"; starts in {started.seconds:.1f} s with {len(started.tools)} tools"
    # A start from a cold disk takes much longer than this one did.
    if found.patience is not None and found.patience < 3 * started.seconds:
        check.warn(
            f"It waits only {found.patience:g} s for the server, so a first request may lack the tools.", install
        )


def _compare_variables(check: Check, found: Registration, host: Host, install: str) -> None:
    ours, theirs = host.env, found.env
    if dropped := [name for name in VARIABLES if ours.get(name) and name not in theirs]:
        check.fail(f"It does not pass on {', '.join(dropped)}, so it sees other sources or threads.", install)
    if fixed := [name for name in VARIABLES if name in theirs and theirs[name] != ours.get(name, "")]:
        check.warn(
            f"Its entry gives {', '.join(fixed)} a value of its own, so it may see other sources or threads.",
            f"Take the value out of {found.file}, and set it in config.json or your shell, where every host finds it.",
        )


def _index(bridge: Bridge, checked: bool) -> Check:
    check = Check("index", "index")
    if not checked:
        check.summary, check.absent = "not checked while the config is wrong", True
        return check
    rebuild = "When that is mended: hist-bridge index --rebuild"
    try:
        health = search.index_health(bridge)
    except BridgeError as error:
        check.summary = str(bridge.defaults.cache_folder)
        check.fail(str(error), rebuild)
        return check
    check.facts = {"path": str(health.path), "bytes": health.size, "indexed": health.indexed, "pending": health.pending}
    check.summary = f"{health.path}: {health.indexed} indexed, {health.pending} to go, {health.size / 1e6:.1f} MB"
    if health.problem:
        check.fail(health.problem, rebuild)
    return check


def _thread_store(bridge: Bridge) -> Check:
    health = threads.store_health(bridge)
    check = Check("threads", "threads", f"{health.path}: {counted(health.threads, 'thread')}")
    check.facts = {"path": str(health.path), "threads": health.threads}
    if health.problem:
        check.summary = str(health.path)
        check.fail(
            health.problem, "Mend or restore the file, or move it away to start afresh. It is never overwritten."
        )
    return check
