"""Reads families into turns, each of them once, whether transcripts, archives or both have it."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from grove_replay.backfill.spread import spread
from grove_replay.model import FOREVER, SILENCE, Problem, Trace
from grove_replay.settings import ContentSettings, Labels
from grove_replay.sources import Source
from grove_replay.traces import vocabulary as v
from grove_replay.traces.builder import Builder
from grove_replay.traces.copies import NothingSent
from grove_replay.transcripts.families import Family, Session
from grove_replay.views import prices
from grove_replay.views.outline import merged
from grove_replay.views.turns import Turn, of_trace, of_tree
from grove_replay.views.words import harmless

Progress = Callable[[int, int], None]

_TEXTS = (v.INPUT_MESSAGES, v.OUTPUT_MESSAGES, v.SYSTEM_INSTRUCTIONS, v.TOOL_ARGUMENTS, v.TOOL_RESULT)


class Period(NamedTuple):
    since: int = 0
    until: int = FOREVER

    def overlaps(self, turn: Turn) -> bool:
        return turn.end >= self.since and turn.start <= self.until

    def may_touch(self, family: Family) -> bool:
        """No turn ends after its file was last written. The margin is for clocks that disagree."""
        return any(file.modified >= self.since - SILENCE for file in family.files())


class _Batch(Struct):
    turns: list[Turn] = []
    pieces: list[tuple[str, Trace]] = []  # each with its family's key
    problems: list[Problem] = []


class _Verbatim(Builder):
    """Leaves archived text alone: it is masked only if it comes to be shown."""

    def restate(self, trace: Trace) -> Trace:
        return trace


class Ledger:
    def __init__(self, now: int, problems: list[Problem]) -> None:
        self._now = now
        self._problems = problems
        self._turns: list[Turn] = []
        self._pieces: list[tuple[str, Trace]] = []

    def tally(self, families: list[Family], progress: Progress) -> None:
        """Take in what there is to count, and each session's first prompt."""
        total = sum(family.size() for family in families)
        for size, batch in spread(partial(_read, self._now, False), families, prices.load):
            self._add(batch)
            progress(size, total)

    def read(self, families: list[Family]) -> None:
        """Take in turns whose traces can be built."""
        self._add(_read(self._now, True, families))

    def turns(self) -> list[Turn]:
        """Oldest first."""
        recorded = _without_copies(self._turns)
        native = [_priced(of_trace(trace)) for trace in merged(piece for _, piece in self._pieces)]
        holders: defaultdict[str, set[str]] = defaultdict(set)
        for key, piece in self._pieces:
            holders[piece.trace_id].add(key)
        for turn in native:
            turn.families = tuple(holders[turn.trace_id])
        _discount_second_records(native, recorded)
        return sorted(recorded + native, key=lambda turn: (turn.start, turn.trace_id))

    def _add(self, batch: _Batch) -> None:
        self._turns += map(_priced, batch.turns)
        self._pieces += batch.pieces
        self._problems += batch.problems


def is_nameless(session: Session) -> bool:
    """Whether it is just an archive file, whose spans name no session."""
    return any(file.path == session.id for file in session.archives)


def name_of(session: Session) -> str:
    return harmless(Path(session.id).stem) if is_nameless(session) else session.id


def sessions_of(turns: list[Turn]) -> dict[str, list[Turn]]:
    sessions: dict[str, list[Turn]] = {}
    for turn in turns:
        sessions.setdefault(turn.session, []).append(turn)
    return sessions


def by_session(turns: list[Turn]) -> list[list[Turn]]:
    """The turns of each session, the session that was active last first."""
    return sorted(sessions_of(turns).values(), key=lambda own: -max(turn.end for turn in own))


def opener(turns: list[Turn]) -> Turn:
    """The turn with a session's first prompt: a person's, if any person asked."""
    return min(turns, key=lambda turn: (not turn.counts, not turn.prompt.strip(), not turn.by_person))


def _read(now: int, with_text: bool, families: list[Family]) -> _Batch:
    batch, builder = _Batch(), _Verbatim(ContentSettings(redact=False), Labels())
    prompted: set[tuple[str, bool]] = set()
    for family in families:
        source = Source(family, builder, NothingSent(), now)
        names = {session.id: name_of(session) for session in family.sessions}
        for candidate in source:
            if candidate.inherited:
                continue
            if candidate.tree:
                turn = of_tree(candidate.tree)
            elif not (trace := candidate.build()).partial:
                turn = of_trace(*merged([trace]))
            else:
                if trace.spans[0].own.get(v.SOURCE) != v.FROM_CONTEXT:
                    trace.session = names.get(trace.session, trace.session)
                    batch.pieces.append((family.key, trace if with_text else _without_text(trace)))
                continue
            turn.families, turn.visited = (family.key,), candidate.directories()
            if not with_text:
                turn.source = None
                if (turn.session, turn.by_person) in prompted and not turn.is_archived:
                    turn.prompt = ""
                elif turn.prompt.strip():
                    prompted.add((turn.session, turn.by_person))
            batch.turns.append(turn)
        batch.problems += source.problems
    return batch


def _priced(turn: Turn) -> Turn:
    for work in turn.works:
        work.costs = list(map(prices.cost, work.charges))
    return turn


def _without_text(trace: Trace) -> Trace:
    for span in trace.spans:
        span.events = ()
        for key in _TEXTS:
            span.own.pop(key, None)
    return trace


def _without_copies(turns: list[Turn]) -> list[Turn]:
    """Once a session's file is cleaned away, only its archive shows what its forks and agents repeat."""
    archived = {turn.trace_id: turn for turn in turns if turn.is_archived}
    charged = {charge for turn in archived.values() for charge in turn.charges()}

    def is_copy(turn: Turn) -> bool:
        return turn.trace_id in archived or bool((own := turn.charges()) and charged.issuperset(own))

    read = [turn for turn in turns if not turn.is_archived and not (archived and is_copy(turn))]
    return [*archived.values(), *_originals(read)]


def _originals(turns: list[Turn]) -> list[Turn]:
    """A file that begins with a turn of its own is in no family with what it copies. The older one counts."""
    began = {session: min(turn.start for turn in own) for session, own in sessions_of(turns).items()}
    firsts: dict[str, Turn] = {}
    for turn in sorted(turns, key=lambda turn: (began[turn.session], turn.session)):
        firsts.setdefault(turn.trace_id, turn)
    return list(firsts.values())


def _discount_second_records(native: list[Turn], recorded: list[Turn]) -> None:
    """Beside transcripts, an agent's own telemetry counts only for tokens that they cannot have."""
    sessions = sessions_of(recorded)
    for turn in native:
        if others := sessions.get(turn.session):
            has_tokens = any(charge.read or charge.output for charge in turn.charges())
            turn.counts = has_tokens and not any(map(Period(turn.start, turn.end).overlaps, others))
