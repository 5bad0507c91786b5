"""The kinds of record that Claude Code writes and that hold no conversation. Any other that is not handled is drift."""

IGNORED_RECORDS = frozenset({
    # Copies of what other records say.
    "last-prompt", "call-started", "declined-call", "api-request", "api-request-blob", "api-request-route",
    "api-request-shape", "content-replacement", "pr-link", "tools-used",
    # The client's own state.
    "agent-color", "agent-name", "agent-setting", "artifact-comment-monitor", "atis-latch", "attribution-snapshot",
    "bridge-session", "cost-state", "file-history-delta", "file-history-snapshot", "fork-context-ref", "frame-link",
    "marble-origami-commit", "marble-origami-snapshot", "memory-mode", "mode", "repl-mode", "speculation-accept",
    "tag", "task-summary", "worktree-state",
})  # fmt: skip

IGNORED_SYSTEM_SUBTYPES = frozenset({
    "",  # Early releases' lines about hooks.
    "agents_killed", "api_metrics", "bridge_status", "compact_boundary", "file_snapshot", "informational",
    "memory_saved", "microcompact_boundary", "model_fallback", "model_refusal_fallback", "permission_retry",
    "stop_hook_summary", "turn_duration",
})  # fmt: skip

# An attachment is context for the model, a session-start hook's included, and each release has new kinds of it. So
# one is drift only if it has a field by which the client says that somebody sent it.
SENDER_FIELDS = ("prompt", "origin")
