import json
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io

from semcsi.data import arrays, matlab
from support import as_json, plane_wave, program, refused, run, run_json


def beams(path, *options):
    run("encode", path, "-o", feedback := path.with_name("f.json"), *options)
    return run_json("decode", feedback)["beam"]


def save_v73(path, values, wrap=lambda array: {"H": array}):
    """As MATLAB lays it out: a 512-byte header, reversed axes, complex numbers as records, a struct
    as a group, and a cell as references to arrays under #refs#.
    """

    def store(group, name, value):
        if isinstance(value, dict):
            node, kind = group.create_group(name), "struct"
            for field, content in value.items():
                store(node, field, content)
        elif isinstance(value, list):
            links = [[store(refs, f"{name}{n}", item).ref] for n, item in enumerate(value)]
            node, kind = group.create_dataset(name, data=links, dtype=h5py.ref_dtype), "cell"
        else:
            data = np.ascontiguousarray(value.T, np.result_type(value, float))
            if data.dtype.kind == "c":
                data = data.view([("real", "<f8"), ("imag", "<f8")])
            node, kind = group.create_dataset(name, data=data, compression="gzip"), "double"
        node.attrs["MATLAB_class"] = np.bytes_(kind)
        return node

    with h5py.File(path, "w", userblock_size=512) as file:
        refs = file.create_group("#refs#")
        for name, value in (wrap(values) | {"snr": np.array([[10.0]])}).items():
            store(file, name, value)


def save_h5(path, **datasets):
    with h5py.File(path, "w") as file:
        file.update(datasets | {"note": "text", "nothing": h5py.Empty("f")})
        file["loop"] = file["/"]


def cell(*items):
    return np.array([*items, None], object)[:-1]


WRITERS = {
    "h.npy": np.save,
    "fortran.npy": lambda path, h: np.save(path, np.asfortranarray(h.astype(">c16"))),
    "pairs.NPY": lambda path, h: np.lib.format.write_array(
        path.open("wb", 0), h[..., None].view("f4")
    ),
    "h.npz": lambda path, h: np.savez_compressed(
        path, H=h, labels=np.arange(3), note=np.array([{}])
    ),
    "v5.mat": lambda path, h: scipy.io.savemat(path, {"H": h.transpose(1, 2, 0), "name": "x"}),
    "v7.mat": lambda path, h: scipy.io.savemat(path, {"H": h}, do_compression=True),
    "v73.mat": lambda path, h: save_v73(path, h.transpose(1, 2, 0)),
    "v73-first.mat": save_v73,
    "struct.mat": lambda path, h: scipy.io.savemat(path, {"data": {"H": h, "fc": 3.5e9}}),
    "cell.mat": lambda path, h: scipy.io.savemat(path, {"c": cell("x", {"inner": {"H": h}})}),
    "v73-struct.mat": lambda path, h: save_v73(path, h, lambda h: {"data": {"H": h}}),
    "v73-cell.mat": lambda path, h: save_v73(path, h, lambda h: {"c": [np.eye(2), {"H": h}]}),
    "v73-parts.mat": lambda path, h: save_v73(path, h, lambda h: {"Hr": h.real, "Hi": h.imag}),
    "parts.mat": lambda path, h: scipy.io.savemat(path, {"H_real": h.real, "H_imag": h.imag}),
    "parts.npz": lambda path, h: np.savez(path, imH=h.imag, reH=h.real, snr=10),
    "h.h5": lambda path, h: save_h5(path, **{"run/1/H": h}),
    "parts.h5": lambda path, h: save_h5(path, **{"H/Real": h.real, "H/Imag": h.imag}),
    "pairs.hdf5": lambda path, h: save_h5(path, H=h[..., None].view("f4")),
    "h.bin": lambda path, h: h.tofile(path),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_what_the_service_replies(tmp_path, monkeypatch, ue, pilots, name):
    monkeypatch.setattr(arrays, "BLOCK_BYTES", 150_000)  # several chunks
    WRITERS[name](tmp_path / name, pilots)
    shape = ["--shape", "20,64,43"] * name.endswith(".bin")
    run("encode", tmp_path / name, "-o", tmp_path / "f.json", *shape)
    assert (
        json.loads((tmp_path / "f.json").read_bytes())
        == ue.post("/v1/encode", json={"pilots": as_json(pilots)}).json()
    )


@pytest.fixture(params=[(), ("--bits", 64), ("--model", "paper")])
def feedback_file(request, tmp_path, pilots):
    np.save(tmp_path / "h.npy", pilots)
    run("encode", tmp_path / "h.npy", "-o", tmp_path / "f.json", *request.param)
    return tmp_path / "f.json"


def test_outputs(tmp_path, encoder, decoder, pilots):
    many = np.tile(pilots, (8, 1, 1))
    for values in (many, many[0]):
        np.save(tmp_path / "h.npy", values)
        run("encode", tmp_path / "h.npy", "-o", file := tmp_path / "f.json")
        feedback = encoder.encode(values)
        assert np.array_equal(
            run_json("decode", file, "--task", "rank")["rank"], decoder.rank(feedback)
        )
        run("decode", file, "-o", tmp_path / "b.csv")
        assert (
            np.loadtxt(tmp_path / "b.csv", delimiter=",", skiprows=1, usecols=1)
            == decoder.beam(feedback)
        ).all()
        run("decode", file, "-o", tmp_path / "c.npy", "--subcarriers", "all")
        assert np.array_equal(np.load(tmp_path / "c.npy"), decoder.csi(feedback, subcarriers="all"))
        run("decode", file, "-o", tmp_path / "w.npy", "--subbands")
        assert np.array_equal(
            np.load(tmp_path / "w.npy"), decoder.precoder(feedback, subbands=True)
        )
        run("decode", file, "-o", tmp_path / "w.mat", "--task", "precoder")
        assert np.array_equal(
            scipy.io.loadmat(tmp_path / "w.mat")["precoder"].squeeze(), decoder.precoder(feedback)
        )


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_feedback_saved_by_a_windows_editor(feedback_file, encoding):
    before = run("decode", feedback_file)
    text = json.dumps(json.loads(feedback_file.read_bytes()), indent=2, sort_keys=True)
    feedback_file.write_text(text, encoding, newline="\r\n")
    assert run("decode", feedback_file) == before


@pytest.mark.parametrize("samples", [1, 20])
def test_feedback_saved_by_octave(feedback_file, samples):
    content = json.loads(feedback_file.read_bytes())
    feedback_file.write_text(
        json.dumps({k: v[:samples] if isinstance(v, list) else v for k, v in content.items()}),
        "utf-8",
    )
    before = run("decode", feedback_file)
    script = """text = jsonencode(jsondecode(fileread('f.json')));
    f = fopen('f.json', 'w'); fputs(f, text); fclose(f);"""
    subprocess.run([program("octave-cli"), "--eval", script], cwd=feedback_file.parent, check=True)
    assert run("decode", feedback_file) == before


def test_files_from_octave(tmp_path):
    script = """w = @(c, n) exp(2i * pi * c * (0:n - 1).');
    H = repmat(kron(w(3 / 16, 8), w(13 / 16, 8)) * w(0.1, 43).', 1, 1, 2);
    data.H = H; data.name = 'run'; c = {1, H}; re = real(H); im = imag(H);
    runs(1).H = conj(H); runs(2).H = H; square = repmat(H(:, :, 1).', 1, 1, 43);
    save -v7 plain.mat H; save -v6 struct.mat data; save -v7 cell.mat c; save -v7 parts.mat re im;
    save -hdf5 own.mat H; save -hdf5 own.h5 data; save text.mat H;
    save -v7 runs.mat runs; save -v7 square.mat square;
    f = fopen('h.bin', 'w'); fwrite(f, [re(:) im(:)].', 'single'); fclose(f);"""
    subprocess.run([program("octave-cli"), "--eval", script], cwd=tmp_path, check=True)
    for name in ("plain.mat", "struct.mat", "cell.mat", "parts.mat", "own.mat", "own.h5"):
        assert beams(tmp_path / name) == [61, 61]
    assert "-v7" in refused("encode", tmp_path / "text.mat")
    assert "runs(1).H [64, 43, 2], runs(2).H" in refused("encode", tmp_path / "runs.mat")
    assert beams(tmp_path / "runs.mat", "--variable", "runs(2).H") == [61, 61]
    assert "ambiguous" in refused("encode", tmp_path / "square.mat")
    assert beams(tmp_path / "square.mat", "--axes", "pilot,antenna,batch") == [61] * 43

    raw = tmp_path / "h.bin", "--shape", "64,43,2"
    assert "order=F" in refused("encode", *raw)
    assert "order=F" in refused("encode", *raw, "--axes", "antenna,pilot,batch")
    assert beams(*raw, "--order", "F") == [61, 61]


def test_an_array_is_named_as_its_writer_would(tmp_path):
    wave, other = (np.tile(plane_wave(3, q), (2, 1, 1)) for q in (13, 0))
    save_v73(tmp_path / "h.mat", wave, lambda h: {"data": {"H": h, "G": other}, "c": [other, h]})
    save_h5(tmp_path / "h.h5", **{"a/H": wave, "b/H": other, "x": wave.real, "y": wave.imag})
    assert "4 arrays" in refused("encode", tmp_path / "h.mat")
    for name, variable in [("mat", "data.H"), ("mat", "c{2}"), ("h5", "/a/H"), ("h5", "x,y")]:
        assert beams(tmp_path / f"h.{name}", "--variable", variable) == [61, 61]
    assert "of one shape" in refused("encode", tmp_path / "h.h5", "--variable", "x,a.H")


def test_chunks_that_span_the_batch_are_unpacked_once(tmp_path, monkeypatch, pilots):
    save_v73(path := tmp_path / "h.mat", pilots)
    direct = run("encode", path)
    monkeypatch.setattr(matlab, "MAX_CHUNK_SPAN_BYTES", 0)
    assert run("encode", path) == direct


@pytest.mark.parametrize("command", ["encode", "evaluate --channels"])
def test_what_is_not_read_gets_the_cause(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    Path("h.csv").write_bytes(b"1,2\n")
    Path("h.pt").write_bytes(b"PK")
    np.save("symbols.npy", np.ones((2, 1, 1, 1, 64, 14, 43), np.complex64))
    np.save("sionna.npy", np.ones((2, 1, 1, 1, 64, 1, 43), np.complex64))
    np.savez("grid.npz", H=np.ones((9, 32, 52), np.complex64), labels=np.arange(9))
    save_h5("grid.h5", H=np.ones((43, 64, 52), np.complex64))
    for name, text in {
        "grid.h5": "For another grid",
        "h.csv": "a table does not say",
        "h.pt": "it is a pickle",
        "symbols.npy": "14 OFDM symbols",
        "sionna.npy": 'add layout="sionna"',
        "grid.npz": "For another grid",
        "missing.h5": "does not exist",
    }.items():
        assert text in refused(*command.split(), name)


def test_ambiguity_names_the_option_that_settles_it(tmp_path, pilots):
    np.savez(path := tmp_path / "two.npz", clean=pilots, noisy=np.resize(pilots, (64, 43, 60)))
    assert "--variable" in refused("encode", path)
    assert "it has clean [20, 64, 43]" in refused("encode", path, "--variable", "H")
    assert "add axes" in refused("encode", path, "--variable", "noisy")
    printed = run("encode", path, "--variable", "noisy", "--axes", "antenna,pilot,batch")
    assert len(json.loads(printed)["embedding"]) == 60


@pytest.mark.parametrize("name", ["h.npy", "h.npz", "v7.mat", "v5.mat", "v73.mat", "h.h5"])
@pytest.mark.parametrize("kept", [0, 0.0001, 0.001, 0.6])
def test_truncated_files(tmp_path, pilots, name, kept):
    WRITERS[name](path := tmp_path / name, pilots)
    content = path.read_bytes()
    path.write_bytes(content[: int(kept * len(content))])
    assert "damaged" in refused("encode", path)


def test_a_failure_leaves_the_old_output(tmp_path, monkeypatch, pilots):
    monkeypatch.setattr(arrays, "BLOCK_BYTES", 150_000)
    np.save(source := tmp_path / "h.npy", pilots * (np.arange(20) != 18)[:, None, None])
    (output := tmp_path / "f.json").write_bytes(b"old")
    assert "sample 18 is all zero" in refused("encode", source, "-o", output)
    assert "overwrite the input" in refused("decode", output, "-o", output)
    assert "not valid JSON" in refused("decode", output)
    assert output.read_bytes() == b"old"
    np.save(source, np.array([{}]))
    assert "not object" in refused("encode", source)
    assert "give its --shape" in refused("encode", output)
    assert "has 3 bytes" in refused("encode", output, "--shape", "64,43")
    np.save(source, pilots)
    run("encode", source, "-o", output)
    assert ".npy or .mat" in refused("decode", output, "--task", "csi")
    assert "No such file" in refused("decode", tmp_path / "missing.json")
