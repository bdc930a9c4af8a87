"""The file commands of reports, and files as sources for `semcsi compare`."""

import json
import tracemalloc

import numpy as np
import pytest
import scipy.io
from test_files import save_v73

import semcsi
from semcsi.data import arrays
from semcsi.data.sources import Source
from semcsi.data.uma_sample import load_uma_sample
from semcsi.errors import InputError
from semcsi.reports.message import Report
from semcsi.reports.scheme import load_scheme
from semcsi_console.options import CONFIG_FIELDS
from support import refused, run

ARRAY = {"columns": 2, "rows": 2, "layout": "sionna"}
SCHEME = """
import numpy as np
import pydantic

class StrongestPorts:
    class Options(pydantic.BaseModel):
        skip: int = 0

    def encode(self, channel, config):
        order = np.argsort(-(abs(channel) ** 2).sum(axis=(1, 3)))
        order = order[:, config.skip : config.skip + config.rank]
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


def expected(channel, **fields):
    names = "noise_power", "estimate_noise", "interference", "eigenvectors"
    arguments = {name: fields.pop(name) for name in names if name in fields}
    fields["scheme"] = load_scheme(fields["scheme"])
    return semcsi.report(
        channel, semcsi.ReportConfig(**ARRAY | {"tones": 12} | fields), **arguments
    )


def reported(folder, h, *arguments):
    np.save(folder / "h.npy", h)
    return json.loads(run("report", folder / "h.npy", *arguments))


def test_every_field_of_the_configuration_is_an_option():
    filled_in = {"receivers"}
    assert CONFIG_FIELDS.keys() - {"combination"} == {*semcsi.ReportConfig.model_fields} - filled_in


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


def test_three_axes_must_be_named_and_no_rx_is_one_antenna(tmp_path, scheme):
    np.save(source := tmp_path / "three.npy", h := channels(8, rx=1)[:, 0])
    given = options(scheme=scheme)
    assert "--axes batch,port,tone for many" in refused("report", source, *given)
    many = reported(tmp_path, h, *given, "--axes", "batch,port,tone")
    assert many == expected(h[:, None], scheme=scheme).to_json()
    one = reported(tmp_path, h, *given, "--axes", "rx,port,tone")
    assert one == expected(h, scheme=scheme).to_json()
    assert "call 'ue_ant' `rx`" in refused("report", source, *given, "--axes", "ue_ant,port,tone")

    np.save(source, channels(4, 4, rx=1)[:, :, 0])
    message = refused("report", source, *options(scheme=scheme, history=4))
    assert "--axes batch,time,port,tone for many" in message


def test_eigenvectors_give_the_report_of_their_channel(tmp_path):
    h = load_uma_sample().first(6).array()
    vectors, _ = semcsi.eigenmodes(h, 4, 2)
    fields = {"columns": 8, "layout": "3gpp", "scheme": "etype2", "combination": 4, "rank": 2}
    given = *options(**fields, objective="sgcs"), "--eigenvectors"
    content = reported(tmp_path, vectors, *given)
    assert content["config"]["tones"] == 52
    assert content == reported(tmp_path, vectors.T, *given, "--axes", "layer,port,subband,user")
    found = semcsi.precoders(Report.from_json(content))
    assert np.mean(2 * abs(np.vecdot(found, vectors, axis=2)) ** 2) > 0.7
    assert "subband axis has length 13" in refused(
        "report", tmp_path / "h.npy", *given, "--axes", "layer,port,subband,user", "--tones", 24
    )


def test_users_without_paths_and_unmeasured_tones_do_not_fail_a_file(tmp_path, scheme):
    h = channels(11)
    h[7], h[..., :4] = 0, 0
    content = reported(tmp_path, h, *options(scheme=scheme, noise_power=0.1))
    assert content == expected(h, scheme=scheme, noise_power=0.1).to_json()
    assert [cqi == 0 for cqi in content["cqi"]] == [sample == 7 for sample in range(11)]
    assert "sample 7 is all zero" in refused("report", tmp_path / "h.npy", *options(scheme=scheme))
    found = Source(name=str(tmp_path / "h.npy"), **ARRAY).load_mimo()
    assert found.ids.tolist() == [0, 1, 2, 3, 4, 5, 6, 8, 9, 10]


def covariances(*shape):
    heard = np.random.default_rng(1).normal(size=(*shape, 2, 1, 2)).view(complex)[..., 0]
    return 10 * heard @ heard.conj().swapaxes(-1, -2)


@pytest.mark.parametrize("batch", [(11,), (3, 1, 5)])
@pytest.mark.parametrize("tones", [1, 3, 12])
def test_noise_and_interference_follow_their_samples(tmp_path, scheme, batch, tones):
    h, levels = channels(*batch), np.random.default_rng(2).uniform(0.01, 1, (2, *batch))
    stated = {"noise_power": levels[0], "estimate_noise": levels[1]}
    stated["interference"] = covariances(*batch, tones)
    files = {name: tmp_path / f"{name}.npy" for name in stated}
    for name, path in files.items():
        np.save(path, stated[name])
    fields = {"scheme": scheme, "rank": "auto"}
    content = reported(tmp_path, h, *options(**fields, **files, workers=2))
    assert content == expected(h, **fields, **stated).to_json()
    assert content["cqi"] != expected(h, **fields, noise_power=levels[0]).to_json()["cqi"]


def test_interference_in_other_orders_and_bad_ones(tmp_path, scheme):
    h, r = channels(12), covariances(12, 1)
    given = options(scheme=scheme, noise_power=0.1)

    def with_interference(values):
        return expected(h, scheme=scheme, noise_power=0.1, interference=values).to_json()

    scipy.io.savemat(path := tmp_path / "r.mat", {"R": r[:, 0].transpose(1, 2, 0), "snr": 3})
    matlab = "--interference", path, "--interference-axes", "row,column,batch"
    assert reported(tmp_path, h, *given, *matlab) == with_interference(r)
    np.save(path := tmp_path / "r.npy", r[:1])
    given += ["--interference", path]
    assert reported(tmp_path, h, *given) == with_interference(r[0])

    np.save(path, r[:, 0])  # twelve users, or twelve tones?
    assert "--interference-axes" in refused("report", tmp_path / "h.npy", *given)
    np.save(path, r[:7])
    assert "a batch of [12]" in refused("report", tmp_path / "h.npy", *given)
    r[10, 0, 0, 1] += 1
    np.save(path, r)
    assert "sample 10 is not Hermitian" in refused("report", tmp_path / "h.npy", *given)


def test_options_override_a_stored_configuration(tmp_path, scheme):
    h, order, phases = channels(3), [3, 1, 2, 0, 7, 5, 6, 4], [0, 10, -20, 30, 90, 0, 5, 180]
    array = {"layout": order, "calibration": phases, "subband": 2, "cqi_table": "64qam"}
    stored = semcsi.ReportConfig(**ARRAY | array, tones=12, bits=48)
    (path := tmp_path / "config.json").write_text(stored.model_dump_json(), "utf-8")
    assert reported(tmp_path, h, "--config", path) == semcsi.report(h, stored).to_json()
    lists = {name: ",".join(map(str, array[name])) for name in ("layout", "calibration")}
    same = options(**array | lists, bits=48)
    assert reported(tmp_path, h, *same) == semcsi.report(h, stored).to_json()

    content = reported(tmp_path, h, "--config", path, "--scheme", scheme, "--option", "skip=2")
    assert content == expected(h, **array, scheme=scheme, skip=2).to_json()
    assert content["payload"] != expected(h, **array, scheme=scheme).payload
    for text, message in [("skp=2", "unknown field 'skp'"), ("skip", "NAME=VALUE")]:
        arguments = *options(scheme=scheme), "--option", text
        assert message in refused("report", tmp_path / "h.npy", *arguments)


def test_a_stored_configuration_runs_no_code(tmp_path):
    (code := tmp_path / "mine.py").write_text("raise SystemExit('ran')", "utf-8")
    (path := tmp_path / "c.json").write_text(json.dumps(ARRAY | {"scheme": f"{code}:A"}), "utf-8")
    np.save(tmp_path / "h.npy", channels(3))
    assert "scheme" in refused("report", tmp_path / "h.npy", "--config", path)
    for text, message in [("{", "is not JSON"), ("[]", "must hold a JSON object")]:
        path.write_text(text, "utf-8")
        assert message in refused("report", tmp_path / "h.npy", "--config", path)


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
    reports.write_text('{"model_id": "0", "layout": "3gpp", "embedding": [0]}', "utf-8")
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

    phases = np.linspace(-170, 170, 8)
    np.save(turned := tmp_path / "turned.npy", h * np.exp(1j * np.radians(phases))[:, None])
    calibrated = Source(name=str(turned), **ARRAY, calibration=phases.tolist()).load_mimo()
    np.testing.assert_allclose(calibrated.array(), in_3gpp_order, atol=1e-5)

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


@pytest.mark.parametrize("batch", [(1,), (2, 3)])
@pytest.mark.parametrize("scheme", [["type1"], ["etype2", "--combination", 2]])
def test_reports_go_to_indices_and_back(tmp_path, batch, scheme):
    fields = *options(rank="auto", noise_power=0.1), "--scheme", *scheme
    np.save(tmp_path / "h.npy", channels(*batch))
    run("report", tmp_path / "h.npy", *fields, "-o", reports := tmp_path / "r.json")
    run("indices", reports, "-o", listed := tmp_path / "i.json")
    made, content = (json.loads(path.read_bytes()) for path in (reports, listed))
    assert content["indices"] == semcsi.indices(Report.from_json(made))
    assert json.loads(run("from-indices", listed)) == made
    listed.write_text(json.dumps(content["indices"]), "utf-8")
    assert json.loads(run("from-indices", listed, "--config", reports)) == made


def test_a_pmi_from_elsewhere_gives_the_standards_precoder(tmp_path):
    given = "--columns", 2, "--rows", 1, "--layout", "3gpp", "--tones", 4, "--scheme", "type1"
    (path := tmp_path / "i.json").write_text('{"i11": 2, "i12": 0, "i2": [1]}', "utf-8")
    run("from-indices", path, *given, "-o", tmp_path / "r.json")
    run("precoders", tmp_path / "r.json", "--as-specified", "-o", tmp_path / "w.npy")
    # TS 38.214 Table 5.2.2.2.1-5: the beam is [1, j], and the second polarisation turns by j.
    assert np.allclose(np.load(tmp_path / "w.npy").ravel(), np.array([1, 1j, 1j, -1]) / 2)
    path.write_text('{"i11": 8, "i12": 0, "i2": [1]}', "utf-8")
    assert "i11" in refused("from-indices", path, *given)
    assert "holds no channel" in refused("csi", tmp_path / "r.json", "-o", tmp_path / "h.npy")


def test_the_channel_comes_back_at_its_scale_and_phase(tmp_path):
    np.save(tmp_path / "h.npy", h := 1e-6j * load_uma_sample().first(3).array()[:, :2])
    given = options(columns=8, layout="3gpp", objective="channel", bits=512)
    run("report", tmp_path / "h.npy", *given, "-o", tmp_path / "r.json")
    run("csi", tmp_path / "r.json", "-o", tmp_path / "csi.mat")
    error = scipy.io.loadmat(tmp_path / "csi.mat")["csi"] - h
    assert np.linalg.norm(error * 1e6) ** 2 < 0.2 * h.size
