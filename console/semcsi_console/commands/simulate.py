"""`semcsi simulate`."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from semcsi.errors import InputError, PluginError
from semcsi_console import options
from semcsi_console.options import COUNT, option, several

if TYPE_CHECKING:
    from semcsi.api.client import Client
    from semcsi.network.settings import Network, Reporting

BUILT_IN = ("paths", "etype2", "type1")


class Effort(NamedTuple):
    """What is simulated where the options say nothing."""

    schemes: Sequence[str]
    bits: Sequence[int]
    combinations: Sequence[int]
    drops: int


FULL = Effort(BUILT_IN, bits=(32, 64, 128, 256, 512), combinations=(1, 3, 6), drops=8)
QUICK = Effort(("paths", "etype2"), bits=(48, 256), combinations=(3,), drops=2)
QUICK_MS = 30  # to settle, and again to count
# `Network` holds the defaults and the limits, so an option that is not given stays None.
NETWORK_OPTIONS = {
    "sites": (int, "1, 7 or 19, of three cells each.  [default: 7]"),
    "distance_m": (float, "From site to site.  [default: 200]"),
    "users": (int, "Dropped in each cell's area.  [default: 10]"),
    "indoors": (float, "The share of the users.  [default: 0.8]"),
    "indoor_kmh": (float, "Their speed.  [default: 3]"),
    "outdoor_kmh": (float, "The speed of the rest.  [default: 30]"),
    "carrier_ghz": (float, "[default: 4]"),
    "release": (str, "Of TR 38.901: 16.1 or 19.2.  [default: 19.2]"),
    "prbs": (int, "24 to 72, at 15 kHz.  [default: 52]"),
    "power_dbm": (float, "Of a cell.  [default: 41]"),
    "noise_figure_db": (float, "Of a UE.  [default: 9]"),
    "columns": (int, "N1: pairs of ports across.  [default: 8]"),
    "rows": (int, "N2: pairs of ports upward.  [default: 2]"),
    "stacked": (int, "Elements above one another in a port.  [default: 4]"),
    "receivers": (int, "UE antennas: 2, 4 or 8.  [default: 4]"),
    "max_rank": (int, "The most layers of a user.  [default: 2]"),
    "max_layers": (int, "The most layers of a cell.  [default: 12]"),
    "delay_ms": (int, "From an estimate to its report's first use.  [default: 4]"),
    "loss": (float, "The share of reports lost.  [default: 0.01]"),
    "interferers": (int, "Cells whose beams a UE sees; the rest are noise.  [default: 6]"),
    "warmup_ms": (int, "Of a drop, before anything is counted.  [default: 40]"),
    "duration_ms": (int, "Of a drop, after that.  [default: 80]"),
}
network_options = options.together(
    *(
        option(f"--{name.replace('_', '-')}", type=kind, help=text)
        for name, (kind, text) in NETWORK_OPTIONS.items()
    )
)


@click.command()
@option(
    "--scheme",
    "schemes",
    multiple=True,
    help="paths, etype2, type1 or FILE.py:Class; may be repeated. If none of the three is named, "
    "all are simulated.",
)
@several("--bits", kind=COUNT, help="Budgets for paths and your schemes.  [default: 32 to 512]")
@several("--combination", "combinations", kind=COUNT, help="Of eType II.  [default: 1,3,6]")
@option("--period-ms", type=int, help="From one report to the next.  [default: 20]")
@option("--subband", type=int, help="PRBs with one precoder: 2, 4 or 8.  [default: 4]")
@option("--cqi-subband", type=int, help="PRBs with one CQI: 4 or 8.  [default: 4]")
@option("--predict/--no-predict", default=True, help="Report the channel of the time of use.")
@network_options
@option("--drops", type=click.IntRange(min=2), help="Placements of the users.  [default: 8]")
@options.seed
@option("--quick", is_flag=True, help="Two short drops and few sizes, in under a minute.")
@option("--workers", type=COUNT, help="Drops at once.  [default: one for each core]")
@options.urls
@options.results("runs/simulation")
def simulate(
    schemes: Sequence[str],
    bits: Sequence[int],
    combinations: Sequence[int],
    drops: int | None,
    seed: int,
    quick: bool,
    workers: int | None,
    ue_url: str | None,
    gnb_url: str | None,
    out: Path,
    plot: bool,
    as_json: bool,
    **settings: Any,
) -> None:
    """Throughput of a whole network in Sionna against overhead, for each scheme.

    Finished drops are kept in --out, so a run that was stopped goes on where it was.
    """
    from semcsi.api.client import Client
    from semcsi.network.settings import IDEAL, Network, Reporting
    from semcsi.reports.workers import thread_count
    from semcsi_console.local import services
    from semcsi_console.output import network as output

    given = {name: value for name, value in settings.items() if value is not None}
    stated = {name: given.pop(name) for name in NETWORK_OPTIONS if name in given}
    common, effort = Reporting(**given), QUICK if quick else FULL
    short = {"warmup_ms": QUICK_MS, "duration_ms": max(QUICK_MS, common.period_ms)}
    network = Network(**short | stated if quick else stated)
    drops = drops or effort.drops
    if not set(schemes) & set(BUILT_IN):
        schemes = [*schemes, *effort.schemes]
    if combinations and "etype2" not in schemes:
        raise InputError("combinations are eType II's; add --scheme etype2")

    # Sionna takes seconds to load, so bad options are refused first.
    from semcsi.network import simulation
    from semcsi.network.pool import process_pool

    with ExitStack() as stack:
        client = None
        if ue_url or gnb_url:
            client = stack.enter_context(
                Client(*stack.enter_context(services("", ue_url, gnb_url)))
            )
        reportings = []
        for scheme in dict.fromkeys(name for name in schemes if name != IDEAL):
            own = common.replace(scheme=scheme)
            if scheme == "etype2":
                sizes = sorted(set(combinations or effort.combinations))
                reportings += [own.replace(combination=size) for size in sizes]
            elif scheme == "type1":  # it has no R = 2
                reportings.append(own.replace(subband=own.cqi_subband))
            elif scheme != "paths" and not bits and _sets_its_size(own, network, client):
                reportings.append(own)
            else:
                reportings += [own.replace(bits=size) for size in sorted(set(bits or effort.bits))]
        workers = min(thread_count(workers), drops)
        result = simulation.simulate(
            [*reportings, Reporting(scheme=IDEAL)],
            network,
            drops=drops,
            seed=seed,
            executor=stack.enter_context(process_pool(workers)) if workers > 1 else None,
            folder=out / "drops",
            services=client,
            advance=stack.enter_context(output.progress(drops)),
        )
    output.publish(result, out, plot, as_json)


def _sets_its_size(reporting: Reporting, network: Network, client: Client | None) -> bool:
    """A scheme that fails without a budget gets the usual ones, where any other fault shows."""
    from semcsi.network.uplink import Uplink

    with suppress(InputError, PluginError):
        return bool(Uplink(reporting, network, client).probe())
    return False
