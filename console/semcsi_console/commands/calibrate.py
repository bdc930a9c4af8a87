"""`semcsi calibrate`."""

import math
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from semcsi_console import options
from semcsi_console.options import OUTPUT, PATH, option

if TYPE_CHECKING:
    from semcsi.reports.calibration import Calibration
    from semcsi.reports.config import ReportConfig

READ_ENTRIES = 2**28  # 2 GB of complex64; the users of a larger file come from its start


@click.command()
@click.argument("file", type=PATH)
@option("-o", "--output", type=OUTPUT, help="The configuration, for --config.  [default: stdout]")
@options.report_config()
@options.eigenvectors
@options.mimo_file_reading
@options.workers
def calibrate(
    file: Path, output: Path | None, eigenvectors: bool, workers: int | None, **settings: Any
) -> None:
    """Learn an array's port order and phases from a file of a few hundred users' channels.

    They are kept only if they help users that they were not fitted to. The other commands read the
    result with --config.
    """
    from semcsi.data.arrays import Reading
    from semcsi.data.atomic import STDOUT
    from semcsi.radio.array_fit import MIN_USERS
    from semcsi.reports.calibration import learn_array, spread
    from semcsi_console import inputs
    from semcsi_console.output import writing

    writing.check_json_output(file, output or STDOUT, "configuration")
    fields = {"layout": "3gpp"} | inputs.read_config(settings)
    source, config = inputs.open_channels(
        file, fields, Reading(**settings), eigenvectors=eigenvectors
    )
    readable = min(len(source), READ_ENTRIES // math.prod(source.axes.sample_shape))
    chosen = set(spread(readable, config))
    stored = chain.from_iterable(writing.counted(source.chunks(), "Reading", readable))
    samples = (pair for pair in enumerate(islice(stored, readable)) if pair[0] in chosen)
    learned = learn_array(samples, config, eigenvectors=eigenvectors, workers=workers)

    # Only what was stated or learned, so that the file does not fix a default or the band.
    written = learned.config.model_dump(mode="json", include={*fields, "calibration"})
    writing.write_json(output or STDOUT, written)
    if learned.users < MIN_USERS:
        summary = f"Nothing was changed: {learned.users} users are too few; it takes {MIN_USERS}."
    else:
        summary = _summary(learned, config)
    click.echo(summary, err=True)


def _summary(learned: Calibration, given: ReportConfig) -> str:
    config = learned.config
    if config == given:
        return (
            f"Nothing was changed: no other order and no phases clearly help these {learned.users} "
            f"users, whose SGCS at rank 1 is {learned.sgcs_before:.3f}."
        )
    name = config.layout if isinstance(config.layout, str) else "your list"
    order = f"{name}, as given" if config.layout == given.layout else name
    phases = "none needed"
    if config.calibration:
        rms = math.hypot(*config.calibration) / math.sqrt(config.ports)
        phases = f"errors of {rms:.0f}° rms"
    return (
        f"Port order: {order}\nPort phases: {phases}\n"
        f"SGCS at rank 1: {learned.sgcs_before:.3f} before and {learned.sgcs_after:.3f} after, on "
        f"{learned.users} users, each scored by a fit to others"
    )
