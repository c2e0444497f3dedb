"""An OTLP/HTTP destination."""

import time
from collections.abc import Sequence

from grove_replay.delivery.answers import Answer, judge_export
from grove_replay.delivery.checkpoints import Checkpoint, Checkpoints
from grove_replay.delivery.client import Client, Unreachable
from grove_replay.delivery.consignment import Consignment, Part
from grove_replay.delivery.parcels import TRACE_ID_LENGTH, Parcel, Receipt, resource_of
from grove_replay.delivery.patience import Patience
from grove_replay.delivery.protobuf import ProtobufEncoding
from grove_replay.delivery.readback import Api, Held, Langfuse, Phoenix
from grove_replay.errors import BackendError
from grove_replay.settings import Settings

_HEADERS = {"content-type": "application/x-protobuf", "content-encoding": "gzip"}
_AWAITING_LAG = "an earlier request may have delivered it, and Langfuse needs a few minutes to show that"


class Remote:
    concurrency = 8

    def __init__(self, settings: Settings) -> None:
        target = settings.target
        self._url = target.url
        self._client = Client(settings)
        self._encoding = ProtobufEncoding(resource_of(target))
        self._patience = Patience(settings.patience)
        self._limit = self._encoding.room
        # Reads that go well must not excuse sends that do not, so they keep their own time.
        self._read_patience = Patience(settings.patience)
        base = target.langfuse_base or target.name.removesuffix("/v1/traces")
        api = Api(self._client, self._read_patience, base)
        # Langfuse keeps both copies of a span that is sent twice, so it is asked before every send.
        self.langfuse = Langfuse(api) if target.langfuse_base else None
        self._read_back = self.langfuse or Phoenix(api, target.phoenix_project)
        self.lag = self._read_back.lag

    def stop(self) -> None:
        self._give_up("The run was interrupted.")

    def check(self) -> None:
        """An empty request tests the URL and the keys, and stores nothing."""
        answer = self._post(self._encoding.pack([]))
        if answer.verdict != "accepted":
            raise BackendError(answer.reason)
        if self.langfuse:  # nothing is sent there while reading back fails
            self._ask(["0" * TRACE_ID_LENGTH])

    def held(self, checkpoints: Sequence[Checkpoint]) -> Held | None:
        return self._ask([checkpoint.trace_id for checkpoint in checkpoints])

    def deliver(self, parcel: Parcel, checkpoints: Checkpoints) -> dict[str, Receipt]:
        consignment = Consignment(parcel, self._encoding, checkpoints)
        try:
            self._patience.check()
            asks = self._leave_out_held(consignment)
            requests = consignment.requests(consignment.parts(), self._limit)[::-1]
            while requests:
                if parts := consignment.unsettled(requests.pop()):
                    requests += reversed(self._send(consignment, parts, asks))
        except BackendError as error:
            consignment.abandon(self._give_up(str(error)))
        return consignment.receipts

    def _give_up(self, reason: str) -> str:
        """Returns the first reason that any request had."""
        first = str(self._patience.give_up(reason))
        self._read_patience.give_up(first)
        return first

    def _ask(self, keys: list[str]) -> Held | None:
        held = self._read_back.held(list(dict.fromkeys(key[:TRACE_ID_LENGTH] for key in keys)))
        return None if held is None else {key: held[key[:TRACE_ID_LENGTH]] for key in keys}

    def _leave_out_held(self, consignment: Consignment) -> bool:
        """Returns whether the backend could be asked."""
        entries = consignment.parcel.entries
        held = self._ask([entry.trace_id for entry in entries]) if self.langfuse else None
        if held is None:
            return False
        consignment.found(held)
        recent = time.time_ns() - self.lag
        for entry in entries:
            if entry.doubted_at > recent:
                consignment.receipts.setdefault(entry.trace_id, Receipt("pending", _AWAITING_LAG))
        return True

    def _send(self, consignment: Consignment, parts: list[Part], asks: bool) -> list[list[Part]]:
        """Make one request, as often as it takes. Returns the smaller ones to make in its place."""
        size = sum(part.size for part in parts)
        if size > self._limit and len(smaller := consignment.requests(parts, self._limit)) > 1:
            return smaller
        body = consignment.body(parts)
        attempt = 0
        while True:
            self._patience.check()
            consignment.intend(parts)
            began = time.monotonic()
            answer = self._post(body, may_be_too_large=attempt > 0)
            verdict = answer.verdict
            if verdict in ("accepted", "refused"):
                self._patience.progress()
                consignment.arrived(parts, answer.reason)
                return []
            consignment.not_confirmed(parts, answer.reason, in_doubt=verdict in ("in_doubt", "failed"))
            if verdict == "fatal":
                raise BackendError(answer.reason)
            if verdict == "in_doubt" and asks:
                self._watch_for(consignment, parts, answer, began)
                return []
            if verdict not in ("busy", "in_doubt"):
                break
            self._patience.pause(attempt, answer.reason, began, answer.retry_after)
            attempt += 1
        self._patience.setback(answer.reason, began)
        if verdict == "too_large" and len(smaller := consignment.requests(parts, size // 2)) > 1:
            self._limit = min(self._limit, size // 2)
            return smaller
        if verdict == "bad_request" and len(parts) > 1:
            return [parts[: len(parts) // 2], parts[len(parts) // 2 :]]
        consignment.fail(parts, answer.reason)
        return []

    def _watch_for(self, consignment: Consignment, parts: list[Part], answer: Answer, began: float) -> None:
        """Sending again could double the spans, so wait for them to show, or leave it to a later run."""
        attempt = 2
        while True:
            self._patience.pause(attempt, answer.reason, began)
            held = self._ask([part.entry.trace_id for part in parts]) or {}
            if all(held.get(part.entry.trace_id, set()).issuperset(part.span_ids) for part in parts):
                self._patience.progress()
                consignment.arrived(parts)
                return
            attempt += 1

    def _post(self, body: bytes, *, may_be_too_large: bool = False) -> Answer:
        try:
            return judge_export(self._client.request(self._url, body, _HEADERS), self._client.secrets)
        except Unreachable as error:
            # A server can refuse a large body by hanging up before its 413 can be read.
            if error.cut_off and may_be_too_large and len(body) > 2**16:
                return Answer("too_large", str(error))
            return Answer("in_doubt" if error.in_doubt else "busy", str(error))
        except BackendError as error:
            return Answer("fatal", str(error))
