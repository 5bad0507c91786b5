"""What each part of a card is worth. The most valuable forms that fit are shown."""

from typing import NamedTuple

CARD_BYTES, USUAL_BYTES = 16_000, 8_000
EXTRA = True  # It may take the card past its usual size: only for the request, the plan and the unfinished turn.


class Form(NamedTuple):
    value: float
    size: int = 0  # To how many bytes its quotation is shortened.
    is_extra: bool = False


class Weight(NamedTuple):
    forms: tuple[Form, ...]  # From the briefest.
    fade: float = 0  # What each newer item of the kind takes off the value,
    most_fade: float = 100  # up to this much.
    per_doubling: float = 0  # What each doubling of the length takes off, so that short items are the last to go.
    most: int = 400  # Older items than these are only counted.


def _whole(value: float) -> tuple[Form, ...]:
    """Up to all that a card can hold. The last thousands yield to the rest of the card."""
    return tuple(Form(value - max(size - 10_000, 0) / 200, size, EXTRA) for size in range(4000, 15_000, 500))


NOTICE = Weight((Form(100, 300),), fade=1, most=6)
HOP = Weight((Form(90),), fade=7, most=8)

REQUEST = Weight((Form(99, 600), Form(98, 2000, EXTRA), *_whole(88)), fade=4)
OPENING = Weight((Form(96, 600), Form(70, 2000, EXTRA), *_whole(58)))
MESSAGE = Weight((Form(94, 400), Form(86, 900), Form(76, 4000)), fade=0.3, most_fade=12, per_doubling=4, most=5000)
MESSAGE_WITH_QUESTION = Weight((Form(80, 160), Form(42, 500)), fade=2, most_fade=30, most=60)
ORIGIN = Weight((Form(97),), fade=3)
ORIGIN_AGE = 20  # Each step back ranks its other messages as this many newer ones would.
ORIGIN_REQUEST = Weight((Form(95, 500), Form(68, 1500), Form(45, 4000)), fade=1)

FILE = Weight((Form(91),), fade=0.3, most_fade=40, most=200)
INCIDENTAL_FILE = Weight((Form(90),), fade=3, most=10)
COMMIT = Weight((Form(90, 160),), fade=2.5, most_fade=45, most=30)
PULL = Weight((Form(90, 160),), fade=8, most=8)
CHECK = Weight((Form(90, 200),), fade=3, most=7)
CHANGE = Weight((Form(84, 160),), fade=3, most=6)
OTHER_COMMAND = Weight((Form(52, 160),), fade=5, most=4)
BLOCKER = Weight((Form(97, 0), Form(94, 3), Form(75, 8)), fade=6, most_fade=40, most=20)  # Sizes are in lines.

TODO = Weight((Form(92, 160, EXTRA), Form(70, 600, EXTRA)), fade=0.7, most=60)
OLD_TODO = Weight((Form(82, 160), Form(40, 600)), fade=2, most_fade=25, most=40)
PLAN = Weight((Form(98, 2000, EXTRA), *_whole(88)))
EARLIER_PLAN = Weight((Form(75, 800, EXTRA), *_whole(57)))
OLD_PLAN = Weight((Form(60, 500), Form(40, 1300)))

SAID = Weight((Form(95, 400, EXTRA), Form(87, 2500, EXTRA), Form(66, 8000, EXTRA)), fade=0.8, most_fade=24)
STUDIED_FILE = Weight((Form(84, 0, EXTRA),), fade=0.5, most=24)
COMMAND_RUN = Weight((Form(88, 160, EXTRA),), fade=1.5, most=12)
REPORT = Weight((Form(71, 1200, EXTRA),), fade=3)
USED_REPORT = Weight((Form(71, 500, EXTRA),), fade=3, most=2)
# The size of a call's form is that of its output.
FINDING = Weight((Form(70, 700, EXTRA),), fade=3)
LAST_CALL = Weight((Form(93, 0, EXTRA), Form(89, 400, EXTRA), Form(70, 1000, EXTRA), Form(60, 4800)), fade=5)
STOPPED_CALL = Weight((Form(92), Form(88, 400, EXTRA)), fade=8, most=6)
LAST_REPLY = Weight((Form(96, 600), Form(85, 2000), Form(69, 4000), Form(55, 7000)))
# The reply that a request answers is a part of it.
ANSWERED_REPLY = Weight((Form(87, 800, EXTRA), Form(79, 2500, EXTRA), Form(70, 4000, EXTRA), Form(65, 7000, EXTRA)))
REPLY_BEFORE = Weight((Form(83, 800), Form(68, 2000)))
OLDER_REPLY = Weight((Form(69, 600), Form(58, 2000)), fade=4)
MENTION = Weight((Form(80),), fade=2)
SUMMARY_OF_THIS_TURN = Weight((Form(88, 2000, EXTRA), Form(66, 3500, EXTRA)))
SUMMARY = Weight((Form(65, 800), Form(42, 2500)))
RECAP = Weight((Form(67, 600),))
