"""`semcsi loadtest`."""

from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from semcsi.errors import InputError
from semcsi_console import options
from semcsi_console.commands.dashboard import own_model, refuse_unused_model
from semcsi_console.options import OUTPUT, SNR, Number, option

if TYPE_CHECKING:
    from semcsi.reports.config import ReportConfig

DEFAULT_RATE = 200.0
# Reports are of the built-in UMa sample: still users under 8 × 2 dual-polarised ports.
FIXED_BY_THE_SAMPLE = (
    "columns",
    "rows",
    "polarisations",
    "layout",
    "calibration",
    "history",
    "ahead",
)


@click.command()
@options.urls
@own_model
@options.api_key
@option("--hop", type=click.Choice(["both", "ue", "gnb"]), default="both")
@option("--rate", type=Number(0.01, 1e6), help="Reports a second.  [default: 200]")
@option(
    "--ues",
    type=click.IntRange(1, 10**6),
    help="In place of --rate: UEs that each report once a period.",
)
@option("--period-ms", type=Number(0.1, 1e6), default=20.0)
@option("--duration", type=Number(0.01, 86400), default=10.0, help="Seconds.")
@option(
    "--deadline-ms", type=Number(0.001, 1e6), default=2.46, help="Z2' of TS 38.214 §5.4 at 30 kHz."
)
@option("--sweep", is_flag=True, help="Find the highest rate at which 99% meet the deadline.")
@option("--connections", type=click.IntRange(1, 10000), default=64, help="To each service.")
@option("--wire", type=click.Choice(["binary", "json"]), default="binary", help="Of the arrays.")
@option("--bits", type=int, help="A payload's size, in place of the embedding; or a report's.")
@option("--scheme", help="Send NR reports: paths, etype2, type1, or your own FILE.py:Class.")
@options.report_config(without=[*FIXED_BY_THE_SAMPLE, "bits", "scheme"])
@option("--cqi", is_flag=True, help="Give the UE the noise power, so that reports carry CQI.")
@option("--snr", type=SNR, default=10.0, help="dB.")
@option("--plot", type=OUTPUT, help="Write a figure here.")
@options.as_json
def loadtest(
    ue_url: str | None,
    gnb_url: str | None,
    model: str,
    api_key: str | None,
    hop: str,
    rate: float | None,
    ues: int | None,
    period_ms: float,
    duration: float,
    deadline_ms: float,
    sweep: bool,
    connections: int,
    wire: str,
    cqi: bool,
    snr: float,
    plot: Path | None,
    as_json: bool,
    **settings: Any,
) -> None:
    """Measure feedback latency under open-loop load."""
    from semcsi_console.loadtest.display import run_watched, show_summary
    from semcsi_console.loadtest.run import Load
    from semcsi_console.loadtest.sweep import best_run, sweep_rates
    from semcsi_console.loadtest.traffic import prepare_traffic
    from semcsi_console.local import child, serve_arguments, services
    from semcsi_console.output.tables import show_json

    refuse_unused_model({"ue_url": ue_url})
    config = options.pop_config(settings)
    if rate and ues:
        raise InputError("give --rate or --ues, not both")
    if plot:  # found out now, not after the run
        from semcsi_console.loadtest import figure

        if plot.suffix.lower() not in (".png", ".svg", ".pdf"):
            raise InputError("--plot takes a .png, .svg or .pdf file")
    offered = 1e3 * ues / period_ms if ues else rate or DEFAULT_RATE
    load = Load(offered, duration, ues or 1, deadline_ms, connections)
    reports, schemes = _report_config(config, cqi)
    with ExitStack() as stack:
        if hop == "gnb" and gnb_url and not ue_url:  # something must make the feedback beforehand
            ue_url = stack.enter_context(child(*serve_arguments("ue", model, schemes))).url
        gnb_url = gnb_url or (ue_url if hop == "ue" else None)
        traffic = prepare_traffic(
            *stack.enter_context(services(model, ue_url, gnb_url, schemes=schemes)),
            hop=hop,
            binary=wire == "binary",
            bits=config.get("bits"),
            reports=reports,
            cqi=cqi,
            snr_db=snr,
            api_key=api_key,
        )
        run = partial(run_watched, traffic)
        runs = sweep_rates(load, run) if sweep else [run(load)]

    best = best_run(runs)
    summary = best or runs[-1]
    if sweep:
        summary = summary | {"highest_rate": best and best["offered_rate"], "sweep": runs}
    if plot:
        figure.draw(summary, plot)
    if as_json:
        show_json(summary)
    else:
        show_summary(summary)
    if not summary["completed"] or any(each["wrong"] for each in runs):
        raise SystemExit(1)


def _report_config(given: dict[str, Any], cqi: bool) -> tuple[ReportConfig | None, list[str]]:
    """The configuration of the reports to send, if any; and the user's own scheme, if it is one."""
    from semcsi_console.loadtest.traffic import sample_config

    if "scheme" not in given:
        if unused := [name for name in given if name != "bits"] + ["cqi"] * cqi:
            option_name = unused[0].replace("_", "-")
            raise InputError(f"--{option_name} is for NR reports; choose those with --scheme")
        return None, []
    # Only the services load the file. Requests name the scheme by its class.
    file, _, name = given["scheme"].rpartition(":")
    return sample_config(**given | {"scheme": name}), [given["scheme"]] * bool(file)
