"""Figures, in colours that stay apart for colour-blind readers (Okabe and Ito's)."""

import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from semcsi.data.atomic import replacing
from semcsi.evaluation.published import PUBLISHED_TOP1
from semcsi_console.tables import snr_label

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
BASELINES = {
    "sweep": ("#000000", "x"),
    "Type I-style": ("#E69F00", "^"),
    "eType II-style": ("#CC79A7", "s"),
    "commonest": ("#999999", "."),
}
Rows = Sequence[dict[str, Any]]


def panels(titles: Sequence[str], columns: int = 3, **settings: Any) -> tuple[Figure, list[Axes]]:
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


def save(figure: Figure, path: Path, title: str) -> None:
    """With one legend for all panels."""
    entries = {
        n: h
        for panel in figure.axes
        for h, n in zip(*panel.get_legend_handles_labels(), strict=True)
    }
    legend = figure.legend(
        entries.values(), entries, loc="outside lower center", ncols=3, frameon=False
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    figure.suptitle(title, parse_math=False, fontsize=11)
    with replacing(path) as scratch:
        figure.savefig(scratch, dpi=110, format=path.suffix[1:] or "png")


def _styles(rows: Rows) -> dict[str, tuple[str, str]]:
    models = dict.fromkeys(row["method"] for row in rows if row["feedback"].endswith("floats"))
    return {name: (c, "o") for name, c in zip(models, itertools.cycle(COLOURS))} | BASELINES


def _curve(panel: Axes, x: Sequence[float], rows: Rows, measure: str, **style: Any) -> None:
    value, low, high = ([row[measure][key] for row in rows] for key in ("value", "low", "high"))
    panel.plot(x, value, markersize=5, **style)
    panel.vlines(x, low, high, color=style["color"], alpha=0.4)


def _snr_axis(panel: Axes, snrs: Sequence[float | str]) -> None:
    panel.set_xticks(range(len(snrs)), [snr_label(snr).removesuffix(" dB") for snr in snrs])
    panel.set_xlabel("SNR, dB")


def against_snr(panel: Axes, rows: Rows, measure: str, label: str) -> None:
    """Each model's embedding beside the sweep, with 95% intervals."""
    snrs = sorted({row["snr_db"] for row in rows}, key=float)
    for name, (colour, marker) in _styles(rows).items():
        own = [
            r
            for r in rows
            if r["method"] == name and (name == "sweep" or "floats" in r["feedback"])
        ]
        if own := sorted((r for r in own if measure in r), key=lambda r: float(r["snr_db"])):
            places, line = [snrs.index(r["snr_db"]) for r in own], ":" if name == "sweep" else "-"
            _curve(
                panel, places, own, measure, color=colour, marker=marker, linestyle=line, label=name
            )
    _snr_axis(panel, snrs)
    panel.set_ylabel(label)


def against_bits(panel: Axes, rows: Rows, snr_db: float | str) -> None:
    """SGCS of each payload and codebook, with 95% intervals."""
    for name, (colour, marker) in _styles(rows).items():
        own = [r for r in rows if r["method"] == name and r["snr_db"] == snr_db and r["bits"]]
        if own := [r for r in own if not r["feedback"].endswith(("floats", "bytes"))]:
            _curve(
                panel,
                [r["bits"] for r in own],
                own,
                "sgcs",
                color=colour,
                marker=marker,
                label=name,
            )
    panel.set_xscale("log", base=2)
    panel.set_xticks(ticks := [8, 16, 32, 64, 128, 256], map(str, ticks))
    panel.set(xlabel="feedback bits", ylabel="SGCS")


def evaluation(report: Mapping[str, Any], folder: Path, payloads: bool) -> None:
    rows, title = report["rows"], f"{report['users']} users of {report['data']}"
    measures = {"top1": "top-1, %", "sgcs": "SGCS", "nmse_db": "aligned NMSE, dB"}
    figure, axes = panels(["Beam", "Precoding", "Reconstruction"])
    for panel, (measure, label) in zip(axes, measures.items(), strict=True):
        against_snr(panel, rows, measure, label)
    save(figure, folder / "snr.png", title)
    if payloads:
        snr = min((row["snr_db"] for row in rows), key=lambda value: abs(float(value) - 10))
        figure, (panel,) = panels([snr_label(snr)])
        against_bits(panel, rows, snr)
        save(figure, folder / "bits.png", title)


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
