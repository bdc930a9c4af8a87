"""`semcsi channels`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from semcsi_console import options
from semcsi_console.options import COUNT, OUTPUT, Number, option

if TYPE_CHECKING:
    from semcsi.data.mimo import MimoChannels
    from semcsi.data.sources import Source
    from semcsi.radio.types import Complex

SUBBAND = 4
LAYERS = 2
ESTIMATE_MS = 5.0
MAT_V7_BYTES = 2**26  # lower than for other results, so that memory stays flat


@click.command()
@option("-o", "--output", type=OUTPUT, required=True, help="A .npy or .mat file.")
@options.mimo_source
@options.config_file
@option(
    "--estimate-ms",
    type=Number(0.01, 1e3),
    help="From sample to sample of users who move.  [default: 5]",
)
@option("--eigenvectors", is_flag=True, help="Write them, as [user, subband, port, layer].")
@option("--subband", type=COUNT, help="Tones of one eigenvector.  [default: 4]")
@option(
    "--rank", type=COUNT, help="Eigenvectors of a subband.  [default: 2, or 1 with one antenna]"
)
def channels(
    output: Path,
    estimate_ms: float | None,
    eigenvectors: bool,
    subband: int | None,
    rank: int | None,
    **settings: Any,
) -> None:
    """Write any source of channels to a file.

    They are [user, rx, port, tone] at unit power. FILE.json records how they were made.
    """
    from semcsi.data.atomic import is_stream
    from semcsi.evaluation.results import versions
    from semcsi_console.output.files import command_line
    from semcsi_console.output.writing import check_output, counted, write_array, write_json

    if (subband or rank) and not eigenvectors:
        raise click.UsageError("--subband and --rank are for --eigenvectors")
    source = options.pop_source(settings, options.pop_config(settings))
    check_output(Path(source.name), output)
    users = _load(source, estimate_ms)
    panel, layout = users.panel, source.layout or "3gpp"
    config = vars(panel) | {"layout": layout, "tones": users.tones}
    name, axes = "channels", ["rx", "port", "tone"]
    parts = counted(users.batches(), "Writing", len(users))
    if eigenvectors:
        name, axes = "eigenvectors", ["subband", "port", "layer"]
        most = min(users.receivers, panel.ports)
        if (layers := rank or min(LAYERS, most)) > most:
            raise click.UsageError(f"--rank is {rank}, but these channels have at most {most}")
        config["subband"] = subband = subband or SUBBAND
        parts = (_eigenvectors(part, subband, layers) for part in parts)
    ordered = (panel.to_layout(part, layout, -2) for part in parts)
    write_array(output, name, ordered, (len(users),), MAT_V7_BYTES)

    about = {
        "command": command_line(),
        "seed": source.seed,
        "data": users.name,
        "parameters": users.parameters,
        "users": len(users),
        "axes": ",".join(["user", *["time"] * (users.samples > 1), *axes]),
        "times_s": users.times_s,
        "config": config,
        "versions": versions(),
    }
    if not is_stream(output):
        write_json(output.with_name(f"{output.name}.json"), about)
    click.echo(f"Wrote {len(users)} users of {users.description}, seed {source.seed}", err=True)


def _load(source: Source, estimate_ms: float | None) -> MimoChannels:
    """--samples is the length of a file's time axis, or how often to sample users who move."""
    from dataclasses import replace

    if not source.speed_kmh:
        if estimate_ms or (source.samples and not source.is_file):
            raise click.UsageError("--samples and --estimate-ms are for users with a --speed-kmh")
        return source.load_mimo()
    period_s = (estimate_ms or ESTIMATE_MS) / 1e3
    times_s = [sample * period_s for sample in range(source.samples or 1)]
    return replace(source, samples=None).load_mimo(times_s)


def _eigenvectors(channel: Complex, subband: int, layers: int) -> Complex:
    """[..., rx, port, tone] to [..., subband, port, layer]."""
    from semcsi.radio.subbands import eigenmodes

    vectors = eigenmodes(channel.reshape(-1, *channel.shape[-3:]), subband, layers)[0]
    return vectors.reshape(channel.shape[:-3] + vectors.shape[1:])
