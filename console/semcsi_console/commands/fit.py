"""Fitting the tables of the `paths` report."""

from pathlib import Path

import click

from semcsi_console.options import COUNT, option


@click.command()
@option(
    "--out", type=click.Path(dir_okay=False, path_type=Path), required=True, help="A JSON file."
)
@option(
    "--objective",
    type=click.Choice(["rate", "sgcs", "channel"]),
    default="rate",
    help="rate and sgcs share their tables; channel has its own.",
)
@option("--users", type=COUNT, default=4000, help="Over all kinds of channel.")
@option("--rounds", type=COUNT, default=4, help="Of encoding and fitting.")
@option("--seed", type=click.IntRange(min=0), default=2000, help="And the 15 seeds after it.")
def fit(out: Path, objective: str, users: int, rounds: int, seed: int) -> None:
    """Fit the tables of the paths report to TR 38.901 channels."""
    from semcsi.data.atomic import replacing
    from semcsi.reports.paths.formats import CHANNEL, PRECODERS
    from semcsi_training.reports.fit import fit_tables, prepare
    from semcsi_training.reports.lessons import CHANNEL_MIX, PRECODER_MIX, draw

    def done(number: int) -> None:
        click.echo(f"Round {number} of {rounds}", err=True)

    format = CHANNEL if objective == "channel" else PRECODERS
    mix = CHANNEL_MIX if objective == "channel" else PRECODER_MIX
    with replacing(out) as scratch:  # first, so that a bad name is refused before the work
        click.echo(f"Drawing {users:,} users", err=True)
        tables = fit_tables(prepare(draw(mix, users, seed), format), rounds, seed, done, format)
        scratch.write_bytes(tables.as_json())
    click.echo(f"Wrote the tables {tables.name} to {out}", err=True)


COMMANDS = [fit]
