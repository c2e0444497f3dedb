"""A stand-in for Langfuse, written from its public API's documentation.

It accepts before it shows, keeps every copy of a span, pages its lists and limits their rate.
"""

import base64
import json
import math
import time
from urllib.parse import parse_qsl, urlsplit

from support.backend import Backend, Reply, spans_in

PUBLIC_KEY, SECRET_KEY = "pk-lf-bakery-public", "sk-lf-bakery-private"
INGESTION = "/api/public/otel/v1/traces"


def answer_json(value, status=200, **headers):
    return Reply(status, json.dumps(value).encode(), {"Content-Type": "application/json", **headers})


class Langfuse(Backend):
    """With `lags`, what it accepts stays out of sight until `ingest`.

    `page_size` cuts version 4's pages short, and `rate_limit` is (reads, seconds).
    """

    def __init__(self, version=4, lags=False, page_size=1000, rate_limit=None):
        super().__init__()
        self.version, self.lags, self.page_size, self.rate_limit = version, lags, page_size, rate_limit
        self.projects = {(PUBLIC_KEY, SECRET_KEY): "bakery"}
        self.queued, self.shown = [], []  # of (project, span)
        self.throttled = 0
        self._window_ends, self._reads = 0.0, 0

    def variables(self, public=PUBLIC_KEY, secret=SECRET_KEY):
        return {"LANGFUSE_BASE_URL": self.url, "LANGFUSE_PUBLIC_KEY": public, "LANGFUSE_SECRET_KEY": secret}

    def ingest(self):
        while self.queued:
            self.shown.append(self.queued.pop(0))

    def lose(self, condition):
        self.shown = [(project, span) for project, span in self.shown if not condition(span)]

    def spans(self, project="bakery"):
        return [span for owner, span in self.shown + self.queued if owner == project]

    def reads(self):
        return [request for request in self.requests if "observations" in request.path]

    def answer(self, request):
        return self.serve(request)

    def serve(self, request):
        """The answer of a healthy Langfuse, for a replaced `answer` to call."""
        url = urlsplit(request.path)
        if not (project := self._project(request)):
            return answer_json({"message": "Invalid credentials."}, 401)
        if (request.method, url.path) == ("POST", INGESTION):
            (self.queued if self.lags else self.shown).extend(
                [(project, span) for span in spans_in(request.payload)]
            )
            self.kept.append(request)
            return answer_json({"name": "otel-ingestion-job", "id": str(len(self.kept))})
        if url.path == "/api/public/projects":
            return answer_json({"data": [{"id": project, "name": project.title()}]})
        lists = {(4, "/api/public/v2/observations"): self._v2, (3, "/api/public/observations"): self._v1}
        if not (listing := lists.get((self.version, url.path))):
            return answer_json({"message": "Not found"}, 404)
        rows = [{"id": span.id, "traceId": span.trace} for owner, span in self.shown if owner == project]
        return self._throttle() or listing(rows, dict(parse_qsl(url.query)))

    def _project(self, request):
        token = request.headers.get("authorization", "").removeprefix("Basic ")
        return self.projects.get(tuple(base64.b64decode(token).decode().split(":")))

    def _throttle(self):
        if not self.rate_limit:
            return None
        (allowed, seconds), now = self.rate_limit, time.monotonic()
        if now >= self._window_ends:
            self._window_ends, self._reads = now + seconds, 0
        self._reads += 1
        if self._reads <= allowed:
            return None
        self.throttled += 1
        wait = math.ceil(self._window_ends - now)
        return answer_json({"message": "Rate limit exceeded"}, 429, **{"Retry-After": wait})

    def _v2(self, rows, query):
        limit = int(query.get("limit", 50))
        if limit > 1000:
            return answer_json({"message": "Invalid request data"}, 400)
        for rule in json.loads(query.get("filter", "[]")):
            if (rule["type"], rule["operator"]) != ("stringOptions", "any of"):
                return answer_json({"message": "Invalid filter"}, 400)
            rows = [row for row in rows if row[rule["column"]] in rule["value"]]
        start = int(base64.b64decode(query["cursor"])) if "cursor" in query else 0
        end = start + min(limit, self.page_size)
        meta = {"cursor": base64.b64encode(b"%d" % end).decode()} if end < len(rows) else {}
        return answer_json({"data": rows[start:end], "meta": meta})

    def _v1(self, rows, query):
        page, limit = int(query.get("page", 1)), int(query.get("limit", 50))
        if limit > 100:
            return answer_json({"message": "Invalid request data"}, 400)
        rows = [row for row in rows if row["traceId"] == query.get("traceId", row["traceId"])]
        meta = {"page": page, "limit": limit, "totalItems": len(rows), "totalPages": -(-len(rows) // limit)}
        return answer_json({"data": rows[(page - 1) * limit : page * limit], "meta": meta})
