"""The services under overload and faults. Both share one core, and the load has the other."""

import argparse
import gzip
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import cache, partial

import harness
import numpy as np
from semcsi_console.loadtest.command import holds, sweep_rates

import semcsi
from benchmarks.results import save
from benchmarks.speed.harness import Caller, Post, beside, percentiles, times_ms, wrk
from semcsi.api import wire
from semcsi.api.limits import MAX_GNB_BODY_BYTES, MAX_JSON_NUMBERS, report_batch
from semcsi_console.loadtest.run import Load, run_load
from semcsi_console.loadtest.traffic import prepare_traffic

COUNTS = "sent", "completed", "refused", "errors", "wrong"
LEAST_OVERLOAD = 4000  # trips a second, so that a slow machine is overloaded too
BURST_S, SOAK_LIMIT_S = 10, 240


def brief(summary):
    names = *COUNTS, "offered_rate", "error_kinds", "generator_limited"
    return {name: summary[name] for name in names} | {
        f"{rank}_ms": summary["end_to_end_ms"][rank] for rank in ("p50", "p99")
    }


def soak(traffic, rate, requests, servers):
    """Bursts of overload until `requests` have been answered; each trip is two of them.

    The percentiles are those of the worst burst.
    """
    runs, memory, end = [], [], time.monotonic() + SOAK_LIMIT_S
    burst = Load(rate, min(BURST_S, requests / 2 / rate), connections=500)
    while sum(2 * run["completed"] + run["refused"] for run in runs) < requests:
        if time.monotonic() > end:
            print(f"the overload run was cut short after {SOAK_LIMIT_S} s", file=sys.stderr)
            break
        runs.append(brief(run_load(traffic, burst)))
        memory.append([running.memory_mb() for running in servers])
    totals = {name: sum(run[name] for run in runs) for name in COUNTS}
    kinds = sum((Counter(run["error_kinds"]) for run in runs), Counter())
    moments = {"after a quarter": len(runs) // 4, "half": len(runs) // 2, "all": -1}
    return (
        max(runs, key=lambda run: run["p99_ms"])
        | totals
        | {
            "error_kinds": kinds,
            "ue_and_gnb_mb": {name: memory[index] for name, index in moments.items()},
        }
    )


def restart(traffic, gnb, stack):
    def kill_and_start():
        gnb.process.kill()
        gnb.process.wait()
        stack.enter_context(harness.semcsi("gnb", port=gnb.port))

    threading.Timer(2, kill_and_start).start()
    return brief(run_load(traffic, Load(500, 6, connections=500)))


def flood(ue, post):
    """wrk keeps 500 connections busy, while probes connect and a checked caller goes on."""
    ask, statuses = partial(Caller(ue.port), *post), []
    expected = ask()

    def checked():
        try:
            statuses.append("right" if ask() == expected else "wrong")
        except ConnectionError as error:
            statuses.append("refused" if " 503 " in str(error) else "failed")

    probes, served = beside(
        partial(wrk, ue, post, 500, 4, refusals=True),
        lambda: [[harness.probe_ms(ue) for _ in range(10)], times_ms(checked, 1.5)][0],
    )
    checks = {name: statuses.count(name) for name in ("right", "refused", "wrong", "failed")}
    return {
        "served_per_s": round(served),
        "slowest_probe_ms": round(max(probes)),
        "checked": checks,
    }


def beside_long_jobs(ue, post):
    """One caller's p50 and p99, while another sends one long request after another."""
    channels = harness.channels(256)
    loads = {
        "batches of 1,024": Post.binary("/v1/encode", harness.pilots(1024)),
        "reports for 256 users": Post.report(channels, harness.report_config()),
        "eType II reports for 256 users": Post.report(
            channels, harness.report_config(scheme="etype2", combination=4)
        ),
    }
    measure = partial(percentiles, partial(Caller(ue.port), *post), 1.5)
    return {
        name: beside(partial(wrk, ue, load, 1, 2), measure)[0].round(2).tolist()
        for name, load in loads.items()
    }


def ones(*shape):
    """The shortest JSON for an array of this shape."""
    return b"[%b]" % b",".join([ones(*shape[1:]) if shape[1:] else b"1"] * shape[0])


@cache
def heaviest_requests():
    """For each service, the requests within its limits that take the most memory."""
    small = harness.report_config(scheme="type1", rank=1)
    fields, users = small.model_dump(exclude_none=True), MAX_JSON_NUMBERS // (2 * 4 * 32 * 52) - 1
    pilots, channel = ones(91, 64, 512), ones(users, 4, 32, 52)
    encode = b'{"pilots":{"real":%b,"imag":%b}}' % (pilots, pilots)
    report = b'{"channel":{"real":%b,"imag":%b},"config":%b}' % (
        channel,
        channel,
        wire.dumps(fields),
    )
    encode, report = (body.replace(b",1", b",1.00") for body in (encode, report))
    flat = b'{"inputs":[{"name":"pilots","datatype":"FP32","shape":[91,64,512,2],"data":%b}]}'
    widest = harness.report_config(columns=16, rows=8, tones=1024, subband=4, rank=1)
    wide = np.resize(harness.channels(64), (7, 2, 256, 1024))
    ue = [
        Post("/v1/encode", encode),
        Post("/v1/encode", b'{"pilots":%b}' % ones(31 * 2**19)),  # refused
        Post("/v1/encode", gzip.compress(encode, 1), (("content-encoding", "gzip"),)),
        Post("/v2/models/encoder/infer", flat % ones(91 * 64 * 512 * 2)),
        Post.binary("/v1/encode", np.resize(wide, (128, 64, 512))),
        Post("/v1/report", report),
        Post.report(wide, widest),
    ]
    feedback = wire.feedback_json(semcsi.Encoder().encode(harness.pilots(128)))
    large = small.replace(columns=16, rows=1, tones=272, subband=16, rank=4)
    made = semcsi.report(np.resize(wide, (4, 32, 272)), large).to_json()
    made = {
        "format": made["format"],
        "config": made["config"],
        "payload": [made["payload"]] * report_batch(large),
    }
    csi = Post("/v1/csi?subcarriers=all", wire.dumps(feedback).ljust(MAX_GNB_BODY_BYTES))
    return ue, [csi, csi.for_bytes(), Post("/v1/precoders", wire.dumps(made))]


def peak_memory(role, posts):
    """Several callers send all of `posts` at once, each in another order."""

    def send(first):
        served = 0
        for post in posts[first:] + posts[:first]:
            with suppress(ConnectionError):  # a refusal
                served += bool(Caller(running.port)(*post))
        return served

    with harness.semcsi(role) as running, ThreadPoolExecutor(len(posts)) as pool:
        alone = send(0)
        at_once = sum(pool.map(send, range(len(posts))))
        return {"mb": running.memory_mb("VmHWM"), "served_alone": alone, "served_at_once": at_once}


def scaling(pilots):
    """With the heaviest encoder, since wrk has to share the two cores."""
    rates, cores = {}, (harness.SERVER_CORE, harness.CLIENT_CORE)
    for workers in (1, 2):
        with harness.semcsi("ue", "--workers", workers, cores=cores) as ue:
            time.sleep(2 * (workers - 1))  # for every worker to start
            rates[workers] = round(wrk(ue, Post.binary("/v1/encode", pilots, bits=128), 64, 2))
    return rates


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=1_000_000)
    requests = parser.parse_args().requests
    harness.take_client_core()
    post = Post.binary("/v1/encode", pilots := harness.pilots(1))
    with ExitStack() as stack:
        ue, gnb = (stack.enter_context(harness.semcsi(role)) for role in ("ue", "gnb"))
        traffic = prepare_traffic(ue.url, gnb.url)
        runs = sweep_rates(Load(1000, 2), partial(run_load, traffic))
        best = max(filter(holds, runs), key=lambda run: run["offered_rate"], default=None)
        results = {"sustained": best and brief(best)}
        rate = max(LEAST_OVERLOAD, 2 * best["offered_rate"] if best else 0)
        results["soak"] = soak(traffic, rate, requests, (ue, gnb))
        results["restart"] = restart(traffic, gnb, stack)
        results["flood"] = flood(ue, post)
        results["p50_and_p99_ms_beside"] = beside_long_jobs(ue, post)
    results["peak"] = dict(
        zip(("ue", "gnb"), map(peak_memory, ("ue", "gnb"), heaviest_requests()), strict=True)
    )
    save("stress", results | {"requests_per_s_by_workers": scaling(pilots)})


if __name__ == "__main__":
    main()
