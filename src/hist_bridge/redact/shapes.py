"""Keys that are known by their shape alone."""

from __future__ import annotations

from hist_bridge.redact.patterns import ESCAPE_TAIL, Lazy, Secret
from hist_bridge.redact.values import JUDGED_CHARS, is_blanked, is_random

# Every shape begins with a word (letters, digits, `_`, `-`) this long, so only such words are looked at.
_LONG_WORD = b"w" * 20
_A = "[A-Za-z0-9]"
_SHAPES = (
    # Anthropic, OpenAI, DeepSeek, Moonshot, OpenRouter, DashScope, SiliconFlow, MiniMax and most relays
    ("api-key", r"sk-[\w-]{17,}"),
    ("api-key", rf"[0-9a-f]{{32}}\.{_A}{{16}}(?!\w)"),  # z.ai, Zhipu
    ("api-key", r"AIza[\w-]{30,}"),  # Google
    ("secret", r"GOCSPX-[\w-]{20,}"),
    ("token", r"(?:(?<=ya29\.)|(?<=\b1//)(?=0))[\w-]{20,}(?:\.[\w-]{20,})*"),
    ("api-key", r"(?<=\bAQ\.)Ab[\w-]{30,}"),
    ("api-key", rf"xai-{_A}{{40,}}"),
    ("api-key", rf"gsk_{_A}{{40,}}"),  # Groq
    ("api-key", rf"(?:pplx-|csk-|r8_|fw_|tvly-(?:dev-|prod-)?|jina_|pcsk_|lsv2_(?:pt|sk)_){_A}\w{{21,}}"),
    ("api-key", r"(?:nvapi|tgp_v1)[_-][\w-]{40,}"),  # NVIDIA, Together
    ("api-key", r"ms-[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"),  # ModelScope
    ("api-key", rf"(?<=bce-v3/)ALTAK-{_A}+/{_A}{{20,}}"),  # Baidu
    ("api-key", r"(?:key|cr)_[0-9a-f]{64}"),
    ("token", rf"(?:hf|api_org)_{_A}{{30,}}"),  # Hugging Face
    # AWS: the id, and the secret where it follows as in the file that the console saves
    ("access-key", r"A[KS]IA[A-Z0-9]{16}(?![A-Za-z0-9])(?:[,:\s]{1,3}[A-Za-z0-9/+]{40}(?![\w/+=]))?"),
    ("api-key", r"ABSK[A-Za-z0-9+/]{100,}=*"),
    ("api-key", rf"{_A}{{52}}JQQJ9{_A}{{19,}}"),  # Azure
    ("access-key", rf"LTAI{_A}{{16,}}(?:[,:\s]{{1,3}}{_A}{{30}}(?!\w))?"),  # Aliyun
    ("access-key", rf"AKID{_A}{{28,}}(?:[,:\s]{{1,3}}{_A}{{32}}(?!\w))?"),  # Tencent
    ("access-key", r"AK(?:LT|TP)[\w-]{30,}"),  # Volcengine
    ("token", r"do[opr]_v1_[0-9a-f]{64}"),  # DigitalOcean
    ("token", r"fo1_[\w-]{40,}"),  # Fly.io
    ("token", r"fm[12][ar]?_[A-Za-z0-9+/]{80,}=*"),
    ("token", r"ops_eyJ[\w+/-]{100,}=*"),  # 1Password
    ("secret", r"A3-[A-Z0-9]{6}-[A-Z0-9-]{24,}"),
    ("token", rf"EAA[A-Z]{_A}{{90,}}"),  # Meta
    ("token", r"sq0(?:atp|csp)-[\w-]{22,}"),  # Square
    ("token", r"s(?:gp_(?:\w{5,16}_)?|q[apu]_)[0-9a-fA-F]{40}"),  # Sourcegraph, SonarQube
    ("token", r"dapi[0-9a-f]{32}"),  # Databricks
    ("token", r"(?:(?<=\bhv[sb]\.)|(?<=\.atlasv1\.))[\w-]{24,}"),  # Vault, Terraform
    ("token", rf"gh[pousr]_{_A}{{20,}}"),  # GitHub
    ("token", r"github_pat_\w{22,}"),
    ("token", r"gl(?:pat|dt|rt|ptt|cbt|oas|soat|agent)-[\w-]{20,}(?:\.\w{2}\.\w{9})?"),  # GitLab
    ("token", r"AT[AC]TT3[\w=-]{40,}"),  # Atlassian
    ("token", r"x(?:ox[abeoprs]|app)-\d[\w-]{16,}"),  # Slack
    ("token", rf"[MNO]{_A}{{23,27}}\.[\w-]{{6}}\.[\w-]{{27,}}"),  # Discord
    ("token", r"(?<=\d{6}:)AA[\w-]{32,}"),  # Telegram
    ("secret", r"SEC[0-9a-f]{64}"),  # DingTalk
    ("api-key", r"(?<=\bSG\.)[\w-]{22}\.[\w-]{43}"),  # SendGrid
    ("token", rf"npm_{_A}{{36,}}"),
    ("token", r"pypi-Ag[\w-]{40,}"),
    ("token", r"rubygems_[0-9a-f]{48}"),
    ("token", r"dckr_[po]at_[\w-]{20,}"),  # Docker Hub
    ("api-key", rf"[sr]k_(?:live|test|prod)_{_A}{{16,}}"),  # Stripe
    ("api-key", rf"sk_{_A}{{32,}}"),
    ("secret", r"whsec_[A-Za-z0-9+/]{24,}=*"),
    # Shopify, Supabase, Notion, Linear, Netlify, Grafana, Sentry, Figma, Tailscale
    ("token", rf"(?:shp(?:at|ss|ca|pa)|sbp|ntn|secret|lin_api|nfp|glsa|sntry[su])_{_A}{{32,}}[\w+/=]*"),
    ("token", r"(?:sb_secret_|figd_|tskey-)[\w-]{24,}"),
    ("jwt", r"eyJ[\w-]{17,}+(?:\.{1,2}[\w-]++){1,4}"),
    ("jwt", r"(?<=\.)eyJ[\w-]{17,}+\.[\w-]*+"),
    ("private-key", r"AGE-SECRET-KEY-1[A-Z0-9]{50,}"),
    # A PEM private key in base64 once more, as in a kubeconfig
    ("private-key", r"LS0tLS1CRUdJTiB(?:SU0EgUFJJ|QUklWQVRF|FQyBQUklW|PUEVOU1NI)[A-Za-z0-9+/]+=*"),
)
# Most long words are UUIDs or names made of short words, and are passed over at once.
_ORDINARY = (
    r"[0-9a-f]{8}-[0-9a-f]{4}-|(?:[_-]*+(?:[A-Z]?[a-z]{2,15}+(?![a-z])|[A-Z]{1,15}+_)){1,40}[A-Z\d_]{0,8}+(?![\w-])"
)
# A shape's group is empty and comes last, so that the engine rejects each alternative by its first letter.
_KEY = Lazy(
    rf"(?!{_ORDINARY})(?:|{ESCAPE_TAIL}|[\w-]{{0,32}}?[_-])()"
    rf"(?:{'|'.join(shape + '()' for _, shape in _SHAPES)})[\w-]*"
)
# Its words are too short for the scan above, so a cue finds it.
_AZURE_SECRET = Lazy(r"[\w~.-]{3}\dQ~[\w~.-]{30,}[\w~-]")


def find(text: str, words: bytes) -> list[Secret]:
    """`words` is the text translated by `WORDS`."""
    secrets = []
    end = 0
    while end >= 0 and (start := words.find(_LONG_WORD, end)) >= 0:
        if (found := _KEY.match(text, start)) and found.lastindex:
            start, end = found.start(1), found.end()
            key = text[start : min(end, start + JUDGED_CHARS)]
            if not is_blanked(key) and (not key.startswith("sk-") or _is_more_than_a_name(key)):
                secrets.append(Secret(start, end, _SHAPES[found.lastindex - 2][0]))
        else:
            end = words.find(b" ", start)
    return secrets


def azure_secret_at(text: str, tilde: int) -> Secret | None:
    found = _AZURE_SECRET.match(text, max(tilde - 5, 0))
    return Secret(*found.span(), "secret") if found else None


def _is_more_than_a_name(key: str) -> bool:
    """`sk-` also begins the names of CSS classes, branches and SSH key types."""
    longest = max(map(len, key.split("-")))
    return longest >= 16 or key.startswith(("sk-ant-", "sk-proj-")) or (longest >= 10 and is_random(key))
