"""Hand a task over from one coding agent to another."""

__version__ = "0.1.0"
