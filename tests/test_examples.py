import json
import re
import subprocess
import sys

import numpy as np

from support import ROOT, plane_wave, program

EXAMPLES = ROOT / "examples"


def output(command, environment, **settings):
    return subprocess.run(
        command, env=environment, stdout=subprocess.PIPE, text=True, check=True, **settings
    ).stdout


def figures(text):
    return {name: float(value) for name, value in re.findall(r"(\w+) ([\d.]+)", text)}


def test_curl(tmp_path, environment):
    program("curl")
    plane_wave(3, 13).astype(np.complex64).tofile(tmp_path / "h.bin")
    assert (
        json.loads(output(["sh", EXAMPLES / "curl.sh", tmp_path / "h.bin"], environment))["beam"]
        == 61
    )


def test_cpp(tmp_path, environment):
    flags = ["-std=c++17", "-Wall", "-Werror", "-lcurl", "-o", tmp_path / "feedback"]
    subprocess.run([program("g++"), EXAMPLES / "feedback.cpp", *flags], check=True)
    printed = figures(output([tmp_path / "feedback"], environment))
    assert printed["beam"] == 61
    assert printed["match"] > 0.99


def test_octave(environment):
    printed = figures(output([program("octave-cli"), "feedback.m"], environment, cwd=EXAMPLES))
    assert (printed["beam"], printed["gain"]) == (61, 18.06)
    assert printed["match"] > 0.99


def test_sionna(tmp_path, environment):
    command = [sys.executable, EXAMPLES / "sionna_link.py", "--blocks", "100", "--snr", "-8"]
    printed = output(command, environment, cwd=tmp_path)
    ideal, csi, beam, sweep = map(float, re.findall(r"BLER ([\d.]+)", printed))
    assert ideal <= csi < beam - 0.1
    assert abs(beam - sweep) < 0.1
    assert (tmp_path / "sionna_link.png").exists()
