"""Servers on loopback that play a proxy, or a service that misbehaves."""

import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx


@contextmanager
def stand_in(answer, certificate=None, hang_ups=0):
    """The URL of a server that gives `answer(method, path, headers, body)`: a status, headers
    and a body, or None to drop the connection. It drops its first `hang_ups` connections unread.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            if reply := answer(self.command, self.path, dict(self.headers), body):
                self.send_response(reply[0])
                for header in (dict(reply[1]) | {"content-length": len(reply[2])}).items():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(reply[2])

        do_GET = do_POST

        def log_message(self, *_):
            pass

    class Server(ThreadingHTTPServer):
        accepted = 0

        def get_request(self):
            connection, address = super().get_request()
            self.accepted += 1
            if self.accepted <= hang_ups:
                connection.close()
                raise ConnectionAbortedError
            if certificate:
                context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
                context.load_cert_chain(certificate)
                connection = context.wrap_socket(connection, server_side=True)
            return connection, address

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http{'s' * bool(certificate)}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def balancer(choose):
    """The URL of a proxy that passes each request to the service at `choose()`, if any."""

    def forward(method, path, headers, body):
        if not (service := choose()):
            return None
        reply = http.request(method, service + path, headers=headers, content=body)
        return reply.status_code, reply.headers, reply.content

    with httpx.Client(timeout=120, trust_env=False) as http, stand_in(forward) as url:
        yield url
