"""What a person's words do, and which of them are their own. English and Chinese."""

from __future__ import annotations

import re

from hist_bridge.handoff.facts import Intent
from hist_bridge.model import is_greeting
from hist_bridge.text import brief

_HEAD_CHARS, _TAIL_CHARS = 16_000, 4_000
_SHORT_CHARS = 120
_DOCUMENT_CHARS = 1500
_WORD = re.compile(r"[一-鿿]|[^\W一-鿿]+(?:['’]\w+)?")
_MARKER = re.compile(r"^\[pasted .*|\[(?:hist-bridge: |[Ii]mage)[^\n\]]{0,200}\]", re.MULTILINE)

_YES = (
    r"y|yes|yeah|yep|yup|ok|okay|oki|doki|okey|k|sure|fine|right|alright|correct|exactly|agreed?|approved?|confirm(?:ed)?"
    r"|lgtm|(?:sounds|looks) (?:good|great|fine)|go ahead|go for it|makes sense|please do"
    r"|好的?|好啊|好吧|行|可以|是的?|对的?|嗯+|没问题|同意|确认|确定|要|需要"
)
_GO_ON = (
    r"until (?:it['’]?s |you['’]?re )?(?:done|finished)|直到完成|go on|go|continue|proceed|carry on|keep going"
    r"|next|resume|start|(?:do|apply|implement|fix|try|make|add|ship|use)"
    r"|继续|接着|开始|执行|动手|下一步|就?[按照]你?(?:说的|的建议|的方案|这个|这样|计划)?|就?这[么样]"
    r"|[做干办改来搞修]|实[现施]"
)
_PADDING = (
    r"it|that|this|them|those|these|so|all|both|of|the|changes?|plan|please|pls|now|then|and|just|let'?s|with|one|step"
    r"|[吧啊呀了的请都就那先]|一下|全部"
)
_CHOICE = r"(?:option|approach|number|方案|选项?|第|用)? ?(?:\d{1,2}|[a-d]|first|second|third|[一二三四五])[个种]?"
_THANKS = (
    r"thanks?(?: you)?|thx|ty|(?:great|good|nice|excellent|amazing)(?: work| job)?|cool|perfect|awesome|bye|well done"
    r"|(?:it |that )?works?(?: now)?|谢谢你?|多谢|辛苦了?|不错|很好|太好了|收到"
)
_CHORES = (
    r"comm?its?|push|(?:open|create|make) (?:a |the )?(?:draft )?(?:pr|pull request)|try ag\w+|retry|again|status|done"
    r"|(?:re)?run (?:the )?tests?|提交|推送|重试|再试(?:一次|试)?|再来一次|跑一?下?测试"
)
_CHORE_PADDING = (
    r"(?:can|could) you|what we have|everything|to|up|your|my|our|remote|a|put|in|meaningful|代码|[并再]|然后|帮我"
)


def _phrases(*lists: str) -> re.Pattern[str]:
    return re.compile(rf"[\W_]*+(?:{'|'.join(lists)})(?:(?<=[一-鿿])|(?![a-z0-9]))[\W_]*+")


_PLEASANTRY = _phrases(_THANKS, "a lot|very much|so much|[了啦啊]")
_ASSENT = _phrases(_YES, _GO_ON, _THANKS, _CHOICE, _PADDING)
_CHORE = _phrases(_CHORES, _CHORE_PADDING, _YES, "do|go on|continue|继续", _THANKS, _PADDING)
_STOPS = re.compile(
    r"(?:that['’]?s |that is )?(?:all|it|enough|done) for (?:today|tonight|now|the day)|call it a (?:day|night)"
    r"|(?:stop|pause|wrap up|leave it) (?:here|there|for (?:today|tonight|now))|good ?night"
    r"|see you(?: tomorrow| later)?|signing off"
    r"|(?:今天|今晚)?[先就]{1,2}到这[里儿]?|到此为止|今天[先就]{1,2}这样|收工|下班|晚安|明天见"
)
_PUTS_OFF = re.compile(
    r"(?:.{0,15}\b(?:leave|save) .{1,40} (?:for|until)|(?:we['’]?ll|i['’]?ll|we can|let['’]?s) "
    r"(?:do|continue|finish|pick|look at|handle|tackle)\b.{0,40}|continue|the rest) "
    r"(?:tomorrow|later|next time|next week)|.{1,40} can wait(?: until \w+)?"
    r"|.{0,8}(?:明天|下次|改天|回头|以后|下周|晚点)(?:再[说做弄搞看聊]|再处理|再?继续)吧?"
)
_CLAUSE_END = re.compile(r"[.!;,](?:\s|$)|[。！；，\n]|,(?=[一-鿿])|\b(?:and|but)\b")
_AGREES = re.compile(rf"(?:{_YES})(?:[\s,，。.!！]|$)")
_POINTS = re.compile(
    r"(?:yes|yep|yeah(?! but)|sure|agreed|go ahead|sounds good|可以|同意|是的)(?:[\s,，。.!！]|$)"
    r"|.{0,30}\b(?:option \w|(?:do|fix|add|patch|apply|implement|address) (?:it|that|this|them|both|all|\d))"
    r"(?:[,.? ]|$)"
    r"|.{0,10}(?:方案|选项|第)[\d一二三四五a-d]|.{0,6}按你"
)
# Each starts with a character class, not `\b`, which lets the search skip ahead: this runs on every prompt.
_STEERS = re.compile(
    r"[ \n(*\"](?:don['’]?t(?! (?:know|see|understand|think|get)\b)|do not|never"
    r"|must|always|instead|rather than|no longer|no need|not allowed|shouldn['’]?t|should not|avoid|scratch that"
    r"|without (?:\w+ing|any)|change (?:of|in) plans?|changed my mind|on second thought|forget|revert|undo|roll ?back"
    r"|stick (?:to|with)|switch(?:ing)? to|make sure|remember|from now on|on purpose|prefer|keep(?! going)|stays?"
    r"|as[ -]is|not subject to|after (?:each|every)|every time"
    r"|leave \S+ (?:alone|as)|only (?:use|change|touch|edit|in|for|if|when)|use only|change only|touch only|at most"
    r"|no more than|that['’]?s (?:not|wrong)|not what i|out of scope|ignore|skip|drop|no(?<=[,;:] no)t?(?= \w))\b"
)
_STEERS_CHINESE = re.compile(
    r"不要|不用|不能|不许|不准|不得|不可以|不需要|不应该?|不对|不行|不是这|别再?[用动改加删碰写做提把]|禁止|严禁"
    r"|必须|务必|一定要|千万|只[能用改要准许]|改[成用为回]|换[成用回]|算了|等等|等一下|撤销|回滚|回退|还原"
    r"|保持|保留|记住|注意|以后|而不是|还是用|错了|先不|无需|放弃"
)
_OBJECTS = re.compile(r"(?:(?:oh |ah )?no|nope|wait|stop|actually|sorry|only)\b")
_BINDS = re.compile(
    r"(?:^|[.,;:!\n] ?|- |\b(?:and|but|please|also|so) )(?:don['’]?t|do not|never|always|stop|only|keep(?! going))\b"
    r"|^no\b|\bmust\b|\bi (?:don['’]?t|do not) want|from now on|change (?:of|in) plans?|changed my mind|scratch that"
    r"|on second thought|on purpose|not allowed|\bas[ -]is\b|not subject to"
    r"|不要|不许|不准|不得|禁止|严禁|必须|务必|一定要|千万|只能|别再?[用动改加删碰]|改用|算了|记住|以后"
)
_ASKS = re.compile(
    r"(?:(?:ok|okay|so|and|but|also|hmm?)\W{1,3}){0,2}"
    r"(?:question|how(?! about)|what(?! about)s?|why|where|which|who|is|isn['’]?t|are|was|does|did|do (?:we|you|i))\b"
)
_QUESTION = re.compile(
    r"(?:[.,:?`\n] ?|\b(?:but|and|so) )(?:how|what|why|where|which|who|is|are|was|does|did|do (?:we|you|i))\b"
    r"|^so\b|\b(?:right|or) ?\?$|为什么|是什么|怎么|是不是|吗"
)
_ORDER = re.compile(r"\b(?:(?:can|could|would) (?:you|we)|please|let['’]?s|i['’]d like|i want)\b|帮我|请|能不能")
_RESUMES = re.compile(
    r"conversation|session|\bchat|thread|history|transcript|hand-?off|hist-bridge|pick(?:ing)? (?:it |this )?up"
    r"|left off|continue|resume|carry on|take over|\bback\b|what \S+ (?:did|was)|quota|usage limit|ran out|catch up"
    r"|where \S+ stopped|finish (?:it|the (?:job|work|task))|会话|对话|聊天|记录|继续|接着|接手|交接|额度|限额"
    r"|回来|做完|载入|加载|读取|\bload"
)
_SETS_TASK = re.compile(
    r"\s*(?:(?:also|please|now) )?(?:fix|add|implement|write|make|remove|change|refactor|test)\b"
    r"|\s*再?(?:修|加(?!载)|实现|给|把(?!.{0,40}(?:载入|加载|会话|对话)))"
)
_MACHINE = re.compile(
    r"(?:\t| {2})\s*+(?![-*•◦]\s|\d+[.)、]|[一-鿿])|[$❯>➜✓✔✗✘×⎿│├└╭╰+@{}<\]]|={3}|-{3} \w|_{3}|\[[^\]]{1,40}\] ?(?!\()"
    r"|\d{2,4}[-/:]\d\d[-/:]\d\d|\"[^\"]{1,60}\":|Traceback|at \S+ ?\(|File \"|diff --git|[!-~]{30,}$"
    r"|[\w.]{0,60}(?:Error|Exception|error|fatal|warning|panic)(?:\[\w+\])?:|[!-~]{1,200}\.\w{1,5}:\d+"
    r"|(?:INFO|WARN|WARNING|DEBUG|ERROR|FAIL|FAILED|PASS|npm ERR!)\b|ok\s+\S+\s+[\d(]|[^:]{1,40}: +\S*[/\d]\S*$"
    r"|.{0,200}(?:[{;]|\)[,:]|=>)$|\S{1,40}@\S{1,40}.{0,60} ?[$%#] "
)
_TELLING = re.compile(r"error\b|fail(?<!\wfail)|fatal|panic|cannot|✗")
_PERSONAL = re.compile(r"(?i)\b(?:i|we|you|please|let['’]?s|why|fix)\b|\?$|[一-鿿]{4}")
_SENTENCE_END = re.compile(r"(?<=[^\d\s][.!?])\s+|(?<=[。！？；])|(?<![:：])\n(?! {0,4}[a-z])")


def weight(words: str) -> float:
    """About how many English words it is worth."""
    return sum(0.6 if "一" <= word <= "鿿" else 1 for word in _WORD.findall(words[:400]))


def _steering(lowered: str) -> re.Match[str] | None:
    """Words that may make it a correction or a constraint."""
    found = _OBJECTS.match(lowered) or _STEERS.search(f" {lowered}")
    return found or (None if lowered.isascii() else _STEERS_CHINESE.search(lowered))


def _made_of(phrases: re.Pattern[str], text: str) -> bool:
    at = 0
    while found := phrases.match(text, at):
        at = found.end()
    return at == len(text)


def intent_of(words: str) -> Intent:
    """Of the words that `own_words` leaves."""
    own = (_MARKER.sub(" ", words) if "[" in words else words).strip().lower()
    if not any(map(str.isalnum, own)):
        return Intent.PASTE if "[" in words else Intent.PLEASANTRY
    if len(own) < _SHORT_CHARS and "[pasted " not in words:
        if (len(own) < 40 and is_greeting(own)) or _made_of(_PLEASANTRY, own):
            return Intent.PLEASANTRY
        if _made_of(_ASSENT, own):
            return Intent.ASSENT
        if _made_of(_CHORE, own):
            return Intent.CHORE
        if _signs_off(own):
            return Intent.SIGN_OFF
    ends = own if len(own) < 3600 else f"{own[:3000]} {own[-600:]}"
    steers = _steering(ends)
    if steers and _BINDS.search(ends):
        return Intent.CONSTRAINT if len(own) < _DOCUMENT_CHARS else Intent.STEERING
    if _is_question(own, bool(steers)) and not _ORDER.search(ends):
        return Intent.QUESTION
    return Intent.STEERING if steers else Intent.REQUEST


def _signs_off(own: str) -> bool:
    """Whether it stops or puts work off, and sets no task besides."""
    rest, count = _STOPS.subn("", own)
    if not count and not any(word in own for word in ("tomorrow", "later", "next ", "can wait", "再", "继续")):
        return False
    clauses = [clause.strip() for clause in _CLAUSE_END.split(rest)]
    others = [clause for clause in clauses if not _PUTS_OFF.fullmatch(clause)]
    return bool(count or others != clauses) and all(weight(c) < 1.5 or _made_of(_CHORE, c) for c in others)


def _is_question(own: str, steers: bool) -> bool:
    marked = own.endswith(("?", "？", "吗"))
    if _ASKS.match(own):
        return marked or (len(own) < _SHORT_CHARS and not re.search(r"[?.] \w", own))
    return marked and not steers and bool(_QUESTION.search(own[-300:]))


def leans_on_reply(words: str) -> bool:
    """Whether it starts with a yes or points at an option, and says too little to stand alone."""
    if len(words) > 2 * _SHORT_CHARS or (words.endswith(("?", "？")) and not _ORDER.search(words.lower())):
        return False
    return bool(_POINTS.match(words.lower()) or (_AGREES.match(words.lower()) and weight(words) < 7))


def only_resumes(words: str) -> bool:
    """Whether it asks for no more than to load other work and go on with it."""
    own = _MARKER.sub(" ", words).strip().lower()
    clauses = re.split(r"[.!?;:,](?:\s|$)|[。！？；，：\n]|\b(?:and|then|but)\b|然后|并且?", own)
    return len(own) < 400 and all(
        weight(clause) < 2
        or _made_of(_ASSENT, clause)
        or (_RESUMES.search(clause) and not _steering(clause) and not _SETS_TASK.match(clause))
        for clause in clauses
    )


def own_words(text: str) -> str:
    """The text, with each stretch of pasted output or code reduced to a marker that keeps its most telling line."""
    if "\n" not in text:
        return text[: _HEAD_CHARS + _TAIL_CHARS]
    if len(text) > _HEAD_CHARS + _TAIL_CHARS:
        text = f"{text[:_HEAD_CHARS]}\n    …\n{text[-_TAIL_CHARS:]}"
    lines = text.split("\n")
    pasted = _pasted(lines)
    kept: list[str] = []
    stretch: list[str] = []
    for line, is_pasted in zip([*lines, "."], [*pasted, False], strict=True):
        if is_pasted or (stretch and not line.strip()):
            stretch += [line] if line.strip() and not line.lstrip().startswith("```") else []
            continue
        kept += stretch if len(stretch) < 3 and sum(map(len, stretch)) < 400 else [_marker(stretch)]
        kept.append(line)
        stretch = []
    return "\n".join(kept[:-1]).strip()


def _pasted(lines: list[str]) -> list[bool]:
    marks, fenced = [], False
    for line in lines:
        is_fence = line.lstrip().startswith("```") and line.count("```") == 1
        fenced ^= is_fence
        marks.append(fenced or is_fence or bool(line.strip() and _MACHINE.match(line[:300])))
    machine = [at for at, mark in enumerate(marks) if mark]
    filled = sum(1 for line in lines if line.strip())
    if len(machine) < max(2, filled / 4) or sum(line.startswith(("# ", "## ", "### ")) for line in lines) > 1:
        return marks
    # In a log, plain lines are the log's too, unless they stand apart and sound like a person.
    first, last = machine[0], machine[-1]
    for at, line in enumerate(lines):
        if not marks[at] and line.strip():
            apart = at == 0 or at == len(lines) - 1 or not lines[at - 1].strip() or not lines[at + 1].strip()
            speaks = bool(_PERSONAL.search(line[:400]) or _steering(line[:400].lower()))
            outer = (at < first and (at == 0 or speaks or at < first - 1)) or (at > last and not lines[at - 1].strip())
            marks[at] = not (outer or (speaks and (apart or at > last) and (at > last or weight(line) > 5)))
    return marks


def _marker(lines: list[str]) -> str:
    telling = (line for line in lines if _TELLING.search(line[:300].lower()))
    line = next(telling, lines[0])
    return f"[pasted {len(lines)} lines: {brief(line, 90)}]"


def answers(text: str, limit: int) -> str:
    """A dialog's lines of `question → answer` in about `limit` bytes. The questions give way."""
    pairs = [line.partition(" → ")[::2] for line in text[:_HEAD_CHARS].split("\n") if line.strip()]
    if len(pairs) > 8 or not all(answer for _, answer in pairs):
        return gist(text, limit)
    share = max(limit // len(pairs), 120)
    kept = [(question, gist(answer, share * 2 // 3)) for question, answer in pairs]
    return "; ".join(f"{_cut(question, share - len(answer.encode()))} → {answer}" for question, answer in kept)


def gist(words: str, limit: int) -> str:
    """About `limit` bytes on one line: the start, then any constraint and the end, which a plain cut would lose."""
    if len(words) <= limit and len(words.encode()) <= limit:
        return " ".join(words.split())
    # A sentence that cannot fit may end in a rule: "...; never force-push".
    parts = (p for s in _SENTENCE_END.split(words) for p in (re.split(r"(?<=;) ", s) if len(s) > limit else (s,)))
    sentences = [" ".join(part.split()) for part in parts if part.strip()]
    if not sentences:
        return ""
    lowered = [sentence[:600].lower() for sentence in sentences]
    steering = [at for at, sentence in enumerate(lowered) if _steering(sentence)]
    # In a long document, most such words describe things; only an order is worth a jump.
    orders = [at for at in steering if _BINDS.search(lowered[at])]
    if len(words) > _DOCUMENT_CHARS:
        orders = [at for at in orders if not lowered[at].startswith("no ")]
    steering = orders + (steering if len(sentences) < 8 else [])
    last = len(sentences) - 1
    ending = [last] if _PERSONAL.search(sentences[last][:400]) else []
    chosen: dict[int, str] = {}
    room = limit
    for at in dict.fromkeys([0, *steering, *ending, *range(len(sentences))]):
        share = room * 2 // 3 if not chosen and any(steering + ending) else room
        data = sentences[at].encode()
        if len(data) <= share:
            chosen[at] = sentences[at]
        elif share > 70 or not chosen or (share > 30 and at - 1 in chosen):
            chosen[at] = _cut(sentences[at], share, keep_steering=at in steering)
        elif at in steering or at in ending:
            continue
        else:
            break
        room -= len(chosen[at].encode()) + 2
    text = " ".join(chosen[at] if at - 1 in chosen or not at else f"… {chosen[at]}" for at in sorted(chosen))
    return (text if last in chosen or text.endswith("…") else f"{text} …").replace("… …", "…")


def _cut(sentence: str, limit: int, keep_steering: bool = False) -> str:
    def start_of(text: str, size: int) -> str:
        data = text.encode()
        return text if len(data) <= size else data[: size - 3].decode(errors="ignore").rstrip() + "…"

    found = _steering(sentence[:600].lower()) if keep_steering else None
    if found and limit > 100 and len(sentence[: found.end()].encode()) > limit - 30:
        return f"{start_of(sentence, limit // 2)} {start_of(sentence[found.start() :], limit // 2)}"
    return start_of(sentence, limit)
