import pytest

from hist_bridge.model import Kind
from hist_bridge.sources.failures import failure_kind

LIMIT_CODES = {
    "Anthropic": "rate_limit_error billing_error",
    "OpenAI": "insufficient_quota rate_limit_exceeded billing_hard_limit_reached billing_not_active usage_not_included",
    "Codex": "usage_limit_exceeded session_budget_exceeded api_key_spend_limit_exceeded project_spend_limit_exceeded "
    "organization_spend_limit_exceeded",
    "Google": "RESOURCE_EXHAUSTED QUOTA_EXHAUSTED TerminalQuotaError",
    "Cursor": "ERROR_RESOURCE_EXHAUSTED ERROR_PRO_USER_USAGE_LIMIT ERROR_RATE_LIMITED ERROR_USAGE_PRICING_REQUIRED",
    "Copilot": "quota_exceeded billing_not_configured user_weekly_rate_limited",
    "Alibaba": "Arrearage Throttling.RateQuota AllocationQuota.FreeTierOnly",
    "Volcengine": "AccountOverdueError SetLimitExceeded",
    "Moonshot": "exceeded_current_quota_error",
    "relays": "insufficient_user_quota pre_consume_token_quota_failed",
}
OTHER_CODES = (
    "overloaded_error authentication_error request_too_large context_window_exceeded server_overloaded model_not_found "
    "policy_capacity_unavailable response_stream_disconnected MODEL_CAPACITY_EXHAUSTED max_output_tokens"
)


@pytest.mark.parametrize("vendor", LIMIT_CODES)
def test_a_vendors_codes_for_a_limit_need_no_words(vendor):
    assert [code for code in LIMIT_CODES[vendor].split() if failure_kind("", code) is not Kind.LIMIT] == []


def test_other_codes_are_errors():
    assert [code for code in OTHER_CODES.split() if failure_kind("", code) is not Kind.ERROR] == []


@pytest.mark.parametrize(
    "words",
    [
        "You've hit your monthly spend limit",
        "5-hour limit reached ∙ resets 3am",
        "Credit balance is too low",
        "API Error: 402 Insufficient Balance",
        "exceeded retry limit, last status: 429",
        "This request requires more credits, or fewer max_tokens.",
        "API Error: 403 预扣费额度失败",
        "API Error: 401 该令牌额度已用尽",
        "您的账户已欠费，请充值后重试",
        "您的套餐已到期，暂无法使用",
    ],
)
def test_words_tell_a_limit(words):
    assert failure_kind(words) is Kind.LIMIT


@pytest.mark.parametrize(
    ("words", "status"),
    [
        ("Context limit reached · /compact or /clear to continue", None),
        ("Server is temporarily limiting requests (not your usage limit)", 429),
        ("当前分组上游负载已饱和，请稍后再试", 429),
        ("API Error: 500 request req_429 failed after 402 ms", 500),
        ("write failed: disk quota exceeded", None),
    ],
)
def test_the_same_words_or_status_may_mean_something_else(words, status):
    assert failure_kind(words, status=status) is Kind.ERROR


def test_a_status_is_enough():
    assert failure_kind("Try later.", status=429) is Kind.LIMIT
