"""HTTP on libcurl. A client in plain Python takes longer for a call than the services do.

Open connections belong to the process and not to a client. So a client is plain data, which
pickles, and there is one place that keeps connections from crossing a fork.
"""

import io
import math
import os
import time
from typing import NamedTuple

import certifi
import pycurl

LONGEST_MS = 2**31 - 1
TICK_S = 0.05  # how late a time-out may be noticed
NO_SOCKET_WAIT_S = 0.0005
LOST = {
    pycurl.E_COULDNT_CONNECT,
    pycurl.E_SSL_CONNECT_ERROR,
    pycurl.E_SEND_ERROR,
    pycurl.E_RECV_ERROR,
    pycurl.E_GOT_NOTHING,
    pycurl.E_PARTIAL_FILE,
}


class Response(NamedTuple):
    status: int
    header_lines: list[bytes]
    body: bytes

    def header(self, name: str) -> str:
        """The value of a header whose `name` is given in lower case, or nothing."""
        fields = (line.decode("latin-1").partition(":") for line in self.header_lines)
        return next((value.strip() for key, _, value in fields if key.lower() == name), "")


class TransportError(Exception):
    """No whole response came."""

    def __init__(self, code: int, message: str) -> None:
        super().__init__(code, message)
        self.message = message
        self.timed_out = code == pycurl.E_OPERATION_TIMEDOUT
        self.refused = code == pycurl.E_COULDNT_CONNECT
        self.unknown_host = code == pycurl.E_COULDNT_RESOLVE_HOST
        self.lost = code in LOST
        """The connection was refused or broke, so another try may mend it."""


class Session:
    """Keeps connections open, and serves one thread at a time.

    It waits in Python, through libcurl's multi interface. In `Curl.perform` a signal's handler
    could only run inside a callback, where pycurl would swallow what it raises.
    """

    def __init__(self) -> None:
        self._multi, self._handle = pycurl.CurlMulti(), pycurl.Curl()
        self._handle.setopt(pycurl.PROXY, "")
        self._handle.setopt(pycurl.NOSIGNAL, True)
        self._handle.setopt(pycurl.BUFFERSIZE, 2**19)

    def send(self, url: str, headers: list[str], body: bytes | None, timeout_s: float) -> Response:
        handle, content = self._handle, io.BytesIO()
        lines: list[bytes] = []
        handle.setopt(pycurl.URL, url)
        handle.setopt(pycurl.HTTPHEADER, [*headers, "expect:"])  # or it waits for a 100
        handle.setopt(pycurl.TIMEOUT_MS, math.ceil(min(1e3 * timeout_s, LONGEST_MS)))
        handle.setopt(pycurl.WRITEFUNCTION, content.write)
        handle.setopt(pycurl.HEADERFUNCTION, lines.append)
        if url[:6].lower() == "https:":
            authorities = os.environ.get("SSL_CERT_FILE") or certifi.where()
            handle.setopt(pycurl.CAINFO, os.fsencode(authorities))
        if body is None:
            handle.setopt(pycurl.HTTPGET, True)
        else:
            handle.setopt(pycurl.POSTFIELDS, body)
        with content:  # the handle refers to it until its next call
            self._transfer()
            return Response(handle.getinfo(pycurl.RESPONSE_CODE), lines[1:-1], content.getvalue())

    def _transfer(self) -> None:
        multi = self._multi
        multi.add_handle(self._handle)
        try:
            while multi.perform()[1]:
                # It returns at once while libcurl has no socket, as when it looks up a name.
                if not multi.select(TICK_S):
                    time.sleep(NO_SOCKET_WAIT_S)
            failures = multi.info_read()[2]
        finally:
            # In mid-transfer this closes the connection, which tells the service to stop.
            multi.remove_handle(self._handle)
        for _, code, message in failures:
            raise TransportError(code, message)


_idle: list[Session] = []


def send(url: str, headers: list[str], body: bytes | None, timeout_s: float) -> Response:
    """A POST, or without a body a GET, all within `timeout_s`. Proxy variables are ignored."""
    try:
        session = _idle.pop()
    except IndexError:
        session = Session()
    response = session.send(url, headers, body, timeout_s)
    _idle.append(session)
    return response


def close_idle() -> None:
    """Close the connections that no thread is using. A later call opens new ones."""
    _idle.clear()


if hasattr(os, "register_at_fork"):  # Windows does not fork
    # Two processes on one connection would read each other's answers. The second hook is for a
    # session that another thread put back after the first.
    os.register_at_fork(before=close_idle, after_in_child=close_idle)
