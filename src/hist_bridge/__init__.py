"""Hand a task over from one coding agent to another."""

__version__ = "0.2.0"
