"""Times each feature through each interface, with one caller, on one sample and on many."""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import harness
import numpy as np

import semcsi
from benchmarks.results import save
from benchmarks.speed.harness import BINARY, Caller, Post, median_ms
from semcsi.api import wire
from semcsi.radio.types import as_pairs
from semcsi.reports.registry import BUILT_IN

SAMPLES = {"one": (1, 1), "many": (128, 32)}  # of pilots, and of MIMO channels
FILE_SAMPLES = {"pilots": (5000, 50_000), "channels": (200, 2000)}
REPORTS = {
    "paths": {},
    "paths, 1,024 bits": {"bits": 1024},
    "paths, rank auto and CQI": {"rank": "auto"},
    "paths, history of 4": {"history": 4, "ahead": 1},
    "paths, 128 ports": {"columns": 16, "rows": 4},
    "etype2": {"scheme": "etype2", "combination": 4},
    "type1": {"scheme": "type1"},
}


def v2(model, tensors, **parameters):
    """Numbers travel as binary tensors, in both directions."""
    inputs, raw = [], b""
    for name, values in tensors.items():
        if isinstance(values, list):
            inputs.append(
                {"name": name, "datatype": "BYTES", "shape": [len(values)], "data": values}
            )
        else:
            values = as_pairs(values) if values.dtype.kind == "c" else values
            size = {"binary_data_size": values.nbytes}
            inputs.append(
                {"name": name, "datatype": "FP32", "shape": values.shape, "parameters": size}
            )
            raw += values.tobytes()
    head = wire.dumps({"inputs": inputs, "parameters": parameters | {"binary_data_output": True}})
    headers = ("content-type", BINARY), ("inference-header-content-length", len(head))
    return Post(f"/v2/models/{model}/infer", head + raw, headers)


def over_http(running, posts):
    call = Caller(running.port)
    return {name: partial(call, *post) for name, post in posts.items()}


def feedback_calls(pilots, ue, gnb):
    """Each feature's name, and its call in each interface."""
    encoder, decoder, client = semcsi.Encoder(), semcsi.Decoder(), semcsi.Client(ue.url, gnb.url)
    for name, options in (("encode", {}), ("encode, 128 bits", {"bits": 128})):
        posts = {
            "binary": Post.binary("/v1/encode", pilots, **options),
            "JSON": Post("/v1/encode", wire.dumps({"pilots": pilots} | options)),
            "V2": v2("encoder", {"pilots": pilots}, **options),
        }
        halves = {"Python": encoder, "Client": client}
        calls = {key: partial(half.encode, pilots, **options) for key, half in halves.items()}
        yield name, calls | over_http(ue, posts)

    feedback = encoder.encode(pilots)
    sent, about = feedback.fields(), {"model_id": feedback.model_id, "layout": "3gpp"}
    for name, method, options, route, model in (
        ("beam", "beam", {}, "beam", "beam"),
        ("top 5 beams", "candidates", {"top_k": 5}, "beam", "beam"),
        ("subband precoders", "precoder", {"subbands": True}, "beam", "subband_precoder"),
        ("rank", "rank", {}, "rank", "rank"),
        ("CSI on the pilots", "csi", {}, "csi", "csi"),
        ("CSI on all subcarriers", "csi", {"subcarriers": "all"}, "csi", "csi"),
    ):
        posts = {
            "JSON": Post(f"/v1/{route}", wire.dumps(sent | options)),
            "V2": v2(model, {"embedding": feedback.embedding}, **about, **options),
        }
        if route == "csi":
            posts["binary"] = posts["JSON"].for_bytes()
        halves = {"Python": decoder, "Client": client}
        calls = {
            k: partial(getattr(half, method), feedback, **options) for k, half in halves.items()
        }
        yield name, calls | over_http(gnb, posts)


def report_calls(channels, ue, gnb):
    halves = {"Python": semcsi, "Client": semcsi.Client(ue.url, gnb.url)}
    for name, changes in REPORTS.items():
        config, channel = harness.report_config(**changes), channels
        noise = {"noise_power": 0.1} if config.rank == "auto" else {}
        if config.history > 1:
            channel = np.stack([channels * np.complex64(1j**t) for t in range(config.history)], 1)
        channel = np.tile(channel, (config.ports // 32, 1))
        fields = config.model_dump(exclude_none=True)
        posts = {
            "binary": Post.report(channel, config, **noise),
            "V2": v2("report", {"channel": channel}, **fields, **noise),
            "JSON": Post("/v1/report", wire.dumps({"channel": channel, "config": fields} | noise)),
        }
        calls = {k: partial(half.report, channel, config, **noise) for k, half in halves.items()}
        yield f"report: {name}", calls | over_http(ue, posts)

        if name in BUILT_IN:
            report = calls["Python"]()
            post = Post("/v1/precoders", wire.dumps(report.to_json()))
            posts = {"JSON": post, "binary": post.for_bytes()}
            posts["V2"] = v2(
                "precoders", {"payload": report.payload}, **fields, format=report.format
            )
            calls = {key: partial(half.precoders, report) for key, half in halves.items()}
            yield f"precoders: {name}", calls | over_http(gnb, posts)


def command(*arguments):
    """Seconds, and peak memory in MB as the process itself last showed it."""
    started, peak = time.perf_counter(), 0
    program = [sys.executable, "-m", "semcsi_console", *map(str, arguments)]
    process = subprocess.Popen(program, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(OSError, TypeError):  # it has just ended
            peak = harness.resident_mb(process.pid, "VmHWM")
        time.sleep(0.005)
    assert process.returncode == 0
    return {"seconds": round(time.perf_counter() - started, 2), "peak_mb": round(peak)}


def commands(folder):
    source, sent, result = (Path(folder, name) for name in ("h.npy", "sent.json", "result.npy"))
    yield "semcsi --help", command("--help")
    for count in FILE_SAMPLES["pilots"]:
        np.save(source, np.resize(harness.pilots(1000), (count, 64, 43)))
        yield f"encode, {count:,} samples", command("encode", source, "-o", sent)
        yield f"decode beams, {count:,} samples", command("decode", sent)
        yield f"decode CSI, {count:,} samples", command("decode", sent, "-o", result)
    array = "--columns", 8, "--rows", 2, "--layout", "3gpp", "--rank", 2
    for count in FILE_SAMPLES["channels"]:
        np.save(source, harness.channels(count))
        yield f"report, {count:,} users", command("report", source, *array, "-o", sent)
        yield f"precoders, {count:,} users", command("precoders", sent, "-o", result)


def main():
    harness.take_client_core()
    times = {}
    with harness.semcsi("ue") as ue, harness.semcsi("gnb") as gnb:
        for size, (samples, users) in SAMPLES.items():
            for name, calls in (
                *feedback_calls(harness.pilots(samples, seed=1), ue, gnb),
                *report_calls(harness.channels(users), ue, gnb),
            ):
                measured = {key: round(median_ms(call, 0.1), 3) for key, call in calls.items()}
                times.setdefault(name, {})[size] = measured
    with tempfile.TemporaryDirectory() as folder:
        save("interfaces", {"median_ms": times, "commands": dict(commands(folder))})


if __name__ == "__main__":
    main()
