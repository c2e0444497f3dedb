"""One HTTP request to a destination, with whatever goes wrong put in words that say what to change."""

import http.client
import ipaddress
import os
import socket
import ssl
import urllib.error
import urllib.request
from collections.abc import Mapping
from email.message import Message
from urllib.parse import urlsplit

from msgspec import Struct

from grove_replay.errors import BackendError, UsageError
from grove_replay.settings import Settings

MAX_RESPONSE_BYTES = 16 * 2**20
# However short the patience, a backend that is merely slow gets this long.
_SHORTEST_TIMEOUT = 5.0
_PROXY_ADVICE = "Check HTTPS_PROXY, HTTP_PROXY and NO_PROXY, or `proxy` in the config file."
_WRONG_HOST_NAME = (62, 64)  # OpenSSL's codes


class Response(Struct):
    status: int
    headers: Message
    body: bytes


class Unreachable(BackendError):
    """No answer came. `in_doubt` says whether the request may have arrived all the same."""

    def __init__(self, message: str, *, in_doubt: bool = False, cut_off: bool = False) -> None:
        super().__init__(message)
        self.in_doubt = in_doubt
        self.cut_off = cut_off  # the server hung up while the body was on its way


class Client:
    """Follows no redirect, which could carry the credentials and the traces elsewhere."""

    def __init__(self, settings: Settings) -> None:
        target = settings.target
        self.secrets = settings.content.own_secrets
        self._headers = {"user-agent": "grove-replay", **target.headers}
        self._timeout = max(settings.patience, _SHORTEST_TIMEOUT)
        parts = urlsplit(target.url)
        self._host = parts.netloc
        proxy = proxy_for(settings)
        self._proxied = bool(proxy)
        self._opener = urllib.request.OpenerDirector()
        self._opener.add_handler(urllib.request.ProxyHandler({parts.scheme: proxy} if proxy else {}))
        self._opener.add_handler(urllib.request.HTTPHandler())
        self._opener.add_handler(urllib.request.UnknownHandler())
        authority, identity = settings.ca_file, None
        if target.from_otel_variables:
            from grove_replay.delivery.otel_variables import standard_settings

            standard = standard_settings()
            authority, identity = standard.ca_file or authority, standard.client_files
            self._timeout = max(self._timeout, standard.timeout)
        if parts.scheme == "https" or self._proxied:
            self._opener.add_handler(urllib.request.HTTPSHandler(context=_tls(authority, identity)))

    def request(self, url: str, body: bytes | None = None, headers: Mapping[str, str] = {}) -> Response:
        request = urllib.request.Request(url, body, {**self._headers, **headers})
        try:
            with self._opener.open(request, timeout=self._timeout) as response:
                return Response(response.status, response.headers, response.read(MAX_RESPONSE_BYTES))
        except urllib.error.URLError as error:  # raised only before the whole request is out
            raise self._not_sent(error.reason) from error
        except (http.client.InvalidURL, ValueError) as error:  # their words can hold the proxy's password
            raise BackendError(f"The proxy's URL is not valid. {_PROXY_ADVICE}") from error
        except ssl.SSLError as error:
            raise Unreachable(f"TLS with {self._host} failed ({error.reason}).", in_doubt=True) from error
        except (OSError, http.client.HTTPException) as error:
            if type(error) is http.client.BadStatusLine:
                raise BackendError(
                    f"{self._host} does not speak HTTP. OTLP/HTTP is usually on port 4318."
                ) from error
            what = (
                "did not answer in time. See its log, or raise `patience` in the config file"
                if isinstance(error, TimeoutError)
                else "hung up without an answer. See its log, and check the URL's scheme and port"
            )
            raise Unreachable(f"{self._host} {what}.", in_doubt=True) from error

    def _not_sent(self, cause: BaseException | str) -> BackendError:
        if isinstance(cause, ssl.SSLCertVerificationError):
            advice = (
                "Use the host name that it was issued for."
                if cause.verify_code in _WRONG_HOST_NAME
                else "Add its authority to the system's trust store, or set `ca_file` in the config file."
            )
            why = cause.verify_message.rstrip(".")
            return BackendError(f"The certificate of {self._host} is not trusted ({why}). {advice}")
        if isinstance(cause, ssl.SSLError) and not isinstance(cause, ssl.SSLEOFError):
            return BackendError(
                f"TLS with {self._host} failed ({cause.reason}). Should the URL start with http://?"
            )
        reason = getattr(cause, "strerror", None) or cause
        if self._proxied:
            message = f"{self._host} cannot be reached by proxy ({reason}). {_PROXY_ADVICE}"
        else:
            message = (
                f"{self._host} cannot be reached ({reason}). Check the URL, and that the backend is running."
            )
        unknown_host = isinstance(cause, socket.gaierror) and cause.errno != socket.EAI_AGAIN
        if unknown_host or isinstance(cause, str) or " 407 " in str(cause):
            return BackendError(message)
        return Unreachable(
            message, cut_off=isinstance(cause, BrokenPipeError | ConnectionResetError | ssl.SSLEOFError)
        )


def proxy_for(settings: Settings) -> str:
    """The proxy on the way to the destination, if there is one."""
    parts = urlsplit(settings.target.url)
    if not parts.hostname or _is_loopback(parts.hostname):
        return ""
    proxy = urllib.request.getproxies().get(parts.scheme) or settings.proxy
    return proxy if proxy and not urllib.request.proxy_bypass(parts.netloc) else ""


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _tls(authority: str, identity: tuple[str, str | None] | None) -> ssl.SSLContext:
    import truststore

    # An in-house authority is in the system's store, which Python's own defaults miss on macOS.
    context: ssl.SSLContext = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        if authority := authority or os.environ.get("SSL_CERT_FILE", ""):
            context.load_verify_locations(authority)
        if identity:
            context.load_cert_chain(*identity)
    except OSError as error:
        files = ", ".join(filter(None, (authority, *(identity or ()))))
        raise UsageError(f"A certificate cannot be loaded from {files}: {error.strerror}") from error
    return context
