"""The parts of figures, in colours that stay apart for colour-blind readers (Okabe and Ito's)."""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from semcsi.data.atomic import replacing
from semcsi.evaluation.published import PUBLISHED_TOP1
from semcsi.evaluation.results import Row
from semcsi.radio.types import Real
from semcsi_console.output.tables import snr_label

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
MODEL_COLOURS = ("#0072B2", "#009E73", "#CC79A7", "#56B4E9", "#332288", "#999933")
BASELINE_COLOURS = {
    **dict.fromkeys(["eType II", "eType II-style"], "#D55E00"),
    "angle-delay": "#882255",
    **dict.fromkeys(["Type I", "Type I-style"], "#E69F00"),
    **dict.fromkeys(["ideal", "sweep"], "#000000"),
    **dict.fromkeys(["uncompressed", "ideal beam"], "#666666"),
    "commonest": "#AAAAAA",
}
MARKERS = "os^Dvx+P*<>"
LINES = ("-", "--", "-.", ":")
COLUMN_INCHES = 3.5  # one of IEEE's two
COLUMN_STYLE: dict[Any, float] = {
    "font.size": 8,
    "legend.fontsize": 7,
    "lines.markersize": 3.5,
    "lines.linewidth": 1.1,
}
COLUMN_CHARACTERS = 66  # of a legend
Rows = Sequence[Row]


def panels(titles: Sequence[str], columns: int = 3, **settings: Any) -> tuple[Figure, list[Axes]]:
    """A figure for the screen."""
    columns = min(columns, len(titles))
    rows = -(-len(titles) // columns)
    figure = Figure(figsize=(max(6.4, 4.2 * columns), 3.3 * rows + 0.9), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **settings).flat)
    for spare in axes[len(titles) :]:
        spare.remove()
    for panel, title in zip(axes, titles, strict=False):
        panel.set_title(title, fontsize=10, parse_math=False)
        panel.grid(alpha=0.3)
    return figure, axes[: len(titles)]


def save(figure: Figure, path: Path, title: str = "", origin: str = "") -> None:
    """A figure of `panels`, with one legend for all."""
    _legend(figure, min(5, 2 + len(figure.axes)))
    if title:
        figure.suptitle(title, parse_math=False, fontsize=11)
    _write(figure, path, origin)


def save_column(path: Path, draw: Callable[[Axes], None], origin: str) -> None:
    """A vector figure with no title, to print at a column's width without scaling."""
    with matplotlib.rc_context(COLUMN_STYLE):
        figure = Figure(layout="constrained")
        panel = figure.subplots()
        panel.grid(alpha=0.3)
        draw(panel)
        labels = panel.get_legend_handles_labels()[1]
        columns = _legend_columns(labels)
        figure.set_size_inches(COLUMN_INCHES, 2.3 + 0.15 * math.ceil(len(labels) / columns))
        _legend(figure, columns)
        _write(figure, path, origin)


def _legend_columns(labels: Sequence[str]) -> int:
    """As many as fit in a column's width, each as wide as its longest label and a sample line."""
    lengths = np.array([len(label) + 7 for label in labels])
    counts = range(1, min(4, len(labels)) + 1)
    widths = {n: sum(part.max() for part in np.array_split(lengths, n)) for n in counts}
    return max((n for n, width in widths.items() if width <= COLUMN_CHARACTERS), default=1)


def _legend(figure: Figure, columns: int) -> None:
    entries = {
        name: handle
        for panel in figure.axes
        for handle, name in zip(*panel.get_legend_handles_labels(), strict=True)
    }
    legend = figure.legend(
        entries.values(),
        entries,
        loc="outside lower center",
        ncols=columns,
        frameon=False,
        columnspacing=1,
        handletextpad=0.5,
    )
    for text in legend.get_texts():
        text.set_parse_math(False)


def _write(figure: Figure, path: Path, origin: str) -> None:
    kind = path.suffix[1:].lower() or "png"
    metadata = {"pdf": {"Subject": origin, "CreationDate": None}, "png": {"Description": origin}}
    # Publishers refuse the Type 3 fonts that Matplotlib embeds by default.
    with replacing(path) as scratch, matplotlib.rc_context({"pdf.fonttype": 42}):
        figure.savefig(scratch, dpi=110, format=kind, metadata=metadata.get(kind))


def series_name(row: Row) -> str:
    """Names one row of each SNR."""
    return str(row.get("series", row["method"]))


def curve_name(row: Row) -> str:
    """Names the rows that differ only in their bits."""
    if "feedback" not in row or row["method"] in BASELINE_COLOURS:
        return str(row["method"])
    return f"{row['method']}, {row['feedback']}"


def grouped(
    rows: Rows, name: Callable[[Row], str], measure: str = "method"
) -> Iterable[tuple[list[Row], dict[str, Any]]]:
    """The rows of each name that have `measure`, with a style that is alike for all measures: a
    colour for each method, then a marker and a line.
    """
    groups = defaultdict(list)
    for row in rows:
        groups[name(row)].append(row)
    colours, spare = dict(BASELINE_COLOURS), itertools.cycle(MODEL_COLOURS)
    used: dict[str, int] = defaultdict(int)
    for label, own in groups.items():
        family = own[0]["method"].removesuffix(", predicted")
        if family not in colours:
            colours[family] = next(spare)
        variant, used[family] = used[family], used[family] + 1
        # Methods differ in their markers too, for a page that is printed in grey.
        marker = MARKERS[(list(used).index(family) + variant) % len(MARKERS)]
        style = {"color": colours[family], "marker": marker, "linestyle": LINES[variant % 4]}
        # Matplotlib leaves out of the legend any label that starts with an underscore.
        style["label"] = f" {label}" if label.startswith("_") else label
        if measured := [row for row in own if measure in row]:
            yield measured, style


def curve(panel: Axes, x: Sequence[float], rows: Rows, measure: str, **style: Any) -> None:
    """With 95% intervals."""
    value, low, high = ([row[measure][key] for row in rows] for key in ("value", "low", "high"))
    if len(x) == 1:
        style["linestyle"] = ""
    panel.plot(x, value, **style)
    panel.vlines(x, low, high, color=style["color"], alpha=0.4)


def _snr_axis(panel: Axes, snrs: Sequence[float | str]) -> None:
    panel.set_xticks(range(len(snrs)), [snr_label(snr).removesuffix(" dB") for snr in snrs])
    panel.set_xlabel("SNR, dB")


def against_snr(panel: Axes, rows: Rows, measure: str, label: str) -> None:
    """Every method that has `measure`."""
    snrs = sorted({row["snr_db"] for row in rows}, key=float)
    for own, style in grouped(rows, series_name, measure):
        own.sort(key=lambda row: float(row["snr_db"]))
        curve(panel, [snrs.index(row["snr_db"]) for row in own], own, measure, **style)
    _snr_axis(panel, snrs)
    panel.set_ylabel(label)


def against_bits(
    panel: Axes,
    rows: Rows,
    measure: str,
    label: str,
    *,
    bits: str = "bits",
    bits_label: str = "feedback bits",
) -> None:
    """Every method that has `measure`. One that sends no bits is a level line.

    Args:
        bits: the field of a row that goes along the axis.
    """
    for own, style in grouped(rows, curve_name, measure):
        if own[0].get(bits):
            own.sort(key=lambda row: row[bits])
            curve(panel, [row[bits] for row in own], own, measure, **style)
        else:
            style["marker"] = ""
            panel.axhline(own[0][measure]["value"], **style)
    panel.set_xscale("log", base=2)
    panel.xaxis.set_major_formatter("{x:g}")
    panel.set(xlabel=bits_label, ylabel=label)


def cdf(panel: Axes, values: Real, **style: Any) -> None:
    """The distribution of `values`, without any NaN."""
    shares = np.linspace(0, 1, 201)
    panel.plot(np.nanquantile(values, shares), shares, markevery=(20, 40), **style)
    panel.set(ylabel="CDF", ylim=(0, 1))


def distributions(panel: Axes, rows: Rows, measure: str, label: str, bits: int = 128) -> None:
    """Each method's CDF over the users, at its size nearest to `bits`; rows need their `users`."""
    for own, style in grouped(rows, curve_name, measure):
        row = min(own, key=lambda row: abs(math.log((row.get("bits") or bits) / bits)))
        if row.get("bits") and not row.get("feedback", "").endswith(("floats", "bytes")):
            style["label"] += f", {row['bits']} bits"
        cdf(panel, row["users"][measure], **style)
    panel.set_xlabel(label)


def paper_table(entries: Rows, path: Path) -> None:
    """One panel for each input, with our cells solid and the paper's dashed."""
    inputs = list(dict.fromkeys((e["observation"], e["domain"]) for e in entries))
    inputs.sort(key=lambda pair: pair[1], reverse=True)
    figure, axes = panels([", ".join(pair) for pair in inputs], sharey=True)
    for panel, pair in zip(axes, inputs, strict=True):
        for method, colour in zip(("Semantic", "CsiNet", "Direct"), COLOURS, strict=False):
            key = (*pair, method)
            if ours := next(
                (e for e in entries if (e["observation"], e["domain"], e["method"]) == key), None
            ):
                panel.plot(
                    list(ours["top1"].values()),
                    "o-",
                    color=colour,
                    markersize=4,
                    label=f"{method}, ours",
                )
                panel.plot(PUBLISHED_TOP1[key], "--", color=colour, label=f"{method}, the paper")
        _snr_axis(panel, list(entries[0]["top1"]))
        panel.set(ylabel="top-1, %", ylim=(0, 100))
    save(
        figure,
        path,
        f"Ours on {entries[0]['users']} users of {entries[0]['data']}; the paper on its own data",
    )
