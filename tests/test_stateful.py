"""Over any mix of appends, edits, faults and crashes, Langfuse ends up with every span exactly once."""

import shutil
import sqlite3
import tempfile
from contextlib import ExitStack, closing

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule
from support import claude
from support.backend import Reply
from support.delivery import faultless, ids, rewrite, store_of
from support.home import DAY, Home
from support.langfuse import Langfuse

SESSIONS = st.integers(0, 1)
# A status, or None for a hang-up, and whether the request was stored all the same.
FAULTS = [(status, False) for status in (400, 401, 413, 429, 500, 503, 504, None)]
FAULTS += [(status, True) for status in (500, 504, None)]


class Deliveries(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.stack = ExitStack()
        self.home = Home(self.stack.enter_context(tempfile.TemporaryDirectory()))
        self.home.configure("patience = 0.01")
        self.langfuse = self.stack.enter_context(Langfuse(lags=True, page_size=7))
        self.sessions = [claude.session(self.home.claude, seed) for seed in range(2)]
        self.open_calls = {}
        self.now = claude.LONG_AGO + 60
        for session in self.sessions:
            session.turn("draft")

    def backfill(self, on_send=None):
        langfuse = self.langfuse
        langfuse.answer = lambda it: (on_send if on_send and it.method == "POST" else langfuse.serve)(it)
        self.now += 1
        return self.home.call("backfill", "--langfuse", "--json", now=self.now, **langfuse.variables())

    @rule(number=SESSIONS, ends=st.booleans())
    def append(self, number, ends):
        session = self.sessions[number]
        if number not in self.open_calls:
            session.user("draft")
            self.open_calls[number] = session.use("Bash", command="bake")
        if ends:
            session.result(self.open_calls.pop(number), "baked")
            session.say("Done.")

    @rule(number=SESSIONS)
    def edit(self, number):
        rewrite(self.sessions[number], "draft", "redrafted")

    @rule()
    def succeed(self):
        assert self.backfill().code == 0

    @rule(fault=st.sampled_from(FAULTS))
    def meet_a_fault(self, fault):
        (status, stored), sends = fault, []

        def on_send(request):
            sends.append(request)
            if stored:
                self.langfuse.serve(request)
            return Reply(status)

        assert self.backfill(on_send).code == (1 if sends else 0)

    @rule(stored=st.booleans())
    def crash(self, stored):
        """A kill leaves the store as it was while the request was out."""
        with closing(sqlite3.connect(":memory:", check_same_thread=False)) as snapshot:

            def on_send(request):
                with closing(sqlite3.connect(store_of(self.home))) as store:
                    store.backup(snapshot)
                return self.langfuse.serve(request) if stored else Reply(401)

            self.backfill(on_send)
            if snapshot.execute("PRAGMA user_version").fetchone()[0]:
                with closing(sqlite3.connect(store_of(self.home))) as store:
                    snapshot.backup(store)

    @rule()
    def wait_for_ingestion(self):
        self.langfuse.ingest()
        self.now += 600

    # While spans are still out of sight, nothing but the store can know of them.
    @precondition(lambda self: not self.langfuse.queued and self.home.state.exists())
    @rule()
    def lose_the_store(self):
        shutil.rmtree(self.home.state)

    @invariant()
    def nothing_is_doubled(self):
        held = ids(self.langfuse.spans())
        assert len(held) == len(set(held))

    def teardown(self):
        with self.stack:
            self.langfuse.ingest()
            self.now += 2 * DAY
            assert self.backfill().counts.keys() <= {"exported", "unchanged", "degraded"}
            assert ids(self.langfuse.spans()) == ids(faultless(self.home, now=self.now))


TestDeliveries = Deliveries.TestCase
TestDeliveries.settings = settings(max_examples=settings().max_examples // 3, stateful_step_count=20)
