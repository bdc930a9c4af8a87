"""The figures of a result of the scorer: a PDF for each measure, and a PNG to look at."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from semcsi.evaluation.metrics import decibels
from semcsi.evaluation.results import Row, Scores
from semcsi_console.output import plots
from semcsi_console.output.files import origin

TYPICAL_SNR_DB = 10
AGAINST_SNR = {"top1": "top-1, %", "sgcs": "SGCS", "nmse_db": "aligned NMSE, dB"}


def draw(report: Row, results: Sequence[Scores], folder: Path) -> None:
    rows = [row | {"users": _as_drawn(s)} for row, s in zip(report["rows"], results, strict=True)]
    made_by = origin(report)
    if "snr_db" in rows[0]:
        save(plots.against_snr, rows, AGAINST_SNR, folder / "snr", made_by)
        snrs = (row["snr_db"] for row in rows)
        snr = min(snrs, key=lambda snr: abs(float(snr) - TYPICAL_SNR_DB))
        rows = [row for row in rows if row["snr_db"] == snr]
        labels = {"sgcs": "SGCS without noise" if snr == "inf" else f"SGCS at an SNR of {snr:g} dB"}
    else:
        labels = axis_labels(report)
    save(plots.against_bits, rows, labels, folder / "bits", made_by)
    save(plots.distributions, rows, labels, folder / "cdf", made_by, for_screen=False)


def save(
    plot: Callable[..., None],
    rows: plots.Rows,
    labels: dict[str, str],
    stem: Path,
    made_by: str,
    for_screen: bool = True,
) -> None:
    """STEM-MEASURE.pdf for each measure, and STEM.png with all of them.

    Args:
        plot: is called as `plot(panel, rows=, measure=, label=)`.
        labels: each measure's axis label.
    """
    parts = {m: partial(plot, rows=rows, measure=m, label=label) for m, label in labels.items()}
    for measure, part in parts.items():
        plots.save_column(Path(f"{stem}-{measure}.pdf"), part, made_by)
    if for_screen:
        figure, axes = plots.panels([""] * len(parts), columns=2 if len(parts) == 4 else 3)
        for panel, part in zip(axes, parts.values(), strict=True):
            part(panel)
        plots.save(figure, Path(f"{stem}.png"), origin=made_by)


def axis_labels(report: Row) -> dict[str, str]:
    """For the measures that a comparison has."""
    layers = "" if report["config"]["rank"] == 1 else ", mean of the layers"
    labels = {
        "sgcs": f"SGCS{layers}",
        "rate": "one user's rate, bit/s/Hz",
        "group_rate": f"sum rate of {report['conditions']['group']} users, bit/s/Hz",
        "plain_nmse_db": "plain NMSE, dB",
    }
    return {name: text for name, text in labels.items() if any(name in r for r in report["rows"])}


def _as_drawn(scores: Scores) -> Row:
    """Each user's measures, in the units of the rows."""
    users = scores.users
    if "plain_nmse" in users:
        users["plain_nmse_db"] = decibels(users["plain_nmse"])
    return users
