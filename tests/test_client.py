import json
import socket
import threading
from contextlib import contextmanager
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

import semcsi
from semcsi import errors
from support import noisy_pilots


@pytest.mark.parametrize("bits", [None, 32])
@pytest.mark.parametrize("users", [0, slice(1), slice(1100)], ids=["single", "one", "split"])
def test_the_client_equals_the_in_process_classes(client, encoder, decoder, users, bits):
    pilots = noisy_pilots(1100)[users].astype(complex).T
    ours, theirs = (half.encode(pilots, layout="sionna", bits=bits) for half in (encoder, client))
    results = [(getattr(ours, n), getattr(theirs, n)) for n in ("embedding", "payload", "power_db")]
    results += [
        (getattr(decoder, n)(ours), getattr(client, n)(theirs))
        for n in ("beam", "precoder", "csi", "rank")
    ]
    results += zip(decoder.candidates(ours, 4), client.candidates(theirs, 4), strict=True)
    for local, remote in results:
        assert type(local) is type(remote)
        np.testing.assert_array_equal(local, remote, strict=True)


def test_errors_are_typed_and_name_the_sample_of_the_whole_batch(client):
    pilots = noisy_pilots(500)
    feedback = client.encode(pilots[0])
    pilots[444] = 0
    with pytest.raises(errors.InputError, match="sample 444 is all zero"):
        client.encode(pilots)
    with pytest.raises(errors.ModelMismatchError):
        client.beam(replace(feedback, model_id="other"))
    with pytest.raises(errors.UnsupportedError):
        client.encode(pilots, bits=7)


@contextmanager
def scripted(*replies):
    """A server that gives these replies in turn; None drops the connection."""
    pending = list(replies)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            if reply := pending.pop(0):
                self.send_response(reply[0])
                self.send_header("retry-after", "0")
                self.end_headers()
                self.wfile.write(json.dumps(reply[1]).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield semcsi.Client(gnb_url=f"http://127.0.0.1:{server.server_port}", retries=2)
        finally:
            server.shutdown()
    assert not pending


FEEDBACK = semcsi.Feedback("id", payload="0000")
BUSY = 503, {"error": "busy", "code": "overloaded"}


def test_overload_and_lost_connections_are_retried_a_few_times():
    with scripted(BUSY, None, (200, {"beam": 7})) as client:
        assert client.beam(FEEDBACK) == 7
    with scripted(BUSY, BUSY, BUSY) as client, pytest.raises(errors.OverloadedError):
        client.beam(FEEDBACK)
    with scripted((404, "a page")) as client, pytest.raises(errors.UnreachableError, match="404"):
        client.beam(FEEDBACK)


def test_a_silent_server_times_out():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        client = semcsi.Client(gnb_url=f"http://127.0.0.1:{silent.getsockname()[1]}", timeout=0.1)
        with pytest.raises(errors.UnreachableError, match="Timeout"):
            client.beam(FEEDBACK)
