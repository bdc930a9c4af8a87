"""The figure of a load test."""

from pathlib import Path

from matplotlib.ticker import LogLocator

from semcsi_console.loadtest.tally import Summary
from semcsi_console.output.plots import COLOURS, panels, save


def draw(summary: Summary, path: Path) -> None:
    runs = sorted(summary.get("sweep", []), key=lambda run: run["offered_rate"])
    titles = [f"At {summary['offered_rate']:.0f} reports/s"] + ["Sweep"] * bool(runs)
    figure, axes = panels(titles)
    curve = {float(rank): ms for rank, ms in summary["curve_ms"].items() if rank != "max"}
    axes[0].plot(
        [100 / (100 - rank) for rank in curve], list(curve.values()), "o-", color=COLOURS[0]
    )
    axes[0].set(xscale="log", xlabel="percentile")
    axes[0].set_xticks([2, 10, 100, 1000, 10000], ["50", "90", "99", "99.9", "99.99"])
    if runs:
        for rank, colour in zip(("p50", "p99"), COLOURS[1:], strict=False):
            values = [run["end_to_end_ms"][rank] for run in runs]
            axes[1].plot(
                [run["offered_rate"] for run in runs], values, "o-", color=colour, label=rank
            )
        axes[1].set_xlabel("reports/s")
    for panel in axes:
        panel.axhline(summary["deadline_ms"], color="black", linestyle=":", label="deadline")
        panel.set(yscale="log", ylabel="end to end, ms")
        panel.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        panel.yaxis.set_major_formatter("{x:g}")
        panel.minorticks_off()
    save(figure, path, "Feedback latency, from the scheduled send")
