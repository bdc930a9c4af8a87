"""Compiled code is kept between processes, and nothing that befalls its files stops a report."""

import cmath
import os
import subprocess
import sys

import numba
import pytest

from semcsi.radio.compiled import OPTIONS

MODULE = """
from semcsi.radio import compiled
from helper import twice

compiled.on_miss = lambda: print("miss", end=" ")

@compiled.entry
def work(x):
    return twice(x) + 1
"""
HELPER = """
from semcsi.radio.compiled import kernel

@kernel
def twice(x):
    return 2 * x
"""
# Permissions would not stop root, so the calls that numba writes with fail in their place.
READ_ONLY = """
import os, tempfile
def refuse(*arguments, **options):
    raise PermissionError
tempfile.TemporaryFile = os.replace = refuse
"""
DISK_FULL = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))"
FORK = """
import os, signal, threading
from numba.core import event
import module

class Started(event.Listener):
    started = threading.Event()
    def on_start(self, _):
        self.started.set()
    def on_end(self, _):
        pass

event.register("numba:compile", Started())
threading.Thread(target=module.work, args=[1]).start()
Started.started.wait()
if not os.fork():
    signal.alarm(30)
    os._exit(int(module.work(2.5)))
print(os.waitstatus_to_exitcode(os.wait()[1]), end=" ")
"""


@pytest.fixture
def run(tmp_path):
    (tmp_path / "module.py").write_text(MODULE)
    (tmp_path / "helper.py").write_text(HELPER)
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}

    def run(before="", **streams):
        command = [sys.executable, "-B", "-c", f"{before}\nimport module; print(module.work(3))"]
        options = {"cwd": tmp_path, "env": environment, "text": True, "timeout": 120}
        return subprocess.check_output(command, **options, **streams).split()

    return run


def test_a_damaged_cache_is_made_again_and_then_used_read_only(run, tmp_path):
    assert run() == ["miss", "7"]
    for suffix in ("nbi", "nbc"):
        [file] = tmp_path.glob(f"__pycache__/*.{suffix}")
        file.write_bytes(b"")
        assert run() == ["miss", "7"]
    assert run(READ_ONLY) == ["7"]

    (tmp_path / "helper.py").write_text(HELPER.replace("2 *", "3 *"))
    assert run(READ_ONLY) == ["miss", "10"]


def test_a_cache_that_cannot_be_written_in_full(run):
    assert run(DISK_FULL) == ["miss", "7"]


def test_a_fork_while_another_thread_compiles(run):
    assert run(FORK)[-2:] == ["6", "7"]


def test_a_terminal_is_told_of_compiling(run):
    screen, terminal = os.openpty()
    run("import module; module.compiled.on_miss = module.compiled.announce", stderr=terminal)
    os.close(terminal)
    assert b"is compiling" in os.read(screen, 1000)
    os.close(screen)


def test_only_our_loops_multiply_without_the_slow_test_for_infinity():
    ours, theirs = (numba.njit(**options)(lambda z, w: z * w) for options in (OPTIONS, {}))
    assert ours(1 + 2j, 3 - 4j) == theirs(1 + 2j, 3 - 4j) == 11 + 2j
    infinite = complex(cmath.inf, cmath.inf)
    assert not cmath.isinf(ours(infinite, 1 + 0j))
    # Only later releases of numba recover the infinity, so ask it in a process without semcsi.
    script = "import numba; print(numba.njit(lambda z, w: z * w)(complex('inf+infj'), 1 + 0j))"
    untouched = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert str(theirs(infinite, 1 + 0j)) == untouched.strip()
