"""Tables and JSON for the terminal. Results go to stdout, and progress to stderr."""

import json
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

from rich import box
from rich.console import Console
from rich.progress import track
from rich.table import Table

Item = TypeVar("Item")
status = Console(stderr=True, markup=False, highlight=False)

# Each measure's heading and number format.
MEASURES = {
    "top1": ("top-1 %", ".1f"),
    "top3": ("top-3 %", ".1f"),
    "top5": ("top-5 %", ".1f"),
    "within_1db": ("≤1 dB %", ".1f"),
    "gain_loss_db": ("loss dB", ".3f"),
    "gain_loss_p95_db": ("p95 dB", ".2f"),
    "beam_se": ("beam b/s/Hz", ".2f"),
    "subband_se": ("subband b/s/Hz", ".2f"),
    "sgcs": ("SGCS", ".3f"),
    "nmse_db": ("NMSE dB", ".1f"),
    "rank_accuracy": ("rank %", ".1f"),
}


def progress(items: Iterable[Item], title: str, total: int) -> Iterable[Item]:
    return track(
        items, title, total, console=status, transient=True, disable=not status.is_terminal
    )


def table(
    title: str, headings: Sequence[str], rows: Iterable[Sequence[object]], text_columns: int = 1
) -> Table:
    result = Table(title=title, title_justify="left", box=box.SIMPLE_HEAD, collapse_padding=True)
    for index, heading in enumerate(headings):
        result.add_column(
            heading, justify="left" if index < text_columns else "right", overflow="fold"
        )
    for row in rows:
        result.add_row(*map(str, row))
    return result


def show(*parts: Table | str) -> None:
    console = Console(markup=False, highlight=False)
    console.width = max(console.width, 140)  # better to wrap than to cut a figure
    for part in parts:
        console.print(part)


def show_json(content: Any) -> None:
    print(json.dumps(content, indent=1, allow_nan=False))


def cell(row: dict[str, Any], measure: str) -> str:
    value = row.get(measure)
    if value is None:
        return ""
    return format(value["value"] if isinstance(value, dict) else value, MEASURES[measure][1])


def score_table(title: str, rows: Sequence[dict[str, Any]]) -> Table:
    """Rows of an evaluation, with the measures that any of them has."""
    measures = [name for name in MEASURES if any(name in row for row in rows)]
    headings = [
        "method",
        "feedback",
        "bits",
        *(MEASURES[name][0].replace(" ", "\n", 1) for name in measures),
    ]
    lines = (
        [r["method"], r["feedback"], r["bits"], *(cell(r, name) for name in measures)] for r in rows
    )
    return table(title, headings, lines, text_columns=2)


def snr_label(snr_db: float | str) -> str:
    return "no noise" if float(snr_db) == float("inf") else f"{float(snr_db):g} dB"
