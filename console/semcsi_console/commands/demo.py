"""`semcsi demo`."""

from typing import TYPE_CHECKING, Any

import click

from semcsi_console import options
from semcsi_console.options import COUNT, option

if TYPE_CHECKING:
    from semcsi.api.client import Client
    from semcsi.evaluation.results import Row

MODELS = ("default", "paper")
REPORT_USERS = 200
COMBINATIONS, BUDGETS = (1, 3, 6), (32, 48, 64, 96, 128, 192, 384)


@click.command()
@option("--users", type=COUNT, default=2000, help="Of the built-in sample.")
@options.as_json
def demo(users: int, as_json: bool) -> None:
    """Send ray-traced users, then NR reports, through both services."""
    from semcsi.api.client import Client
    from semcsi.data.sample import load_sample
    from semcsi.evaluation.bundles.evaluate import evaluate
    from semcsi.evaluation.published import PAPER_SNRS_DB, PUBLISHED_BEST
    from semcsi_console.loadtest.run import Load, run_load
    from semcsi_console.loadtest.traffic import prepare_traffic
    from semcsi_console.local import services
    from semcsi_console.output.comparisons import describe, headlines, match_sheets
    from semcsi_console.output.tables import cell, show, show_json, snr_label, status, table

    channels = load_sample().subset(users, seed=0)
    rows: dict[tuple[str, str], Row] = {}
    latency: dict[str, Any] = {}
    for model in MODELS:
        with (
            status.status(f"Sending {len(channels)} users through the {model} model's services"),
            services(model) as urls,
            Client(*urls) as client,
        ):
            for snr in PAPER_SNRS_DB:
                for row in evaluate({model: (client, client)}, channels, snr):
                    rows[row["method"], snr_label(snr)] = row
            summary = run_load(prepare_traffic(*urls), Load(rate=300, duration_s=1.5))
            latency[model] = summary["end_to_end_ms"]
            if model == MODELS[-1]:  # any pair of services makes reports
                reports = _compare_reports(client, min(users, REPORT_USERS))
    if as_json:
        return show_json(
            {
                "data": channels.name,
                "users": len(channels),
                "rows": list(rows.values()),
                "end_to_end_ms": latency,
                "reports": reports,
            }
        )

    snrs = list(map(snr_label, PAPER_SNRS_DB))
    names = {
        "default": "default model, 8 floats",
        "paper": "paper's network, 8 floats",
        "sweep": "sweep, 8 bits",
    }

    def lines(measure: str) -> list[list[object]]:
        return [
            [label, *(cell(rows[name, snr], measure) for snr in snrs)]
            for name, label in names.items()
        ]

    published: list[object] = ["the paper, on its own data", *PUBLISHED_BEST]
    timings = [[names[m], f"{ms['p50']:.2f}", f"{ms['p99']:.2f}"] for m, ms in latency.items()]
    show(
        f"{len(channels)} held-out users of the re-traced campus, through both services\n",
        table("Best beam found, %", ["", *snrs], [*lines("top1"), published]),
        table("SGCS of the reconstructed channel (1 is perfect)", ["", *snrs], lines("sgcs")),
        table("Pilots to beam over both hops, ms", ["", "p50", "p99"], timings),
        "The sweep finds the same beam with 8 bits. What the 8 floats add is the channel.",
        f"\nNR reports through both services: {describe(reports)}\n",
        *(table(*content) for content in match_sheets(reports)),
        *headlines(reports),
    )


def _compare_reports(client: Client, users: int) -> Row:
    from semcsi.data.uma_sample import load_uma_sample
    from semcsi.evaluation.schemes.compare import compare

    channels = load_uma_sample().first(users)
    return compare(
        ["paths", "etype2"], channels, bits=BUDGETS, combinations=COMBINATIONS, services=client
    ).to_json()
