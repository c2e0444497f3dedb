"""Starts the gateway's parts, and stops them in the order that loses nothing."""

import asyncio
import gc
import os
import signal
import socket
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial

from aiohttp import web

from grove_replay.delivery import locks, native_sessions
from grove_replay.delivery.destination import checkpoints_for
from grove_replay.delivery.store import Store
from grove_replay.errors import StoreError, UsageError
from grove_replay.gateway.forwarder import Forwarder
from grove_replay.gateway.launch import HOST, is_own_address
from grove_replay.gateway.outlet import Outlet
from grove_replay.gateway.receiver import Receiver
from grove_replay.gateway.spool import Spool
from grove_replay.gateway.stamping import Stamper
from grove_replay.settings import Settings
from grove_replay.views.words import counted

Say = Callable[[str], None]

_QUIET_SECONDS = 60
_LAST_REQUESTS_SECONDS = 5


def run(settings: Settings, port: int, capacity: int, *, say: Say, warn: Say) -> bool:
    """Serve until a signal comes. Returns whether all that was acknowledged has been delivered."""
    # A server lives long and makes cycles, unlike the commands for which the collector is tuned.
    gc.set_threshold(20_000, 10, 10)
    stamper, complain = Stamper(settings), _sparingly(warn)
    with ExitStack() as stack:
        listener = stack.enter_context(_listen(port))
        port = listener.getsockname()[1]
        if is_own_address(settings.target.url, port):
            raise UsageError(
                f"{settings.target.source} names the gateway itself. Give it another destination."
            )
        replayed = checkpoints_for(settings, stack.enter_context(Store(settings.state_dir, writable=True)))
        folder = settings.state_dir / f"gateway-{native_sessions.destination_mark(replayed)}"
        try:
            folder.mkdir(mode=0o700, exist_ok=True)
        except OSError as error:
            raise StoreError(f"{folder} cannot be made: {error.strerror}.") from error
        if not stack.enter_context(locks.exclusive(folder / "serve.lock", wait=False)):
            raise UsageError(f"Another gateway already sends to {settings.target.name}. Use that one.")
        spool = stack.enter_context(closing(Spool(folder / "queue.sqlite3", capacity)))
        outlet = Outlet(settings, replayed, stack.enter_context(Store(folder, writable=True)))
        forwarder = Forwarder(settings, stamper, spool, outlet, complain)
        signals: list[int] = []
        for number in (signal.SIGINT, signal.SIGTERM):
            stack.callback(signal.signal, number, signal.signal(number, lambda got, _: signals.append(got)))
        forwarder.start()
        greeting = f"Listening on http://{HOST}:{port}, and sending to {settings.target.name}"
        claim = partial(native_sessions.claim, native_sessions.folder_of(settings, replayed))
        with closing(Receiver(Stamper(settings, claim), spool, complain)) as receiver:
            # With no forwarder, it would only fill the queue.
            asyncio.run(
                _receive(
                    receiver,
                    listener,
                    lambda: say(greeting),
                    lambda: bool(signals) or not forwarder.is_alive(),
                )
            )
        forwarder.drain(is_cut_short=lambda: len(signals) > 1)
        say(f"Sent {counted(forwarder.sent, 'span')}.")
        if left := spool.span_count():
            warn(f"{counted(left, 'span')} left in {spool.path} for the next `grove-replay serve`.")
        return bool(signals) and not left and not forwarder.refused


async def _receive(
    receiver: Receiver, listener: socket.socket, on_ready: Callable[[], None], is_over: Callable[[], bool]
) -> None:
    runner = web.AppRunner(
        receiver.app, access_log=None, auto_decompress=False, shutdown_timeout=_LAST_REQUESTS_SECONDS
    )
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        on_ready()
        while not is_over():
            await asyncio.sleep(0.1)
    finally:
        await runner.cleanup()


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise UsageError(f"Port {port} cannot be used ({cause}). Choose another with --port.") from error


def _sparingly(warn: Say) -> Say:
    """Says each thing at most once a minute."""
    said: dict[str, float] = {}

    def complain(text: str) -> None:
        now = time.monotonic()
        if len(said) > 100:
            said.clear()
        if text not in said or now - said[text] > _QUIET_SECONDS:
            said[text] = now
            warn(text)

    return complain
