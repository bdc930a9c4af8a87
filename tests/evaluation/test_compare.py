"""`semcsi compare`: its measures against formulas and Sionna, and the command in use."""

import csv
import json
import tracemalloc
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sionna.phy.mimo import lmmse_equalizer

from semcsi.data.mimo import MimoChannels
from semcsi.data.uma_sample import load_uma_sample
from semcsi.errors import InputError, PluginError
from semcsi.evaluation import scorer
from semcsi.evaluation.rates import group_rate, layer_sgcs, one_user_rate
from semcsi.evaluation.results import Scores
from semcsi.evaluation.schemes.compare import _merge, compare
from semcsi.evaluation.schemes.conditions import Conditions
from semcsi.evaluation.schemes.timeline import Timeline
from semcsi.evaluation.schemes.trial import trials
from semcsi.evaluation.standings import Standings
from semcsi.plugins import load_class
from semcsi.radio.panel import Panel
from semcsi.radio.subbands import eigenmodes
from semcsi.reports.config import ReportConfig
from semcsi_console.local import child
from support import match, refused, run, run_json, write_scenario

PANEL = Panel(8, 2, 2)
ARRAY = "--columns", 8, "--rows", 2
# The wideband precoder's strongest ports, with a phase of two bits each.
SCHEME = """
import numpy as np

class Phases:
    size_bytes = 2000

    def encode(self, channel, config):
        v = np.linalg.svd(channel[:, :, :, 0])[2][:, 0].conj()
        turns = np.rint(np.angle(v) * 2 / np.pi).astype(int) % 4
        return ["".join(f"{n:02b}" for n in row) for row in turns]

    def decode(self, payloads, config):
        turns = np.array([[int(p[i : i + 2], 2) for i in range(0, len(p), 2)] for p in payloads])
        return np.tile(1j ** turns[:, None, :, None], (1, config.subbands, 1, config.layers))
"""
SOME_PORTS = """
import numpy as np
import pydantic

class SomePorts:
    class Options(pydantic.BaseModel):
        seed: int = 3

    def encode(self, channel, config):
        return ["1" * config.seed] * len(channel)

    def decode(self, payloads, config):
        return np.tile(np.eye(config.ports, config.layers), (len(payloads), config.subbands, 1, 1))
"""


def mine():
    namespace = {}
    exec(SCHEME, namespace)
    return namespace["Phases"]


@pytest.fixture(scope="module")
def channel():
    return load_uma_sample().first(18).array()


@pytest.fixture
def quick(tmp_path):
    def command(*options):
        return run_json("compare", "--no-figures", "--out", tmp_path / "out", *options)

    return command


def value(report, method, measure):
    (row,) = (row for row in report["rows"] if row["method"] == method)
    return row[measure]["value"]


def test_sgcs_ignores_each_layers_gain_and_sees_their_order(channel):
    v = eigenmodes(channel, 4, 2)[0]
    assert layer_sgcs(v, v * [3j, -0.1]) == pytest.approx(1, abs=1e-5)
    assert layer_sgcs(v, v[..., ::-1]) == pytest.approx(0, abs=1e-5)
    assert layer_sgcs(v, v + v[..., ::-1]) == pytest.approx(0.5, abs=1e-5)


@pytest.mark.parametrize("ranks", [(2, 2, 2), (1, 2, 1)])
def test_a_groups_rate_is_that_of_sionnas_receiver(channel, ranks):
    h = channel[:3, ..., :6]  # so that the second subband is short
    w = eigenmodes(h, 4, 2)[0] * (np.arange(2) < np.array(ranks)[:, None])[:, None, None]
    owner, total = np.repeat(range(3), ranks), 0
    for tone in range(6):
        v = np.hstack([w[user, tone // 4, :, :rank] for user, rank in enumerate(ranks)])
        x = v @ np.linalg.inv(v.conj().T @ v + 0.05 * np.eye(len(owner)))
        x *= np.sqrt(10 / 3 / np.array(ranks)[owner]) / np.linalg.norm(x, axis=0)
        for user in range(3):
            own, others = (h[user, ..., tone] @ x[:, of] for of in (owner == user, owner != user))
            noise = np.eye(4) + others @ others.conj().T
            _, left = lmmse_equalizer(*map(torch.tensor, (own[:, 0], own, noise)))
            total += np.log2(1 + 1 / left.numpy()).sum() / 6
    assert group_rate(h, w, 4, 10, 3) == pytest.approx([total], rel=1e-4)


def test_a_plane_wave_gets_the_whole_array_gain():
    h = np.ones((1, 4, 32, 8), np.complex64)
    assert one_user_rate(h, eigenmodes(h, 4, 1)[0], 4, 0) == pytest.approx(np.log2(129), rel=1e-5)


def scored(scheme, bits, sgcs, **labels):
    setting = f"combination {labels.get('combination')}"
    named = {"method": scheme, "scheme": scheme, "setting": setting, "objective": "rate"}
    scores = Scores(named | labels, is_baseline=scheme == "etype2")
    scores.add([("sgcs", sgcs), ("rate", 1 - sgcs), ("bits", np.full(len(sgcs), bits))])
    return scores


def test_matches_interpolate_in_log_bits_with_paired_intervals():
    users = np.random.default_rng(0).normal(0, 0.1, 200)
    curve = [scored("mine", 2**n, users + n / 10, budget=2**n) for n in (4, 6, 8)]
    rivals = [
        scored("etype2", bits, users + level, combination=n)
        for n, (bits, level) in enumerate([(20, 0.3), (100, 0.5), (300, 0.9)], 1)
    ]
    standings = Standings(curve + rivals, None, 0)
    low, middle, high = (m for m in standings.matches() if m["measure"] == "sgcs")
    assert (low["found"], low["bits"]["value"]) == ("at most", 16)
    # The users differ widely, but alike under both schemes, so nothing is left uncertain.
    assert middle["bits"] == {"value": 32, "low": 32, "high": 32}
    assert (high["found"], high["bits"]["value"]) == ("not reached", None)
    row = standings.rows()[1]
    assert row["sgcs"]["high"] - row["sgcs"]["low"] > 0.02
    assert row["versus"]["setting"] == "combination 2"
    assert row["versus"]["sgcs"] == {"value": 0.1, "low": 0.1, "high": 0.1}


def test_the_standard_gets_its_better_objective_on_each_measure():
    runs = [
        scored("etype2", 116, np.full(8, level), combination=1, objective=aim, largest_pmi=113)
        for aim, level in (("rate", 0.2), ("sgcs", 0.6))
    ]
    (row,) = Standings(_merge(runs), None, 0).rows()
    assert (row["sgcs"]["value"], row["rate"]["value"]) == (0.6, 0.8)
    assert (row["objective"]["sgcs"], row["objective"]["rate"]) == ("sgcs", "rate")
    assert (row["bits"], row["largest_bits"]) == (113, 116)


@given(st.integers(1, 6), st.floats(0, 20), st.floats(0.5, 40), st.floats(0, 0.5))
def test_reports_are_as_old_as_the_timeline_says(history, delay, period, loss):
    timeline = Timeline(history=history, delay_ms=delay, period_ms=period, loss=loss)
    times = timeline.times_ms
    estimates, used = timeline.choose_samples(times, 20_000, 0)
    assert times[estimates] == pytest.approx(5 * np.arange(history))
    periods = (times[used] - times[estimates[-1]] - delay) / period
    assert periods.min() > 0
    assert (periods > 1).mean() == pytest.approx(loss, abs=0.015)
    assert periods.mean() == pytest.approx(0.5 + loss / (1 - loss), abs=0.04)


def test_a_lost_report_leaves_the_gnb_with_an_older_one(channel):
    # Each user's channel is another user's after one period.
    moving = np.stack([np.roll(channel[..., :16], t, 0) for t in range(10)], 1).repeat(8, 0)
    channels = MimoChannels.of(moving, PANEL, "3gpp")
    timeline = Timeline(period_ms=5, loss=0.5)
    result = compare(["type1"], channels, rank=1, conditions=Conditions(timeline=timeline))
    assert result.rows[1]["method"] == "uncompressed"
    fresh = result.scores[1].users["sgcs"] > 0.999
    assert fresh.mean() == pytest.approx(0.5, abs=0.12)
    assert (
        result.scores[0].users["sgcs"][fresh].mean()
        > 2 * result.scores[0].users["sgcs"][~fresh].mean()
    )


def test_a_scheme_object_is_scored_beside_the_built_in_ones(channel):
    channels = MimoChannels.of(channel, PANEL, "3gpp")
    result = compare(mine()(), channels, bits=[64], combinations=[1], rank=1)
    rows = {row["method"]: row for row in result.rows}
    assert list(rows) == ["Phases", "paths", "eType II", "Type I", "ideal"]
    assert [row.get("bits") for row in rows.values()][:3] == [64, 64, 62]
    assert rows["paths"]["sgcs"]["value"] > rows["eType II"]["sgcs"]["value"] > 0.7
    assert rows["Phases"]["versus"]["sgcs"]["high"] < 0
    assert result.to_json()["costs"][0]["size_kb"] == 2
    shared = result.scores[-1].users["group_rate"]
    assert np.isnan(shared).tolist() == [False] * 16 + [True] * 2
    assert rows["ideal"]["group_rate"]["value"] == pytest.approx(np.nanmean(shared), abs=1e-4)


def test_what_a_scheme_loads_on_first_use_is_not_timed(channel, monkeypatch):
    loaded = set()

    class Lazy(mine()):
        def encode(self, channel, config):
            loaded.add("encoder")
            return super().encode(channel, config)

        def decode(self, payloads, config):
            loaded.add("decoder")
            return super().decode(payloads, config)

    monkeypatch.setattr(scorer, "time", SimpleNamespace(perf_counter=lambda: len(loaded)))
    result = compare([Lazy, "type1"], MimoChannels.of(channel, PANEL, "3gpp"), rank=1)
    assert len(loaded) == 2
    assert result.scores[0].seconds == {"ue": 0, "gnb": 0}


@pytest.mark.parametrize("users", [1, 65])
def test_users_need_not_fill_a_group(users):
    (row, _) = compare(["type1"], load_uma_sample().first(users), rank=1).rows
    assert ("group_rate" in row) == (users > 1)
    assert np.isfinite([v["value"] for v in row.values() if isinstance(v, dict)]).all()


def test_budgets_follow_what_a_scheme_accepts(channel):
    class Sized(mine()):
        def check(self, config):
            if config.bits not in (64, 128):
                raise InputError("it was trained at 64 and 128 bits")

    class Broken(mine()):
        def encode(self, channel, config):
            return 1 / 0

    channels = MimoChannels.of(channel[:4], PANEL, "3gpp")
    result = compare([mine(), Sized, "type1"], channels, rank=1)
    assert [row["setting"] for row in result.rows[:3]] == ["", "64 bits", "128 bits"]
    assert result.about["left_out"]["Sized, 32 bits"] == "it was trained at 64 and 128 bits"
    with pytest.raises(PluginError, match=r"Broken\.encode.*ZeroDivisionError"):
        compare([Broken], channels)
    with pytest.raises(InputError, match="trained at 64"):
        compare([Sized], channels, bits=[32])


FAILING = """
class Failing:
    def encode(self, channel, config):
        return ["0" * SIZE] * len(channel)

    def decode(self, payloads, config):
        raise KeyError("my table")
"""


@pytest.mark.parametrize("size", ["64", "1000", "config.bits"])
@pytest.mark.parametrize("rank", [1, "auto"])
def test_a_schemes_own_error_is_never_replaced(tmp_path, size, rank):
    (tmp_path / "failing.py").write_text(FAILING.replace("SIZE", size))
    with pytest.raises(PluginError, match=r"failing\.py, line 7: KeyError: 'my table'") as caught:
        compare(load_class(f"{tmp_path}/failing.py:Failing"), load_uma_sample().first(2), rank=rank)
    assert size == "1000" or "may use" not in str(caught.value)


def test_a_schemes_options_come_from_the_command_line_or_a_file(tmp_path, quick):
    (tmp_path / "ports.py").write_text(SOME_PORTS)
    (tmp_path / "c.json").write_text('{"rank": 1, "subband": 13, "bits": 40, "seed": 4}')
    options = "--scheme", f"{tmp_path}/ports.py:SomePorts", "--scheme", "type1", "--users", 4
    for given_as, bits in (
        ((), 3),
        (("--option", "seed=9"), 9),
        (("--config", tmp_path / "c.json"), 4),
    ):
        report = quick(*options, *given_as)
        assert (report["rows"][0]["bits"], report["rows"][0]["options"]) == (bits, {"seed": bits})
    assert (report["config"]["rank"], report["config"]["subband"]) == (1, 13)
    options = "compare", *options, "--out", tmp_path, "--option"
    assert "none of these schemes has a parameter sed" in refused(*options, "sed=1")
    assert "seed: Input should be a valid integer" in refused(*options, "seed=x")


@pytest.mark.parametrize("fields", [{}, {"rank": "auto"}])
def test_unmeasured_tones_take_no_part(channel, fields):
    def ideal_and_type1(h):
        channels = MimoChannels.of(h, PANEL, "3gpp")
        return compare(["type1"], channels, conditions=Conditions(group=2), **fields).rows

    padded = np.pad(channel[:6], [(0, 0)] * 3 + [(8, 4)])
    for plain, guarded in zip(ideal_and_type1(channel[:6]), ideal_and_type1(padded), strict=True):
        for measure in ("sgcs", "rate", "scheduled_rate", "group_rate"):
            assert guarded[measure]["value"] == pytest.approx(plain[measure]["value"], rel=1e-3)


def test_the_noise_of_the_estimates_is_stated_and_leaves_gaps_empty(channel):
    seen = []

    class Watching(mine()):
        def encode(self, channel, config):
            seen.append(channel)
            return super().encode(channel, config)

    gapped = channel[:8] * (np.arange(52) >= 26)
    gapped /= np.sqrt((np.abs(gapped[..., 26:]) ** 2).mean(axis=(1, 2, 3), keepdims=True))
    channels, noisy = MimoChannels.of(gapped, PANEL, "3gpp"), Conditions(estimate_snr_db=0)
    errors = []
    for denoise in (False, None):
        compare([Watching, "type1"], channels, rank=1, conditions=noisy, denoise=denoise)
        assert not seen[-1][..., :26].any()
        errors.append(1 - match(seen[-1], gapped))
    assert errors[0] == pytest.approx(0.5, abs=0.01)
    assert errors[1] < 0.15


def test_with_interferers_the_rate_is_that_of_sionnas_irc_receiver(channel):
    channels = MimoChannels.of(channel[:4, ..., :6], PANEL, "3gpp")
    config = ReportConfig(columns=8, rows=2, layout="3gpp", tones=6, rank=2, first_subband=2)
    conditions = Conditions(snr_db=5, interferers=1, inr_db=12, interferer_rank=1)
    (trial,) = trials(channels, config, conditions, 0)
    known = trial.arguments(1)
    covariance, noise = known["interference"], known["noise_power"]
    powers = np.linalg.eigvalsh(covariance / noise)
    assert powers.mean(axis=(1, 2)) == pytest.approx(10**1.2, rel=1e-4)
    assert powers[..., :3] == pytest.approx(0, abs=1e-3)

    answer = trial.ideal()
    gains = trial.later.transpose(0, 3, 1, 2) @ answer.precoders[:, [0, 0, 1, 1, 1, 1]]
    total = (covariance + noise * np.eye(4)).astype(np.complex64)
    _, left = lmmse_equalizer(*map(torch.tensor, (gains[..., 0], gains, total)))
    expected = np.log2(1 + 1 / left.numpy()).sum(axis=2).mean(axis=1)
    assert dict(trial.measure(answer))["rate"] == pytest.approx(expected, rel=1e-3)


def test_the_ue_is_told_of_the_interferers(quick):
    options = "--scheme", "paths", "--bits", 512, "--users", 16, "--rank", "auto", "--snr", 10
    clean, jammed = quick(*options), quick(*options, "--interferers", 1, "--inr", 30)
    assert value(jammed, "paths", "rank") < 2.2 < 2.5 < value(clean, "paths", "rank")
    assert value(jammed, "paths", "rate") > 0.97 * value(jammed, "ideal", "rate")


def test_workers_change_no_score():
    one, two = (
        compare(["paths"], load_uma_sample().first(40), bits=[48], workers=n).rows for n in (1, 2)
    )
    assert one == two


def test_memory_does_not_grow_with_the_users(channel):
    def peak(users):
        blocks = {"users": users, "blocks": lambda: (channel.copy() for _ in range(users))}
        channels = replace(MimoChannels.of(channel, PANEL, "3gpp"), **blocks)
        tracemalloc.start()
        try:
            compare(["type1"], channels, rank=1)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(640) - peak(192) < 0.1 * (640 - 192) * channel[0].nbytes


def test_the_command_writes_all_its_files(tmp_path):
    options = "--users", 16, "--bits", "32,128", "--combination", 1, "--seed", 3
    printed = run("compare", *options, "--out", tmp_path)
    assert printed.splitlines()[-1].startswith("paths matches eType II's rate for 4 users with ")
    report = json.loads((tmp_path / "results.json").read_text())
    assert report["command"] == "semcsi compare --bits 32,128 --combination 1 --users 16 --seed 3"
    rows, users = (
        list(csv.DictReader((tmp_path / name).read_text().splitlines()))
        for name in ("results.csv", "users.csv")
    )
    assert [row["bits"] for row in rows] == ["32", "128", "113", "23", ""]
    assert np.mean([float(user["rate"]) for user in users[:16]]) == pytest.approx(
        report["rows"][0]["rate"]["value"], abs=1e-4
    )
    latex = (tmp_path / "table.tex").read_text()
    assert latex.startswith(f"% {report['command']} (seed 3; semcsi ")
    assert f"{report['rows'][0]['rate']['value']:.2f} &" in latex
    figures = list(tmp_path.glob("*.pdf"))
    assert len(figures) == 6
    for content in (figure.read_bytes() for figure in figures):
        assert b"/MediaBox [ 0 0 252 " in content  # 3.5 inches
        assert b"/Type3" not in content
        assert b"/Subtype /Image" not in content
        assert report["command"].encode() in content


def test_services_score_as_the_library_does_and_no_secret_is_kept(tmp_path, quick, monkeypatch):
    (tmp_path / "mine.py").write_text(SCHEME)
    scheme = "--scheme", f"{tmp_path / 'mine.py'}:Phases"
    options = *scheme, "--scheme", "etype2", "--combination", 1, "--users", 8, "--rank", "auto"
    options += "--estimate-snr", 5, "--history", 2
    monkeypatch.setenv("SEMCSI_API_KEY", "hunter2-hunter2-hunter2")
    with child("serve", "ue", *scheme) as ue, child("serve", "gnb", *scheme) as gnb:
        remote = quick(*options, "--ue-url", ue.url, "--gnb-url", gnb.url)
    local = quick(*options)
    assert (remote["through"], local["through"]) == ("REST", "library")
    for far, near in zip(remote["rows"], local["rows"], strict=True):
        assert (far["method"], far.get("bits")) == (near["method"], near.get("bits"))
        assert far["rate"]["value"] == pytest.approx(near["rate"]["value"], rel=2e-3)
    assert "--scheme mine.py:Phases" in remote["command"]
    assert "hunter2" not in json.dumps(remote)
    assert str(tmp_path) not in json.dumps(remote)


def test_files_score_as_their_source_does(tmp_path, quick, channel):
    np.save(tmp_path / "h.npy", 1e-9 * PANEL.to_layout(channel, "sionna", 2))
    np.save(tmp_path / "v.npy", eigenmodes(channel, 4, 2)[0])
    options = "--scheme", "etype2", "--combination", 2
    sample = quick(*options, "--users", 18)
    stored = quick(*options, *ARRAY, "--channels", tmp_path / "h.npy", "--layout", "sionna")
    vectors = quick(
        *options, *ARRAY, "--channels", tmp_path / "v.npy", "--layout", "3gpp", "--eigenvectors"
    )
    for measure in ("sgcs_1", "sgcs_2"):
        expected = pytest.approx(value(sample, "eType II", measure), abs=5e-3)
        assert value(stored, "eType II", measure) == expected
        assert value(vectors, "eType II", measure) == expected
    assert "rate" not in vectors["rows"][0]


def test_a_file_in_another_port_order_is_stopped(tmp_path, quick):
    np.save(tmp_path / "h.npy", PANEL.to_layout(load_uma_sample().first(32).array(), "deepmimo", 2))
    options = "--scheme", "type1", "--channels", tmp_path / "h.npy", *ARRAY, "--layout"
    message = refused("compare", "--out", tmp_path, *options, "3gpp")
    assert "fit the order deepmimo far better than 3gpp" in message
    wrong, right = quick(*options, "3gpp", "--keep-layout"), quick(*options, "deepmimo")
    assert value(wrong, "Type I", "rate") < value(right, "Type I", "rate")


def test_a_scenario_with_one_polarisation_has_no_standard_baseline(tmp_path, quick):
    scenario = write_scenario(tmp_path / "city")
    report = quick("--channels", scenario, "--polarisations", 1, "--users", 8, "--bits", "32,64")
    assert [row["method"] for row in report["rows"]] == ["paths", "paths", "ideal"]
    assert list(report["left_out"]) == ["eType II", "Type I"]


def test_prediction_and_compression_show_apart(quick):
    report = quick(
        *("--channels", "uma", "--columns", 4, "--rows", 1, "--tones", 24, "--users", 16),
        *("--carrier-ghz", 2, "--speed-kmh", 30, "--history", 5, "--estimate-snr", 20),
        *("--scheme", "etype2", "--combination", 4, "--rank", 1),
    )
    assert (report["conditions"]["delay_ms"], report["conditions"]["ahead"]) == (4, 0.8)
    stale, predicted, whole_stale, whole, ideal = (row["sgcs"]["value"] for row in report["rows"])
    assert report["rows"][1]["method"] == "eType II, predicted"
    assert max(stale, whole_stale) + 0.05 < predicted < whole < ideal == 1


def test_auto_takes_more_layers_at_a_higher_snr(quick):
    options = "--scheme", "paths", "--bits", 64, "--users", 12, "--rank", "auto", "--snr"
    weak, strong = quick(*options, -25), quick(*options, 25)
    for method in ("paths", "ideal"):
        assert value(weak, method, "rank") < 1.5 < 3 < value(strong, method, "rank")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--columns", 4), "--columns cannot be used with the built-in sample"),
        (("--speed-kmh", 30), "--speed-kmh cannot be used"),
        (("--delay-ms", 4), "users who stand still"),
        (("--channels", "cdl-a", "--indoors", 0), "--indoors cannot be used with cdl-a"),
        (("--channels", "uma", "--speed-kmh", 3, "--loss", 0.1), "need a report period"),
        (("--channels", "uma", "--columns", 200), "the limit is 256"),
        (("--channels", "uma", "--receivers", 1, "--rank", 2), "has 1 UE antennas"),
        (("--channels", "missing.npy", *ARRAY, "--layout", "3gpp"), "does not exist"),
        (("--scheme", "etype2", "--combination", 7, "--rank", 3), "38.214"),
        (("--scheme", "paths", "--combination", 1), "add the scheme etype2"),
        (("--scheme", "nothing"), "the known ones are"),
        (("--bits", 8), "paths takes 16 to 1024"),
        (("--channels", "h.npy", "--history", 5), "give --samples"),
        (("--channels", "umi", "--device", "abacus"), "Sionna has cpu"),
        (("--ahead", 1), "needs a history"),
        (("--inr", 5), "need --interferers"),
        (("--rank", 3, "--max-rank", 2), "max_rank is 2"),
    ],
)
def test_bad_options(tmp_path, options, cause):
    assert cause in refused("compare", "--out", tmp_path, *options)
