"""`semcsi report`."""

from itertools import repeat
from pathlib import Path
from typing import Any

import click

from semcsi_console import options
from semcsi_console.options import OUTPUT, PATH, Power, option


@click.command()
@click.argument("file", type=PATH)
@option("-o", "--output", type=OUTPUT, help="The report file.  [default: stdout]")
@options.report_config()
@option(
    "--noise-power",
    type=Power(),
    help="The receiver's, in one entry, in the channel's units and not in dB. CQI and --rank auto "
    "need it. A file gives one for each sample.",
)
@option(
    "--estimate-noise",
    type=Power(),
    help="The variance of the error in one entry of the estimates, which is then removed.",
)
@option("--interference", type=PATH, help="A file of covariances [..., tone, row, column].")
@option("--interference-variable", help="Which array of that file.")
@option("--interference-axes", help="Any other order of its axes, such as row,column,batch.")
@options.eigenvectors
@options.mimo_file_reading
@options.workers
def report(
    file: Path,
    output: Path | None,
    noise_power: float | Path | None,
    estimate_noise: float | Path | None,
    interference: Path | None,
    interference_variable: str | None,
    interference_axes: str | None,
    eigenvectors: bool,
    workers: int | None,
    **settings: Any,
) -> None:
    """Make NR reports from a .npy, .npz, .mat, .h5 or raw file of MIMO channels."""
    import semcsi
    from semcsi.data.arrays import Reading
    from semcsi.data.atomic import STDOUT
    from semcsi.data.files import CovarianceFile
    from semcsi.messages import each_part
    from semcsi_console import inputs
    from semcsi_console.output import writing

    for read in (file, interference, settings["config"]):
        if read:
            writing.check_json_output(read, output or STDOUT, "report")
    if (interference_variable or interference_axes) and not interference:
        raise click.UsageError("give --interference, the file that its other options describe")
    fields = inputs.read_config(settings)
    source, config = inputs.open_channels(
        file, fields, Reading(**settings), eigenvectors=eigenvectors
    )
    reading = Reading(variable=interference_variable, axes=interference_axes)
    covariances = (
        CovarianceFile(interference, reading, source).chunks() if interference else repeat(None)
    )
    noise_powers = inputs.variances(noise_power, "noise_power", source)
    estimate_noises = inputs.variances(estimate_noise, "estimate_noise", source)

    def make(chunk: Any) -> semcsi.Report:
        return semcsi.report(
            chunk,
            config,
            noise_power=next(noise_powers),
            estimate_noise=next(estimate_noises),
            interference=next(covariances),
            eigenvectors=eigenvectors,
            axes="batch,layer,port,subband" if eigenvectors else None,
            workers=workers,
        )

    parts = each_part(writing.counted(source.chunks(), "Reporting", len(source)), make)
    reports = semcsi.Report.join(parts).reshape(source.axes.batch_shape)
    writing.write_json(output or STDOUT, reports.fields())
