"""The tables and figure of what benchmarks.quality.channel measured."""

from benchmarks.quality.channel import ARRAYS, BITS, FADING, MORE_BITS, SOURCES
from benchmarks.results import ROOT, load
from semcsi_console.output import plots
from semcsi_console.output.tables import cell

cases = load("channel")
METHODS = "paths", "angle-delay"


def by_budget(case, method):
    return {row["budget"]: row for row in cases[case]["rows"] if row["method"] == method}


def channel_nmse():
    """`paths`, in bold where it is behind, and in brackets the baseline."""

    def both(ours, theirs):
        text = cell(ours, "plain_nmse_db")
        if ours["plain_nmse_db"]["value"] > theirs["plain_nmse_db"]["value"]:
            text = f"**{text}**"
        return f"{text} ({cell(theirs, 'plain_nmse_db')})".replace("-", "−")

    yield "Bits", *(f"{bits:,}" for bits in BITS)
    for name in (*ARRAYS, *SOURCES, *FADING):
        ours, theirs = (by_budget(name, method) for method in METHODS)
        cells = (both(ours[bits], theirs[bits]) for bits in BITS)
        yield name, *cells


def channel_rates():
    rows = cases["more bits: UMa, four UE antennas"]["rows"]
    shown = [row for row in rows if row["method"] in ("paths", "eType II")]
    shown = [row for row in shown if 128 <= (row["budget"] or 128) <= 1024]
    yield "", *(f"{row['method']}, {row['bits']:,} bits" for row in shown)
    yield "Four users, bit/s/Hz", *(cell(row, "group_rate") for row in shown)


def channel_figure():
    figure, axes = plots.panels([name.replace(", one pol", ",\none pol") for name in ARRAYS])
    for panel, name in zip(axes, MORE_BITS, strict=True):
        rows = [row for row in cases[name]["rows"] if row["method"] in METHODS]
        plots.against_bits(panel, rows, "plain_nmse_db", "plain NMSE, dB")
    plots.save(figure, ROOT / "docs/images/channel.png")


TABLES = [channel_nmse, channel_rates]
FIGURES = [channel_figure]
