"""Times each feature through each interface, with one caller. It takes under three minutes."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np

import semcsi
from benchmarks.results import save
from benchmarks.speed import harness
from benchmarks.speed.harness import BINARY, Caller, Post, median_ms
from semcsi.api import wire
from semcsi.api.report_parts import config_json
from semcsi.radio.types import as_pairs

BATCHES = {"one": (1, 1), "many": (128, 32)}  # of pilots, and of MIMO channels
FILE_PILOTS, FILE_USERS = (5000, 50_000), (200, 2000)
NOISE = {"noise_power": 0.1}
SIZES = {
    "4 ports": ({"columns": 2, "rows": 1}, 200),
    "256 ports": ({"columns": 16, "rows": 8}, 40),
    "3,276 subcarriers": ({"tones": 3276, "subband": 192}, 20),
}
"""How each differs from the usual array and band, and the users in its file."""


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
        if route == "csi" or "subbands" in options:
            posts["binary"] = posts["JSON"].for_bytes()
        halves = {"Python": decoder, "Client": client}
        calls = {
            k: partial(getattr(half, method), feedback, **options) for k, half in halves.items()
        }
        yield name, calls | over_http(gnb, posts)


def report_cases(usual, channel):
    """Each report's name, and its channel, configuration and other arguments."""
    auto = usual.replace(rank="auto")
    interference = NOISE | {"interference": harness.covariances(len(channel), usual)}
    yield "paths", channel, usual, {}
    yield "paths, rank auto and CQI", channel, auto, NOISE
    yield "the same with interference", channel, auto, interference
    yield "the same with calibration", channel, harness.with_phases(auto), NOISE
    yield "channel, 512 bits", channel, usual.replace(objective="channel", bits=512, rank=1), {}
    if usual.ports <= 32:
        yield (
            "etype2",
            channel,
            usual.replace(scheme="etype2", combination=2 if usual.ports == 4 else 4),
            {},
        )
    if usual == harness.report_config():
        history = np.stack([channel * np.complex64(1j**time) for time in range(4)], 1)
        yield "type1", channel, usual.replace(scheme="type1"), {}
        yield "paths, 1,024 bits", channel, usual.replace(bits=1024), {}
        yield "paths, history of 4", history, usual.replace(history=4, ahead=1), {}


def report_calls(usual, channel, ue, gnb):
    client = semcsi.Client(ue.url, gnb.url)
    for name, values, config, arguments in report_cases(usual, channel):
        fields, arrays = config_json(config), {"channel": values} | arguments
        parameters = {k: wire.commas(v) if isinstance(v, list) else v for k, v in fields.items()}
        parameters |= {"noise_power": arrays.pop("noise_power")} if arguments else {}
        posts = {
            "binary": Post.report(values, config, **arguments),
            "JSON": Post(
                "/v1/report", wire.dumps({"channel": values, "config": fields} | arguments)
            ),
            "V2": v2("report", arrays, **parameters),
        }
        halves = {"Python": semcsi, "Client": client}
        calls = {k: partial(half.report, values, config, **arguments) for k, half in halves.items()}
        yield f"report: {name}", calls | over_http(ue, posts)
        if name in ("paths", "etype2", "type1") or config.objective == "channel":
            yield from decoding_calls(name, calls["Python"](), client, gnb)


def decoding_calls(name, report, client, gnb):
    config, sent = report.config, report.fields()
    routes = {"csi": "channel"} if config.objective == "channel" else {"precoders": "precoders"}
    routes |= {"indices": "indices"} if config.scheme == "etype2" else {}
    for route, model in routes.items():
        posts = {
            "JSON": Post(f"/v1/{route}", wire.dumps(sent)),
            "V2": v2(model, {"payload": report.payload}, **sent["config"], format=report.format),
        }
        posts |= {} if route == "indices" else {"binary": posts["JSON"].for_bytes()}
        halves = {"Python": semcsi, "Client": client}
        calls = {key: partial(getattr(half, route), report) for key, half in halves.items()}
        yield f"{route}: {name}", calls | over_http(gnb, posts)
    if "indices" in routes:
        named = semcsi.indices(report)
        texts = [wire.dumps(sample).decode() for sample in named]
        posts = {
            "JSON": Post(
                "/v1/from_indices", wire.dumps({"config": sent["config"], "indices": named})
            ),
            "V2": v2("from_indices", {"indices": texts}, **sent["config"]),
        }
        halves = {"Python": semcsi.Report, "Client": client}
        calls = {key: partial(half.from_indices, config, named) for key, half in halves.items()}
        yield f"from indices: {name}", calls | over_http(gnb, posts)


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


def bundle_commands(folder, counts):
    source, sent, result = (folder / name for name in ("h.npy", "sent.json", "result.npy"))
    yield "semcsi --help", command("--help")
    for count in counts:
        np.save(source, np.resize(harness.pilots(1000), (count, 64, 43)))
        yield f"encode, {count:,} samples", command("encode", source, "-o", sent)
        yield f"decode beams, {count:,} samples", command("decode", sent)
        yield f"decode CSI, {count:,} samples", command("decode", sent, "-o", result)


def report_commands(folder, usual, channel):
    """Each command's name and cost, for one file of channels."""
    source, covariances, result = (folder / f"{name}.npy" for name in ("h", "r", "result"))
    stored, sent, named = (folder / f"{name}.json" for name in ("config", "sent", "named"))
    np.save(source, channel)
    np.save(covariances, harness.covariances(len(channel), usual))

    def report(config, *options):
        stored.write_bytes(wire.dumps(config_json(config)))
        return command("report", source, "--config", stored, *options, "-o", sent)

    yield "report", report(usual)
    yield "precoders", command("precoders", sent, "-o", result)
    if len(channel) > min(FILE_USERS):  # that shows how time and memory grow
        return
    yield "calibrate", command("calibrate", source, "--config", stored, "-o", named)
    options = "--noise-power", NOISE["noise_power"], "--interference", covariances
    full = harness.with_phases(usual.replace(rank="auto"))
    yield "report, rank auto, interference and calibration", report(full, *options)
    yield "report, channel, 512 bits", report(usual.replace(objective="channel", bits=512, rank=1))
    yield "csi", command("csi", sent, "-o", result)
    if usual.ports <= 32:
        standard = semcsi.report(channel, usual.replace(scheme="etype2", combination=2))
        sent.write_bytes(wire.dumps(standard.fields()))
        yield "indices", command("indices", sent, "-o", named)
        yield "from-indices", command("from-indices", named, "-o", sent)


def time_calls(seconds):
    """Median times on the usual array, for each batch; and of one user on each other size."""
    usual, sized = defaultdict(dict), defaultdict(dict)

    def measure(calls):
        return {key: round(median_ms(call, seconds, least=2), 3) for key, call in calls.items()}

    with harness.semcsi("ue") as ue, harness.semcsi("gnb") as gnb:
        for batch, (samples, users) in BATCHES.items():
            for name, calls in chain(
                feedback_calls(harness.pilots(samples, seed=1), ue, gnb),
                report_calls(harness.report_config(), harness.channels(users), ue, gnb),
            ):
                usual[name][batch] = measure(calls)
        for size, (changes, _) in SIZES.items():
            config = harness.report_config(**changes)
            for name, calls in report_calls(config, harness.ray_channels(1, config), ue, gnb):
                sized[name][size] = measure(calls)
    return {"median_ms": usual, "sized_ms": sized}


def time_commands(folder, quick):
    files = {
        f"{users:,} users": (harness.report_config(), harness.channels(users))
        for users in FILE_USERS[: 1 if quick else None]
    }
    for size, (changes, users) in SIZES.items():
        config = harness.report_config(**changes)
        files[f"{size}, {users} users"] = config, harness.ray_channels(users, config)
    of_reports = defaultdict(dict)
    for label, (config, channel) in files.items():
        for name, cost in report_commands(folder, config, channel):
            of_reports[name][label] = cost
    of_bundles = dict(bundle_commands(folder, FILE_PILOTS[: 1 if quick else None]))
    return {"commands": of_bundles, "report_commands": of_reports}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="only try it, and save nothing")
    quick = parser.parse_args().quick
    harness.take_client_core()
    with tempfile.TemporaryDirectory() as folder:
        results = time_calls(0 if quick else 0.08) | time_commands(Path(folder), quick)
    if quick:
        print(json.dumps(results))
    else:
        save("interfaces", results)


if __name__ == "__main__":
    main()
