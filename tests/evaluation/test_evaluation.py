import csv
import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from semcsi import Decoder, Encoder
from semcsi.data.sample import load_sample
from semcsi.evaluation import metrics, scorer
from semcsi.evaluation.bundles.evaluate import evaluate, evaluate_snrs
from semcsi.evaluation.intervals import Bootstrap, estimate, independent_units
from semcsi.evaluation.truth import spatial_rank
from semcsi.feedback.bundle import SHIPPED, Bundle
from semcsi.radio.types import as_pairs
from semcsi_console.output import plots
from semcsi_training import losses
from support import GRID, plane_wave, refused, run, run_json

QUICK = "--no-payloads", "--no-figures"


def test_eigenvectors_match_a_plain_svd(pilots):
    plain = [
        np.linalg.svd(pilots[..., s : s + 4].astype(complex))[0][..., 0] for s in range(0, 43, 4)
    ]
    assert metrics.sgcs(np.stack(plain, -1), metrics.eigenvectors(pilots)).min() > 0.9999


def test_loading_a_graph_is_not_timed(monkeypatch):
    bundle = Bundle.open("paper")
    monkeypatch.setattr(scorer, "time", SimpleNamespace(perf_counter=lambda: len(bundle._graphs)))
    halves = {"paper": (Encoder(bundle), Decoder(bundle))}
    scored = evaluate_snrs(halves, load_sample().subset(4, 0), [10.0], payloads=True).scores
    assert "csi-32.onnx" in bundle._graphs
    assert all(scores.seconds == {"ue": 0, "gnb": 0} for scores in scored)


def test_nmse_is_aligned_in_gain_and_on_request_in_delay():
    clean, other = plane_wave(2, 2)[None], plane_wave(6, 2)[None]
    assert metrics.aligned_nmse(clean, 3j * (clean + other / 2)) == pytest.approx(0.2, abs=1e-5)
    late = plane_wave(2, 2, delay=0.4)[None]
    assert metrics.aligned_nmse(clean, late) > 0.99
    assert metrics.aligned_nmse(clean, metrics.retimed(clean, late)) < 1e-3
    assert metrics.aligned_nmse(clean, late, timed=False) < 1e-3


def test_spectral_efficiency_has_the_array_gain():
    clean = plane_wave(2, 2)[None]
    assert metrics.spectral_efficiency(clean, clean[..., :1] / 8, 0) == pytest.approx(np.log2(65))


def test_training_losses_agree_with_the_metrics(encoder, decoder, pilots):
    csi, clean = decoder.csi(encoder.encode(pilots)), load_sample().subset(20, 0).pilots(GRID)
    pair = [torch.tensor(as_pairs(metrics.normalize(x))).flatten(2) for x in (csi, clean)]
    sgcs = metrics.sgcs(metrics.eigenvectors(csi), metrics.eigenvectors(clean)).mean()
    assert 1 - losses.eigenvector_error(*pair) == pytest.approx(sgcs, abs=3e-3)
    assert losses.aligned_error(*pair) == pytest.approx(
        metrics.aligned_nmse(clean, csi).mean(), abs=1e-4
    )


@pytest.mark.parametrize(
    ("powers", "rank"), [([91, 9], 1), ([89, 11], 2), ([50, 30, 20], 3), ([1] * 9, 4)]
)
def test_rank_counts_the_modes_that_hold_ninety_percent(powers, rank):
    assert spatial_rank((np.eye(64, len(powers)) * np.sqrt(powers))[None] + 0j) == rank


def test_intervals_widen_when_neighbours_agree():
    sample = load_sample()
    bootstrap = Bootstrap(independent_units(len(sample), sample.positions), 0)
    independent = np.random.default_rng(0).normal(size=len(sample))
    narrow, wide = (
        estimate(bootstrap.means(v / v.std())) for v in (independent, sample.positions[:, 0])
    )
    assert narrow["high"] - narrow["low"] == pytest.approx(3.92 / len(sample) ** 0.5, rel=0.3)
    assert wide["high"] - wide["low"] > 5 * (narrow["high"] - narrow["low"])
    assert bootstrap.percentiles(independent, 95)[0] == pytest.approx(
        np.percentile(independent, 95), abs=0.01
    )


def test_intervals_from_five_units_cover_the_truth():
    bootstrap, rng = Bootstrap(np.arange(5), 0), np.random.default_rng(0)
    ends = [estimate(bootstrap.means(rng.normal(size=5))) for _ in range(400)]
    assert np.mean([end["low"] < 0 < end["high"] for end in ends]) > 0.9  # unwidened, 0.83


def test_paths_reports_share_the_table_with_paired_leads(encoder, decoder):
    models, users = {"model": (encoder, decoder)}, load_sample().subset(40, 0)
    rows = evaluate(models, users, 10, reports=True, codebooks=True)
    by_series = {row["series"]: row for row in rows}
    precoders, channel = (
        by_series[f"paths, {kind}, 128 bits"] for kind in ("precoders", "channel")
    )
    assert precoders["versus"]["method"] == "eType II-style"
    assert precoders["versus"]["sgcs"]["low"] > 0
    assert channel["nmse_db"]["value"] < by_series["model, 8 floats"]["nmse_db"]["value"]


def test_the_default_model_meets_its_published_quality(encoder, decoder):
    rows = evaluate({"model": (encoder, decoder)}, load_sample(), 10.0, payloads=True)
    by = {(row["method"], row["feedback"], row["bits"]): row for row in rows}
    floats, sweep = by["model", "8 floats", 256], by["sweep", "beam", 8]
    assert floats["sgcs"]["value"] >= 0.925
    assert floats["nmse_db"]["value"] <= -9.7
    assert by["model", "8 bytes", 64]["sgcs"]["value"] >= floats["sgcs"]["value"] - 0.005
    assert (
        floats["rank_accuracy"]["value"] > by["commonest", "none", 0]["rank_accuracy"]["value"] + 15
    )
    for bits, least in {16: 0.85, 32: 0.915, 64: 0.955, 128: 0.98}.items():
        assert by["model", "payload", bits]["sgcs"]["value"] >= least
        assert by["model", "payload", bits]["top1"] == sweep["top1"] == floats["top1"]


def test_the_command_writes_all_its_files(tmp_path):
    bundle = shutil.copytree(SHIPPED / "paper", tmp_path / "=1+$x$")
    printed = run(
        "evaluate", "--users", 60, "--snr", "-5,inf", "--model", bundle, "--out", tmp_path
    )
    assert all(word in printed for word in ("eType II-style", "paths", "aligned"))
    for name in ("results.json", "results.csv", "users.csv", "table.tex"):
        assert "aligned" in (tmp_path / name).read_text()
    report = json.loads((tmp_path / "results.json").read_text())
    rows = list(csv.DictReader((tmp_path / "results.csv").read_text().splitlines()))
    assert [float(row["sgcs"]) for row in rows] == [row["sgcs"]["value"] for row in report["rows"]]
    assert rows[0]["method"] == "'=1+$x$"
    assert all((tmp_path / name).read_bytes()[1:4] == b"PNG" for name in ("snr.png", "bits.png"))
    assert len(list(tmp_path.glob("*.pdf"))) == 5
    assert r"=1+\$x\$ & 8 floats & 256 &" in (tmp_path / "table.tex").read_text()
    users = list(csv.DictReader((tmp_path / "users.csv").read_text().splitlines()))
    assert len(users) == 60 * len(rows)
    assert np.mean([float(user["sgcs"]) for user in users[:60]]) == pytest.approx(
        float(rows[0]["sgcs"]), abs=1e-5
    )
    graphs = sum((bundle / f"{role}.onnx").stat().st_size for role in ("encoder", "beam", "csi"))
    assert float(rows[0]["size_kb"]) == graphs / 1e3
    assert all(float(row["ue_ms"]) > 0 for row in rows if row["method"] == "sweep")
    assert report["command"] == "semcsi evaluate --users 60 --model '=1+$x$' --snr -5,inf"
    assert report["versions"]["numpy"] == np.__version__


def test_every_scored_method_is_on_the_figures(encoder, decoder):
    models, users = {"_mine": (encoder, decoder)}, load_sample().subset(20, 0)
    rows = evaluate(models, users, 10, feedback_snrs_db=[20])
    for draw in (
        lambda panel: plots.against_bits(panel, rows, "sgcs", ""),
        lambda panel: plots.against_snr(panel, rows, "sgcs", ""),
    ):
        draw(panel := plots.panels([""])[1][0])
        labels = [label.strip() for label in panel.get_legend_handles_labels()[1]]
        assert labels == [row["series"] for row in rows]


def test_services_score_as_the_bundle_does(tmp_path, urls):
    command = "evaluate", "--users", 50, "--snr", 5, *QUICK, "--out", tmp_path
    remote = run_json(*command, "--ue-url", urls[0], "--gnb-url", urls[1])["rows"][0]
    assert (
        remote | {"method": "default", "series": "default, 8 floats"}
        == run_json(*command)["rows"][0]
    )


@pytest.mark.parametrize("model", ["cdl-d", "UMi", "clusters"])
def test_random_models_are_seeded(tmp_path, model):
    command = (
        "evaluate",
        "--scenario",
        model,
        "--users",
        40,
        "--snr",
        20,
        *QUICK,
        "--out",
        tmp_path,
    )
    report = run_json(*command)
    assert report["rows"] == run_json(*command)["rows"]
    assert report["site"] != run_json(*command, "--seed", 1)["site"]
    ours, _, sweep, _ = report["rows"]
    assert ours["top1"] == sweep["top1"]
    assert ours["sgcs"]["value"] > sweep["sgcs"]["value"]


def test_a_file_scores_as_its_source_does(tmp_path):
    users = load_sample().subset(40, 0)
    np.save(tmp_path / "h.npy", users.response(GRID, GRID.all_subcarriers))
    command = "evaluate", "--users", 40, "--snr", 10, *QUICK, "--out", tmp_path
    stored, traced = (
        run_json(*command, *more)["rows"][0] for more in (("--channels", tmp_path / "h.npy"), ())
    )
    for measure in ("top1", "sgcs", "rank_accuracy", "nmse_all_db"):
        assert stored[measure]["value"] == pytest.approx(traced[measure]["value"], abs=1e-3)


def test_an_error_between_the_pilots_shows_on_all_subcarriers(tmp_path):
    # Pilots cannot tell a delay from one that is a whole period longer.
    command = "evaluate", "--snr", "inf", *QUICK, "--out", tmp_path, "--channels"
    for name, delay in {"near": 0.2, "aliased": 1.2}.items():
        np.save(tmp_path / f"{name}.npy", plane_wave(3, 13, delay, GRID.all_subcarriers)[None])
    np.save(tmp_path / "pilots.npy", plane_wave(3, 13)[None])
    near, aliased, pilots = (
        run_json(*command, tmp_path / f"{name}.npy")["rows"][0]
        for name in ("near", "aliased", "pilots")
    )
    assert max(row["nmse_db"]["value"] for row in (near, aliased, pilots)) < -20
    assert near["nmse_all_db"]["value"] < -20
    assert aliased["nmse_all_db"]["value"] > -1
    assert "nmse_all_db" not in pilots


def test_more_bits_never_hurt_the_codebook_under_noise(encoder, decoder):
    rows = evaluate({"model": (encoder, decoder)}, load_sample().subset(60, 0), -5, codebooks=True)
    sgcs = [row["sgcs"]["value"] for row in rows if row["method"] == "eType II-style"]
    assert len(sgcs) == 4
    assert (np.diff(sgcs) > -0.005).all()
    assert rows[-1]["feedback"].endswith("denoised")


def test_analog_feedback_degrades_with_its_noise(tmp_path):
    command = "evaluate", "--users", 100, "--snr", 10, *QUICK, "--out", tmp_path
    rows = run_json(*command, "--feedback-snr", "80,30,-10")["rows"]
    assert [row["feedback"] for row in rows[:3]] == ["8 floats", "analog, 80 dB", "analog, 30 dB"]
    clean, faint, fair, drowned = (row["sgcs"]["value"] for row in rows[:4])
    assert faint == pytest.approx(clean, abs=1e-3)
    assert drowned < 0.1 < 0.7 < fair < clean - 0.005


@pytest.mark.parametrize(
    "option", [("--snr", "nan"), ("--snr", "ten"), ("--layout", "sionna"), ("--ue-url", "x")]
)
def test_bad_options(tmp_path, option):
    assert option[0] in refused("evaluate", "--out", tmp_path, *option)
