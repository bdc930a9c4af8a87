"""`semcsi decode`."""

from functools import partial
from pathlib import Path

import click

from semcsi_console import options
from semcsi_console.options import OUTPUT, PATH, option


@click.command()
@click.argument("file", type=PATH)
@option(
    "-o",
    "--output",
    type=OUTPUT,
    help=".csv or .json for beams and ranks; .npy or .mat for the rest.  [default: stdout]",
)
@option(
    "--task",
    type=click.Choice(["beam", "rank", "precoder", "csi"]),
    help="[default: csi for .npy and .mat, otherwise beam]",
)
@option("--model", help="[default: the shipped bundle that made the feedback]")
@option("--subcarriers", type=click.Choice(["pilots", "all"]), default="pilots", help="Of the CSI.")
@option("--subbands", is_flag=True, help="A precoder for each subband, in place of the beam's.")
@options.as_json
def decode(
    file: Path,
    output: Path | None,
    task: str | None,
    model: str | None,
    subcarriers: str,
    subbands: bool,
    as_json: bool,
) -> None:
    """Decode a feedback file, or standard input for -."""
    import numpy as np

    import semcsi
    from semcsi.data.atomic import STDOUT, write_bytes
    from semcsi.feedback.bundle import SHIPPED, shipped_name
    from semcsi_console.inputs import read_message
    from semcsi_console.output import writing
    from semcsi_console.output.tables import status

    writing.check_output(file, output or STDOUT)
    to_array = output is not None and output.suffix.lower() in writing.ARRAY_SUFFIXES
    message = read_message(file)
    if isinstance(message, semcsi.Report):
        if output is None or task not in (None, "precoder") or not (task or to_array):
            command = "csi" if task == "csi" else "precoders"
            raise semcsi.InputError(
                f"{file} holds reports: semcsi {command} {file} -o {command}.npy"
            )
        return writing.write_decoded(output, "precoders", message, semcsi.precoders)

    task = task or ("precoder" if subbands else "csi" if to_array else "beam")
    if subbands and task != "precoder":
        raise semcsi.InputError(f"--subbands is for the precoder, not the {task}")
    text_suffixes = (".json", ".csv") if as_json else (".csv", ".json")
    suffixes = text_suffixes if task in ("beam", "rank") else writing.ARRAY_SUFFIXES
    suffix = writing.choose_suffix(output, task, suffixes)
    output = output or STDOUT
    decoder = semcsi.Decoder(model or SHIPPED / (shipped_name(message.model_id) or "default"))
    manifest = decoder.manifest
    if manifest.site_specific:
        status.print(f"This model is specific to {manifest.training[-1].data}.")

    if task == "csi":
        csi = partial(decoder.csi, subcarriers=subcarriers)
        return writing.write_decoded(output, task, message, csi)
    if task == "precoder":
        precoder = partial(decoder.precoder, subbands=subbands)
        return writing.write_decoded(output, task, message, precoder)
    values = decoder.beam(message) if task == "beam" else decoder.rank(message)
    if suffix == ".json":
        return writing.write_json(output, manifest.stamp() | {task: values})
    lines = (f"{sample},{value}\n" for sample, value in enumerate(np.atleast_1d(values).tolist()))
    write_bytes(output, f"sample,{task}\n{''.join(lines)}".encode())
