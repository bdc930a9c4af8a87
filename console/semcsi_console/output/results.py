"""Shows and writes a result of the scorer, whichever command it comes from."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from semcsi.evaluation.results import Result, Row
from semcsi_console.output import files
from semcsi_console.output.comparisons import describe, headlines, match_sheets
from semcsi_console.output.tables import (
    COLUMNS,
    COSTS,
    MEASURES,
    SIZES,
    Column,
    Sheet,
    sheet,
    show,
    show_json,
    snr_label,
    table,
)

LABELS = ("method", "setting", "feedback", "bits")
# A page has no room for these.
NOT_IN_LATEX = ("top3", "top5", "within_1db", "gain_loss_p95_db", "beam_se", "rank_accuracy")


def publish(result: Result, notes: Iterable[str], out: Path, plot: bool, as_json: bool) -> None:
    """Write the files and figures to `out`, and print the tables with `notes` under them."""
    report: Row = {"command": files.command_line()} | result.to_json()
    rows = [row | cost for row, cost in zip(report["rows"], report["costs"], strict=True)]
    _write(out, report, rows, result)
    if plot and files.can_plot():
        from semcsi_console.output import figures

        figures.draw(report, result.scores, out)
    if as_json:
        return show_json(report)
    # The beam's many measures leave a terminal no room for the costs.
    sheets = _sheets(report, rows, MEASURES if "top1" in rows[0] else COLUMNS)
    show(*(table(*content) for content in sheets), *notes)
    show(f"The files in {out} add 95% intervals, times, sizes and each user's results.")
    show(*headlines(report))


def _sheets(report: Row, rows: list[Row], columns: Mapping[str, Column]) -> list[Sheet]:
    """The scores, at each SNR where there are several, and then the bits that match a baseline."""
    labels = [name for name in LABELS if name in rows[0] and name not in _counted(rows)]
    if "sgcs_1" in rows[0]:  # their mean would only repeat the layers
        columns = {name: column for name, column in columns.items() if name != "sgcs"}
    scores = []
    for snr in dict.fromkeys(row.get("snr_db") for row in rows):
        title = describe(report) + ("" if snr is None else f"; {snr_label(snr)}")
        scores.append(sheet(title, [r for r in rows if r.get("snr_db") == snr], labels, columns))
    return [*scores, *match_sheets(report)]


def _counted(rows: list[Row]) -> tuple[str, ...]:
    """Where reports vary in size, `bits` is measured and labels nothing."""
    return ("bits",) if "mean_bits" in rows[0] else ()


def _write(out: Path, report: Row, rows: list[Row], result: Result) -> None:
    def present(names: Iterable[str]) -> list[str]:
        return [name for name in names if any(name in row for row in rows)]

    labels = present([*LABELS, "snr_db", "nmse_kind"])
    files.write_json(out / "results.json", report)
    files.write_summary(
        out / "results.csv", rows, labels + present(SIZES), present(MEASURES), COSTS
    )
    stated = [name for name in labels if name not in _counted(rows)]
    files.write_users(out / "users.csv", result.scores, stated, result.ids)
    printed = {name: column for name, column in COLUMNS.items() if name not in NOT_IN_LATEX}
    files.write_latex(out / "table.tex", _sheets(report, rows, printed), report)
