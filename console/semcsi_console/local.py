"""Services as child processes on loopback, for the length of a command."""

import re
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from semcsi.api.client import Client
from semcsi.errors import InputError, UnreachableError

START_S = 300  # the first start on a machine compiles the `paths` scheme
WATCH_S = 0.5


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
            while True:
                ended, text = process.poll() is not None, log.read_text("utf-8", errors="replace")
                if found := re.search(r"Listening on (http://[\d.:]+)\D", text):
                    break
                if ended or time.monotonic() > limit:
                    cause = text.strip().rpartition("\n")[2].removeprefix("Error: ")
                    raise UnreachableError(f"{' '.join(arguments[:2])} did not start: {cause}")
                time.sleep(0.01)
            yield Child(found[1], process, log)
        finally:
            process.terminate()
            process.wait()


@contextmanager
def restarting_child(*arguments: str) -> Iterator[Child]:
    """As `child`, but whenever the server ends it is started again at the same URL."""
    done = threading.Event()

    def watch(first: Child) -> None:
        port = first.url.rpartition(":")[2]
        while not done.wait(WATCH_S):
            if first.process.poll() is not None:
                # The port may be taken for now, so a start that fails is tried again too.
                with suppress(UnreachableError), child(*arguments, "--port", port) as again:
                    while again.process.poll() is None and not done.wait(WATCH_S):
                        pass

    with child(*arguments) as first:
        (watcher := threading.Thread(target=watch, args=(first,))).start()
        try:
            yield first
        finally:
            done.set()
            watcher.join()


def serve_arguments(role: str, model: str | None, schemes: Sequence[str] = ()) -> list[str]:
    """The command line of one service. `schemes` are the user's own, each as FILE.py:Class."""
    return ["serve", role, "--model", model or "default", *(f"--scheme={s}" for s in schemes)]


@contextmanager
def services(
    model: str | None,
    ue_url: str | None = None,
    gnb_url: str | None = None,
    *,
    schemes: Sequence[str] = (),
    restart: bool = False,
) -> Iterator[tuple[str, str]]:
    """The URLs of a UE and a gNB: those given, or else those of two new children."""
    if ue_url and gnb_url:
        yield ue_url, gnb_url
        return
    if ue_url or gnb_url:
        raise InputError("give both --ue-url and --gnb-url, or neither")
    start = restarting_child if restart else child
    with ExitStack() as stack:
        ue, gnb = (
            stack.enter_context(start(*serve_arguments(role, model, schemes)))
            for role in ("ue", "gnb")
        )
        yield ue.url, gnb.url


@contextmanager
def client_at(ue_url: str | None, gnb_url: str | None) -> Iterator[Client | None]:
    """A client of the services at these URLs, or None if neither is given."""
    if not (ue_url or gnb_url):
        yield None
        return
    with services(None, ue_url, gnb_url) as urls, Client(*urls) as client:
        yield client
