"""An HTTP proxy on loopback, which reaches only the one backend that it is given."""

import base64
import socket
import threading
from contextlib import suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit

# Loopback in a spelling that grove-replay does not know as such, so that it uses the proxy.
FAR_HOST = "127.1"


def from_afar(backend):
    return backend.url.replace("127.0.0.1", FAR_HOST)


class Proxy:
    def __init__(self, backend, login=None):
        self.heads = []
        self._server = ThreadingTCPServer(("127.0.0.1", 0), _Handler)
        self._server.daemon_threads = True
        self._server.heads, self._server.login = self.heads, login
        self._server.onward = ("127.0.0.1", urlsplit(backend.url).port)
        self.address = f"127.0.0.1:{self._server.server_address[1]}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.005], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseRequestHandler):
    def handle(self):
        client, received = self.request, b""
        while b"\r\n\r\n" not in received and (chunk := client.recv(65536)):
            received += chunk
        head = received.partition(b"\r\n\r\n")[0]
        self.server.heads.append(head.decode())
        if self.server.login and base64.b64encode(self.server.login.encode()) not in head:
            client.sendall(b"HTTP/1.1 407 Proxy Authentication Required\r\nContent-Length: 0\r\n\r\n")
            while client.recv(65536):
                pass
            return
        method, target, rest = received.split(b" ", 2)
        with socket.create_connection(self.server.onward) as backend:
            if method == b"CONNECT":
                client.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n")
            else:
                backend.sendall(b" ".join([method, urlsplit(target).path, rest]))
            threading.Thread(target=_copy, args=[client, backend], daemon=True).start()
            _copy(backend, client)


def _copy(source, sink):
    with suppress(OSError):
        while chunk := source.recv(65536):
            sink.sendall(chunk)
