"""`semcsi csi`."""

from functools import partial
from pathlib import Path

import click

from semcsi_console import options
from semcsi_console.options import OUTPUT, PATH, option


@click.command()
@click.argument("file", type=PATH)
@option("-o", "--output", type=OUTPUT, required=True, help="A .npy or .mat file.")
@options.own_scheme
@options.workers
def csi(file: Path, output: Path, scheme: str | None, workers: int | None) -> None:
    """Decode a report file to channels.

    They are [..., rx, port, tone]. The reports must have been made with --objective channel.
    """
    import semcsi
    from semcsi_console.inputs import read_reports
    from semcsi_console.output.writing import check_output, write_decoded

    check_output(file, output)
    write_decoded(output, "csi", read_reports(file, scheme), partial(semcsi.csi, workers=workers))
