"""`semcsi reproduce`."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from semcsi_console import options
from semcsi_console.options import COUNT, FOLDER, option


@click.command()
@options.source
@option("--cell", "cells", multiple=True, help="Only this one, such as pilots-ad-semantic.")
@option("--epochs", type=COUNT, default=50, help="At most, for each stage.")
@option("--seeds", type=COUNT, default=3, help="For the three cells of claim 5.")
@option("--out", type=FOLDER, default="runs/paper", help="For paper.json and its figure.")
@option("--work", type=FOLDER, help="For finished cells and checkpoints.  [default: OUT/cells]")
@options.device
@options.as_json
def reproduce(
    cells: Sequence[str],
    epochs: int,
    seeds: int,
    out: Path,
    work: Path | None,
    device: str,
    as_json: bool,
    **settings: Any,
) -> None:
    """Train and score the paper's table. Repeat to resume."""
    from semcsi.data.atomic import write_bytes
    from semcsi.data.channels import Multipath
    from semcsi.data.splits import natural_split
    from semcsi.evaluation.published import PAPER_SNRS_DB
    from semcsi.radio.grid import Grid
    from semcsi_console.output import plots
    from semcsi_console.output.tables import show, show_json, snr_label, status, table
    from semcsi_training.loop import check_device
    from semcsi_training.paper.table import finished_cells, is_in_paper, plan, run_cell

    source, grid, work = options.pop_source(settings), Grid(), work or out / "cells"
    everything, wanted = plan((), source.seed, seeds), plan(cells, source.seed, seeds)
    channels = source.load(grid).subset(source.users, source.seed)
    if isinstance(channels, Multipath) and channels.absolute_delays is not None:
        # The paper takes DeepMIMO's channels as they come, with the time of flight in them.
        channels = replace(channels, delays=channels.absolute_delays)
    if not cells and natural_split(channels, source.seed).kind != "blocks":
        status.print(f"{channels.name} cannot be split by blocks, so that run is left out")
        wanted = [cell for cell in wanted if cell.split != "blocks"]
    try:
        for cell in wanted:
            run_cell(cell, channels, grid, epochs, work, check_device(device))
            # Cells of earlier commands with these settings stay in the table.
            entries = finished_cells(everything, channels, epochs, work)
            write_bytes(out / "paper.json", json.dumps(entries, indent=1).encode() + b"\n")
    except KeyboardInterrupt:
        status.print("Interrupted. The same command goes on where this one stopped.")
        raise SystemExit(130) from None
    if comparable := [entry for entry in entries if is_in_paper(entry)]:
        plots.paper_table(comparable, out / "paper.png")
    if as_json:
        return show_json(entries)
    title = (
        f"Top-1 in % on {len(channels)} users of {channels.description}, "
        f"at most {epochs} epochs; in brackets the paper's, on its own data"
    )
    show(table(title, ["cell", "seed", *map(snr_label, PAPER_SNRS_DB)], map(_line, entries)))


def _line(entry: dict[str, Any]) -> list[object]:
    from semcsi.evaluation.published import PUBLISHED_TOP1
    from semcsi_training.paper.table import is_in_paper

    key = entry["observation"], entry["domain"], entry["method"]
    name = " ".join(key) + ", weight 0" * (entry["reconstruction_weight"] == 0)
    name += ", blocks" * (entry["split"] == "blocks")
    theirs = [f" ({value})" if is_in_paper(entry) else "" for value in PUBLISHED_TOP1[key]]
    ours = entry["top1"].values()
    return [name, entry["seed"], *(f"{a:.1f}{b}" for a, b in zip(ours, theirs, strict=True))]
