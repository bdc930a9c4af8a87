"""`semcsi indices`."""

from pathlib import Path

import click

from semcsi_console import options
from semcsi_console.options import OUTPUT, PATH, option


@click.command()
@click.argument("file", type=PATH)
@option("-o", "--output", type=OUTPUT, help="A JSON file.  [default: stdout]")
@options.own_scheme
def indices(file: Path, output: Path | None, scheme: str | None) -> None:
    """Write the standard's indices of a report file."""
    import semcsi
    from semcsi.data.atomic import STDOUT
    from semcsi_console.inputs import read_reports
    from semcsi_console.output.writing import check_json_output, write_json

    check_json_output(file, output := output or STDOUT, "PMI")
    reports = read_reports(file, scheme)
    write_json(output, {"config": reports.fields()["config"], "indices": semcsi.indices(reports)})
