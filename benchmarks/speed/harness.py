"""What the benchmarks share: servers pinned to one core, wrk on another, and a bare HTTP caller."""

import os
import re
import signal
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlencode

import numpy as np

from semcsi.api.report_parts import report_request
from semcsi.api.wire import BINARY, JSON, commas
from semcsi.data.sample import load_sample
from semcsi.data.uma_sample import load_uma_sample
from semcsi.radio.grid import Grid
from semcsi.radio.noise import add_noise
from semcsi.radio.types import from_pairs
from semcsi.reports.config import ReportConfig

HERE = Path(__file__).parent
SERVER_CORE, CLIENT_CORE = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))
START_S, STOP_S = 300, 2
QUIET = {"ORT_DISABLE_TELEMETRY": "1", "OTEL_SDK_DISABLED": "true", "OPENBLAS_NUM_THREADS": "1"}


class Post(NamedTuple):
    path: str
    body: bytes
    headers: tuple = (("content-type", JSON),)

    @classmethod
    def binary(cls, path, values, **query):
        query["shape"] = commas(values.shape)
        return cls(
            f"{path}?{urlencode(query, safe=',')}", values.tobytes(), (("content-type", BINARY),)
        )

    @classmethod
    def report(cls, channel, config, **arguments):
        return cls(*report_request(config, channel, **arguments), (("content-type", BINARY),))

    def for_bytes(self):
        return self._replace(headers=(*self.headers, ("accept", BINARY)))


def pilots(count, seed=0):
    """Ray-traced users at 10 dB."""
    clean = load_sample().subset(count, seed).pilots(Grid())
    return add_noise(np.resize(clean, (count, *clean.shape[1:])), 10.0, np.random.default_rng(seed))


def channels(count):
    """The first users of the built-in UMa sample, [user, 4 rx, 32 ports, 52 PRBs]."""
    users = load_uma_sample().first(count).array()
    return np.resize(users, (count, *users.shape[1:]))


def ray_channels(count, config, receivers=4, rays=20):
    """Seeded users of random rays, for any array and band: [user, rx, port, tone].

    With a history there is a time axis after the user's, and the rays have Doppler shifts.
    """
    rng = np.random.default_rng(0)

    def waves(length, cycles):
        turns = rng.uniform(-cycles, cycles, (count, rays, 1)) * np.arange(length)
        return np.exp(2j * np.pi * turns).astype(np.complex64)

    gains = rng.normal(size=(count, rays, receivers, config.polarisations, 2)).astype(np.float32)
    gains = from_pairs(gains) * np.geomspace(1, 0.05, rays, dtype=np.float32)[:, None, None]
    across, up = waves(config.columns, 0.4), waves(config.rows, 0.1)
    spatial = np.einsum("urap,urc,urw->uapcwr", gains, across, up).reshape(count, 1, -1, rays)
    in_time = waves(config.history, 0.05).swapaxes(1, 2)[:, :, None]
    channel = (spatial * in_time) @ waves(config.tones, 4 / config.tones)[:, None]
    channel = channel.reshape(count, config.history, receivers, config.ports, config.tones)
    return channel if config.history > 1 else channel[:, 0]


def covariances(count, config, receivers=4):
    """Of one interferer, in each subband: [user, subband, rx, rx]."""
    shape = count, config.subbands, receivers, 1, 2
    interferer = from_pairs(np.random.default_rng(1).normal(size=shape))
    return interferer @ interferer.conj().mT


def with_phases(config):
    """With a list for the layout and a phase for each port, as `semcsi calibrate` writes them."""
    # Mirrored and tilted, so that the scheme still meets the channels of a real array.
    order = np.arange(config.ports).reshape(config.polarisations, -1)[:, ::-1].ravel()
    return config.replace(layout=order, calibration=7.5 * np.arange(config.ports) % 360)


def report_config(**changes):
    """For `channels`: `paths` at rank 2 and 128 bits, in 13 subbands."""
    array = {"columns": 8, "rows": 2, "polarisations": 2, "layout": "3gpp", "tones": 52}
    return ReportConfig(**array | {"subband": 4, "rank": 2, "bits": 128} | changes)


def take_client_core():
    if SERVER_CORE == CLIENT_CORE:
        raise SystemExit("the benchmarks need two cores")
    os.sched_setaffinity(0, {CLIENT_CORE})


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def family(pid):
    """A process and all its descendants."""
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    children = [int(child) for path in lists for child in path.read_text("utf-8").split()]
    return [pid, *(member for child in children for member in family(child))]


def resident_mb(pid, field="VmRSS"):
    status = Path(f"/proc/{pid}/status").read_text("utf-8")
    return int(re.search(rf"{field}:\s+(\d+)", status)[1]) * 1024 / 1e6


@dataclass
class Server:
    port: int
    process: subprocess.Popen
    ready_s: float

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def cpu_seconds(self):
        fields = (
            Path(f"/proc/{self.process.pid}/stat").read_text("utf-8").rpartition(")")[2].split()
        )
        user, system = fields[11:13]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

    def memory_mb(self, field="VmRSS"):
        return round(sum(resident_mb(pid, field) for pid in family(self.process.pid)))


class Caller:
    """One kept-open connection, with as little client time as Python allows."""

    def __init__(self, port):
        self.socket = socket.create_connection(("127.0.0.1", port), timeout=120)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.reader = self.socket.makefile("rb")

    def __call__(self, path, body=b"", headers=(("content-type", JSON),)):
        head = f"{'POST' if body else 'GET'} {path} HTTP/1.1\r\nhost: localhost\r\n"
        head += "".join([f"{name}: {value}\r\n" for name, value in headers])
        head = f"{head}content-length: {len(body)}\r\n\r\n".encode()
        if (sent := self.socket.sendmsg([head, body]) - len(head)) < len(body):
            self.socket.sendall(memoryview(body)[sent:])
        status, length = self.reader.readline(), None
        while len(line := self.reader.readline()) > 2:
            if line[:15].lower() == b"content-length:":
                length = int(line[15:])
        reply = self.reader.read(length) if length is not None else b"".join(self.chunks())
        if b" 200 " not in status:
            raise ConnectionError(f"{path}: {status!r} {reply[:200]!r}")
        return reply

    def chunks(self):
        while size := int(self.reader.readline(), 16):
            yield self.reader.read(size)
            self.reader.readline()
        self.reader.readline()


@contextmanager
def server(command, port, probe=("/readyz",), cores=(SERVER_CORE,), env=None, cwd=None):
    """Run a server until the block ends. It is ready once the request `probe` succeeds."""
    started = time.perf_counter()
    pinned = ["taskset", "-c", ",".join(map(str, cores)), *map(str, command)]
    environment = os.environ | QUIET | {name: str(value) for name, value in (env or {}).items()}
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(pinned, stdout=log, stderr=log, env=environment, cwd=cwd)
        try:
            while True:
                with suppress(OSError):
                    Caller(port)(*probe)
                    break
                if process.poll() is not None or time.perf_counter() - started > START_S:
                    log.seek(0)
                    raise SystemExit(f"{command} did not start:\n{log.read().decode()}")
                time.sleep(0.02)
            yield Server(port, process, time.perf_counter() - started)
        finally:
            members = family(process.pid)
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(STOP_S)
            if process.poll() is None:
                for pid in members:
                    with suppress(ProcessLookupError):
                        os.kill(pid, signal.SIGKILL)
                process.wait()


def semcsi(role, *options, port=None, program=("-m", "semcsi_console"), **settings):
    port = port or free_port()
    command = [sys.executable, *program, "serve", role, "--port", port, *options]
    return server(command, port, **settings)


def wrk(running, post, connections, seconds, refusals=False):
    """Requests served a second. An error fails the run, as do refusals unless allowed."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "body").write_bytes(post.body)
        script = ['wrk.method = "POST"', f'wrk.body = io.open("{folder}/body", "rb"):read("*a")']
        script += [f'wrk.headers["{name}"] = "{value}"' for name, value in post.headers]
        Path(folder, "post.lua").write_text("\n".join(script), "utf-8")
        command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "30s"]
        command += ["-s", f"{folder}/post.lua", running.url + post.path]
        output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    refused = re.search(r"Non-2xx or 3xx responses: (\d+)", output)
    if (refused and not refusals) or "Socket errors" in output:
        raise SystemExit(f"errors from {running.url}{post.path}:\n{output}")
    served = 1 - int(refused[1]) / int(re.search(r"(\d+) requests in", output)[1]) if refused else 1
    return served * float(re.search(r"Requests/sec:\s+([\d.]+)", output)[1])


def times_ms(call, seconds, least=3):
    """Each call's time, for about `seconds`, after one call to warm up."""
    call()
    times, end = [], time.perf_counter() + seconds
    while len(times) < least or time.perf_counter() < end:
        started = time.perf_counter()
        call()
        times.append(1e3 * (time.perf_counter() - started))
    return times


def probe_ms(running):
    """One probe on a new connection, which has to be accepted first."""
    started = time.perf_counter()
    Caller(running.port)("/readyz")
    return 1e3 * (time.perf_counter() - started)


def median_ms(call, seconds=0.5, least=3):
    return statistics.median(times_ms(call, seconds, least))


def percentiles(call, seconds):
    """p50 and p99, in ms."""
    return np.percentile(times_ms(call, seconds), [50, 99])


def beside(load, measure):
    """What `measure` gives while `load` runs, and then what `load` gives."""
    with ThreadPoolExecutor(1) as pool:
        loaded = pool.submit(load)
        time.sleep(0.3)
        return measure(), loaded.result()


def in_turn(measures, rounds):
    """The median of each measure's results. They take turns, so that drift touches all alike."""
    seen = defaultdict(list)
    for _ in range(rounds):
        for name, measure in measures.items():
            seen[name].append(measure())
    return {name: np.median(values, axis=0).round(4).tolist() for name, values in seen.items()}
