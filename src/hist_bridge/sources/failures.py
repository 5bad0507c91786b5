"""Whether a failure of the model's API was a usage limit: a quota, a rate, a budget or spent credit."""

from __future__ import annotations

import re

from hist_bridge.model import Kind

_LIMIT_STATUSES = (402, 429)
_STATUS_IN_WORDS = re.compile(r"(?:error|status|code|http)\W{1,4}4(?:02|29)\b|\(4(?:02|29)\)|^4(?:02|29)\b")
_SEPARATORS = re.compile(r"[_.-]|(?<=[a-z])(?=[A-Z])")
_READ_CHARS = 2000

# Codes are matched as words, so "rate limit" is also `rate_limit_error`, `RateLimitExceeded` and `ERROR_RATE_LIMITED`.
_LIMIT_WORDS = (
    # Most vendors.
    "quota", "rate limit", "ratelimit", "usage limit", "too many requests", "payment required", "throttl",
    "insufficient balance", "insufficient credit", "insufficient funds", "out of credits", "credit limit",
    # Anthropic and Claude Code.
    "billing error", "credit balance", "limit reached", "hit your", "session limit", "weekly limit", "monthly limit",
    "extra usage", "out of usage", "usage credits", "usage allocation",
    # OpenAI and Codex.
    "spend limit", "spending limit", "spend cap", "hard limit", "billing not active", "usage not included",
    "credits depleted", "budget exceeded",
    # Google and Cursor.
    "resource exhausted", "resource has been exhausted", "exhausted your", "usage pricing required",
    # Copilot.
    "billing not configured", "premium request",
    # OpenRouter, LiteLLM and Bedrock.
    "more credits", "key limit exceeded", "budget has been exceeded", "exceeded budget", "tokens per day",
    # Zhipu, Alibaba, Volcengine and SiliconFlow, in English.
    "arrearage", "in arrears", "account overdue", "overdue balance", "set limit exceeded", "limit exhausted",
    "balance is insufficient", "package has expired", "daily limit", "cost limit",
    # The same in Chinese, and relays, which report spent credit with any status.
    "额度", "余额", "限额", "配额", "欠费", "使用上限", "用量上限", "费用限制", "速率限制", "请求数限制", "限流",
    "频率过高", "过于频繁", "套餐已到期", "套餐已过期", "积分不足", "額度", "餘額", "配額",
)  # fmt: skip
# These use the same words or the same status, and neither waiting for a reset nor paying is the cure.
_OTHER_WORDS = (
    "not your usage limit", "context limit", "context window", "context length", "disk quota", "no capacity",
    "model capacity exhausted", "负载已饱和",
)  # fmt: skip


def failure_kind(words: str, code: str = "", status: int | None = None) -> Kind:
    """LIMIT or ERROR. `code` is the vendor's name for the failure, and `status` its HTTP status, if recorded."""
    said = _SEPARATORS.sub(" ", f"{words[:_READ_CHARS]}\n{code[:_READ_CHARS]}").lower()
    if any(sign in said for sign in _OTHER_WORDS):
        return Kind.ERROR
    is_limit = status in _LIMIT_STATUSES or any(sign in said for sign in _LIMIT_WORDS) or _STATUS_IN_WORDS.search(said)
    return Kind.LIMIT if is_limit else Kind.ERROR
