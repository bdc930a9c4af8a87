"""`semcsi serve`."""

import signal
from functools import partial
from importlib import import_module

from semcsi.serving import server

PORTS = {"ue": 8001, "gnb": 8002}


def serve(
    role: str,
    model: str,
    host: str,
    port: int | None,
    workers: int,
    api_key: str | None,
    access_log: bool,
) -> None:
    create = partial(import_module(f"semcsi_{role}.app").create_app, model, api_key)
    # uvicorn raises the signal again once it has drained, and by then all is well.
    for stop in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop, _exit)
    server.serve(
        create, host, PORTS[role] if port is None else port, workers=workers, access_log=access_log
    )


def _exit(*_: object) -> None:
    raise SystemExit(0)
