"""The kinds of record that Codex writes and that add nothing to the conversation. Any other not handled is drift."""

# By a line's own type, whatever its payload's.
IGNORED_RECORDS = frozenset({
    "dynamic_tools_updated", "id_allocation", "inter_agent_communication_metadata", "retained_context",
    "security_risk_score", "token_usage_record", "world_state",
})  # fmt: skip

IGNORED_PAYLOADS = frozenset({
    # Events and items that repeat a response item.
    "agent_reasoning", "agent_reasoning_raw_content", "agent_reasoning_section_break", "Reasoning", "Plan",
    "plan_update", "context_compacted", "ContextCompaction", "FunctionCallOutput", "item_started", "turn_diff",
    "raw_response_item", "exec_command_begin", "patch_apply_begin", "mcp_tool_call_begin", "terminal_interaction",
    "web_search_begin", "web_search_end", "WebSearch", "image_generation_begin", "image_generation_end",
    "ImageGeneration", "view_image_tool_call", "ImageView", "Sleep", "Extension", "request_user_input",
    "dynamic_tool_call_request", "dynamic_tool_call_response", "CollabAgentToolCall", "sub_agent_activity",
    "collab_agent_spawn_end", "collab_agent_interaction_end", "collab_waiting_end", "collab_close_end",
    "collab_resume_end",
    # Context for the model, some of it encrypted.
    "additional_tools", "configuration_update", "compaction", "compaction_summary", "compaction_trigger",
    "context_compaction", "HookPrompt",
    # The client's own state.
    "ghost_snapshot", "undo_completed", "thread_settings_applied", "thread_queue_changed", "guardian_assessment",
    "guardian_warning", "hook_started", "hook_completed", "warning", "deprecation_notice", "stream_error",
    "model_reroute", "session_configured", "background_event",
})  # fmt: skip
