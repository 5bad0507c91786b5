"""Find and load conversations across sources. It needs no index."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from hist_bridge.config import CONFIG_VARIABLE, Settings
from hist_bridge.errors import BridgeError, NotFoundError, UnreadableError
from hist_bridge.model import Address, Conversation, Entry, Kind
from hist_bridge.projects import ProjectFilter
from hist_bridge.redact import mask
from hist_bridge.sources.base import Discovery, Glance, Ref, Source
from hist_bridge.sources.registry import NAMES, SOURCES
from hist_bridge.subagents import delegates, with_subagents

COUNTED_BYTES = 256 << 20
"""A list reads only the start and the end of a larger file, and so cannot count its messages."""
_MAX_CANDIDATES = 8


def configured(settings: Settings) -> Settings:
    """With `config.json` applied. Most people have none, and so never wait for pydantic's import."""
    if not os.path.lexists(settings.config_file) and not settings.path_in(CONFIG_VARIABLE):
        return settings
    from hist_bridge.config_file import apply_config

    return apply_config(settings, NAMES)


class Found(NamedTuple):
    ref: Ref
    glance: Glance


@dataclass(slots=True)
class Survey:
    """What there is now: each conversation once, from its newest copy, and none that is excluded."""

    conversations: list[Found] = field(default_factory=list)  # Newest first.
    subagents: list[Found] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


@dataclass(slots=True)
class Known:
    """What was learnt of a conversation while it had this stamp."""

    stamp: str
    glance: Glance | None = None
    entry: Entry | None = None
    empty: bool = False


class History:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.sources: dict[str, Source] = {source.name: source(settings) for source in SOURCES}
        self.known: dict[tuple[str, str, str], Known] = {}
        """By `ref[:3]`. The index may fill it in from its catalogue, to save this process the reading."""
        self._excluded = ProjectFilter(*settings.exclude)

    def source(self, name: str) -> Source:
        source = self.sources.get(name.strip().lower())
        if source is None:
            raise BridgeError(f"Unknown source {name[:40]!r}. Use one of: {', '.join(self.sources)}.")
        if not source.enabled:
            how = source.hint or f"Set sources.{source.name}.enabled in {self.settings.config_file}."
            raise BridgeError(f"The source {source.name} is off. {how}")
        return source

    def discover(self, source: str | None = None) -> Discovery:
        found = Discovery()
        for each in [self.source(source)] if source else [s for s in self.sources.values() if s.enabled]:
            discovery = each.discover()
            found.refs += discovery.refs
            found.problems += discovery.problems
        return found

    def survey(self, source: str | None = None) -> Survey:
        discovery = self.discover(source)
        survey = Survey(problems=discovery.problems)
        for found in self._newest_copies(discovery.refs, survey.problems):
            (survey.subagents if found.glance.parent_id else survey.conversations).append(found)
        survey.conversations.sort(key=lambda found: (-(found.glance.updated or 0), found.ref.id, found.ref.source))
        return survey

    def _newest_copies(self, refs: Iterable[Ref], problems: list[str]) -> list[Found]:
        # Subagents' ids are short, and those of different parents can clash.
        newest: dict[tuple[str, str, str | None], Found] = {}
        for ref in refs:
            try:
                glance = self.glance(ref)
            except UnreadableError as error:
                problems.append(str(error))
                continue
            rival = newest.get(key := (ref.source, ref.id, glance.parent_id))
            if not glance.empty and (
                rival is None or (glance.updated or 0, ref.size) > (rival.glance.updated or 0, rival.ref.size)
            ):
                newest[key] = Found(ref, glance)
        if not self.settings.exclude:
            return list(newest.values())
        hidden = {key for key, found in newest.items() if self.is_excluded(found.glance.project)}
        return [f for key, f in newest.items() if key not in hidden and (key[0], key[2], None) not in hidden]

    def is_excluded(self, project: str | None) -> bool:
        return self._excluded.covers(project)

    def _known(self, ref: Ref) -> Known:
        known = self.known.get(ref[:3])
        if known is None or known.stamp != ref.stamp:
            known = self.known[ref[:3]] = Known(ref.stamp)
        return known

    def glance(self, ref: Ref) -> Glance:
        known = self._known(ref)
        if known.glance is None:
            glance = self.sources[ref.source].glance(ref)
            known.glance = glance._replace(project=glance.project and mask(glance.project))
        return known.glance

    def entry(self, ref: Ref) -> Entry | None:
        """None if nothing was said in it."""
        known = self._known(ref)
        if known.entry is None and not known.empty:
            source = self.sources[ref.source]
            whole = ref.size <= COUNTED_BYTES
            conversation = source.read(ref).conversation if whole else source.sketch(ref)
            known.empty = is_empty(conversation)
            if not known.empty:
                entry = conversation.entry()
                known.entry = entry if whole else replace(entry, message_count=None)
        return known.entry

    def entries(self, found: Iterable[Found], problems: list[str]) -> Iterator[Entry]:
        """Lazily, since each may cost a file's reading. What cannot be read is added to `problems`."""
        for ref, _ in found:
            try:
                if entry := self.entry(ref):
                    yield entry
            except UnreadableError as error:
                problems.append(str(error))

    def find(self, source: str, id_: str) -> Ref:
        """By its whole id or a unique prefix. An id is only ever compared, never used as a path."""
        name = self.source(source).name
        id_ = id_.strip().removeprefix(f"{name}:")
        if not id_:
            raise BridgeError("The id is empty. Give an id from list_conversations, a prefix of one, or latest.")
        refs = self.sources[name].lookup(id_)
        matches = [ref for ref in refs if ref.id == id_] or refs
        problems: list[str] = []
        found = self._newest_copies(matches, problems)
        found.sort(key=lambda each: (each.glance.parent_id is not None, -(each.glance.updated or 0)))
        if len({each.ref.id for each in found}) > 1:
            raise BridgeError(f"{len(found)} ids start with {id_[:40]!r}. Choose one:\n{self.describe(found)}")
        if found:
            return found[0].ref
        if problems:
            raise UnreadableError(problems[0])
        raise NotFoundError(
            f"No {name} conversation has the id {mask(id_)[:80]!r}. "
            "Use an id from list_conversations or search_conversations, a unique prefix, latest or current."
        )

    def find_all(self, addresses: Iterable[Address]) -> dict[Address, Found]:
        """Those of these whole ids that can be read now."""
        wanted = {(address.source, address.id) for address in addresses}
        refs: list[Ref] = []
        for name, source in self.sources.items():
            ids = [id_ for source_name, id_ in wanted if source_name == name]
            if ids and source.enabled:
                with suppress(UnreadableError):
                    near = source.lookup(ids[0]) if len(ids) == 1 else source.discover().refs
                    refs += [ref for ref in near if ref[:2] in wanted]
        return {Address(*found.ref[:2]): found for found in self._newest_copies(refs, [])}

    def describe(self, found: list[Found]) -> str:
        """Candidates to choose from, a line each."""
        return "\n".join(entry.line() for entry in self.entries(found[:_MAX_CANDIDATES], []))

    def load(self, ref: Ref, subagents: bool = False) -> Conversation:
        """With `subagents`, the work of those that are stored apart is included, as a card needs it."""
        conversation = self.sources[ref.source].load(ref)
        if subagents and delegates(conversation):
            source = self.sources[ref.source]
            descendants = self._newest_copies(source.descendants(ref), [])
            return with_subagents(conversation, source, {found.ref: found.glance.parent_id for found in descendants})
        return conversation

    def fetch(self, address: Address, subagents: bool = False) -> Conversation:
        return self.load(self.find(address.source, address.id), subagents)


def is_empty(conversation: Conversation) -> bool:
    """Whether it holds no more than local commands and the client's notices."""
    return not any(message.kind in (Kind.PROMPT, Kind.REPLY, Kind.SUMMARY) for message in conversation.messages)
