"""Each layer's time beside that of the layer below it, in turn and in one run."""

import argparse
from functools import partial
from itertools import cycle

import harness
import orjson

import semcsi
from benchmarks.results import save
from benchmarks.speed.harness import Caller, Post, in_turn, median_ms
from semcsi.feedback.bundle import Bundle
from semcsi.feedback.encoder import SLICE
from semcsi.radio.types import as_pairs

BATCH, SINGLES = 256, 32
SCHEMES = {
    "paths": {},
    "etype2": {"scheme": "etype2", "combination": 4},
    "type1": {"scheme": "type1"},
}


def graphs(rounds):
    """The time of a sample in the encoder graph, now and in 0.1.0."""
    pairs, results = as_pairs(harness.pilots(SLICE)), {}
    for size, name in ((1, "alone"), (SLICE, "batch")):
        inputs, measures = {"pilots": pairs[:size]}, {}
        for model in ("default", harness.RELEASED):
            run = partial(Bundle.open(model).graph("encoder.onnx"), inputs)
            measures[model] = lambda run=run, size=size: median_ms(run, 0.03) / size
        results[name] = in_turn(measures, 8 * rounds)
    return results


def client_hops(ue, gnb, rounds):
    pilots, client = harness.pilots(1), semcsi.Client(ue.url, gnb.url)
    first, second, post = Caller(ue.port), Caller(gnb.port), Post.binary("/v1/encode", pilots)
    calls = {
        "Client": lambda: client.beam(client.encode(pilots))[0],
        "socket": lambda: orjson.loads(second("/v1/beam", first(*post)))["beam"][0],
    }
    assert calls["Client"]() == calls["socket"]()
    return in_turn(
        {name: partial(median_ms, call, 0.05) for name, call in calls.items()}, 16 * rounds
    )


def reports(ue, gnb, config, channels, rounds):
    """The time for each user, in process and through the services."""
    first, second = Caller(ue.port), Caller(gnb.port)
    measures = {}

    def each_ms(call, inputs, users):
        inputs, least = cycle(inputs), len(inputs)
        return median_ms(lambda: call(next(inputs)), 0, least) / users

    for size, parts in (("single", channels[:SINGLES]), ("batch", [channels])):
        users = len(channels) if size == "batch" else 1
        made = [semcsi.report(part, config) for part in parts]
        posts = [Post.report(part, config) for part in parts]
        sent = [Post("/v1/precoders", first(*post)).for_bytes() for post in posts]
        assert [orjson.loads(post.body) for post in sent] == [report.to_json() for report in made]
        for name, call, inputs in (
            ("report in process", partial(semcsi.report, config=config), parts),
            ("report through REST", lambda post: first(*post), posts),
            ("precoders in process", semcsi.precoders, made),
            ("precoders through REST", lambda post: second(*post), sent),
        ):
            measures[f"{size} {name}"] = partial(each_ms, call, inputs, users)
    return in_turn(measures, rounds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    rounds = parser.parse_args().rounds
    harness.take_client_core()
    channels, results = harness.channels(BATCH), {"graph_ms": graphs(rounds)}
    with harness.semcsi("ue") as ue, harness.semcsi("gnb") as gnb:
        results["two_hops_ms"] = client_hops(ue, gnb, rounds)
        results["report_ms"] = {
            name: reports(ue, gnb, harness.report_config(**changes), channels, rounds)
            for name, changes in SCHEMES.items()
        }
    save("floors", results)


if __name__ == "__main__":
    main()
