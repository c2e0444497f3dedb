"""Places each sub-agent run under the call or the turn that it belongs to, and says when a tree is final."""

from collections.abc import Iterator

from msgspec import Struct

from grove_replay.model import FOREVER, SILENCE, Attachment, Launch, Report, Run, ToolCall
from grove_replay.traces import ids
from grove_replay.traces.copies import Copies
from grove_replay.traces.prompts import match_prompts
from grove_replay.traces.roster import Roster, Waiting


class Member(Struct, gc=False, eq=False):
    """A run in its place. `call` is None under a turn's root, and `parent` too on the root itself."""

    run: Run
    depth: int
    attachment: Attachment | None = None
    parent: "Member | None" = None
    call: ToolCall | None = None


class Tree(Struct, gc=False):
    """The runs of one trace, parents first."""

    trace_id: str
    members: list[Member]
    inherited: bool = False
    waits_for: str = ""  # why it can still change, if it can
    expected: list[tuple[Launch, int]] = []  # work that may yet appear, with its last sign of life

    @property
    def root(self) -> Run:
        return self.members[0].run

    def bounds(self) -> tuple[int, int]:
        runs = [member.run for member in self.members]
        return min(run.start for run in runs), max(run.end for run in runs)


class _Fleet:
    """Takes one session's runs, each sub-agent's ahead of its turn's, and gives every one back in a tree."""

    def __init__(self, copies: Copies, reports: dict[str, Report], now: int, *, shelve: bool = False) -> None:
        self._copies = copies
        self._reports = reports
        self._now = now
        self._roster = Roster(shelve)
        self._undecided: list[Tree] = []
        self._has_turn = False
        self._open_since = FOREVER

    def trees(self, runs: Iterator[Run]) -> Iterator[Tree]:
        try:
            for run in runs:
                if run.thread.depth:
                    self._roster.add(run)
                elif run.tentative:
                    self._open_since = min(self._open_since, run.start)
                else:
                    yield from self._final(self._turn(run))
            yield from self._final(self._strays(FOREVER))
        finally:
            self._roster.close()
        # A report further down the file may have settled these.
        for tree in self._undecided:
            tree.waits_for = self._what_is_missing(tree)
            if not tree.root.tentative:
                yield _pruned(tree)

    def _final(self, trees: Iterator[Tree]) -> Iterator[Tree]:
        for tree in trees:
            if tree.inherited or not (tree.root.tentative or self._what_is_missing(tree)):
                yield _pruned(tree)
            else:
                self._undecided.append(tree)

    def _turn(self, run: Run) -> Iterator[Tree]:
        self._has_turn = True
        own = self._copies.claim(run)
        if not own:
            yield _plant(run, inherited=True)
            return
        tree = _plant(own)
        root = tree.members[0]
        self._walk(tree, root)
        yield from self._strays(own.start - 1)
        # The window is the run's own bounds: a child that outlives the turn pulls in no stranger.
        for entry in self._roster.starting_by(own.end if own.ended else FOREVER):
            if member := self._attach(tree, entry, root, None):
                self._walk(tree, member)
            elif not entry.placed:
                yield from self._stray(entry)
        yield tree

    def _strays(self, time: int) -> Iterator[Tree]:
        for entry in self._roster.starting_by(time):
            yield from self._stray(entry)

    def _stray(self, entry: Waiting) -> Iterator[Tree]:
        """A run that nothing names and no turn contains is a trace of its own."""
        run = self._claim(entry)
        if run:
            self._roster.release(entry)
        tree = _plant(run or entry.run, "none")
        sent_elsewhere = not run or not self._copies.belongs(run, tree.trace_id)
        if sent_elsewhere:
            tree.inherited = True
        else:
            self._walk(tree, tree.members[0])
        yield tree

    def _claim(self, entry: Waiting) -> Run | None:
        run: Run | None = self._roster.fetch(entry)
        if run and not entry.claimed:
            entry.claimed = True
            if not (run := self._copies.claim(run)):
                self._roster.release(entry)
        return run

    def _attach(self, tree: Tree, entry: Waiting, parent: Member, call: ToolCall | None) -> Member | None:
        run = None if entry.placed else self._claim(entry)
        if not run or not self._copies.belongs(run, tree.trace_id):
            return None
        self._roster.release(entry)
        member = Member(run, parent.depth + 1, "spawn_tool" if call else "turn_window", parent, call)
        tree.members.append(member)
        return member

    def _walk(self, tree: Tree, top: Member) -> None:
        """Attach all that is named from `top` down. Each run is taken once, so a cycle ends."""
        stack = [top]
        while stack:
            parent = stack.pop()
            if parent.run.tentative:
                continue
            for entry, call in self._children(tree, parent.run):
                following: Waiting | None = entry
                while following:
                    if member := self._attach(tree, following, parent, call):
                        stack.append(member)
                    # An agent that goes on by itself stays with its call while the caller is at work.
                    following = following.next if member else None
                    if following and not _goes_on_during(following.run, parent.run):
                        break

    def _children(self, tree: Tree, caller: Run) -> Iterator[tuple[Waiting, ToolCall | None]]:
        roster = self._roster
        nameless = []
        for call in caller.calls():
            launch = call.launch
            found = roster.named("call", call.id) if roster else []
            if found:
                found = [entry for entry in found if self._can_start(call, entry.run)]
            if launch and launch.kind == "group":
                found = roster.named("group", launch.target)
                tree.expected.append((launch, max([call.start, *(entry.run.end for entry in found)])))
            elif launch and not found:
                found = self._addressed(tree, call, launch)
                if not found and launch.kind == "spawn":
                    nameless.append(call)
            for entry in sorted(found, key=_order) if found else ():
                yield entry, call
        matches = match_prompts(nameless, caller, roster) if nameless and roster else {}
        for call in nameless:
            if call.id in matches:
                yield matches[call.id], call
            elif call.launch:
                tree.expected.append((call.launch, call.start))
        if roster:
            for entry in roster.named("run", caller.child_run):
                yield entry, None
            for entry in sorted(roster.named("parent", caller.id), key=_order):
                if entry.run.start <= caller.end or not caller.ended:
                    yield entry, None

    def _can_start(self, call: ToolCall, run: Run) -> bool:
        """Behind some gateways, a later call has the same id."""
        launch = call.launch
        if not call.end or run.start <= call.end:
            return True
        if not launch or launch.finished:
            return False
        return launch.target in (run.thread.id, run.thread.alias) or not self._roster.knows(launch.target)

    def _addressed(self, tree: Tree, call: ToolCall, launch: Launch) -> list[Waiting]:
        """The run that a call started in the agent that it names."""
        if launch.kind == "spawn" and (first := self._roster.named("agent", launch.target)):
            return first
        heard, entry = self._roster.next_input(launch.target, call.start)
        # A message to anyone but one of this session's agents starts nothing here.
        if not heard and (
            launch.kind == "resume" or (launch.kind == "message" and self._roster.knows(launch.target))
        ):
            tree.expected.append((launch, call.start))
        return [entry] if entry else []

    def _what_is_missing(self, tree: Tree) -> str:
        root = tree.members[0]
        if not all(map(self._has_ended, tree.members)):
            return (
                "a sub-agent is still at work"
                if root.run.ended or root.attachment
                else "the turn has not ended"
            )
        for launch, last_seen in tree.expected:
            report = self._reports.get(launch.task or launch.target)
            if not (
                launch.finished or (report and report.time >= last_seen) or self._now - last_seen > SILENCE
            ):
                return "a sub-agent has yet to appear or report"
        if root.attachment and root.run.start >= self._open_since:
            return "a turn that may be this sub-agent's has not ended"
        if root.attachment and not self._has_turn and self._now - root.run.end <= SILENCE:
            return "this sub-agent's session has no turn yet"
        return ""

    def _has_ended(self, member: Member) -> bool:
        run = member.run
        if run.ended or not run.thread.depth:
            return run.ended
        call = member.call
        # A result says nothing of a run that began after it.
        if call and call.launch and call.launch.finished and (not call.end or run.start <= call.end):
            return True
        report = self._reports.get(run.thread.id) or self._reports.get(run.thread.alias or run.thread.id)
        # A report can be about the run before, so the run must look finished too.
        return bool(report and report.time >= run.end and (report.stopped or run.outcome == "completed"))


def _plant(run: Run, attachment: Attachment | None = None, *, inherited: bool = False) -> Tree:
    root = Member(run, run.thread.depth, attachment)
    return Tree(ids.trace_id(run.thread.harness, run.id), [root], inherited)


def _pruned(tree: Tree) -> Tree:
    """Input that no model has answered is no run, and will be gone from the tree once it is a day old."""
    tree.members[1:] = [member for member in tree.members[1:] if not member.run.tentative]
    return tree


def _goes_on_during(run: Run, caller: Run) -> bool:
    return run.trigger != "agent" and (run.start <= caller.end or not caller.ended)


def _order(entry: Waiting) -> tuple[int, str]:
    return entry.run.start, entry.run.thread.id
