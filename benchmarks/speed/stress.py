"""The services under overload and faults. Both share one core, and the load has the other.

It takes under three minutes.
"""

import argparse
import gzip
import json
import threading
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import cache, partial
from itertools import cycle, islice

import numpy as np

import semcsi
from benchmarks.results import save
from benchmarks.speed import harness
from benchmarks.speed.harness import Caller, Post, beside, times_ms, wrk
from semcsi.api import wire
from semcsi.api.limits import MAX_GNB_BODY_BYTES, MAX_JSON_NUMBERS, report_batch
from semcsi.errors import OverloadedError, SemcsiError
from semcsi_console.loadtest.run import Load, run_load
from semcsi_console.loadtest.sweep import best_run, sweep_rates
from semcsi_console.loadtest.traffic import prepare_traffic

COUNTS = "sent", "completed", "refused", "errors", "wrong"
LEAST_OVERLOAD = 4000  # trips a second, so that a slow machine is overloaded too
BURSTS, REPORT_CALLERS = 4, 8
IDLE_CHECK_S = 0.05


def brief(summary):
    names = *COUNTS, "offered_rate", "error_kinds", "generator_limited"
    return {name: summary[name] for name in names} | {
        f"{rank}_ms": summary["end_to_end_ms"][rank] for rank in ("p50", "p99")
    }


def report_mix():
    """The channel, configuration and other arguments of each kind of report."""
    usual, users, noise = harness.report_config(), harness.channels(16), {"noise_power": 0.1}
    auto = usual.replace(rank="auto")
    history, wide = auto.replace(history=8, ahead=1), auto.replace(columns=16, rows=8)
    return [
        (users[0], usual, {}),
        (users.astype(complex) * 1e-7, auto, {"noise_power": 1e-15, "estimate_noise": 1e-16}),
        (users[:4], auto, noise | {"interference": harness.covariances(4, auto)}),
        (users[4], harness.with_phases(auto), noise),
        (semcsi.eigenmodes(users[:4], 4, 2)[0], usual, {"eigenvectors": True}),
        (users[5:9], auto.replace(scheme="etype2", combination=4), noise),
        (harness.channels(128), auto.replace(scheme="type1"), noise),
        (users[9:11], usual.replace(objective="channel", bits=512), noise),
        (harness.ray_channels(2, history), history, noise),
        (harness.ray_channels(1, wide), wide, noise),
    ]


def trip(side, from_indices, channel, config, arguments):
    """All that the library or a client makes of one channel, as bytes."""
    report = side.report(channel, config, **arguments)
    answers = [wire.dumps(report.fields()), side.precoders(report).tobytes()]
    if config.objective == "channel":
        answers.append(side.csi(report).tobytes())
    if config.scheme != "paths":
        named = side.indices(report)
        answers += [wire.dumps(named), wire.dumps(from_indices(config, named).fields())]
    return answers


def checked_reports(urls, cases, seconds):
    """Several callers go round the mix, and compare each answer with the library's own."""
    client, end = semcsi.Client(*urls, retries=0), time.monotonic() + seconds

    def call(first):
        outcomes = Counter()
        for case, expected in islice(cycle(cases), first, None):
            if time.monotonic() > end:
                return outcomes
            try:
                right = trip(client, client.from_indices, *case) == expected
                outcomes["right" if right else "wrong"] += 1
            except OverloadedError:
                outcomes["refused"] += 1
                time.sleep(0.1)
            except SemcsiError:
                outcomes["failed"] += 1

    with ThreadPoolExecutor(REPORT_CALLERS) as pool:
        total = sum(pool.map(call, range(REPORT_CALLERS)), Counter())
    return {name: total[name] for name in ("right", "refused", "wrong", "failed")}


def soak(traffic, rate, seconds, servers):
    """Bursts of overload, with reports beside them. The percentiles are the worst burst's."""
    cases = [(case, trip(semcsi, semcsi.Report.from_indices, *case)) for case in report_mix()]
    runs, memory = [], []
    with ProcessPoolExecutor(1) as pool:
        urls = [running.url for running in servers]
        reports = pool.submit(checked_reports, urls, cases, seconds)
        for _ in range(BURSTS):
            runs.append(brief(run_load(traffic, Load(rate, seconds / BURSTS, connections=500))))
            memory.append([running.memory_mb() for running in servers])
    totals = {name: sum(run[name] for run in runs) for name in COUNTS}
    return (
        max(runs, key=lambda run: run["p99_ms"])
        | totals
        | {
            "error_kinds": sum((Counter(run["error_kinds"]) for run in runs), Counter()),
            "ue_and_gnb_mb": {"after a quarter": memory[0], "half": memory[1], "all": memory[-1]},
            "reports": reports.result(),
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


def long_requests():
    def report(users, receivers=4, **changes):
        config = harness.report_config(**{"rank": "auto"} | changes)
        channel = harness.ray_channels(min(users, 4), config, receivers)
        return Post.report(np.resize(channel, (users, *channel.shape[1:])), config, noise_power=0.1)

    return {
        "Pilots of 1,024 samples, 128 bits": Post.binary(
            "/v1/encode", harness.pilots(1024), bits=128
        ),
        "The largest JSON body": heaviest_requests()[0][0],
        "256 users": report(256),
        "512 users with a history of 32": report(512, 1, columns=4, tones=8, history=32, ahead=1),
        "64 users on 256 ports": report(64, columns=16, rows=8),
        "64 channels in 4,096 bits": report(64, objective="channel", bits=4096, rank=1),
        "One user on 256 ports and 275 subbands, 1,024 bits": report(
            1, columns=16, rows=8, tones=275, subband=1, bits=1024
        ),
    }


def beside_long_jobs(ue, post):
    """The longest wait for 8 floats and for a report, while another caller sends long requests.

    That caller then leaves in mid-request. `after_s` is the work that the service still does.
    """
    one_report = Post.report(harness.channels(1), harness.report_config())
    short = {"floats_ms": post, "report_ms": one_report}

    def longest_waits():
        call = Caller(ue.port)
        return {name: round(max(times_ms(partial(call, *ask), 0.7))) for name, ask in short.items()}

    def work_left():
        start = seen = ue.cpu_seconds()
        while time.sleep(IDLE_CHECK_S) or ue.cpu_seconds() > seen:
            seen = ue.cpu_seconds()
        return round(seen - start, 2)

    return {
        name: beside(partial(wrk, ue, load, 1, 2), longest_waits)[0] | {"after_s": work_left()}
        for name, load in long_requests().items()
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
        Post.report(wide[:1], widest.replace(bits=1024, rank=2)),
    ]
    feedback = semcsi.Encoder().encode(harness.pilots(128)).fields()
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
    parser.add_argument("--seconds", type=float, default=40, help="of overload")
    parser.add_argument("--no-save", action="store_true")
    options = parser.parse_args()
    harness.take_client_core()
    post = Post.binary("/v1/encode", pilots := harness.pilots(1))
    with ExitStack() as stack:
        ue, gnb = (stack.enter_context(harness.semcsi(role)) for role in ("ue", "gnb"))
        traffic = prepare_traffic(ue.url, gnb.url)
        runs = sweep_rates(Load(1000, 1.5), partial(run_load, traffic))
        best = best_run(runs)
        results = {"sustained": best and brief(best)}
        rate = max(LEAST_OVERLOAD, 2 * best["offered_rate"] if best else 0)
        results["soak"] = soak(traffic, rate, options.seconds, (ue, gnb))
        results["restart"] = restart(traffic, gnb, stack)
        results["flood"] = flood(ue, post)
        results["beside_long_requests"] = beside_long_jobs(ue, post)
    heaviest = zip(("ue", "gnb"), heaviest_requests(), strict=True)
    results["peak"] = {service: peak_memory(service, posts) for service, posts in heaviest}
    results["requests_per_s_by_workers"] = scaling(pilots)
    if options.no_save:
        print(json.dumps(results, indent=1))
    else:
        save("stress", results)


if __name__ == "__main__":
    main()
