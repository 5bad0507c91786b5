"""What each part of a card is worth. `weights.FILE` is the row of that name in `weights.toml`, which has the legend."""

import tomllib
from pathlib import Path
from typing import NamedTuple

CARD_BYTES, USUAL_BYTES = 16_000, 8_000
ORIGIN_AGE = 20  # Each step back to an origin ranks its messages as this many newer ones would.
_ROWS = tomllib.loads(Path(__file__).with_name("weights.toml").read_text(encoding="utf-8"))


class Form(NamedTuple):
    value: float
    size: int
    is_extra: bool = False


class Weight(NamedTuple):
    forms: list[Form]  # From the briefest.
    fade: float = 0
    most_fade: float = 100
    per_doubling: float = 0
    most: int = 400


def __getattr__(name: str) -> Weight:
    if name not in _ROWS:
        raise AttributeError(name)
    row = dict(_ROWS[name])
    whole, forms = row.pop("whole", 0), [Form(*each) for each in row.pop("forms", [])]
    forms += [Form(value, size, True) for value, size in row.pop("extra", [])]
    forms += [Form(whole - max(size - 10_000, 0) / 200, size, True) for size in range(4000, 15_000, 500) if whole]
    globals()[name] = weight = Weight(sorted(forms, key=lambda form: form.size), **row)  # So it is built once.
    return weight
