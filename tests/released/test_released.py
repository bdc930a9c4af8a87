"""What earlier releases wrote still opens, and what their manuals showed still runs."""

import json
import lzma
import shutil
from pathlib import Path

import numpy as np
import pytest
from make_payloads import imprint

import semcsi
from semcsi.api import wire
from semcsi.feedback.bundle import SHIPPED
from support import plane_wave, run, run_json

RELEASED = Path(__file__).parent


def recorded(pattern):
    paths = sorted(RELEASED.glob(f"*/{pattern}"))
    assert paths
    return pytest.mark.parametrize("path", paths, ids=lambda path: str(path.relative_to(RELEASED)))


@recorded("*.json")
def test_feedback_decodes_as_it_did_with_no_model_named(path, tmp_path):
    fields = wire.read_message(path.read_bytes()).fields()
    assert json.loads(wire.dumps(fields)) == json.loads(path.read_bytes())
    with np.load(path.with_name("decoded.npz")) as results:
        then = {
            task: results[f"{path.stem}/{task}"] for task in ("beam", "rank", "precoder", "csi")
        }
    for task in ("beam", "rank"):
        assert run_json("decode", path, "--task", task)[task] == then[task].tolist()
    run("decode", path, "--task", "precoder", "-o", tmp_path / "w.npy")
    np.testing.assert_allclose(
        np.load(tmp_path / "w.npy"), then["precoder"], atol=1e-6, strict=True
    )
    run("decode", path, "--subcarriers", "all", "-o", tmp_path / "h.npy")
    csi, size = np.load(tmp_path / "h.npy"), abs(then["csi"]).max(axis=(-2, -1), keepdims=True)
    np.testing.assert_allclose(
        csi[..., ::7, ::51] / size, then["csi"] / size, atol=1e-3, strict=True
    )


@recorded("reports.json.xz")
def test_reports_open_whole_and_decode_as_they_did(path):
    for case in json.loads(lzma.decompress(path.read_bytes())):
        stored, report = case["report"], semcsi.Report.from_json(case["report"])
        opened = report.to_json()
        assert opened["config"].items() >= stored["config"].items()
        assert opened | {"config": None} == stored | {"config": None}
        decoded = imprint(semcsi.precoders(semcsi.Report.from_json(opened)))
        for sample in np.flatnonzero(abs(decoded - case["precoders"]).max(axis=1) > 2e-3):
            # A layer that only repeats the others never had a direction, but for BLAS's rounding.
            layers = semcsi.precoders(report[sample], as_specified=True).astype(complex)
            assert report.config.rank != "auto"
            assert np.linalg.svd(layers).S.min() < 1e-7, report[sample]


@recorded("feedback.json.xz")
def test_payloads_decode_as_they_did(path):
    for case in json.loads(lzma.decompress(path.read_bytes())):
        decoder, feedback = semcsi.Decoder(case["model"]), semcsi.Feedback(**case["feedback"])
        assert decoder.beam(feedback).tolist() == case["beam"]
        np.testing.assert_allclose(imprint(decoder.csi(feedback)), case["csi"], atol=3e-3)


@recorded("snippets/*.txt")
def test_the_python_in_the_manual_runs(path, urls, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = path.read_text("utf-8")
    for port, url in zip((8001, 8002), urls, strict=True):
        code = code.replace(f"127.0.0.1:{port}", url.removeprefix("http://"))
    exec(compile(code, path, "exec"), {})


def test_decode_finds_a_shipped_model_beside_a_users_folder_of_its_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("wave.npy", plane_wave(3, 13))
    run("encode", "wave.npy", "-o", "feedback.json")
    shutil.copytree(SHIPPED / "paper", "default")
    assert run_json("decode", "feedback.json")["beam"] == 61
