"""A worker's part of the pipeline: reads families, and packs the traces that the destination lacks."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache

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
from grove_replay.sources import Candidate, Source
from grove_replay.traces.builder import Builder
from grove_replay.traces.vocabulary import SPAN_FORMAT
from grove_replay.transcripts.families import Family
from grove_replay.workspace import Workspaces

# With little to send, a shipment still goes out after this much reading, to show progress.
REPORT_EVERY_BYTES = 32 * 2**20
MAX_MEMOS = 2000
# More than this in one family says nothing new.
MAX_PROBLEMS = 1000
# Ends the fingerprint of a trace that masks a destination's own key, and so changes with that key.
_HAS_OWN_KEY = "k"
_OTHER_SETTINGS = "it was sent with other content settings"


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
        self._builder = Builder(settings.content, settings.labels, Workspaces(settings.workspaces_file))
        self._encoding = encoding_for(settings.target)
        self._shipment = Shipment(Parcel([], b""))
        self._chunks: list[bytes] = []
        self._size = 0
        self._ready: list[Shipment] = []

    def replay(self, families: Iterable[Family]) -> Iterator[Shipment]:
        for family in families:
            memo = Memo(signature_of(family, self._context), [], [])
            source = Source(family, self._builder, self._checkpoints, self._job.now)
            try:
                for candidate in source:
                    if self._projects.admits(candidate.cwd, candidate.repo, candidate.directories):
                        memo.findings.append(self._examine(candidate))
                    while self._ready:
                        yield self._ready.pop(0)
            except GroveError:
                raise
            except Exception as error:  # a fault that one session brings out must not stop the others
                cause = getattr(error, "strerror", None) or "a bug in grove-replay"
                message = f"cannot be replayed: {cause} ({type(error).__name__})"
                source.problems.append(Problem(family.files()[0].path, None, message, fatal=True))
                source.whole = False
            memo.problems = sorted(source.problems, key=lambda problem: not problem.fatal)[:MAX_PROBLEMS]
            if not source.whole:
                memo.signature = ""
            self._shipment.memos.append((family.key, memo))
            self._shipment.bytes_read += family.size()
            if self._shipment.bytes_read > REPORT_EVERY_BYTES or len(self._shipment.memos) > MAX_MEMOS:
                yield self._seal()
        yield self._seal()

    def _examine(self, it: Candidate) -> Finding:
        status, reason = self._decide(it)
        self._builder.shaper.take_mask_count()  # masks count only in what is sent
        return Finding(
            it.key,
            it.harness,
            it.session,
            self._builder.shaper.name(it.cwd),
            it.start,
            it.end,
            status,
            reason,
        )

    def _decide(self, candidate: Candidate) -> tuple[Status, str]:
        if candidate.inherited:
            return "inherited", ""
        job, window = self._job, self._window
        checkpoint = self._checkpoints.get(candidate.key)
        if self._on_trace:
            candidate.build = cache(candidate.build)
            self._on_trace(candidate.build())
        if checkpoint and checkpoint.state == "sent":
            return self._compare(candidate, checkpoint)
        if checkpoint and checkpoint.state == "refused" and not job.retry_refused:
            return "refused", checkpoint.reason
        if not window.owes(candidate.start, candidate.end) or job.repairs is not None:
            return "unsent", ""
        if not candidate.tree and not checkpoint and self._went_with_a_copy(candidate):
            return "inherited", ""
        if candidate.waits_for and not job.include_open:
            return "pending", candidate.waits_for
        trace = candidate.build()
        self._load(candidate, trace, self._encoding.encode(trace), checkpoint)
        return "exported", ""

    def _went_with_a_copy(self, archived: Candidate) -> bool:
        """Once its transcript is gone, a fork's copy of a turn passes for the original."""
        endings = [key for _, keys in archived.provenance.members[:1] for key in keys[-1:]]
        return any(self._checkpoints.trace_with(key) not in (None, archived.key) for key in endings)

    def _compare(self, candidate: Candidate, checkpoint: Checkpoint) -> tuple[Status, str]:
        if checkpoint.session != candidate.session:
            return "inherited", ""
        if not self._window.shows(candidate.start, candidate.end):
            return "unchecked", ""
        held = (self._job.repairs or {}).get(candidate.key)
        comparable = candidate.tree and checkpoint.fingerprint
        if not comparable and held is None:
            return "unchanged", ""
        if not comparable and checkpoint.settings != self._checkpoints.settings:
            return "degraded", _OTHER_SETTINGS
        trace = candidate.build()
        encoded = self._encoding.encode(trace)
        if comparable and encoded.fingerprint != checkpoint.fingerprint.removesuffix(_HAS_OWN_KEY):
            # While a line is half written, a run that had ended can look open again.
            if candidate.waits_for:
                return "pending", candidate.waits_for
            return "degraded", self._why_degraded(checkpoint, encoded)
        if held is None:
            return "unchanged", ""
        checkpoint.accepted, checkpoint.requested_at = held, 0
        self._load(candidate, trace, encoded, checkpoint)
        return "exported", ""

    def _why_degraded(self, checkpoint: Checkpoint, encoded: Encoded) -> str:
        if checkpoint.settings != self._checkpoints.settings:
            return _OTHER_SETTINGS
        if checkpoint.span_format != SPAN_FORMAT:
            return "it was sent by a release that builds spans differently"
        if checkpoint.fingerprint.endswith(_HAS_OWN_KEY) or _masks_own_key(encoded):
            return "it holds a key of grove-replay's own, and the keys or the transcript have changed"
        return TRANSCRIPT_CHANGED

    def _load(self, it: Candidate, trace: Trace, encoded: Encoded, checkpoint: Checkpoint | None) -> None:
        sizes = list(map(len, encoded.chunks))
        if self._chunks and self._size + sum(sizes) > self._encoding.room:
            self._ready.append(self._seal())
        span_ids = "".join([span.span_id for span in trace.spans])
        # Only a transcript can change, so only what is made from one is ever compared.
        fingerprint = encoded.fingerprint if it.tree else ""
        masked = self._builder.shaper.take_mask_count()
        if fingerprint and masked and _masks_own_key(encoded):
            fingerprint += _HAS_OWN_KEY
        members = trace.provenance.members
        entry = Entry(it.key, it.harness, it.session, fingerprint, it.start, it.end, span_ids, sizes, members)
        if checkpoint:
            entry.accepted, entry.doubted_at = checkpoint.accepted, checkpoint.requested_at
        self._shipment.parcel.entries.append(entry)
        self._shipment.masked += masked
        self._chunks += encoded.chunks
        self._size += sum(sizes)

    def _seal(self) -> Shipment:
        shipment, self._shipment = self._shipment, Shipment(Parcel([], b""))
        if self._chunks and not self._job.dry_run:
            shipment.parcel.body = self._encoding.pack(self._chunks)
        self._chunks, self._size = [], 0
        return shipment


def _masks_own_key(encoded: Encoded) -> bool:
    return any(b"[REDACTED:credential]" in chunk for chunk in encoded.chunks)
