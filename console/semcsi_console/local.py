"""Services as child processes on loopback, for the length of a command."""

import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from semcsi.errors import InputError, UnreachableError

START_S = 60


@dataclass(frozen=True)
class Child:
    url: str
    process: subprocess.Popen[bytes]
    log: Path


@contextmanager
def child(*arguments: str) -> Iterator[Child]:
    """Run `semcsi ARGUMENTS`, a server, on a free port unless they name one."""
    port = () if "--port" in arguments else ("--port", "0")
    command = [sys.executable, "-m", "semcsi_console", *arguments, "--host", "127.0.0.1", *port]
    with tempfile.TemporaryDirectory() as folder, (log := Path(folder, "log")).open("wb") as stream:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=stream, stderr=stream)
        try:
            limit = time.monotonic() + START_S
            while not (found := re.search(r"Listening on (http://[\d.:]+)\D", log.read_text())):
                if process.poll() is not None or time.monotonic() > limit:
                    cause = log.read_text().strip().rpartition("\n")[2].removeprefix("Error: ")
                    raise UnreachableError(f"{' '.join(arguments[:2])} did not start: {cause}")
                time.sleep(0.01)
            yield Child(found[1], process, log)
        finally:
            process.terminate()
            process.wait()


@contextmanager
def services(
    model: str, ue_url: str | None = None, gnb_url: str | None = None
) -> Iterator[tuple[str, str]]:
    """The URLs of a UE and a gNB: those given, or else those of two new children."""
    if ue_url and gnb_url:
        yield ue_url, gnb_url
        return
    if ue_url or gnb_url:
        raise InputError("give both --ue-url and --gnb-url, or neither")
    with ExitStack() as stack:
        ue, gnb = (stack.enter_context(child("serve", r, "--model", model)) for r in ("ue", "gnb"))
        yield ue.url, gnb.url
