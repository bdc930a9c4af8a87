"""A load test on the terminal: while it runs, and afterwards."""

from rich.live import Live

from semcsi_console.loadtest.run import Load, run_load
from semcsi_console.loadtest.sweep import HOLDING_SHARE
from semcsi_console.loadtest.tally import PERCENTILES, Summary, Tally
from semcsi_console.loadtest.traffic import Traffic
from semcsi_console.output.tables import show, status, table

STAGES = {
    "end_to_end": "end to end",
    **{
        f"{hop}{part}": label.format(name)
        for hop, name in (("ue", "UE"), ("gnb", "gNB"))
        for part, label in (
            ("", "{} hop"),
            ("_server", "  in the server"),
            ("_transport", "  transport and queue"),
        )
    },
    "send_lag": "generator's lag",
}


def run_watched(traffic: Traffic, load: Load) -> Summary:
    """With a live line on a terminal. It is drawn seldom, since drawing delays the sends."""
    if not status.is_terminal:
        return run_load(traffic, load)
    drawn = 0.0

    def watch(seconds: float, tally: Tally) -> None:
        nonlocal drawn
        if seconds - drawn >= 1:
            drawn, counts = seconds, tally.counts
            line = (
                f"{load.rate:.0f}/s, {seconds:.0f} of {load.duration_s:g} s: "
                f"{counts['completed']} done, {counts['in_time']} in time, "
                f"{counts['refused']} refused, {tally.failures.total()} errors"
            )
            live.update(line, refresh=True)

    with Live(console=status, auto_refresh=False, transient=True) as live:
        return run_load(traffic, load, watch)


def _ms(value: float | None) -> str:
    return "" if value is None else f"{value:.3f}"


def show_summary(summary: Summary) -> None:
    if runs := summary.get("sweep"):
        steps = [
            [
                f"{r['offered_rate']:.0f}",
                _ms(r["end_to_end_ms"]["p99"]),
                f"{r['within_deadline']:.2%}",
                "generator" * r["generator_limited"],
            ]
            for r in sorted(runs, key=lambda r: r["offered_rate"])
        ]
        highest = summary["highest_rate"]
        verdict = f"{highest:.0f} reports/s is the highest rate" if highest else "There was no rate"
        show(table("Sweep", ["reports/s", "p99 ms", "in time", "limit"], steps, 0))
        show(f"{verdict} at which {HOLDING_SHARE:.0%} met the deadline.\n")
    stages = [
        [label, *map(_ms, summary[f"{name}_ms"].values())]
        for name, label in STAGES.items()
        if f"{name}_ms" in summary
    ]
    show(
        table("Latency from the scheduled send, ms", ["", *PERCENTILES, "max"], stages),
        "Offered {offered_rate:.0f} reports/s and completed {achieved_rate:.0f}/s. Of {sent} sent, "
        "{within_deadline:.2%} met the {deadline_ms:g} ms deadline.\n"
        "{refused} refused, {errors} errors, {wrong} answers unlike those given when idle.".format(
            **summary
        ),
        *(f"  {count} × {kind}" for kind, count in summary["error_kinds"].items()),
    )
    if summary["beam_accuracy"] is not None:
        show(f"Best beam found for {summary['beam_accuracy']:.1%} (re-traced campus).")
    if summary["generator_limited"]:
        show("The generator was the limit: it sent late or ran out of CPU. Give it a core.")
