"""`semcsi report` and `semcsi precoders`, and files as sources for `semcsi compare`."""

import json
import tracemalloc

import numpy as np
import pytest
import scipy.io
from test_files import save_v73

import semcsi
from semcsi.data import arrays
from semcsi.data.sources import Source
from semcsi.errors import InputError
from semcsi.reports.message import Report
from semcsi.reports.scheme import load_scheme
from semcsi_console.options import CONFIG_FIELDS
from support import refused, run

ARRAY = {"columns": 2, "rows": 2, "layout": "sionna"}
SCHEME = """
import numpy as np

class StrongestPorts:
    def encode(self, channel, config):
        order = np.argsort(-(abs(channel) ** 2).sum(axis=(1, 3)))[:, : config.rank]
        return ["".join(f"{port:08b}" for port in ports) for ports in order]

    def decode(self, payloads, config):
        ports = [[int(p[8 * n : 8 * n + 8], 2) for n in range(config.rank)] for p in payloads]
        layers = np.eye(config.ports)[ports].swapaxes(1, 2)
        return layers[:, None].repeat(config.subbands, axis=1)
"""


@pytest.fixture(scope="module")
def scheme(tmp_path_factory):
    (path := tmp_path_factory.mktemp("scheme") / "ports.py").write_text(SCHEME, "utf-8")
    return f"{path}:StrongestPorts"


@pytest.fixture(autouse=True)
def several_blocks(monkeypatch):
    monkeypatch.setattr(arrays, "BLOCK_BYTES", 8000)


def channels(*batch, rx=2):
    return np.random.default_rng(0).normal(size=(*batch, rx, 8, 12, 2)).view(complex)[..., 0]


def options(**fields):
    return [f"--{name.replace('_', '-')}={value}" for name, value in (ARRAY | fields).items()]


def expected(channel, noise_power=None, **fields):
    fields["scheme"] = load_scheme(fields["scheme"])
    config = semcsi.ReportConfig(**ARRAY, tones=12, **fields)
    return semcsi.report(channel, config, noise_power=noise_power)


def test_every_field_of_the_configuration_is_an_option():
    assert list(CONFIG_FIELDS) == list(semcsi.ReportConfig.model_fields)


@pytest.mark.parametrize("batch", [(1,), (11,), (3, 5), (2, 1, 3)])
def test_files_give_what_the_library_does(tmp_path, scheme, batch):
    np.save(tmp_path / "h.npy", h := channels(*batch))
    run("report", tmp_path / "h.npy", *options(scheme=scheme, rank=2), "-o", tmp_path / "r.json")
    report = expected(h, scheme=scheme, rank=2)
    assert json.loads((tmp_path / "r.json").read_bytes()) == report.to_json()
    run("precoders", tmp_path / "r.json", "--scheme", scheme, "-o", tmp_path / "w.npy")
    run("decode", tmp_path / "r.json", "-o", tmp_path / "w.mat")
    for stored in np.load(tmp_path / "w.npy"), scipy.io.loadmat(tmp_path / "w.mat")["precoders"]:
        assert np.array_equal(stored, semcsi.precoders(report))


def test_history_and_automatic_rank(tmp_path, scheme):
    np.save(tmp_path / "h.npy", h := channels(7, 4))
    fields = {"scheme": scheme, "history": 4, "ahead": 1, "rank": "auto", "noise_power": 0.5}
    printed = run("report", tmp_path / "h.npy", *options(**fields))
    assert json.loads(printed) == expected(h, **fields).to_json()
    del fields["noise_power"]
    assert "needs noise_power" in refused("report", tmp_path / "h.npy", *options(**fields))


MATLAB = "--axes", "tone,rx,port,batch"
WRITERS = {
    "v7.mat": (lambda p, h: scipy.io.savemat(p, {"d": {"H": h.transpose(3, 1, 2, 0)}}), MATLAB),
    "v73.mat": (lambda p, h: save_v73(p, h.transpose(3, 1, 2, 0)), MATLAB),
    "first.mat": (save_v73, ("--tones", 12)),
    "parts.npz": (lambda p, h: np.savez(p, real=h.real, imag=h.imag), ()),
    "big-endian.npy": (lambda p, h: np.save(p, h.astype(">c16")), ()),
    "sionna.npy": (lambda p, h: np.save(p, h[:, None, :, None, :, None]), ("--axes", "sionna")),
    "fwrite.bin": (
        lambda p, h: h.transpose(0, 2, 1, 3).astype("<c8").tofile(p),
        (*MATLAB, "--shape", "12,2,8,11", "--order", "F"),
    ),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_reports(tmp_path, scheme, name):
    write, reading = WRITERS[name]
    write(tmp_path / name, h := channels(11))
    printed = run("report", tmp_path / name, *options(scheme=scheme, rank=2), *reading)
    payloads = Report.from_json(json.loads(printed)).payloads()
    assert payloads == expected(h, scheme=scheme, rank=2).payload


def test_matlab_drops_a_last_axis_of_one(tmp_path, scheme):
    scipy.io.savemat(tmp_path / "h.mat", {"H": (h := channels(1))[0].transpose(2, 0, 1)})
    printed = run("report", tmp_path / "h.mat", *options(scheme=scheme), *MATLAB)
    assert json.loads(printed)["payload"] == expected(h, scheme=scheme).payload


def test_errors_name_the_sample_or_the_option(tmp_path, scheme):
    given, h = options(scheme=scheme), channels(200)
    scipy.io.savemat(tmp_path / "h.mat", {"H": h.transpose(3, 1, 2, 0)})
    assert "--axes" in refused("report", tmp_path / "h.mat", *given)
    h.astype("<c8").tofile(raw := tmp_path / "h.bin")
    assert "--order" in refused("report", raw, *given, *MATLAB, "--shape", "12,2,8,200")
    np.save(source := tmp_path / "h.npy", h)
    assert "port axis has length 8" in refused("report", source, *options(columns=4))
    assert "tone axis has length 12" in refused("report", source, *options(tones=52))
    assert "rank" in refused("report", source, *options(rank=5))
    assert "is an array" in refused("precoders", source, "-o", tmp_path / "w.npy")

    content = json.loads(run("report", source, *given))
    content["payload"][150] = "not hex"
    (reports := tmp_path / "r.json").write_text(json.dumps(content), "utf-8")
    assert "sample 150" in refused("precoders", reports, "-o", tmp_path / "w.npy")
    assert not (tmp_path / "w.npy").exists()
    assert "semcsi precoders" in refused("decode", reports)
    reports.write_text('{"model_id": "0"}', "utf-8")
    assert "semcsi decode" in refused("precoders", reports, "-o", tmp_path / "w.npy")
    h[177, 1, 2, 3] = np.nan
    np.save(source, h)
    assert "sample 177 has NaN" in refused("report", source, *given)


def test_neither_channels_nor_precoders_are_held_whole(tmp_path, monkeypatch, scheme):
    monkeypatch.setattr(arrays, "BLOCK_BYTES", 2**18)
    np.save(source := tmp_path / "h.npy", np.ones((2000, 1, 32, 24), np.complex64))
    given = *options(scheme=scheme, columns=8, subband=1), "--no-denoise"
    run("report", "--help")
    tracemalloc.start()
    run("report", source, *given, "-o", tmp_path / "r.json")
    run("precoders", tmp_path / "r.json", "-o", tmp_path / "w.npy")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(Report.from_json(json.loads((tmp_path / "r.json").read_bytes()))) == 2000
    assert peak < 0.7 * (tmp_path / "w.npy").stat().st_size


def test_files_as_channel_sets(tmp_path):
    np.save(path := tmp_path / "h.npy", h := channels(11))
    found = Source(name=str(path), **ARRAY).load_mimo()
    assert (len(found), found.receivers, found.tones) == (11, 2, 12)
    power = (abs(h) ** 2).mean(axis=(1, 2, 3), keepdims=True)
    in_3gpp_order = h[:, :, [1, 0, 3, 2, 5, 4, 7, 6]] / np.sqrt(power)
    np.testing.assert_allclose(found.array(), in_3gpp_order, atol=1e-5)

    def as_eigenvectors(values, axes=None):
        np.save(other := tmp_path / "w.npy", values)
        return Source(name=str(other), **ARRAY, axes=axes, eigenvectors=True).load_mimo().array()

    vectors = h.conj().transpose(0, 3, 2, 1)
    np.testing.assert_array_equal(as_eigenvectors(vectors), found.array())
    one_layer = as_eigenvectors(vectors[..., :1])
    np.testing.assert_array_equal(as_eigenvectors(vectors[..., 0], "user,subband,port"), one_layer)
    np.testing.assert_array_equal(
        as_eigenvectors(vectors[..., 0].T, "port,subband,user"), one_layer
    )
    with pytest.raises(InputError, match="names subband, port"):
        as_eigenvectors(vectors, "batch,rx,port,tone")
    with pytest.raises(InputError, match="give --rows, --layout"):
        Source(name=str(path), columns=2).load_mimo()
