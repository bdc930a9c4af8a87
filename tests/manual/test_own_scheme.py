"""The manual's two schemes, used as a newcomer would."""

import json
import os
import re
import subprocess
import sys

import numpy as np
import pytest

import semcsi
from semcsi.data.uma_sample import load_uma_sample
from semcsi.reports.scheme import load_scheme
from semcsi_console.local import child
from support import ROOT, run_json

BEST_BEAMS = ROOT / "examples/best_beams.py"
CONFIG = semcsi.ReportConfig(columns=8, rows=2, layout="3gpp", tones=52)


def test_the_manual_shows_the_example_which_is_short_and_imports_nothing_private():
    source = BEST_BEAMS.read_text("utf-8")
    assert source in (ROOT / "docs/extending.md").read_text("utf-8")
    assert len(source.splitlines()) < 20
    assert re.findall(r"^(?:import|from) (\S+)", source, re.MULTILINE) == ["numpy", "semcsi"]


def test_the_example_that_sends_the_channel():
    scheme = load_scheme(f"{ROOT}/examples/tap_signs.py:TapSigns")
    config = CONFIG.replace(scheme=scheme, taps=1, objective="channel", bits=None)
    channel = np.full((1, 32, 52), 3 + 3j)
    assert np.allclose(semcsi.csi(semcsi.report(channel, config)), channel, rtol=0.01)


def test_it_goes_through_both_services_compare_and_the_load_tester(tmp_path):
    scheme = "--scheme", f"{BEST_BEAMS}:BestBeams"
    history = load_uma_sample().first(3).array()[:, None].repeat(2, axis=1)
    config = CONFIG.replace(scheme=load_scheme(scheme[1]), rank="auto", history=2, ahead=1)
    local = semcsi.report(history, config, noise_power=1.0)
    with child("serve", "ue", *scheme) as ue, child("serve", "gnb", *scheme) as gnb:
        with semcsi.Client(ue.url, gnb.url) as client:
            remote = client.report(history, config, noise_power=1.0)
            assert remote.to_json() == local.to_json()
            assert np.array_equal(client.precoders(remote), semcsi.precoders(local))
        options = *scheme, "--ue-url", ue.url, "--gnb-url", gnb.url
        quick = "--scheme", "type1", "--users", 16, "--rank", 1, "--no-figures"
        scored = run_json("compare", *options, *quick, "--out", tmp_path)
        load = run_json("loadtest", *options, "--rate", 20, "--duration", 0.3)
    assert list(local.bits) == list(2 + 8 * local.rank)
    (row,) = (row for row in scored["rows"] if row["method"] == "BestBeams")
    assert row["bits"] == 8
    assert row["sgcs"]["value"] > 0.25  # a random precoder has 1/32
    assert (load["completed"], load["wrong"]) == (6, 0)


def test_the_transformer_trains_exports_and_scores_as_it_did_in_training(tmp_path):
    folder, environment = ROOT / "examples/transformer", {"TRANSFORMER_FOLDER": str(tmp_path)}

    def python(*arguments):
        command = [sys.executable, *map(str, arguments)]
        return subprocess.check_output(command, env=os.environ | environment, cwd=tmp_path)

    size = "--width", 32, "--depth", 1, "--batch", 32
    python(folder / "train.py", "--users", 160, "--minutes", 0.05, *size)
    curve = json.loads((tmp_path / "64/curve.json").read_text("utf-8"))["curve"]
    scheme = "--scheme", f"{folder}/scheme.py:Transformer", "--scheme", "type1"
    options = "--users", 64, "--rank", 1, "--no-figures", "--json"
    rows = json.loads(python("-m", "semcsi_console", "compare", *scheme, *options))["rows"]
    (row,) = (row for row in rows if row["method"] == "Transformer")
    assert row["bits"] == 64
    assert row["sgcs"]["value"] > 0.3
    assert row["sgcs"]["value"] == pytest.approx(max(p["validation"] for p in curve), abs=0.15)
