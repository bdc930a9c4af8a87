import signal
import threading
from dataclasses import replace

import numpy as np
import pytest

from semcsi.feedback.bundle import Bundle, seal, write_bundle
from semcsi_console.loadtest.run import Load, run_load
from semcsi_console.loadtest.sweep import sweep_rates
from semcsi_console.loadtest.tally import Tally
from semcsi_console.loadtest.traffic import prepare_traffic
from semcsi_console.local import child
from support import refused, run, run_json


@pytest.fixture
def command(urls):
    return "loadtest", "--ue-url", urls[0], "--gnb-url", urls[1], "--duration", 0.5


@pytest.mark.parametrize(
    "options",
    [
        ("--rate", 200),
        ("--ues", 10, "--period-ms", 50, "--wire", "json", "--bits", 32),
        ("--hop", "gnb"),
    ],
)
def test_every_report_is_sent_and_checked(command, options):
    summary = run_json(*command, *options)
    assert [summary[name] for name in ("sent", "completed", "errors", "refused", "wrong")] == [
        100,
        100,
        0,
        0,
        0,
    ]
    assert summary["beam_accuracy"] > 0.9
    assert (
        0
        < summary["gnb_server_ms"]["p50"]
        < summary["end_to_end_ms"]["p50"]
        <= summary["end_to_end_ms"]["p99"]
    )
    assert ("ue_ms" in summary) == ("gnb" not in options)


@pytest.mark.parametrize(
    "options",
    [
        "--scheme paths --bits 64 --rank auto --tones 273 --subband 16",
        "--scheme type1 --cqi --wire json --tones 273 --subband 16",
        "--scheme etype2 --combination 1 --hop gnb --tones 273 --subband 16",
    ],
)
def test_nr_reports_are_sent_and_checked(command, options):
    summary = run_json(*command, "--rate", 20, *options.split())
    assert [summary[name] for name in ("completed", "errors", "wrong")] == [10, 0, 0]
    assert summary["beam_accuracy"] is None


SCHEME = """
import numpy as np

class StrongestPort:
    def encode(self, channel, config):
        return [f"{port:08b}" for port in (abs(channel) ** 2).sum(axis=(1, 3)).argmax(axis=1)]

    def decode(self, payloads, config):
        ports = np.eye(config.ports)[[int(bits, 2) for bits in payloads]]
        return ports[:, None, :, None].repeat(config.subbands, axis=1)
"""


def test_a_users_scheme_and_a_bundle_without_payloads(tmp_path, command):
    (tmp_path / "mine.py").write_text(SCHEME, "utf-8")
    shipped, folder = Bundle.open("paper"), tmp_path / "floats"
    files = {name: shipped.read(name) for name in shipped.manifest.checksums if "-32" not in name}
    manifest = shipped.manifest.model_copy(update={"bits": [], "payload_fields": {}})
    folder.mkdir()
    write_bundle(folder, seal(manifest, files), files)
    for options in (("--scheme", f"{tmp_path}/mine.py:StrongestPort"), ()):
        summary = run_json("loadtest", "--model", folder, "--rate", 50, "--duration", 0.2, *options)
        assert [summary[name] for name in ("completed", "errors", "wrong")] == [10, 0, 0]
    # Running services know only the schemes that they were started with.
    assert "known ones" in refused(*command, "--scheme", f"{tmp_path}/mine.py:StrongestPort")


def test_options_that_would_do_nothing_are_refused(command):
    assert "--rank is for NR reports" in refused(*command, "--rank", 2)
    assert "cannot change the services" in refused(*command, "--model", "paper")


def test_percentiles_are_within_a_part_in_a_thousand():
    tally, seconds = Tally(), np.random.default_rng(0).lognormal(-4, 1, 20_000)
    for value in seconds:
        tally.time("hop", value)
    exact = 1e3 * np.percentile(seconds, [50, 90, 99, 99.9, 100], method="inverted_cdf")
    np.testing.assert_allclose(list(tally.percentiles("hop").values()), exact, rtol=1.1e-3)


def test_a_frozen_server_shows_in_the_percentiles(urls):
    with child("serve", "gnb") as gnb:
        thaw = threading.Timer(1, gnb.process.send_signal, [signal.SIGCONT])

        def freeze(_, tally):
            if tally.counts["sent"] == 50:
                gnb.process.send_signal(signal.SIGSTOP)
                thaw.start()

        # With one connection, a closed-loop tester would see one slow report in 200.
        summary = run_load(prepare_traffic(urls[0], gnb.url), Load(100, 2, connections=1), freeze)
    assert summary["completed"] == 200
    assert summary["end_to_end_ms"]["p99"] > 900
    assert summary["end_to_end_ms"]["p90"] > 700
    assert summary["within_deadline"] < 0.55


def test_wrong_answers_and_dead_servers_are_counted(urls):
    with child("serve", "gnb") as gnb:
        traffic = prepare_traffic(urls[0], gnb.url)
        misled = replace(traffic, expected=[b"", *traffic.expected[1:]])
        assert run_load(misled, Load(200, 0.1))["wrong"] == 1
    summary = run_load(traffic, Load(200, 0.1))
    assert (summary["errors"], summary["within_deadline"], summary["end_to_end_ms"]["p50"]) == (
        20,
        0,
        None,
    )
    assert summary["error_kinds"] == {"connection refused": 20}
    assert not summary["generator_limited"]


def test_a_rate_beyond_the_generator_is_reported(urls):
    assert run_load(prepare_traffic(*urls, hop="gnb"), Load(1e6, 0.005))["generator_limited"]


@pytest.mark.parametrize("capacity", [70, 1000, 5000])
def test_a_sweep_closes_in_on_the_capacity(capacity):
    runs = sweep_rates(
        Load(200, 1), lambda load: {"rate": load.rate, "within_deadline": load.rate <= capacity}
    )
    assert 0.88 * capacity <= max(run["rate"] for run in runs if run["within_deadline"]) <= capacity


def test_the_report_and_plot_of_a_sweep(command, tmp_path):
    printed = run(
        *command, "--duration", 0.1, "--deadline-ms", 0.001, "--sweep", "--plot", tmp_path / "l.png"
    )
    assert "There was no rate" in printed
    assert (tmp_path / "l.png").stat().st_size > 10_000
    assert "not both" in refused(*command, "--rate", 1, "--ues", 1)
    assert "--rate" in refused(*command, "--rate", "nan")
