"""What `doctor`, and no tool, says of what is hidden."""

from __future__ import annotations

from hist_bridge.errors import BridgeError
from hist_bridge.service.bridge import Bridge
from hist_bridge.service.forgetting import hidden_among, saved_copies
from hist_bridge.service.request import Request

_NAMED_COPIES = 3


def findings(bridge: Bridge) -> list[str]:
    """Warnings, each with its remedy."""
    try:
        request = Request(bridge)
        return _of_entries(request) + _of_copies(request)
    except BridgeError as error:
        return [str(error)]


def _of_entries(request: Request) -> list[str]:
    history = request.history
    if not history.exclusion.active:
        return []
    history.survey()
    warnings = [
        f"exclude: {entry} matches no conversation. Check its spelling in {history.settings.config_file}."
        for entry in history.exclusion.unmatched()
    ]
    if unplaced := history.exclusion.unplaced():
        warnings.append(
            f"Folders that an agent recorded only as a hash: {unplaced}. Their conversations are"
            " hidden while anything is excluded."
        )
    return warnings


def _of_copies(request: Request) -> list[str]:
    if not (hidden := hidden_among(request, saved_copies(request))):
        return []
    first = " ".join(str(copy.address) for copy in hidden[:_NAMED_COPIES])
    return [
        f"Copies of hidden conversations are still on disk: {len(hidden)}, such as {first}."
        " To delete them, run: hist-bridge forget --hidden"
    ]
