"""Keeping the index in step with the history."""
