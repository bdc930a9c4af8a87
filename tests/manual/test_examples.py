import json
import re
import subprocess
import sys

import deepmimo
import numpy as np
import pytest

import semcsi
from semcsi.data.scenario import load_scenario
from semcsi.data.uma_sample import load_uma_sample
from support import GRID, ROOT, from_json, match, plane_wave, program, write_scenario

EXAMPLES = ROOT / "examples"


def output(command, environment, **settings):
    return subprocess.run(
        command, env=environment, stdout=subprocess.PIPE, text=True, check=True, **settings
    ).stdout


def figures(text):
    return {name: float(value) for name, value in re.findall(r"(\w+) ([\d.]+)", text)}


def compiled(name, folder):
    flags = ["-std=c++17", "-Wall", "-Werror", "-lcurl", "-o", folder / name]
    subprocess.run([program("g++"), EXAMPLES / f"{name}.cpp", *flags], check=True)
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


def test_sionna(tmp_path, environment):
    command = [sys.executable, EXAMPLES / "sionna_link.py", "--quick", "--json", "link.json"]
    output(command, environment, cwd=tmp_path)
    rows = {row["scheme"]: row for row in json.loads((tmp_path / "link.json").read_text())["rows"]}
    assert rows["paths"]["bits"] <= rows["eType II"]["bits"] / 2
    assert (
        rows["Type I"]["cqi"] * rows["Type I"]["rank"]
        < rows["ideal"]["cqi"] * rows["ideal"]["rank"]
    )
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
    assert min(map(match, ours, theirs)) > 0.9999
