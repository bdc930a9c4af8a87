"""`semcsi report`."""

from pathlib import Path
from typing import Any

import click

from semcsi_console import options
from semcsi_console.options import OUTPUT, PATH, option


@click.command()
@click.argument("file", type=PATH)
@option("-o", "--output", type=OUTPUT, help="The report file.  [default: stdout]")
@options.report_config()
@option(
    "--noise-power",
    type=options.POWER,
    help="Of one entry, in the channel's units and not in dB. CQI and --rank auto need it.",
)
@options.mimo_file_reading
def report(file: Path, output: Path | None, noise_power: float | None, **settings: Any) -> None:
    """Make NR reports from a .npy, .npz, .mat, .h5 or raw file of MIMO channels."""
    import semcsi
    from semcsi.data.arrays import Reading
    from semcsi.data.atomic import STDOUT
    from semcsi.messages import each_part
    from semcsi.reports.scheme import load_scheme
    from semcsi_console.inputs import open_channels
    from semcsi_console.outputs import check_json_output, counted, write_json

    check_json_output(file, output := output or STDOUT, "report")
    if settings["scheme"]:  # only the option: a configuration's file never makes code run
        settings["scheme"] = load_scheme(settings["scheme"])
    fields = options.pop_config(settings)
    source, config = open_channels(file, fields, Reading(**settings))
    chunks = counted(source.chunks(), "Reporting", len(source))
    parts = each_part(chunks, lambda part: semcsi.report(part, config, noise_power=noise_power))
    write_json(output, semcsi.Report.join(parts).reshape(source.axes.batch_shape).fields())
