import json
import os
import shutil
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import scipy.io

from semcsi.data import scenario
from semcsi.data.mimo import Band
from semcsi.data.scenario import load_scenario
from semcsi.data.scenario_mimo import load_mimo_scenario
from semcsi.errors import InputError
from semcsi.radio.panel import Panel
from support import GRID, deepmimo_channels, refused, run_json, write_scenario


@pytest.mark.parametrize(("suffix", "stations"), [(".npz", 2), (".mat", 1)])
def test_channels_equal_deepmimos_own(tmp_path, suffix, stations):
    folder = write_scenario(tmp_path / "town", suffix, stations)
    theirs, rays = deepmimo_channels(folder), load_scenario(str(folder), GRID)
    assert rays.ids.tolist() == np.flatnonzero(theirs.any(axis=(1, 2))).tolist()
    absolute = replace(rays, delays=rays.absolute_delays)
    ours = Panel.of(GRID).to_layout(absolute.response(GRID, GRID.all_subcarriers), "deepmimo", 1)
    errors = abs(ours - theirs[rays.ids]).max(axis=(1, 2)) / abs(ours).max(axis=(1, 2))
    assert errors.max() < 1e-3


@pytest.mark.parametrize("spacing_hz", [15e3, 60e3, 120e3, 960e3])
def test_a_link_is_timed_from_its_first_arrival(tmp_path, spacing_hz):
    rays = load_scenario(str(write_scenario(tmp_path / "town")), GRID, spacing_hz=spacing_hz)
    assert len(rays) == 64  # at 960 kHz some first arrivals are later than one symbol
    for gains, delays, absolute in zip(rays.gains, rays.delays, rays.absolute_delays, strict=True):
        present = gains != 0
        assert absolute[present].min() > 0
        np.testing.assert_array_equal(delays[present], absolute[present] - absolute[present].min())


def test_any_folder_name_gives_the_same_site(tmp_path):
    plain = write_scenario(tmp_path / "town")
    odd = shutil.copytree(plain, tmp_path / "My Data" / "Town v1.2 (Copy)")
    assert load_scenario(str(odd), GRID).site == load_scenario(str(plain), GRID).site


def test_pickles_are_not_opened(tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    folder = write_scenario(tmp_path / "town")
    np.savez(folder / "vertices.npz", vertices=np.array([Trap()]))
    with pytest.raises(InputError, match="pickled"):
        load_scenario(str(folder), GRID)
    assert not (tmp_path / "ran").exists()


def test_a_missing_matrix_is_a_clear_error(tmp_path):
    folder = write_scenario(tmp_path / "town")
    (folder / "delay_t001_tx000_r000.npz").unlink()
    assert "not a readable DeepMIMO" in refused("evaluate", "--scenario", folder, "--out", tmp_path)


def test_a_scenario_is_fetched_only_on_request(tmp_path, monkeypatch):
    asked = []

    def download(name):
        asked.append(name)
        if name == "town":
            write_scenario(tmp_path / "deepmimo_scenarios" / name)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(scenario.deepmimo, "download", download)
    command = "evaluate", "--snr", 10, "--no-payloads", "--scenario"
    assert "--download" in refused(*command, "town")
    assert not asked
    assert run_json(*command, "town", "--download")["users"] == 64
    assert run_json(*command, "town")["users"] == 64
    assert "did not deliver" in refused(*command, "nowhere", "--download")
    assert asked == ["town", "nowhere"]


def dynamic_scenario(folder):
    """As DeepMIMO's converters write one: each snapshot has the parameters of the whole."""
    for name in ("scene_0", "scene_1"):
        parameters = write_scenario(folder / name, stations=1) / "params.json"
        content = json.loads(parameters.read_bytes()) | {"scene": {"num_scenes": 2}}
        parameters.write_bytes(json.dumps(content).encode())
    return folder


def test_a_folder_that_is_no_scenario_gets_the_cause(tmp_path):
    moving = dynamic_scenario(tmp_path / "dynamic" / "Moving")
    assert len(load_scenario(str(moving), GRID)) == 64
    write_scenario(tmp_path / "static" / "town")
    (tmp_path / "old").mkdir()
    scipy.io.savemat(tmp_path / "old" / "params.mat", {"version": 3})
    (tmp_path / "old" / "empty").mkdir()
    for folder, text in [
        (moving / "scene_1", "one snapshot of a dynamic scenario; give the folder"),
        (tmp_path / "dynamic", "holds scenarios; give one of them, such as .*Moving$"),
        (tmp_path / "static", "holds scenarios; give one of them, such as .*town$"),
        (tmp_path / "old", "v3 scenario.*--download"),
        (tmp_path / "old" / "empty", "has no params.json"),
    ]:
        with pytest.raises(InputError, match=text):
            load_scenario(str(folder), GRID)


def test_no_link_is_made_since_windows_forbids_it(tmp_path, monkeypatch):
    monkeypatch.delattr(os, "symlink")
    assert len(load_scenario(str(write_scenario(tmp_path / "Town")), GRID)) == 64


@pytest.mark.parametrize(("columns", "rows", "receivers"), [(4, 2, 2), (3, 5, 4), (16, 1, 1)])
def test_mimo_channels_equal_deepmimos_own(tmp_path, columns, rows, receivers):
    folder, panel = write_scenario(tmp_path / "town", stations=1), Panel(columns, rows)
    with scenario._as_scenarios_folder(tmp_path):
        dataset = scenario.deepmimo.load("town")
    reached = np.isfinite(dataset.power).any(axis=1)
    dataset.delay = dataset.delay - np.fmin.reduce(dataset.delay, axis=1, keepdims=True)
    # Our tones lie about the carrier, so make that subcarrier 60 of theirs.
    dataset.phase = dataset.phase + 360 * dataset.delay * 60 * 30e3
    parameters = scenario.deepmimo.ChannelParameters(
        bs_antenna={"shape": [columns, rows]},
        ue_antenna={"shape": [receivers, 1]},
        ofdm={"selected_subcarriers": np.arange(0, 121, 12), "bandwidth": 512 * 30e3},
    )
    theirs = dataset.compute_channels(parameters)[reached]
    theirs /= np.sqrt((abs(theirs) ** 2).mean(axis=(1, 2, 3), keepdims=True))

    channels = load_mimo_scenario(str(folder), panel, Band(11, 30e3), receivers)
    order = [dataset.rx_pos[reached].tolist().index(p) for p in channels.positions.tolist()]
    assert sorted(order) == list(range(32)) != order
    ours = panel.to_layout(channels.array(), "deepmimo", 2)
    np.testing.assert_allclose(ours, theirs[order], atol=2e-3)


def test_the_second_polarisation_is_modelled_around_the_traced_one(tmp_path):
    folder, band = write_scenario(tmp_path / "town", stations=1), Band(8)
    single = next(iter(load_mimo_scenario(str(folder), Panel(4, 2), band, 2).blocks()))
    dual = load_mimo_scenario(str(folder), Panel(4, 2, 2), band, 4)
    assert dual.name == "town, modelled polarisation"
    plus, minus = np.split(next(iter(dual.blocks())), 2, axis=2)
    vertical, horizontal = (plus + minus) / np.sqrt(2), (plus - minus) / np.sqrt(2)
    # Every path of this scenario is a line of sight.
    tolerance = 1e-5 * abs(single).max()
    np.testing.assert_allclose(vertical[:, ::2], single, atol=tolerance)
    np.testing.assert_allclose(horizontal[:, 1::2], -single, atol=tolerance)
    np.testing.assert_allclose(horizontal[:, ::2], 0, atol=tolerance)

    scattered = write_scenario(tmp_path / "far", stations=1, users=500, inter=1)
    load = partial(load_mimo_scenario, str(scattered), Panel(1, 1, 2), band, 2)
    plus, minus = load().array()[:, 0, :, 0].T
    assert np.mean(20 * np.log10(abs(plus + minus) / abs(plus - minus))) == pytest.approx(
        7, abs=0.5
    )
    np.testing.assert_array_equal(load(users=70).array(), load().array()[:70])
