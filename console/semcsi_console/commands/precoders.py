"""`semcsi precoders`."""

from functools import partial
from pathlib import Path

import click

from semcsi_console.options import OUTPUT, PATH, option


@click.command()
@click.argument("file", type=PATH)
@option("-o", "--output", type=OUTPUT, required=True, help="A .npy or .mat file.")
@option("--scheme", help="Your own FILE.py:Class, if it made the reports.")
@option("--as-specified", is_flag=True, help="Leave the layers as the scheme decodes them.")
def precoders(file: Path, output: Path, scheme: str | None, as_specified: bool) -> None:
    """Decode a report file to precoders [..., subband, port, layer]."""
    import semcsi
    from semcsi_console.inputs import read_reports
    from semcsi_console.outputs import check_output, write_decoded

    check_output(file, output)
    decode = partial(semcsi.precoders, as_specified=as_specified)
    write_decoded(output, "precoders", read_reports(file, scheme, "precoder"), decode)
