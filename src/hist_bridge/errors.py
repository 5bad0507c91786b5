"""Failures that the caller can act on."""


class BridgeError(Exception):
    """Its message is shown as it is, so it names the cause and what to do next."""


class NotFoundError(BridgeError):
    """Nothing has that id."""


class UnreadableError(BridgeError):
    """A conversation's file is gone, unreadable or in a format that we do not understand."""


class BadPageError(BridgeError):
    def __init__(self) -> None:
        super().__init__("page is not a nextPage of this tool. Pass it exactly as given, or leave it out.")
