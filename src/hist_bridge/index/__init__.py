"""The catalogue and full-text search: a disposable cache that every process shares."""
