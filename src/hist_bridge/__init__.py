"""Hand a task over from one coding agent to another."""
