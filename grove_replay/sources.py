"""Every trace that a family of sessions gives: from its transcripts, its archive, or its workspace."""

from collections.abc import Callable, Iterator
from functools import partial

from msgspec import Struct

from grove_replay.model import Problem, Trace
from grove_replay.traces import context
from grove_replay.traces import vocabulary as v
from grove_replay.traces.builder import Builder
from grove_replay.traces.copies import Sent, keys_of
from grove_replay.traces.fleet import Tree
from grove_replay.traces.forest import Forest
from grove_replay.transcripts.families import Family, Session, head_of
from grove_replay.transcripts.jsonl import read_errors
from grove_replay.transcripts.scan import unreadable


class Candidate(Struct, kw_only=True):
    """A trace, with enough to tell whether it is wanted before its spans are built."""

    key: str
    harness: str
    session: str
    cwd: str
    repo: str
    start: int
    end: int
    build: Callable[[], Trace]
    tree: Tree | None = None  # None if it was built before, and so can never change

    @property
    def inherited(self) -> bool:
        return bool(self.tree and self.tree.inherited)

    @property
    def waits_for(self) -> str:
        return self.tree.waits_for if self.tree else ""

    def directories(self) -> set[str]:
        members = self.tree.members if self.tree else ()
        return {self.cwd, *(cwd for member in members for cwd in member.run.directories)}

    def members(self) -> list[tuple[str, list[str]]]:
        return [
            (member.run.thread.id, keys_of(member.run)) for member in (self.tree.members if self.tree else ())
        ]


class Source:
    """Iterate once. Afterwards, `whole` says whether every file could be read."""

    def __init__(self, family: Family, builder: Builder, sent: Sent, now: int) -> None:
        self._family = family
        self._builder = builder
        self._forest = Forest(family, sent, now)
        self.problems: list[Problem] = self._forest.problems
        self.whole = True

    def __iter__(self) -> Iterator[Candidate]:
        sessions = [session for session in self._family.sessions if session.selected]
        if self._family.of_context:
            yield from self._context(sessions[0])
            return
        archived = [session for session in sessions if session.archives]
        seen: set[str] = set()
        for tree in self._forest:
            if archived:
                seen.add(tree.trace_id)
            yield self._planted(tree)
        self.whole = self._forest.whole
        for session in archived:
            yield from self._archived(session, seen)

    def _planted(self, tree: Tree) -> Candidate:
        (start, end), thread = tree.bounds(), tree.root.thread
        return Candidate(
            key=tree.trace_id,
            harness=thread.harness,
            session=tree.root.origin or thread.session,
            cwd=thread.cwd,
            repo=thread.repo,
            start=start,
            end=end,
            build=partial(self._builder.build, tree),
            tree=tree,
        )

    def _archived(self, session: Session, seen: set[str]) -> Iterator[Candidate]:
        from grove_replay.delivery.archive_reader import read_archive

        for file in session.archives:
            try:
                for trace in read_archive(file.path, session.harness, session.id, self.problems):
                    if trace.key not in seen:
                        seen.add(trace.key)
                        facts = trace.spans[0].own
                        cwd, repo = str(facts.get(v.WORKTREE, "")), str(facts.get(v.REPO, ""))
                        yield _ready_made(trace, cwd, repo, partial(self._builder.restate, trace))
            except read_errors() as error:
                self.problems.append(unreadable(file.path, error))
                self.whole = False

    def _context(self, session: Session) -> Iterator[Candidate]:
        builder, head = self._builder, head_of(session.files[0])
        changes = builder.workspaces.changes(head.cwd)
        for revision in changes:
            trace = context.instalment(head, revision, changes[0], builder.identities, builder.shaper)
            yield _ready_made(trace, head.cwd, head.repo, partial(_same, trace))


def _same(trace: Trace) -> Trace:
    return trace


def _ready_made(trace: Trace, cwd: str, repo: str, build: Callable[[], Trace]) -> Candidate:
    start, end = min(span.start for span in trace.spans), max(span.end for span in trace.spans)
    return Candidate(
        key=trace.key,
        harness=trace.harness,
        session=trace.session,
        cwd=cwd,
        repo=repo,
        start=start,
        end=end,
        build=build,
    )
