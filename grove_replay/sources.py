"""Every trace that a family of sessions gives: from its transcripts, its archive, or its workspace."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from grove_replay.model import Problem, Provenance, Trace
from grove_replay.traces import context, whereabouts
from grove_replay.traces import vocabulary as v
from grove_replay.traces.archived_copies import SentOrArchived
from grove_replay.traces.builder import Builder
from grove_replay.traces.copies import Sent, keys_of
from grove_replay.traces.fleet import Tree
from grove_replay.traces.forest import Forest
from grove_replay.traces.places import locate
from grove_replay.transcripts.families import Family, Session, head_of, main_file_of
from grove_replay.transcripts.harness import Head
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
    provenance: Provenance = Provenance()  # of one that was built before

    @property
    def inherited(self) -> bool:
        return bool(self.tree and self.tree.inherited)

    @property
    def waits_for(self) -> str:
        return self.tree.waits_for if self.tree else ""

    def directories(self) -> set[str]:
        return {self.cwd, *(_visited(self.tree) if self.tree else self.provenance.directories)}


class Source:
    """Iterate once. Afterwards, `whole` says whether every file could be read."""

    def __init__(self, family: Family, builder: Builder, sent: Sent, now: int) -> None:
        self._family = family
        self._builder = builder
        self._sent = SentOrArchived(sent)
        has_archives = any(session.archives for session in family.sessions)
        self._forest = Forest(family, self._sent if has_archives else sent, now)
        self._heads = {session.id: _main_head(session) for session in family.sessions}
        self.problems: list[Problem] = self._forest.problems
        self.whole = True

    def __iter__(self) -> Iterator[Candidate]:
        sessions = self._family.sessions
        if self._family.of_context:
            yield from self._context(head_of(sessions[0].files[0]))
            return
        archived = [session for session in sessions if session.archives]
        seen: set[str] = set()
        # Where the archive is the only record of a turn, it is the original of any copy in a transcript.
        for session in archived:
            if not self._heads[session.id]:
                for trace in self._archived(session, seen if session.selected else set()):
                    self._sent.add(trace)
                    if session.selected:
                        yield self._stored(trace)
        if not self.whole:  # so its copies would be taken for originals
            return
        from_archive = seen.copy()
        for tree in self._forest:
            if archived:
                seen.add(tree.trace_id)
            if tree.inherited or tree.trace_id not in from_archive:
                yield self._planted(tree)
        self.whole = self._forest.whole
        for session in archived:
            if session.selected and (head := self._heads[session.id]):
                # These are given by the session's context family.
                seen.update(candidate.key for candidate in self._context(head))
                yield from map(self._stored, self._archived(session, seen))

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
            build=partial(self._build, tree),
            tree=tree,
        )

    def _build(self, tree: Tree) -> Trace:
        trace, thread = self._builder.build(tree), tree.root.thread
        head = self._heads.get(thread.session) or Head()
        beyond = self._beyond_worktree(thread.cwd, _visited(tree))
        members = [(member.run.thread.id, keys_of(member.run)) for member in tree.members]
        trace.provenance = Provenance(beyond, members, head.opening, head.copied_from)
        return trace

    def _beyond_worktree(self, cwd: str, visited: Iterable[str] = ()) -> list[str]:
        places = {cwd, *visited} - {"", locate(cwd, "")[1]}
        return list(map(self._builder.shaper.value, sorted(places)))

    def _archived(self, session: Session, seen: set[str]) -> Iterator[Trace]:
        from grove_replay.delivery.archive_reader import read_archive

        for file in session.archives:
            try:
                for trace in read_archive(file.path, session.harness, session.id, self.problems):
                    if trace.key not in seen:
                        seen.add(trace.key)
                        yield trace
            except read_errors() as error:
                self.problems.append(unreadable(file.path, error))
                self.whole = False

    def _stored(self, trace: Trace) -> Candidate:
        facts, kept = trace.spans[0].own, trace.provenance.directories
        if facts.get(v.SOURCE) in (v.FROM_TRANSCRIPT, v.FROM_CONTEXT):
            places = [str(facts.get(v.WORKTREE, "")), *kept]
        else:
            places = [*kept, *whereabouts.named_in(*(span.own for span in trace.spans))]
        cwd, repo = places[0] if places else "", str(facts.get(v.REPO, ""))
        candidate = _ready_made(trace, cwd, repo, partial(self._builder.restate, trace))
        candidate.provenance = replace(trace.provenance, directories=whereabouts.for_filter(places))
        return candidate

    def _context(self, head: Head) -> Iterator[Candidate]:
        builder = self._builder
        changes = builder.workspaces.changes(head.cwd)
        for revision in changes:
            trace = context.instalment(head, revision, changes[0], builder.identities, builder.shaper)
            trace.provenance = Provenance(self._beyond_worktree(head.cwd))
            candidate = _ready_made(trace, head.cwd, head.repo, partial(_same, trace))
            if revision is changes[0]:  # the root is in every window that holds one of its children
                candidate.end = changes[-1].time
            yield candidate


def _main_head(session: Session) -> Head | None:
    file = main_file_of(session)
    return head_of(file) if file else None


def _visited(tree: Tree) -> Iterator[str]:
    return (cwd for member in tree.members for cwd in member.run.directories)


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
