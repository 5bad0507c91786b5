"""A made-up home folder with Claude Code transcripts, Codex rollouts and a Cursor database.

`needles.json` in it lists queries, each with the one conversation that answers it. The same arguments give the same
transcripts, byte for byte.
"""

from __future__ import annotations

import itertools
import json
import math
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random
from statistics import NormalDist

from corpus.events import SOURCES, Conversation, Source, turn
from corpus.language import Language, Zipf
from corpus.needles import plant
from corpus.recorders import ClaudeRecorder, CodexRecorder, CursorRecorder, Recorder, create_cursor_db, random_id

SOURCE_CYCLE: tuple[Source, ...] = ("claude",) * 11 + ("codex",) * 8 + ("cursor",)
MEAN_BYTES = 500_000
BYTES_PER_GIANT = 250_000_000
CHINESE_SHARE = 0.15
FIRST_DAY = datetime(2025, 7, 1, tzinfo=UTC)
SPAN = timedelta(days=365)
CURSOR_DB = ".config/Cursor/User/globalStorage/state.vscdb"


def target_sizes(rng: Random, count: int, mean_bytes: int) -> list[int]:
    """Log-normal sizes plus a few giants of 20-50 MB, averaging `mean_bytes`."""
    giants = [rng.randrange(20, 50) * 10**6 for _ in range(count * mean_bytes // BYTES_PER_GIANT)]
    rest = count - len(giants)
    curve = NormalDist(0, 1.4)
    shape = [math.exp(curve.inv_cdf((i + 0.5) / rest)) for i in range(rest)]
    scale = (count * mean_bytes - sum(giants)) / sum(shape)
    sizes = giants + [int(value * scale) for value in shape]
    rng.shuffle(sizes)
    return sizes


def plan(rng: Random, language: Language, count: int, mean_bytes: int) -> list[Conversation]:
    """Conversations from oldest to newest, concentrated in a few busy projects."""
    projects = Zipf([language.fill(rng, "/home/dev/code/{a}-{b}") for _ in range(40)])
    sources = list(itertools.islice(itertools.cycle(SOURCE_CYCLE), count))
    rng.shuffle(sources)
    conversations = []
    for position, (source, size) in enumerate(zip(sources, target_sizes(rng, count, mean_bytes), strict=True)):
        chinese = rng.random() < CHINESE_SHARE
        conversations.append(
            Conversation(
                source=source,
                id=random_id(rng),
                started=FIRST_DAY + SPAN * (position / count),
                cwd=projects.draw(rng, 1)[0],
                title=language.prose(rng, 1, chinese)[:48],
                chinese=chinese,
                target_bytes=size,
            )
        )
    return conversations


def write(recorder: Recorder, rng: Random, language: Language, conversation: Conversation) -> None:
    """Record turns up to the target size, with planted events about half way through."""
    planted = conversation.planted
    while True:
        for event in turn(rng, language, conversation):
            recorder.record(event)
        if planted and recorder.size >= conversation.target_bytes // 2:
            for event in planted:
                recorder.record(event)
            planted = []
        elif recorder.size >= conversation.target_bytes:
            break
    recorder.save()


def make_corpus(home: Path, count: int, mean_bytes: int = MEAN_BYTES, seed: int = 1) -> None:
    """Fills an empty folder. It takes 60 conversations to hold every needle."""
    rng = Random(seed)
    language = Language(rng, pool_lines=min(200_000, count * 100))
    conversations = plan(rng, language, count, mean_bytes)
    needles = plant(rng, language, conversations)
    with closing(create_cursor_db(home / CURSOR_DB)) as db, db:
        for conversation in conversations:
            recorder: Recorder
            if conversation.source == "claude":
                recorder = ClaudeRecorder(home, conversation, rng)
            elif conversation.source == "codex":
                recorder = CodexRecorder(home, conversation, rng)
            else:
                recorder = CursorRecorder(db, conversation, rng)
            write(recorder, rng, language, conversation)
    manifest = {
        "seed": seed,
        "conversations": {s: sum(c.source == s for c in conversations) for s in SOURCES},
        "needles": needles,
    }
    text = json.dumps(manifest, ensure_ascii=False, indent=2)
    (home / "needles.json").write_text(text + "\n", encoding="utf-8")
