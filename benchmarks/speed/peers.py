"""semcsi beside mosec, Triton and MLServer, on the same ONNX files and the same core."""

import argparse
from collections import defaultdict
from contextlib import ExitStack
from functools import partial

from benchmarks.results import save
from benchmarks.speed import harness
from benchmarks.speed.harness import Caller, wrk
from benchmarks.speed.servers import SERVERS
from semcsi.feedback.bundle import Bundle

CALLERS = 16


def fastest(kind, model, stack, post):
    """The running encoders for one caller and for many, and the setting that won for many.

    The first setting never waits for a batch, so it is the best for one caller.
    """
    alone = stack.enter_context(kind.start(model, "encoder", kind.settings[0]))
    rates = {}
    for setting in kind.settings:
        with ExitStack() as trial:
            first = setting == kind.settings[0]
            running = alone if first else trial.enter_context(kind.start(model, "encoder", setting))
            rates[setting] = max(wrk(running, post, CALLERS, 1) for _ in range(2))
    best = max(rates, key=rates.get)
    if best == kind.settings[0]:
        return alone, alone, best
    return alone, stack.enter_context(kind.start(model, "encoder", best)), best


def two_hops(kind, ue, gnb, post):
    first, second = Caller(ue.port), Caller(gnb.port)
    return lambda: kind.beam(second(*kind.pass_on(first(*post))))


def hop_times(make_call, seconds):
    """On new connections, since some peers close those that rest between rounds."""
    return harness.percentiles(make_call(), seconds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="default")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--seconds", type=int, default=1)
    options = parser.parse_args()
    model, seconds, many = options.model, options.seconds, harness.pilots(64)
    harness.take_client_core()
    results, measures, beams = defaultdict(dict), {}, set()

    with ExitStack() as stack:
        for name, kind in SERVERS.items():
            one = kind.post(many[:1])
            alone, busy, results[name]["setting"] = fastest(kind, model, stack, one)
            measures[name, "one_caller_per_s"] = partial(wrk, alone, one, 1, seconds)
            measures[name, "many_callers_per_s"] = partial(wrk, busy, one, CALLERS, seconds)
            gnb = stack.enter_context(kind.start(model, "beam", kind.settings[0]))
            hops = partial(two_hops, kind, alone, gnb, one)
            beams.add(hops()())
            measures[name, "two_hops_ms"] = partial(hop_times, hops, seconds)
            measures[name, "batches_per_s"] = partial(wrk, alone, kind.post(many), 4, seconds)
            results[name] |= {"ready_s": round(alone.ready_s, 2), "mb": alone.memory_mb()}
        assert len(beams) == 1, "the servers must agree on the beam"
        for (name, measure), value in harness.in_turn(measures, options.rounds).items():
            results[name][measure] = value
    about = {"model_id": Bundle.open(model).manifest.model_id, "rounds": options.rounds}
    save("peers", about | {"servers": results})


if __name__ == "__main__":
    main()
