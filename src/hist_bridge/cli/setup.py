"""`install`, `uninstall`, `doctor` and `continue`."""

from __future__ import annotations

import json
import sys
from contextlib import closing
from itertools import groupby
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, Typer

from hist_bridge.cli import options, output
from hist_bridge.config import APP, default_settings
from hist_bridge.errors import BridgeError
from hist_bridge.service.bridge import Bridge

if TYPE_CHECKING:
    from hist_bridge.service.doctor.report import Check
    from hist_bridge.service.setup import HostReport

_STYLES = {"ok": "green", "absent": "dim", "warning": "yellow", "error": "bold red"}
_MARGIN = " " * 9


def _complete_host(incomplete: str) -> list[str]:
    from hist_bridge.hosts.registry import NAMES

    return [name for name in NAMES if name.startswith(incomplete)]


Hosts = Annotated[
    list[str] | None,
    Argument(metavar="HOST...", help="By default, every agent on this machine.", autocompletion=_complete_host),
]
DryRun = Annotated[bool, Option("--dry-run", help="Say what would be done, and do nothing.")]


def register(app: Typer) -> None:
    for command in (install, uninstall, doctor, continue_):
        app.command(command.__name__.rstrip("_"))(command)


def install(
    hosts: Hosts = None,
    hook: Annotated[bool, Option("--hook/--no-hook", help="Tell a new session of work that stopped there.")] = True,
    dry_run: DryRun = False,
) -> None:
    """Give your agents the server, the session-start hook and the skill."""
    from hist_bridge.service import keeping, setup

    with closing(Bridge(default_settings())) as bridge:
        done = setup.install(bridge, hosts or (), dry_run, hook)
        print(f"Server: {done.server}")
        _print_reports(done.reports, dry_run, "already installed")
        if notice := keeping.expiry_notice(bridge):
            print(notice)


def uninstall(hosts: Hosts = None, dry_run: DryRun = False) -> None:
    """Take out of your agents all that `install` gave them. Threads and the index stay."""
    from hist_bridge.service import setup

    with closing(Bridge(default_settings())) as bridge:
        reports = setup.uninstall(bridge, hosts or (), dry_run)
    _print_reports(reports, dry_run, "nothing to remove")


def _print_reports(reports: list[HostReport], dry_run: bool, unchanged: str) -> None:
    for report in reports:
        for step in report.steps:
            print(f"{report.host}: {'would ' * dry_run}{step.purpose} ({step.path}){'' if dry_run else ': done'}")
            if step.backup:
                print(f"  backup: {step.backup}")
        if report.problem:
            sys.stdout.flush()
            output.warn(
                f"{APP}: {report.host} was {'not finished' if report.steps else 'left alone'}: {report.problem}"
            )
        elif not report.steps:
            print(f"{report.host}: {unchanged}")
        for note in report.notes:
            print(f"  note: {note}")
    if not reports:
        print("No agent was found.")
    elif any(report.steps for report in reports):
        print("Nothing was changed." if dry_run else "Restart the agents that are running.")
    for report in reports:
        for advice in report.to_do:
            print(f"Still to do for {report.host}: {advice.problem} {advice.fix}")
    if any(report.problem for report in reports):
        raise Exit(1)


def doctor(
    as_json: Annotated[bool, Option("--json", help="Print the checks as JSON.")] = False,
    sample: Annotated[
        bool, Option("--sample", help="For a bug report: only the shapes of records not understood, with no text.")
    ] = False,
) -> None:
    """Check the sources, the agents, the index and the threads, and say how to fix what is wrong."""
    from hist_bridge.service import drift
    from hist_bridge.service.doctor import examine
    from hist_bridge.service.doctor.report import Status

    if sample:
        with options.requesting() as request:
            output.print_json_text([json.dumps(drift.sample(request.history), indent=2)])
        return
    checks: list[Check] = []
    with closing(Bridge(default_settings())) as bridge:
        for check in examine(bridge):
            checks.append(check)
            if not as_json:
                _print_check(check)
    healthy = all(check.status is not Status.ERROR for check in checks)
    if as_json:
        output.print_json({"ok": healthy, "checks": [_check_data(check) for check in checks]})
    if not healthy:
        raise Exit(1)


def _check_data(check: Check) -> dict[str, object]:
    problems = [{"status": each.status, "problem": each.what, "fix": each.fix} for each in check.problems]
    head = {"area": check.area, "name": check.name, "status": check.status, "summary": check.summary}
    return head | check.facts | {"problems": problems}


def _print_check(check: Check) -> None:
    from rich.text import Text

    name = check.name if check.name == check.area else f"{check.area} {check.name}"
    status = (check.status.ljust(len(_MARGIN)), _STYLES[check.status])
    lines = [Text.assemble(status, (name.ljust(16), "bold"), " ", output.one_line(check.summary))]
    for fix, problems in groupby(check.problems, lambda problem: problem.fix):
        lines += (Text.assemble(_MARGIN, (output.one_line(each.what), _STYLES[each.status])) for each in problems)
        lines.append(Text.assemble(_MARGIN, ("fix: ", "bold"), output.one_line(fix)))
    output.console().print(*lines, sep="\n", soft_wrap=True)


def continue_(
    host: Annotated[
        str | None,
        Argument(metavar="HOST", help="The agent to start; else the picker opens.", autocompletion=_complete_host),
    ] = None,
    words: options.AnyAddressWords = None,
    say: Annotated[str | None, Option(metavar="TEXT", help="What it should do, in place of going on.")] = None,
    dry_run: DryRun = False,
) -> None:
    """Start an agent to continue a conversation: by default the newest one here from another agent."""
    from hist_bridge.hosts.command import shown
    from hist_bridge.hosts.registry import NAMES
    from hist_bridge.service import launch

    if host is None:
        if dry_run or not output.is_interactive():
            raise BridgeError(f"Name the agent to start: {', '.join(NAMES)}.")
        from hist_bridge.cli.picker import pick

        raise Exit(pick(say))
    remaining = iter(words or [])
    source, id_ = next(remaining, None), next(remaining, None)
    if any(remaining):
        raise BridgeError('Name one conversation. An instruction goes in --say "…".')
    with closing(Bridge(default_settings())) as bridge:
        plan = launch.prepare(bridge, host, source, id_, say)
    for warning in plan.warnings:
        output.warn(f"{APP}: {warning}")
    verb = "would continue" if dry_run else "continues"
    print(output.one_line(f"{plan.host} {verb} {plan.entry.address} in {plan.folder}: {plan.entry.title}"), flush=True)
    if dry_run:
        print(shown(plan.command, sys.platform))
    else:
        raise Exit(launch.start(plan))
