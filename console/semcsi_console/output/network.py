"""Shows and writes a simulation of a network."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from semcsi.evaluation.results import Row
from semcsi_console.output import files
from semcsi_console.output.comparisons import needed_bits
from semcsi_console.output.tables import (
    Column,
    Sheet,
    progress_bar,
    sheet,
    show,
    show_json,
    status,
    table,
)

if TYPE_CHECKING:
    from semcsi.network.simulation import Simulation

LABELS = ("method", "setting", "period_ms", "subband", "cqi_subband", "predict")
THROUGHPUTS = {"mean_mbps": "mean", "edge_mbps": "5th percentile"}
PLAIN = {
    "overhead_bps": Column("overhead bit/s", ",.0f"),
    "pmi_bps": Column("PMI+RI bit/s", ",.0f"),
    "bler": Column("blocks lost", ".1%"),
    "rank": Column("mean rank", ".2f"),
    "layers": Column("cell's layers", ".1f"),
}


@contextmanager
def progress(drops: int) -> Iterator[Callable[[int], None]]:
    """A bar on a terminal, and in a log a line for each drop."""
    done = 0

    def advance(more: int) -> None:
        nonlocal done
        done += more
        move_bar(more)
        if not status.is_terminal:
            status.print(f"{done} of {drops} drops are done")

    with progress_bar(f"Simulating {drops} drops", drops) as move_bar:
        yield advance


def publish(result: Simulation, out: Path, plot: bool, as_json: bool) -> None:
    """Write the files and figures to `out`, and print the tables."""
    report: Row = {"command": files.command_line()} | result.to_json()
    sheets = [_throughput_sheet(report), *_match_sheets(report["matches"])]
    users = np.arange(result.drops * result.network.total_users)
    files.write_json(out / "results.json", report)
    files.write_summary(out / "results.csv", result.rows, LABELS, THROUGHPUTS, PLAIN)
    files.write_users(out / "users.csv", result.scores, LABELS, users)
    files.write_latex(out / "table.tex", sheets, report)
    if plot and files.can_plot():
        rows = [
            row | {"throughput": scores.users["throughput_mbps"]}
            for row, scores in zip(result.rows, result.scores, strict=True)
        ]
        _draw(rows, out, files.origin(report))
    if as_json:
        return show_json(report)
    show(*(table(*content) for content in sheets))
    show(f"The files in {out} add the figures and each user's results.")


def _throughput_sheet(report: Row) -> Sheet:
    network = report["network"]
    title = (
        f"One user's throughput in Mbit/s, with 95% intervals; {report['drops']} drops of "
        f"{3 * network['sites']} cells with {network['users']} users each"
    )
    rows = [
        row | {name: with_interval(row[name], ".2f") for name in THROUGHPUTS}
        for row in report["rows"]
    ]
    columns = {name: Column(heading, "") for name, heading in THROUGHPUTS.items()}
    return sheet(title, rows, LABELS[:2], columns | PLAIN)


def _match_sheets(matches: Sequence[Row]) -> Iterator[Sheet]:
    """For each method, its standing against each size of eType II, if it comes near any."""
    reaching = {match["method"] for match in matches if match["found"] != "not reached"}
    reaching |= {match["method"] for match in matches if match["gain"]}
    shown = (match for match in matches if match["method"] in reaching)
    for method, own in itertools.groupby(shown, lambda match: match["method"]):
        lines = [
            [
                match["setting"],
                THROUGHPUTS[match["measure"]],
                share_needed(match, "share"),
                share_needed(match, "pmi_share"),
                with_interval(match["gain"], "+.1f") if match["gain"] else "",
            ]
            for match in own
        ]
        headings = "overhead that\nmatches it, %", "without\nthe CQI, %", "gain at its\noverhead, %"
        title = f"{method} against eType II, with paired 95% intervals"
        yield Sheet(title, ["eType II", "throughput", *headings], lines, text_columns=2)


def share_needed(match: Row, name: str) -> str:
    return needed_bits({"found": match["found"], "bits": match[name]})


def with_interval(estimate: Row, form: str) -> str:
    value, low, high = (format(estimate[end], form) for end in ("value", "low", "high"))
    return f"{value} ({low} to {high})"


def _draw(rows: Sequence[Row], folder: Path, origin: str) -> None:
    from semcsi_console.output import figures

    labels = {name: f"{words} throughput, Mbit/s" for name, words in THROUGHPUTS.items()}
    figures.save(against_overhead, rows, labels, folder / "overhead", origin)
    figures.save(distributions, rows, {"throughput": "throughput, Mbit/s"}, folder / "cdf", origin)


def against_overhead(panel: Any, rows: Sequence[Row], measure: str, label: str) -> None:
    from semcsi_console.output import plots

    in_kbps = [row | {"kbps": row.get("overhead_bps", 0) / 1e3} for row in rows]
    plots.against_bits(panel, in_kbps, measure, label, bits="kbps", bits_label="overhead, kbit/s")


def distributions(panel: Any, rows: Sequence[Row], measure: str, label: str) -> None:
    """Each method's CDF, at the overhead nearest to that of eType II's middle size."""
    from semcsi_console.output import plots

    costs = [row["overhead_bps"] for row in rows if row["scheme"] == "etype2"]
    aim = np.median(costs or [row.get("overhead_bps", 1) for row in rows])
    for own, style in plots.grouped(rows, plots.curve_name):
        row = min(own, key=lambda row: abs(np.log(row.get("overhead_bps", aim) / aim)))
        if "overhead_bps" in row:
            style["label"] += f", {row['overhead_bps'] / 1e3:.1f} kbit/s"
        plots.cdf(panel, row[measure], **style)
    panel.set_xlabel(label)
