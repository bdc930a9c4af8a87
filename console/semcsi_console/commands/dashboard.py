"""`semcsi dashboard`."""

from typing import Any

import click
from click.core import ParameterSource

from semcsi_console import options
from semcsi_console.options import PORT, option

own_model = option(
    "--model", default="default", help="For the services that it starts when given no URLs."
)


def refuse_unused_model(settings: dict[str, Any]) -> None:
    """SEMCSI_MODEL is let through, since it may well be set for the services themselves."""
    typed = click.get_current_context().get_parameter_source("model") is ParameterSource.COMMANDLINE
    if typed and settings["ue_url"]:
        raise click.UsageError(
            "--model cannot change the services at the URLs; give it to `semcsi serve`, "
            "or leave the URLs out"
        )


@click.command()
@options.urls
@option("--ue-public-url", help="Where a browser finds the UE's /docs, if not at --ue-url.")
@option("--gnb-public-url", help="Likewise for the gNB.")
@own_model
@options.api_key
@options.listen
@option("--port", type=PORT, default=8000)
def dashboard(**settings: Any) -> None:
    """Show the feedback link in a browser."""
    from semcsi_console.dashboard import app

    refuse_unused_model(settings)
    app.dashboard(**settings)
