"""`semcsi precoders`."""

from functools import partial
from pathlib import Path

import click

from semcsi_console import options
from semcsi_console.options import OUTPUT, PATH, option


@click.command()
@click.argument("file", type=PATH)
@option("-o", "--output", type=OUTPUT, required=True, help="A .npy or .mat file.")
@options.own_scheme
@option("--as-specified", is_flag=True, help="Leave the layers as the scheme decodes them.")
@options.workers
def precoders(
    file: Path, output: Path, scheme: str | None, as_specified: bool, workers: int | None
) -> None:
    """Decode a report file to precoders [..., subband, port, layer]."""
    import semcsi
    from semcsi_console.inputs import read_reports
    from semcsi_console.output.writing import check_output, write_decoded

    check_output(file, output)
    decode = partial(semcsi.precoders, as_specified=as_specified, workers=workers)
    write_decoded(output, "precoders", read_reports(file, scheme), decode)
