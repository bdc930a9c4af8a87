"""`semcsi serve`."""

from functools import partial

import click

from semcsi_console import options
from semcsi_console.options import COUNT, PORT, option

PORTS = {"ue": 8001, "gnb": 8002}


@click.command()
@click.argument("role", type=click.Choice(list(PORTS)))
@options.model
@option(
    "--scheme",
    "schemes",
    multiple=True,
    metavar="FILE.py:Class",
    help="A scheme of your own, which requests name by its class. May be repeated.",
)
@options.listen
@option("--port", type=PORT, help="0 takes any free one.  [default: 8001 for ue, 8002 for gnb]")
@option("--workers", type=COUNT, default=1, help="Processes; give each a core.")
@options.api_key
@option("--access-log", is_flag=True, help="Log every request.")
@option(
    "--connection-age",
    type=COUNT,
    metavar="SECONDS",
    help="Close older connections after a reply, so that a load balancer can move them.",
)
def serve(
    role: str,
    model: str,
    host: str,
    port: int | None,
    workers: int,
    api_key: str | None,
    access_log: bool,
    schemes: tuple[str, ...],
    connection_age: int | None,
) -> None:
    """Run the UE's or the gNB's service."""
    from semcsi.serving import server

    if role == "ue":
        from semcsi_ue.app import create_app
    else:
        from semcsi_gnb.app import create_app

    server.serve(
        partial(create_app, model, api_key, schemes=schemes),
        host,
        PORTS[role] if port is None else port,
        workers=workers,
        access_log=access_log,
        connection_age=connection_age,
    )
