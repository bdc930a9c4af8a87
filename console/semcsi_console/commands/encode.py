"""`semcsi encode`."""

from pathlib import Path
from typing import Any

import click

from semcsi_console import options
from semcsi_console.options import OUTPUT, PATH, option


@click.command()
@click.argument("file", type=PATH)
@option("-o", "--output", type=OUTPUT, help="The feedback file.  [default: stdout]")
@options.model
@options.bits
@options.file_reading
def encode(
    file: Path,
    output: Path | None,
    model: str,
    bits: int | None,
    layout: str | None,
    **reading: Any,
) -> None:
    """Encode a .npy, .npz, .mat, .h5 or raw file of pilots."""
    from semcsi.data.arrays import Reading
    from semcsi.data.atomic import STDOUT
    from semcsi.data.files import PilotFile
    from semcsi.feedback.encoder import Encoder
    from semcsi.feedback.message import Feedback
    from semcsi.messages import each_part
    from semcsi_console.output.writing import check_json_output, counted, write_json

    check_json_output(file, output := output or STDOUT, "feedback")
    encoder = Encoder(model)
    source = PilotFile(file, encoder.manifest.grid, Reading(**reading))
    layout = source.axes.layout(layout)
    chunks = counted(source.chunks(), "Encoding", len(source))
    parts = each_part(chunks, lambda pilots: encoder.encode(pilots, layout=layout, bits=bits))
    feedback = Feedback.join(parts)
    write_json(output, (feedback[0] if source.axes.single else feedback).fields())
