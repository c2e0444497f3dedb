"""A worker's part of the pipeline: reads families, and packs the traces that the destination lacks."""

from collections.abc import Callable, Iterable, Iterator

from msgspec import Struct

from grove_replay.backfill.job import Job, Window
from grove_replay.backfill.memo import Finding, Memo, Status, context_of, signature_of
from grove_replay.backfill.projects import ProjectFilter
from grove_replay.backfill.report import TRANSCRIPT_CHANGED
from grove_replay.delivery.checkpoints import Checkpoint, Checkpoints
from grove_replay.delivery.parcels import Encoded, Entry, Parcel, encoding_for
from grove_replay.errors import GroveError
from grove_replay.model import Problem, Trace
from grove_replay.settings import Settings
from grove_replay.traces.builder import Builder
from grove_replay.traces.copies import keys_of
from grove_replay.traces.fleet import Tree
from grove_replay.traces.forest import Forest
from grove_replay.traces.vocabulary import SPAN_FORMAT
from grove_replay.transcripts.families import Family

# Half of what a request may hold: smaller parcels overlap better, and larger ones spare rate limits.
PARCEL_BYTES = 2_000_000
# With little to send, a shipment still goes out after this much reading, to show progress.
REPORT_EVERY_BYTES = 32 * 2**20
# More than this in one family says nothing new.
MAX_PROBLEMS = 1000


class Shipment(Struct, gc=False):
    """A parcel, and the families whose last trace is in it or in one before."""

    parcel: Parcel
    memos: list[tuple[str, Memo]] = []
    bytes_read: int = 0
    masked: int = 0


class Replayer:
    def __init__(
        self,
        settings: Settings,
        job: Job,
        window: Window,
        checkpoints: Checkpoints,
        on_trace: Callable[[Trace], None] | None = None,
    ) -> None:
        self._job = job
        self._window = window
        self._checkpoints = checkpoints
        self._on_trace = on_trace
        self._context = context_of(settings, job)
        self._projects = ProjectFilter(settings, job.projects)
        self._builder = Builder(settings.content, settings.labels)
        self._encoding = encoding_for(settings.target)
        self._shipment = Shipment(Parcel([], b""))
        self._chunks: list[bytes] = []
        self._size = 0
        self._ready: list[Shipment] = []

    def replay(self, families: Iterable[Family]) -> Iterator[Shipment]:
        for family in families:
            memo = Memo(signature_of(family, self._context), [], [])
            forest = Forest(family, self._checkpoints, self._job.now)
            try:
                for tree in forest:
                    if self._projects.admits(tree):
                        memo.findings.append(self._examine(tree))
                    while self._ready:
                        yield self._ready.pop(0)
            except GroveError:
                raise
            except Exception as error:  # a fault that one session brings out must not stop the others
                cause = getattr(error, "strerror", None) or "a bug in grove-replay"
                message = f"cannot be replayed: {cause} ({type(error).__name__})"
                forest.problems.append(Problem(family.files()[0].path, None, message, fatal=True))
                forest.whole = False
            memo.problems = sorted(forest.problems, key=lambda problem: not problem.fatal)[:MAX_PROBLEMS]
            if not forest.whole:
                memo.signature = ""
            self._shipment.memos.append((family.key, memo))
            self._shipment.bytes_read += family.size()
            if self._shipment.bytes_read > REPORT_EVERY_BYTES:
                yield self._seal()
        yield self._seal()

    def _examine(self, tree: Tree) -> Finding:
        start, end = tree.bounds()
        thread = tree.root.thread
        status, reason = self._decide(tree, start, end)
        return Finding(
            tree.trace_id,
            thread.harness,
            thread.session,
            self._builder.shaper.name(thread.cwd),
            start,
            end,
            status,
            reason,
        )

    def _decide(self, tree: Tree, start: int, end: int) -> tuple[Status, str]:
        if tree.inherited:
            return "inherited", ""
        job, window = self._job, self._window
        checkpoint = self._checkpoints.get(tree.trace_id)
        trace = self._builder.build(tree) if self._on_trace else None
        if trace and self._on_trace:
            self._on_trace(trace)
        if checkpoint and checkpoint.state == "sent":
            if not window.shows(start, end):
                return "unchecked", ""
            trace, encoded = self._encode(tree, trace)
            if encoded.fingerprint != checkpoint.fingerprint:
                self._builder.shaper.take_mask_count()
                # While a line is half written, a run that had ended can look open again.
                return (
                    ("pending", tree.waits_for)
                    if tree.waits_for
                    else ("degraded", self._why_degraded(checkpoint))
                )
            if not job.repairs or tree.trace_id not in job.repairs:
                self._builder.shaper.take_mask_count()
                return "unchanged", ""
            checkpoint.accepted, checkpoint.requested_at = job.repairs[tree.trace_id], 0
        elif checkpoint and checkpoint.state == "refused" and not job.retry_refused:
            return "refused", checkpoint.reason
        elif not window.owes(start, end) or job.repairs is not None:
            return "unsent", ""
        elif tree.waits_for and not job.include_open:
            return "pending", tree.waits_for
        else:
            trace, encoded = self._encode(tree, trace)
        self._load(tree, trace, encoded, checkpoint)
        return "exported", ""

    def _encode(self, tree: Tree, trace: Trace | None) -> tuple[Trace, Encoded]:
        trace = trace or self._builder.build(tree)
        return trace, self._encoding.encode(trace)

    def _why_degraded(self, checkpoint: Checkpoint) -> str:
        if checkpoint.settings != self._checkpoints.settings:
            return "it was sent with other content settings"
        if checkpoint.span_format != SPAN_FORMAT:
            return "it was sent by a release that builds spans differently"
        return TRANSCRIPT_CHANGED

    def _load(self, tree: Tree, trace: Trace, encoded: Encoded, checkpoint: Checkpoint | None) -> None:
        sizes = [len(chunk) for chunk in encoded.chunks]
        if self._chunks and self._size + sum(sizes) > PARCEL_BYTES:
            self._ready.append(self._seal())
        members = [(member.run.thread.id, keys_of(member.run)) for member in tree.members]
        span_ids = "".join([span.span_id for span in trace.spans])
        root = trace.spans[0]
        entry = Entry(
            trace.trace_id,
            trace.harness,
            trace.session,
            encoded.fingerprint,
            root.start,
            root.end,
            span_ids,
            sizes,
            members,
        )
        if checkpoint:
            entry.accepted, entry.doubted_at = checkpoint.accepted, checkpoint.requested_at
        self._shipment.parcel.entries.append(entry)
        self._shipment.masked += self._builder.shaper.take_mask_count()
        self._chunks += encoded.chunks
        self._size += sum(sizes)

    def _seal(self) -> Shipment:
        shipment, self._shipment = self._shipment, Shipment(Parcel([], b""))
        if self._chunks and not self._job.dry_run:
            shipment.parcel.body = self._encoding.pack(self._chunks)
        self._chunks, self._size = [], 0
        return shipment
