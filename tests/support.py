"""Data and commands that several test files need."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import tritonclient.http as triton
from click.testing import CliRunner

from semcsi.data.sample import load_sample
from semcsi.radio.grid import Grid
from semcsi.radio.noise import add_noise
from semcsi_console.cli import main

ROOT = Path(__file__).parents[1]
GRID = Grid()
BINARY = {"content-type": "application/octet-stream"}
SIZES = [None, 16, 32, 64, 128]


def noisy_pilots(users, snr_db=10.0):
    return add_noise(load_sample().subset(users, 0).pilots(GRID), snr_db, np.random.default_rng(0))


def plane_wave(p, q, delay=0.1, tones=GRID.pilot_subcarriers):
    """Written from the paper's definition, not with the library. `delay` is in units of T."""
    across, up = (np.exp(2j * np.pi * np.arange(8) * index / 16) for index in (p, q))
    return np.outer(np.kron(across, up), np.exp(-2j * np.pi * delay * tones / 12))


def as_json(values):
    return {"real": values.real.tolist(), "imag": values.imag.tolist()}


def from_json(parts):
    return np.array(parts["real"]) + 1j * np.array(parts["imag"])


def match(a, b):
    """The squared cosine between two arrays."""
    a, b = np.asarray(a, complex), np.asarray(b, complex)
    return abs(np.vdot(a, b)) ** 2 / (np.vdot(a, a) * np.vdot(b, b)).real


def run(*arguments):
    """A command that must succeed; its stdout."""
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def run_json(*arguments):
    return json.loads(run(*arguments, "--json"))


def refused(*arguments):
    """A command that must fail with a short message and no traceback; the message."""
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    message = result.stderr.strip().splitlines()[-1]
    assert result.exit_code != 0
    assert message.startswith("Error: ")
    assert len(message) < 700
    return message


def assert_error(reply, status, text):
    assert (reply.status_code, set(reply.json())) == (status, {"error", "code"}), reply.text
    assert text in reply.json()["error"]
    assert len(reply.content) < 500


def program(name):
    """The path of a system program. CI must have it; elsewhere the test is skipped."""
    if not (path := shutil.which(name)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return path


def write_scenario(folder, suffix=".npz", stations=2, users=40, **fixed):
    """A DeepMIMO v4 scenario of random paths. Every fifth user has none, and some have fewer."""
    folder.mkdir(parents=True)
    rng = np.random.default_rng(1)
    ranges = {"power": (-130, -90), "phase": (-180, 180), "delay": (1e-8, 2e-6)}
    ranges |= dict.fromkeys(["aod_az", "aoa_az"], (-180, 180))
    ranges |= dict.fromkeys(["aod_el", "aoa_el"], (60, 140)) | {"inter": (0, 0)}
    positions = rng.uniform(-100, 100, (users, 3))
    for station in range(stations):
        arrays = {
            name: rng.uniform(*limits, (users, 3 + station)) for name, limits in ranges.items()
        }
        for name, values in arrays.items():
            if fixed:
                values[:, 0], values[:, 1:] = fixed.get(name, values[:, 0]), np.nan
            values[4::5], values[::2, 2:] = np.nan, np.nan
        for name, values in (arrays | {"rx_pos": positions, "tx_pos": np.zeros((1, 3))}).items():
            path = folder / f"{name}_t001_tx{station:03}_r000{suffix}"
            content = {name: values.astype(np.float32)}
            scipy.io.savemat(path, content) if suffix == ".mat" else np.savez(path, **content)
    sets = {
        f"txrx_set_{index}": {
            "id": index,
            "is_tx": index == 1,
            "is_rx": index == 0,
            "num_points": count,
        }
        for index, count in enumerate([users, stations])
    }
    params = {"rt_params": {"frequency": 3.5e9}, "txrx_sets": sets, "materials": {}}
    (folder / "params.json").write_text(json.dumps(params | {"scene": {"num_scenes": 1}}))
    (folder / "objects.json").write_text("[]")
    np.savez(folder / "vertices.npz", vertices=np.zeros((0, 3)))
    return folder


def deepmimo_channels(folder):
    """DeepMIMO's own [user, antenna, subcarrier] for a folder with a lower-case name."""
    import deepmimo

    before = deepmimo.config.get("scenarios_folder")
    deepmimo.config.set("scenarios_folder", str(folder.parent))
    loaded = deepmimo.load(folder.name)
    deepmimo.config.set("scenarios_folder", before)
    parameters = deepmimo.ChannelParameters(
        bs_antenna={"shape": [8, 8]}, ofdm={"selected_subcarriers": np.arange(512)}
    )
    stations = loaded.datasets if isinstance(loaded, deepmimo.MacroDataset) else [loaded]
    return np.concatenate([station.compute_channels(parameters)[:, 0] for station in stations])


def infer(server, model, tensors, binary=True, **options):
    """Call a model with Triton's own client."""
    inputs = []
    for name, values in tensors.items():
        inputs.append(triton.InferInput(name, list(values.shape), "FP32"))
        inputs[-1].set_data_from_numpy(values.astype(np.float32), binary_data=binary)
    return server.infer(model, inputs, **options)
