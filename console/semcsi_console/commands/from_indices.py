"""`semcsi from-indices`."""

from pathlib import Path
from typing import Any

import click

from semcsi_console import options
from semcsi_console.options import OUTPUT, PATH, option

OF_THE_UE = ("history", "ahead", "denoise")


@click.command()
@click.argument("file", type=PATH)
@option("-o", "--output", type=OUTPUT, help="The report file.  [default: stdout]")
@options.report_config(without=OF_THE_UE)
def from_indices(file: Path, output: Path | None, **settings: Any) -> None:
    """Make reports from a JSON file of the standard's indices.

    The file is as `semcsi indices` writes it, or holds only the indices.
    """
    import semcsi
    from semcsi.api import wire
    from semcsi.data.atomic import STDOUT
    from semcsi_console.inputs import read_config, read_json
    from semcsi_console.output.writing import check_json_output, write_json

    check_json_output(file, output := output or STDOUT, "report")
    content = read_json(file, wire.loads)
    if not (isinstance(content, dict) and "indices" in content):
        content = {"indices": content}
    if not isinstance(stored := content.get("config", {}), dict):
        raise semcsi.InputError(f"the `config` of {file} must be a JSON object")
    config = semcsi.ReportConfig(**read_config(settings, stored))
    write_json(output, semcsi.Report.from_indices(config, content["indices"]).fields())
