"""Why a card says what it says: each fact, how certain it is, and the rule that gave it."""

from __future__ import annotations

from collections.abc import Iterator

from hist_bridge.card.events import Place
from hist_bridge.card.facts import Facts
from hist_bridge.render.quoting import span
from hist_bridge.shell import Result
from hist_bridge.text import brief


def explanation(facts: Facts) -> str:
    lines = [
        f"- t{place.turn} {kind} {span(brief(subject, 120))}: {'proved' if certain else 'not proved'} ({rule})"
        for place, kind, subject, certain, rule in sorted(_findings(facts), key=lambda finding: finding[0].order)
    ]
    return "\n".join(["## Why the card says so", *(lines or ["It asserts nothing: all of it is quoted."])])


def _findings(facts: Facts) -> Iterator[tuple[Place, str, str, bool, str]]:
    ledger = facts.ledger
    for file in facts.files:
        yield file.place, f"file {file.state}", file.path, file.certain, file.rule
    for commit in ledger.commits:
        yield commit.place, "commit", commit.made.subject, commit.made.certain, commit.made.rule
    for request in ledger.pull_requests:
        opened = request.opened
        yield request.place, "pull request", opened.url or opened.title, opened.certain, opened.rule
    for command in facts.commands:
        yield command.place, "command ran", command.step.text, command.certain, command.step.verdict.rule
    for run in facts.checks:
        _, result, rule = run.step.verdict
        yield run.place, f"check {result}", run.step.text, result is not Result.UNKNOWN, rule
    for failure in facts.failures:
        subject = failure.event.step.text if failure.event.step else ", ".join(failure.paths)
        yield failure.place, "failure overtaken" if failure.overtaken_by else "blocker", subject, True, failure.rule
