"""One shell call, as the card would ask about it."""

from hist_bridge.model import Call, Outcome, Ran, Shell
from hist_bridge.shell import FileTouched, UnnamedFilesChanged, steps_of
from hist_bridge.text import Text

PROJECT = "/srv/app"


def run(line, output="", code=0, *, outcome=None, shell=Shell.POSIX, folder=PROJECT):
    ran = Ran(Text(line), shell=shell)
    outcome = outcome or (Outcome.FAILED if code else Outcome.OK)
    return steps_of(ran, Call("shell", (ran,), outcome, code, None if output is None else Text(output)), folder)


def states(*arguments, **options):
    """By each step's text: its result if that is known, else whether it ran."""
    verdicts = {step.text: step.verdict for step in run(*arguments, **options)}
    return {text: each.execution if each.result == "unknown" else each.result for text, each in verdicts.items()}


def effects(*arguments, **options):
    return [effect for step in run(*arguments, **options) for effect in step.effects]


def touches(*arguments, **options):
    """Such as `written a.py`, `may have deleted b.py` or `unnamed`."""
    found = []
    for effect in effects(*arguments, **options):
        if isinstance(effect, FileTouched):
            path = effect.path.removeprefix(f"{PROJECT}/")
            found.append(f"{'' if effect.certain else 'may have '}{effect.touch} {path}")
        elif isinstance(effect, UnnamedFilesChanged):
            found.append("unnamed")
    return found
