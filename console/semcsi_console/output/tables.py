"""Tables and JSON for the terminal. Results go to stdout, and progress to stderr."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

from rich import box
from rich.console import Console
from rich.progress import Progress, track
from rich.table import Table

from semcsi.evaluation.results import Row

status = Console(stderr=True, markup=False, highlight=False)


class Column(NamedTuple):
    heading: str
    format: str
    """Of a number, such as `.2f`."""


MEASURES = {
    "top1": Column("top-1 %", ".1f"),
    "top3": Column("top-3 %", ".1f"),
    "top5": Column("top-5 %", ".1f"),
    "within_1db": Column("within 1 dB %", ".1f"),
    "gain_loss_db": Column("loss dB", ".3f"),
    "gain_loss_p95_db": Column("p95 dB", ".2f"),
    "beam_se": Column("beam b/s/Hz", ".2f"),
    "subband_se": Column("subband b/s/Hz", ".2f"),
    "sgcs": Column("SGCS", ".3f"),
    **{f"sgcs_{layer}": Column(f"SGCS layer {layer}", ".3f") for layer in range(1, 5)},
    "nmse_db": Column("aligned NMSE dB", ".1f"),
    "rank_accuracy": Column("rank %", ".1f"),
    "nmse_all_db": Column("all-tone aligned NMSE dB", ".1f"),
    "plain_nmse_db": Column("plain NMSE dB", ".1f"),
    "rank": Column("mean rank", ".2f"),
    "rate": Column("one-user b/s/Hz", ".2f"),
    "scheduled_rate": Column("scheduled b/s/Hz", ".2f"),
    "group_rate": Column("group b/s/Hz", ".1f"),
}
SIZES = {"mean_bits": Column("mean bits", ".1f"), "largest_bits": Column("largest bits", "d")}
COSTS = {
    "ue_ms": Column("UE ms", ".2f"),
    "gnb_ms": Column("gNB ms", ".2f"),
    "size_kb": Column("size kB", ".0f"),
}
COLUMNS = SIZES | MEASURES | COSTS


class Sheet(NamedTuple):
    """A table's content, for the terminal or for LaTeX."""

    title: str
    headings: Sequence[str]
    lines: Sequence[Sequence[object]]
    text_columns: int = 1


def progress[Item](items: Iterable[Item], title: str, total: int) -> Iterable[Item]:
    return track(
        items, title, total, console=status, transient=True, disable=not status.is_terminal
    )


@contextmanager
def progress_bar(title: str, total: int) -> Iterator[Callable[[int], None]]:
    """For work that is not a loop of the caller's. Yields a function to tell of steps done."""
    with Progress(console=status, transient=True, disable=not status.is_terminal) as bar:
        yield partial(bar.advance, bar.add_task(title, total=total))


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


def cell(row: Row, name: str, columns: Mapping[str, Column] = COLUMNS) -> str:
    """A plain number, or the value of an `Estimate`."""
    value = row.get(name)
    if value is None:
        return ""
    return format(value["value"] if isinstance(value, dict) else value, columns[name].format)


def sheet(
    title: str, rows: Sequence[Row], labels: Sequence[str], columns: Mapping[str, Column]
) -> Sheet:
    """The `labels` of each row, and those of the `columns` that any row has."""
    present = [name for name in columns if any(name in row for row in rows)]
    headings = [*labels, *(_stacked(columns[name].heading) for name in present)]
    lines = [
        ["" if row[name] is None else row[name] for name in labels]
        + [cell(row, name, columns) for name in present]
        for row in rows
    ]
    return Sheet(title, headings, lines, text_columns=min(2, len(labels)))


def _stacked(heading: str) -> str:
    """A heading on several lines, to keep its column narrow."""
    return heading.replace(" ", "\n", 1).replace(" NMSE", "\nNMSE")


def score_table(title: str, rows: Sequence[Row]) -> Table:
    return table(*sheet(title, rows, ("method", "feedback", "bits"), MEASURES))


def snr_label(snr_db: float | str) -> str:
    return "no noise" if float(snr_db) == float("inf") else f"{float(snr_db):g} dB"
