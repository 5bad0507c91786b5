"""A secret that has no name beside it, because the reply before it asked for it."""

from __future__ import annotations

from hist_bridge.redact.known import is_distinctive
from hist_bridge.redact.names import DESCRIBING
from hist_bridge.redact.patterns import Lazy
from hist_bridge.redact.values import DIGIT, JUDGED_CHARS, is_complex, is_placeholder, is_random

SHORTEST_ANSWER = 6
LONGEST_ANSWER = 600
_QUESTION_CHARS = 1000  # Of the reply's end.
_SHORTEST_ISSUED = 12
_SURELY_ISSUED = 20
_ONE_WORD = Lazy(
    rf"""\s*+(?:[Ii]t(?:'s| is):? |是[:： ]?)?(```\n|["'`]?)([!-~]{{{SHORTEST_ANSWER},}}?)(?:\1|\n```)[。\s]*+"""
)
_ORDINARY = Lazy(
    r"""(?x)
      [a-z]+:// | /[\w:-]+$ | @?[\w.-]*/[\w./-]*$ | [a-z-]+\d+(?:\.\d+)+$ | [\w./-]+\.[a-z]{1,5}(?::\d+)?$
    | [\w.+-]+@[\w.-]+\.[a-z]{2,}$ | [\d.]+[.,:-][\d.,:-]+$ | \#\d+$ | [A-Z]{2,10}-\d{1,6}$
    | (?:localhost:|HEAD[~^])\d+$ | (?i:option|step|phase|plan|task)[_-]?\d{1,2}$ | (?=\d*[a-f])[0-9a-f]{7,12}$
    """
)
_BASE64 = Lazy(r"(?!/?[a-z]{3,}/)(?=.*[a-z])(?=.*[A-Z])[A-Za-z0-9/]{16,}")  # It may pass for a path.
_FULL_HASH = Lazy(r"[0-9a-f]{40}")
_COMMIT = Lazy(r"(?i)commit|revision|\bsha\b|提交")
_SIGN_IN_A_WORD = Lazy(r"[!@#$%^&*+~]\w")
_ABOUT_IT = "|".join(sorted(DESCRIBING)) + "|reset|field|policy|manager|hashing|budget|usage|refresh"
_NAME = (
    rf"(?:pass(?:word|wd|phrase|code)|token|secret|(?:api|access|licen[cs]e|[a-z]_)[ -]?key|(?<=your[ ])key"
    rf"|credentials?|(?-i:\bPAT))(?![a-z]|[ _-](?:{_ABOUT_IT})\b)"
)
_CHINESE_NAME = (
    r"(?:密[码碼钥鑰]|口令|秘钥|金鑰|令牌|授权码|凭[证据]|token|key)(?![ ]?(?:文件|路径|名称|长度|规则|数量))"
)
_ASKS = Lazy(
    rf"""(?xi)
      (?:\b|(?=n['’]t))(?:what(?:'s|’s|\ is|\ are)|provide|paste|enter|type|share|supply|send|give|tell\ me|me\ know
        |reply\ with|needs?|requires?|(?:you|(?:can|could|may)\ I|n['’]t|not)\ (?:have|know|get)
        |(?:ask|prompt|wait)(?:s|ed|ing)?\ for)
      \ (?:[^\s.?!]\S{{0,40}}(?<![.?!])\ ){{0,6}}? [*`"]{{0,3}}\w{{0,40}}? {_NAME}
    | \b(?:what|which)\ (?:\w{{1,20}}\ )? {_NAME}
    | {_NAME} [*`]{{0,3}} (?:\ (?:for|of)\ [^\n?:]{{1,60}}|,?\ please)? [?:][*`\s]*\Z
    | {_NAME} \ (?:is|was)\ (?:wrong|incorrect|invalid|rejected|required|needed)
    | (?:提供|[输輸]入|告[诉訴]|[发發给給]我|发一下|[贴貼]|需要) [^\n。？]{{0,30}}? {_CHINESE_NAME}
    | {_CHINESE_NAME} [^\n。，]{{0,10}}? (?:是[什啥多]|[发發给給]我|告[诉訴]我|[错錯][误誤]|不[对對]|[？：]\s*\Z)
    """
)
_OTHER_QUESTION = Lazy(r"(?i)[.!?。！？\n][^.?。？\n]{0,200}(?:\bwhich\b|哪)[^.?。？\n]{0,200}[?？]")
_PASSWORD = Lazy(r"(?i)pass(?:w|phrase|code)|密[码碼]|口令")


def possible_answer(prompt: str) -> str | None:
    """Its only word, if that could be a secret. Hardly any prompt has one, so hardly any reply needs a look."""
    if not (found := _ONE_WORD.fullmatch(prompt)):
        return None
    word = found[2].rstrip(".") or found[2]
    is_generated = is_distinctive(word) and is_random(word[:JUDGED_CHARS])
    if is_placeholder(word) or (_ORDINARY.match(word) and not (is_generated and _BASE64.fullmatch(word))):
        return None
    return word if is_generated or DIGIT.search(word) or _SIGN_IN_A_WORD.search(word) else None


def kind_asked_for(reply: str, answer: str) -> str | None:
    """What kind of secret a `possible_answer` is, if the reply asked for one like it."""
    end = reply[-_QUESTION_CHARS:]
    asks = list(_ASKS.compiled.finditer(end))
    is_hash = _FULL_HASH.fullmatch(answer)  # Some services issue keys that look just like a commit.
    if not asks or (is_hash and _COMMIT.search(end)):
        return None
    if any(_PASSWORD.search(ask[0]) for ask in asks):
        return None if is_hash else "password"
    is_issued = len(answer) >= _SHORTEST_ISSUED and is_random(answer[:JUDGED_CHARS])
    is_for_another = _OTHER_QUESTION.search(end, asks[-1].end())  # Such as "Which model?", answered by `Qwen3-32B`.
    is_long = len(answer) >= _SURELY_ISSUED
    return "token" if (is_issued or is_complex(answer)) and (is_long or not is_for_another) else None
