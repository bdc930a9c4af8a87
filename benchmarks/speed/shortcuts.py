"""What each shortcut of the serving core buys: the UE as shipped, beside one that lacks it.

`shortcuts.py without NAME serve ...` runs such a service.
"""

import argparse
import re
import sys
from contextlib import suppress
from functools import partial

import numpy as np
import orjson

import semcsi_ue.feedback
from benchmarks.results import load, save
from benchmarks.speed import harness, stress
from benchmarks.speed.harness import Caller, Post, beside, in_turn, wrk
from semcsi.radio.types import from_pairs
from semcsi.serving import connection, parsing, server, service
from semcsi_console.cli import main as semcsi

# Not the sample's users: loading those would change how the service under test allocates memory.
PILOTS = from_pairs(np.random.default_rng(0).normal(size=(1, 64, 43, 2)))
ONE = Post.binary("/v1/encode", PILOTS)


def many_callers(ue):
    """µs for each request, 16 callers"""
    return 1e6 / wrk(ue, ONE, 16, 1)


def peak_memory(ue):
    """MB at the peak, after the largest bodies"""
    for post in stress.heaviest_requests()[0][:5]:
        with suppress(ConnectionError):  # one is refused
            Caller(ue.port)(*post)
    return ue.memory_mb("VmHWM")


def json_memory(ue):
    """MB at the peak, after the largest JSON that is served"""
    Caller(ue.port)(*stress.heaviest_requests()[0][0])
    return ue.memory_mb("VmHWM")


def first_probe(ue):
    """ms for a probe behind 500 new callers"""
    return beside(partial(wrk, ue, ONE, 500, 3, refusals=True), partial(harness.probe_ms, ue))[0]


def beside_python(ue):
    """ms for one caller, beside a scheme in plain Python"""
    busy = Post.report(harness.channels(1), harness.report_config(scheme="Busy"))
    measure = partial(harness.median_ms, partial(Caller(ue.port), *ONE), 0.6)
    return beside(partial(wrk, ue, busy, 2, 1), measure)[0]


def whole_json(content):
    """The plain way: orjson reads the whole document, and NumPy converts its lists."""
    fields = orjson.loads(content)
    pilots = {part: np.array(values, np.float32) for part, values in fields["pilots"].items()}
    return fields | {"pilots": pilots}


# For each: the name that is replaced to take it away, its replacement, and where it should show.
SHORTCUTS = {
    "Serving plain POSTs without ASGI": (
        service.Service,
        "direct_head",
        lambda *_: None,
        many_callers,
    ),
    "Batching single callers": (
        semcsi_ue.feedback,
        "ignores_the_batch",
        lambda _: False,
        many_callers,
    ),
    "Remembering a request's head": (connection, "CACHED_HEAD_BYTES", 0, many_callers),
    "Setting malloc's thresholds": (server, "MALLOC_OPTIONS", {}, peak_memory),
    "Reading JSON arrays in pieces": (parsing, "loads_with_arrays", whole_json, json_memory),
    "Switching threads sooner": (
        server,
        "SWITCH_INTERVAL_S",
        sys.getswitchinterval(),
        beside_python,
    ),
    "Accepting many connections at once": (server, "ACCEPTS_PER_TURN", 1, first_probe),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", default="", help="measure those that match, and keep the rest")
    options = parser.parse_args()
    harness.take_client_core()
    results = load("shortcuts")["shortcuts"] if options.only else {}
    busy = harness.HERE / "runtimes" / "busy_scheme.py"
    start = partial(harness.semcsi, "ue", "--scheme", f"{busy}:Busy")
    for name, (*_, measure) in SHORTCUTS.items():
        if re.search(options.only, name):
            without = start(program=("-m", __spec__.name, "without", name))
            with start() as shipped, without as lacking:
                pair = {"with": partial(measure, shipped), "without": partial(measure, lacking)}
                results[name] = {"measure": measure.__doc__} | in_turn(pair, options.rounds)
    save("shortcuts", {"shortcuts": results})


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["without", name, *arguments]:
            setattr(*SHORTCUTS[name][:3])
            semcsi(arguments)
        case _:
            main()
