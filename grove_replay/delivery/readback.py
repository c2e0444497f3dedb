"""Asks Langfuse or Phoenix which spans it really holds."""

import threading
import time
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any
from urllib.parse import quote, urlencode

import msgspec

from grove_replay.delivery.answers import Answer, json_object, judge_failure
from grove_replay.delivery.client import Client, Unreachable
from grove_replay.delivery.patience import Patience
from grove_replay.errors import BackendError
from grove_replay.model import SECOND

# Keeps a URL under the 8 kB that proxies allow, and a backfill under Langfuse's 30 reads a minute.
TRACES_PER_QUERY = 100

Held = dict[str, set[str]]


class Api:
    """A backend's JSON API. Each page counts as progress, so a long read outlasts any rate limit."""

    def __init__(self, client: Client, patience: Patience, base: str) -> None:
        self._client = client
        self._patience = patience
        self._base = base

    def get(self, path: str, **query: object) -> dict[str, Any] | None:
        """A page whose `data` is a list, or None if there is no such thing."""
        given = {key: value for key, value in query.items() if value is not None}
        url = f"{self._base}{path}{'?' * bool(given)}{urlencode(given, doseq=True)}"
        for attempt in count():
            self._patience.check()
            began = time.monotonic()
            try:
                response = self._client.request(url)
            except Unreachable as error:
                answer = Answer("busy", str(error))
            else:
                if response.status in (404, 405, 501):
                    return None
                if response.status == 200:
                    page = json_object(response)
                    if page is None or not isinstance(page.get("data"), list):
                        raise BackendError(
                            f"{self._base}{path} gave no list. A login page? Check the URL and the key."
                        )
                    self._patience.progress()
                    return page
                answer = judge_failure(response, self._client.secrets)
            if answer.verdict not in ("busy", "in_doubt"):
                raise BackendError(f"Reading {self._base}{path} failed. {answer.reason}")
            self._patience.pause(attempt, answer.reason, began, answer.retry_after)
        raise AssertionError


class Langfuse:
    # How long accepted spans can take to show: usually seconds, and 15 to 30 by its documentation.
    lag = 300 * SECOND

    def __init__(self, api: Api) -> None:
        self._api = api
        self._has_v2 = True
        self._one_at_a_time = threading.Lock()  # so that only one request ever runs into the rate limit

    def project(self) -> str:
        page = self._api.get("/api/public/projects")
        return _text(page["data"][0], "id") if page and page["data"] else ""

    def held(self, trace_ids: Sequence[str]) -> Held | None:
        held: Held = {trace_id: set() for trace_id in trace_ids}
        with self._one_at_a_time:
            if self._has_v2:
                self._has_v2 = all(self._read_v2(batch, held) for batch in _batches(trace_ids))
            if self._has_v2 or all(self._read_v1(trace_id, spans) for trace_id, spans in held.items()):
                return held
            self._has_v2 = True  # a proxy can answer 404 for all of it while Langfuse restarts
        return None

    def _read_v2(self, trace_ids: Sequence[str], held: Held) -> bool:
        rule = {"type": "stringOptions", "column": "traceId", "operator": "any of", "value": trace_ids}
        where, cursor = msgspec.json.encode([rule]).decode(), None
        while page := self._api.get(
            "/api/public/v2/observations", filter=where, fields="core", limit=1000, cursor=cursor
        ):
            for row in page["data"]:
                held.get(_text(row, "traceId"), set()).add(_text(row, "id"))
            cursor, previous = _text(page.get("meta"), "cursor"), cursor
            if not cursor or cursor == previous:
                return True
        return False

    def _read_v1(self, trace_id: str, spans: set[str]) -> bool:
        """Langfuse 3."""
        for number in count(1):
            page = self._api.get("/api/public/observations", traceId=trace_id, page=number, limit=100)
            if not page:
                return False
            before = len(spans)
            spans.update(_text(row, "id") for row in page["data"])
            if len(page["data"]) < 100 or len(spans) == before:
                break
        return True


class Phoenix:
    lag = 0  # it keeps the first copy of a span, so sending one again is harmless

    def __init__(self, api: Api, project: str) -> None:
        self._api = api
        self._path = f"/v1/projects/{quote(project or 'default', safe='')}/spans"

    def held(self, trace_ids: Sequence[str]) -> Held | None:
        if not self._api.get("/v1/projects", limit=1):
            return None
        held: Held = {trace_id: set() for trace_id in trace_ids}
        for batch in _batches(trace_ids):
            cursor = None
            # A project is a 404 until it has a span.
            while page := self._api.get(self._path, trace_id=batch, limit=1000, cursor=cursor):
                for row in page["data"]:
                    context = row.get("context") if isinstance(row, dict) else None
                    held.get(_text(context, "trace_id"), set()).add(_text(context, "span_id"))
                cursor, previous = _text(page, "next_cursor"), cursor
                if not cursor or cursor == previous:
                    break
        return held


def _batches(trace_ids: Sequence[str]) -> Iterator[Sequence[str]]:
    for start in range(0, len(trace_ids), TRACES_PER_QUERY):
        yield trace_ids[start : start + TRACES_PER_QUERY]


def _text(row: object, key: str) -> str:
    value = row.get(key) if isinstance(row, dict) else None
    return value if isinstance(value, str) else ""
