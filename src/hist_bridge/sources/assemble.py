"""The former name of `turns`."""

from hist_bridge.model import ENCRYPTED_REASONING
from hist_bridge.sources.turns import ending, number_turns

__all__ = ["ENCRYPTED_REASONING", "ending", "number_turns"]
