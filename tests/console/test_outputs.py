"""What `-o` does to whatever is already there, and what an interrupted command leaves."""

import errno
import io
import os
import signal
import stat
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from semcsi.data.atomic import replacing, write_bytes
from support import refused, run

resource = pytest.importorskip("resource", reason="links, pipes and signals as POSIX has them")
SEMCSI = [sys.executable, "-m", "semcsi_console"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, pilots):
    monkeypatch.chdir(tmp_path)
    np.save("h.npy", pilots)
    run("encode", "h.npy", "-o", "f.json")


def names():
    return sorted(path.name for path in Path().iterdir())


def test_a_link_stays_and_a_file_keeps_its_mode():
    (target := Path("kept.csv")).touch(0o600)
    Path("link.csv").symlink_to(target)
    Path("dangling.csv").symlink_to("new.csv")
    for name in ("link.csv", "dangling.csv"):
        run("decode", "f.json", "-o", name)
        assert Path(name).is_symlink()
        assert Path(name).read_bytes() == run("decode", "f.json").encode()
    assert stat.S_IMODE(target.stat().st_mode) == 0o600
    with replacing(target) as scratch:
        assert stat.S_IMODE(scratch.stat().st_mode) == 0o600


@pytest.mark.parametrize("task", ["beam", "csi"])
def test_a_pipe_is_written_to(task):
    os.mkfifo("pipe")
    received = []
    reader = threading.Thread(
        target=lambda: received.append(Path("pipe").read_bytes()), daemon=True
    )
    reader.start()
    run("decode", "f.json", "--task", task, "-o", "pipe")
    reader.join(30)
    run("decode", "f.json", "--task", task, "-o", name := "b.csv" if task == "beam" else "c.npy")
    assert received == [Path(name).read_bytes()]
    assert Path("pipe").is_fifo()


def test_a_device_is_written_to():
    ours, terminal = os.openpty()
    write_bytes(Path(os.ttyname(terminal)), b"61")
    assert os.read(ours, 10) == b"61"
    assert Path(os.ttyname(terminal)).is_char_device()
    os.close(ours)
    os.close(terminal)


def test_a_dash_is_standard_input_and_output(decoder, encoder, pilots):
    feedback = run("encode", "h.npy", "-o", "-").encode()
    command = [*SEMCSI, "decode", "-", "--task", "csi", "-o", "-"]
    printed = subprocess.run(command, input=feedback, capture_output=True, check=True).stdout
    assert np.array_equal(np.load(io.BytesIO(printed)), decoder.csi(encoder.encode(pilots)))
    assert names() == ["f.json", "h.npy"]
    run("encode", "h.npy", "-o", "./-")
    assert Path("-").read_bytes() == feedback


@pytest.mark.parametrize(
    ("output", "text"),
    [
        (".", "is a folder"),
        ("new/", "is a folder"),
        ("", "is empty"),
        ("h.npy/f.json", "cannot write h.npy/f.json"),
    ],
)
def test_what_is_no_file_is_refused(output, text):
    assert text in refused("encode", "h.npy", "-o", output)
    assert names() == ["f.json", "h.npy"]


def test_a_read_only_folder_is_named(monkeypatch):
    def touch(path, *_, **__):  # permissions would not stop root
        raise PermissionError(errno.EACCES, "Permission denied", str(path))

    monkeypatch.setattr(Path, "touch", touch)
    message = refused("decode", "f.json", "-o", "b.csv")
    assert f"cannot write b.csv in the folder {Path.cwd()}: Permission denied" in message
    assert ".semcsi" not in message


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        ("decode f.json -o h.npy", "cannot write h.npy"),
        ("decode f.json -o h.mat", "cannot write h.mat"),
        ("encode h.npz", "set TMPDIR"),
    ],
)
def test_a_full_disk_is_named(pilots, arguments, text):
    np.savez("h.npz", pilots)
    before, limits = Path("h.npy").read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        message = refused(*arguments.split())
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert text in message
    assert "free some" in message
    assert (names(), Path("h.npy").read_bytes()) == (["f.json", "h.npy", "h.npz"], before)


def test_threads_that_write_one_file_leave_one_whole_version():
    versions = [bytes([n]) * 100_000 for n in range(8)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write_bytes, [Path("shared.bin")] * 8, versions))
    assert Path("shared.bin").read_bytes() in versions


# Stops in the middle of writing, until a signal comes. One long sleep would miss a signal that
# arrives just before it.
STALLING = """
import sys, time
from semcsi.feedback.decoder import Decoder
from semcsi_console.cli import main
Decoder.csi = lambda *_, **__: print(flush=True) or [time.sleep(0.05) for _ in range(1200)]
main()
"""


@pytest.mark.parametrize("name", ["SIGHUP", "SIGTERM"])
def test_a_signal_leaves_no_scratch_file(name):
    number = signal.Signals[name]
    with subprocess.Popen(
        [sys.executable, "-c", STALLING, "decode", "f.json", "-o", "c.npy"],
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),  # the tests may run under nohup
    ) as process:
        process.stdout.readline()
        assert len(names()) == 3
        process.send_signal(number)
    assert (process.returncode, names()) == (128 + number, ["f.json", "h.npy"])
