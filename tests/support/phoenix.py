"""A real Phoenix on loopback, from the program that PHOENIX_PROGRAM names.

A test module gets a shared one with `from support.phoenix import phoenix`.
"""

import json
import os
import socket
import subprocess
import urllib.error
import urllib.request
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlencode

import pytest

from support.waiting import eventually

# Phoenix has no setting for the address of its gRPC port, and would open it on every interface.
_LAUNCHER = """
import runpy, sys
from grpc.aio._server import Server
bind = Server.add_insecure_port
Server.add_insecure_port = lambda self, address: bind(self, address.replace("[::]", "127.0.0.1"))
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
"""
_SETTINGS = {
    "PHOENIX_HOST": "127.0.0.1",
    "PHOENIX_TELEMETRY_ENABLED": "false",
    "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
    "PHOENIX_ALLOWED_SANDBOX_PROVIDERS": "NONE",
    "PHOENIX_DISABLE_AGENT_ASSISTANT": "true",
    "PHOENIX_ENABLE_MCP_SERVER": "false",
}
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))
_PATIENCE = 300


def needed(found, what):
    """Skips the test for want of a program, except in CI, where that would hide it."""
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")
    return found


class Phoenix:
    """A context manager. After `kill`, `start` brings it back with the same URL and data."""

    def __init__(self, folder):
        self._program = Path(needed(os.environ.get("PHOENIX_PROGRAM"), "PHOENIX_PROGRAM"))
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(2)]
            self._port, self._grpc_port = (str(held.getsockname()[1]) for held in sockets)
        self.url = f"http://127.0.0.1:{self._port}"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        log = self.folder / "log"
        places = {"HOME": str(self.folder), "PHOENIX_WORKING_DIR": str(self.folder), "PATH": os.defpath}
        with log.open("wb") as output:
            self._process = subprocess.Popen(
                [self._program.with_name("python"), "-c", _LAUNCHER, self._program, "serve"],
                env=_SETTINGS | places | {"PHOENIX_PORT": self._port, "PHOENIX_GRPC_PORT": self._grpc_port},
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )

        def answers():
            assert self._process.poll() is None, log.read_text()
            try:
                return self.get("/v1/projects")
            except OSError:
                return None

        try:
            eventually(answers)
        except BaseException:
            self.kill()
            raise

    def kill(self):
        """What it has queued is lost."""
        self._process.kill()
        self._process.wait()

    def get(self, path, **query):
        """A JSON answer, or None for a 404."""
        url = f"{self.url}{path}?{urlencode({k: v for k, v in query.items() if v}, doseq=True)}"
        try:
            with _DIRECT.open(url, timeout=_PATIENCE) as response:
                return json.load(response)
        except urllib.error.HTTPError as error:
            if error.code != 404:
                raise
            return None

    def spans(self, project="default", **query):
        """The spans that it has stored so far, as its API gives them."""
        found, cursor = [], None
        while page := self.get(f"/v1/projects/{project}/spans", limit=1000, cursor=cursor, **query):
            found += page["data"]
            if not (cursor := page["next_cursor"]):
                break
        return found

    def wait_for(self, count, project="default", **query):
        """The spans, once there are this many."""
        return eventually(lambda: len(spans := self.spans(project, **query)) >= count and spans)


@pytest.fixture(scope="session")
def phoenix(tmp_path_factory):
    """Phoenix keeps a trace in the first project that got it, so each test needs ids of its own."""
    with Phoenix(tmp_path_factory.mktemp("phoenix")) as running:
        yield running
