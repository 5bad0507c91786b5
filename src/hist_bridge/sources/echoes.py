"""The former name of `own_replies`."""

from hist_bridge.sources.own_replies import bridged, shrink_pasted, shrink_result

__all__ = ["bridged", "shrink_pasted", "shrink_result"]
