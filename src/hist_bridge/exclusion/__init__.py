"""Which conversations `exclude` hides. In doubt, it hides."""

from hist_bridge.exclusion.conversations import Exclusion

__all__ = ["Exclusion"]
