"""Channels by name, and `semcsi channels`."""

import json
import shlex
import subprocess
import tracemalloc

import numpy as np
import pytest
import scipy.io

from semcsi.data.sample import SPACING_HZ, load_sample
from semcsi.data.sources import Source
from semcsi.data.uma_sample import load_uma_sample
from semcsi.errors import InputError
from semcsi.radio.grid import Grid
from semcsi_console.commands import channels as command
from semcsi_console.output import writing
from support import GRID, match, program, refused, run, write_scenario

LAST_OF_CDL_A = 9.6586  # its last cluster's delay, in delay spreads


@pytest.mark.parametrize(("given", "spread_ns"), [(None, 100), (30.0, 30)])
def test_a_bundles_delay_spread_is_an_option_and_is_stated(given, spread_ns):
    channels = Source(name="cdl-a", users=2, delay_spread_ns=given).load(Grid(2, 1))
    assert channels.description == f"CDL-A (30 kHz, 3.5 GHz, delay spread {spread_ns} ns)"
    assert channels.delays.max() / 30e3 == pytest.approx(LAST_OF_CDL_A * spread_ns * 1e-9)


def test_a_sixth_of_the_delay_spread_looks_the_same_on_tones_six_times_as_far_apart():
    usual = Source(name="cdl-a", users=2, stride=2).load_mimo()
    short = Source(name="cdl-a", users=2, delay_spread_ns=50).load_mimo()
    assert "delay spread 300 ns" in usual.description
    assert np.allclose(usual.array(), short.array(), atol=1e-4)


@pytest.mark.parametrize(
    ("name", "sizes", "shape"),
    [
        ("umi", {"columns": 32, "rows": 1, "polarisations": 1, "receivers": 1}, (1, 32, 52)),
        ("RMa", {"columns": 2, "receivers": 2}, (2, 8, 52)),
        ("clusters", {}, (1, 16, 52)),
    ],
)
def test_sources_give_the_stated_array(name, sizes, shape):
    channels = Source(name=name, users=3, **sizes).load_mimo()
    assert channels.array().shape == (3, *shape)
    assert name.lower() in channels.name.lower()


def test_the_campus_is_the_same_for_reports_and_for_bundles():
    sizes = {"columns": 8, "rows": 8, "tones": GRID.pilots, "spacing_khz": SPACING_HZ / 1e3}
    mimo, rays = Source(name="campus", users=5, **sizes).load_mimo(), load_sample()
    for channel, position in zip(mimo.array(), mimo.positions, strict=True):
        user = rays.take(np.flatnonzero((rays.positions == position).all(axis=1)))
        # The band's middle is the carrier for a report, and its first tone for a bundle.
        centred = user.response(GRID, GRID.pilot_subcarriers - GRID.pilot_subcarriers.mean())
        assert match(channel, centred) == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ({"name": "tdl-c"}, "none of sample, campus, clusters, uma, umi, rma, cdl-a"),
        ({"name": "uma", "delay_spread_ns": 30}, "--delay-spread-ns cannot be used with uma"),
        ({"name": "cdl-a", "indoors": 0.0}, "--indoors cannot be used with cdl-a"),
        ({"name": "clusters", "carrier_ghz": 2}, "--carrier-ghz cannot be used with clusters"),
        ({"axes": "batch,port,tone"}, "--axes cannot be used with"),
    ],
)
def test_what_a_source_cannot_honour_is_refused_for_both_kinds(options, text):
    for load in (lambda source: source.load(GRID), Source.load_mimo):
        with pytest.raises(InputError, match=text):
            load(Source(**options))


def test_a_users_scenario_is_not_hidden_by_a_built_in_name(tmp_path, monkeypatch):
    monkeypatch.chdir(write_scenario(tmp_path / "campus").parent)
    assert Source(name="campus").load(GRID).name == "campus"


def test_a_written_file_is_the_source_and_its_command_makes_it_again(tmp_path):
    run("channels", "--users", 70, "--layout", "deepmimo", "-o", path := tmp_path / "h.npy")
    sample = load_uma_sample().first(70)
    assert np.array_equal(np.load(path), sample.panel.to_layout(sample.array(), "deepmimo", 2))
    run("channels", "--channels", path, "--config", f"{path}.json", "-o", tmp_path / "h.mat")
    assert np.allclose(scipy.io.loadmat(tmp_path / "h.mat")["channels"], np.load(path), atol=1e-5)

    run("channels", "--channels", "clusters", "--users", 5, "--seed", 7, "-o", path)
    about = json.loads((tmp_path / "h.npy.json").read_bytes())
    assert (about["seed"], about["parameters"]["spacing_khz"]) == (7, 15)
    run(*shlex.split(about["command"])[1:], "-o", again := tmp_path / "again.npy")
    assert np.array_equal(np.load(again), np.load(path))
    assert len(json.loads(run("report", path, "--config", f"{path}.json"))["payload"]) == 5


def test_a_stored_array_is_checked_as_its_options_are(tmp_path):
    given = "channels", "--channels", "clusters", "--users", 1, "-o", tmp_path / "h.npy"
    (path := tmp_path / "c.json").write_text('{"columns": 16, "rows": 16}', "utf-8")
    run(*given, "--config", path, "--tones", 3)
    assert np.load(tmp_path / "h.npy").shape == (1, 1, 256, 3)
    assert "272 ports; the limit is 256" in refused(*given, "--config", path, "--rows", 17)
    path.write_text('{"columns": "many"}', "utf-8")
    assert "--columns" in refused(*given, "--config", path)


def test_written_eigenvectors_are_those_of_each_subband(tmp_path):
    given = "channels", "--users", 3, "--eigenvectors", "-o", tmp_path / "v.npy"
    run(*given, "--subband", 13)
    h = load_uma_sample().first(3).array()[..., 13:26]
    _, modes = np.linalg.eigh(np.einsum("urpt,urqt->upq", h.conj(), h))
    found = np.load(tmp_path / "v.npy")
    assert found.shape == (3, 4, 32, 2)
    assert np.allclose(abs(np.vecdot(found[:, 1], modes[..., :-3:-1], axis=1)), 1, atol=1e-3)
    assert "at most 4" in refused(*given, "--rank", 5)


def test_users_who_move_get_a_time_axis(tmp_path):
    given = "channels", "--channels", "cdl-c", "--users", 2, "-o", tmp_path / "h.npy"
    sizes = "--columns", 2, "--rows", 1, "--samples", 3
    assert "--speed-kmh" in refused(*given, *sizes)
    run(*given, *sizes, "--speed-kmh", 30, "--estimate-ms", 2)
    source = Source(name="cdl-c", users=2, columns=2, rows=1, speed_kmh=30)
    assert np.array_equal(np.load(tmp_path / "h.npy"), source.load_mimo([0, 2e-3, 4e-3]).array())


@pytest.mark.parametrize("name", ["h.npy", "h.mat"])
def test_channels_are_not_held_whole(tmp_path, monkeypatch, name):
    monkeypatch.setattr(command, "MAT_V7_BYTES", 2**20)
    given = "channels", "--channels", "clusters", "-o", tmp_path / name
    run(*given, "--users", 200)
    tracemalloc.start()
    run(*given, "--users", 4000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.5 * (tmp_path / name).stat().st_size


@pytest.mark.parametrize("batch", [(), (7,), (2, 5)])
def test_octave_reads_a_large_mat_file(tmp_path, batch):
    values = np.random.default_rng(0).normal(size=(*batch, 2, 3, 4, 2)).view(complex)[..., 0]
    flat = values.reshape(-1, 2, 3, 4)
    parts = (flat[start : start + 3] for start in range(0, len(flat), 3))
    writing.write_array(tmp_path / "large.mat", "H", parts, batch, v7_bytes=0)
    with pytest.raises(NotImplementedError, match=r"v7\.3"):
        scipy.io.loadmat(tmp_path / "large.mat")
    script = "load large.mat; save -v7 small.mat H"
    subprocess.run([program("octave"), "--norc", "--eval", script], cwd=tmp_path, check=True)
    assert np.array_equal(scipy.io.loadmat(tmp_path / "small.mat")["H"], values.astype("c8"))
