import json
import re
import runpy
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import deepmimo
import httpx
import numpy as np
import pytest

import semcsi
from semcsi.data.sample import load_sample
from semcsi.data.scenario import load_scenario
from semcsi.data.uma_sample import load_uma_sample
from support import BINARY, GRID, ROOT, from_json, match, plane_wave, program, write_scenario

EXAMPLES = ROOT / "examples"
CQI_SUBBAND = 8


def output(command, environment, **settings):
    return subprocess.run(
        command, env=environment, stdout=subprocess.PIPE, text=True, check=True, **settings
    ).stdout


def figures(text):
    return {name: float(value) for name, value in re.findall(r"(\w+) ([\d.]+)", text)}


def compiled(name, folder, sources=EXAMPLES):
    flags = ["-std=c++17", "-Wall", "-Werror", "-lcurl", "-o", folder / name]
    subprocess.run([program("g++"), sources / f"{name}.cpp", *flags], check=True)
    return folder / name


def test_curl(tmp_path, environment):
    program("curl")
    plane_wave(3, 13).astype(np.complex64).tofile(tmp_path / "h.bin")
    assert (
        json.loads(output(["sh", EXAMPLES / "curl.sh", tmp_path / "h.bin"], environment))["beam"]
        == 61
    )


def test_cpp(tmp_path, environment):
    printed = figures(output([compiled("feedback", tmp_path)], environment))
    assert printed["beam"] == 61
    assert printed["match"] > 0.99


def test_octave(environment):
    printed = figures(output([program("octave-cli"), "feedback.m"], environment, cwd=EXAMPLES))
    assert (printed["beam"], printed["gain"]) == (61, 18.06)
    assert printed["match"] > 0.99


def test_a_report_with_curl(tmp_path, environment):
    program("curl")
    channel = load_uma_sample().first(1).array()[0]
    channel.tofile(tmp_path / "h.bin")
    reply = json.loads(output(["sh", EXAMPLES / "report.sh", tmp_path / "h.bin"], environment))
    config = semcsi.ReportConfig(
        columns=8, rows=2, layout="3gpp", tones=52, scheme="etype2", combination=4, rank=2
    )
    expected = semcsi.precoders(semcsi.report(channel, config))
    assert np.allclose(from_json(reply["precoders"]), expected, atol=1e-6)


@pytest.mark.parametrize("language", ["C++", "Octave"])
def test_a_report_of_two_plane_waves(language, tmp_path, environment):
    octave = language == "Octave"
    command = [program("octave-cli"), "report.m"] if octave else [compiled("report", tmp_path)]
    printed = figures(output(command, environment, cwd=EXAMPLES))
    # Each layer has half of the power on 16 ports at 0 dB, which makes an SINR of 9 dB.
    assert (printed["rank"], printed["cqi"]) == (2, 6)
    assert printed["gain"] == pytest.approx(10 * np.log10(16), abs=0.1)


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    return compiled("candidates", tmp_path_factory.mktemp("driver"), Path(__file__).parent)


@pytest.fixture
def candidates(driver, tmp_path):
    """What the ns-3 module gets from its header: for each rank, bits and [tone, port, layer]."""

    def ask(environment, channel, *, array=(8, 2, 2), rank_limit=255, **changes):
        rx, ports, tones = channel.shape
        scheme = {"scheme": "paths", "bits": 128, "combination": 0, "precoders_per_cqi": 1}
        scheme |= {"settings": ""} | changes
        arguments = map(str, [rx, *array, tones, CQI_SUBBAND, rank_limit, *scheme.values()])
        done = subprocess.run(
            [driver, *arguments],
            input=channel.astype(np.complex64).tobytes(),
            env=environment,
            cwd=tmp_path,
            capture_output=True,
        )
        if done.returncode:
            raise RuntimeError(done.stderr.decode())
        return [
            (int(bits), np.fromfile(tmp_path / str(rank), np.complex64).reshape(tones, ports, rank))
            for rank, bits in enumerate(done.stdout.split(), 1)
        ]

    return ask


@pytest.fixture(scope="module")
def uma():
    """Six users at a mean power of 1, on 52 tones, so that the last CQI subband is short."""
    return load_uma_sample().first(6).array()


@pytest.mark.parametrize(
    "scheme",
    [
        {"scheme": "type1"},
        {"scheme": "etype2", "combination": 4},
        {"scheme": "etype2", "combination": 4, "precoders_per_cqi": 2},
        {"scheme": "paths", "bits": 96},
    ],
    ids=lambda scheme: "-".join(map(str, scheme.values())),
)
def test_a_candidate_has_its_ranks_precoders_and_the_bits_of_auto(
    scheme, candidates, environment, uma
):
    subband = CQI_SUBBAND // scheme.get("precoders_per_cqi", 1)
    config = semcsi.ReportConfig(
        columns=8, rows=2, layout="3gpp", tones=52, subband=subband, rank="auto", **scheme
    )
    ranks = set()
    for channel in uma[0] / 30, uma[0], uma[1] * 30:
        report = semcsi.report(channel, config, noise_power=1.0)
        rank = int(report.rank)
        bits, w = candidates(environment, channel, **scheme)[rank - 1]
        assert bits == report.bits
        fixed = config.replace(rank=rank, bits=bits - 2)  # the rank takes two bits
        expected = semcsi.precoders(semcsi.report(channel, fixed))[np.arange(52) // subband]
        assert np.allclose(w, expected, atol=1e-5)
        assert np.allclose(np.linalg.norm(w, axis=(1, 2)), 1, atol=1e-5)
        ranks.add(rank)
    assert 1 in ranks
    assert max(ranks) > 2


@pytest.mark.parametrize(
    ("rx", "rank_limit", "ranks", "rank_bits"),
    [(1, 255, 1, 0), (4, 1, 1, 0), (2, 255, 2, 1), (4, 3, 3, 2), (8, 255, 4, 2)],
)
def test_candidates_keep_to_the_ranks_of_the_link(
    rx, rank_limit, ranks, rank_bits, candidates, environment, uma
):
    channel = uma.reshape(-1, 32, 52)[:rx]
    found = candidates(environment, channel, scheme="type1", rank_limit=rank_limit)
    assert len(found) == ranks
    # TS 38.212 Table 6.3.1.1.2-1 at rank 1: 32 × 8 beams, and four phases in each of 7 subbands.
    assert found[0][0] == rank_bits + 5 + 3 + 2 * 7


def test_candidates_for_one_polarisation_and_other_settings(candidates, environment, uma):
    channel = uma[0, :2, :16]
    config = semcsi.ReportConfig(
        columns=8, rows=2, polarisations=1, layout="3gpp", tones=52, subband=CQI_SUBBAND
    )
    report = semcsi.report(channel, config.replace(rank=2, bits=63, objective="sgcs"))
    bits, w = candidates(environment, channel, array=(8, 2, 1), bits=64, settings="objective=sgcs")[
        1
    ]
    assert bits == 64
    assert np.allclose(w[::CQI_SUBBAND], semcsi.precoders(report), atol=1e-5)


def test_candidates_fit_the_tones_that_were_measured(candidates, environment, uma):
    channel = uma[0] * (np.arange(52) >= 36)
    [(_, for_these)] = candidates(environment, channel, rank_limit=1)
    [(_, for_all)] = candidates(environment, uma[0], rank_limit=1)
    h = channel.transpose(2, 0, 1)
    assert np.linalg.norm(h @ for_these) > np.linalg.norm(h @ for_all)
    for _, w in candidates(environment, channel) + candidates(environment, 0 * channel):
        assert np.allclose(np.linalg.norm(w, axis=(1, 2)), 1, atol=1e-5)


@pytest.mark.parametrize(
    ("scheme", "message"),
    [
        ({"scheme": "etype2"}, "status 422.*combination"),
        ({"scheme": "etype3"}, "status 422.*etype3"),
        ({"settings": "rank=2"}, "status 422.*twice"),
        ({"settings": "first_subband=3"}, "status 422.*twice"),
        ({"bits": 2}, "the rank alone takes all 2 bits"),
        ({"precoders_per_cqi": 3}, "8 tones cannot have 3 precoders"),
    ],
)
def test_the_header_passes_on_a_refusal(scheme, message, candidates, environment, uma):
    with pytest.raises(RuntimeError, match=message):
        candidates(environment, uma[0], **scheme)


@pytest.mark.parametrize("variable", ["SEMCSI_UE_URL", "SEMCSI_GNB_URL"])
def test_the_header_names_a_service_that_is_down(variable, candidates, environment, uma):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(RuntimeError, match=f"{url}: .*connect"):
            candidates(environment | {variable: url}, uma[0])


def test_the_header_keeps_its_connection_and_waits_for_a_busy_service(candidates, environment, uma):
    seen = []

    class BusyAtFirst(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            seen.append((self.client_address, self.headers["Authorization"]))
            url = environment["SEMCSI_UE_URL"] + self.path
            reply = httpx.post(url, content=body, headers=BINARY, trust_env=False).content
            self.send_response(503 if len(seen) == 1 else 200)
            self.send_header("Retry-After", "1")
            self.send_header("Content-Length", str(len(reply)))
            self.end_headers()
            self.wfile.write(reply)

    with HTTPServer(("127.0.0.1", 0), BusyAtFirst) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()  # one connection only
        url = f"http://127.0.0.1:{server.server_port}/"
        changes = {"SEMCSI_UE_URL": url, "SEMCSI_API_KEY": "key"}
        found = candidates(environment | changes, uma[0])
    assert [bits for bits, _ in found] == [128] * 4
    assert seen == [(seen[0][0], "Bearer key")] * 5


def test_sionna(tmp_path, environment):
    command = [sys.executable, EXAMPLES / "sionna_link.py", "--quick", "--json", "link.json"]
    output(command, environment, cwd=tmp_path)
    rows = {row["scheme"]: row for row in json.loads((tmp_path / "link.json").read_text())["rows"]}
    # The published claim: on half of eType II's bits, paths is level with it. Which of so few
    # blocks are lost is chance, so the claim is held against the rate that the CQI schedules.
    scheduled = {name: row["scheduled"] for name, row in rows.items()}
    assert scheduled["paths"] > 0.98 * scheduled["eType II"]
    assert scheduled["Type I"] < scheduled["paths"] < scheduled["ideal"]
    assert rows["paths"]["throughput"] > 0.75 * rows["ideal"]["throughput"]
    assert sum(row["lost"] for row in rows.values()) < 0.2 * sum(
        row["blocks"] for row in rows.values()
    )
    assert (tmp_path / "sionna_link.png").exists()


@pytest.mark.parametrize("stations", [1, 2])
def test_the_deepmimo_recipe(stations, tmp_path):
    folder = write_scenario(tmp_path / "asu_campus_3p5", stations=stations)
    page = (ROOT / "docs/simulators.md").read_text(encoding="utf-8")
    recipe, names = re.search(r"```python\n(import deepmimo.*?)```", page, re.DOTALL)[1], {}
    before = deepmimo.config.get("scenarios_folder")
    deepmimo.config.set("scenarios_folder", str(tmp_path))
    try:
        exec(recipe, names)
    finally:
        deepmimo.config.set("scenarios_folder", before)
    assert len(names["feedback"]) == len(names["report"]) == 32 * stations
    ours = load_scenario(str(folder), GRID).pilots(GRID)
    theirs = names["config"].panel.from_layout(names["h"][:, 0], "deepmimo", 1)
    assert min(map(match, ours, theirs, strict=True)) > 0.9999


@pytest.mark.parametrize("bits", [16, 32, 64, 128])
def test_a_payload_is_decoded_with_numpy_alone(bits):
    decode = runpy.run_path(EXAMPLES / "decode_payload.py")["decode"]
    encoder, decoder = semcsi.Encoder(), semcsi.Decoder()
    for pilots in load_sample().subset(10, seed=0).pilots(GRID):
        feedback = encoder.encode(pilots, bits=bits)
        ours = decode(feedback.payload, np.arange(512))
        theirs = decoder.csi(feedback, subcarriers="all")
        assert abs(np.vdot(ours, theirs)) > 0.98 * np.linalg.norm(ours) * np.linalg.norm(theirs)
