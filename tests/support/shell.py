"""One shell call, as the card would ask about it."""

from hist_bridge.model import Call, Outcome, Ran, Shell
from hist_bridge.shell.files import Touch, touches_of
from hist_bridge.shell.git import commit_of
from hist_bridge.shell.steps import steps_of
from hist_bridge.text import Text

PROJECT = "/srv/app"


def run(line, output="", code=0, *, outcome=None, shell=Shell.POSIX, folder=PROJECT):
    ran = Ran(Text(line), shell=shell)
    outcome = outcome or (Outcome.FAILED if code else Outcome.OK)
    return list(steps_of(Call("shell", (ran,), outcome, code, None if output is None else Text(output)), folder))


def states(*arguments, **options):
    return {step.text: step.verdict.status for step in run(*arguments, **options)}


def commits(*arguments, **options):
    return list(filter(None, map(commit_of, run(*arguments, **options))))


def touches(*arguments, **options):
    """Such as `written a.py`, `may have deleted b.py` or `unnamed`."""
    found = []
    for path, touch, _, certain, _ in (each for step in run(*arguments, **options) for each in touches_of(step)):
        if path:
            found.append(f"{'' if certain else 'may have '}{touch.name.lower()} {path.removeprefix(f'{PROJECT}/')}")
        elif touch is not Touch.READ:
            found.append("unnamed")
    return found
