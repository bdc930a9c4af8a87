"""`semcsi compare`."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from semcsi.errors import InputError
from semcsi_console import options
from semcsi_console.options import COUNT, SNR, Number, option, several

if TYPE_CHECKING:
    from semcsi.data.mimo import MimoChannels
    from semcsi.evaluation.schemes.conditions import Conditions
    from semcsi.radio.layout import PortOrder

PORT_ORDER_USERS = 64
MOVING_DELAY_MS = 4.0  # the scheduling delay of TR 38.843's evaluations
OWN_OPTIONS = ("scheme", "bits", "combination", "rank", "objective", "history", "ahead")
"""Fields of a configuration whose options mean more here."""

what_to_compare = options.together(
    option(
        "--scheme",
        "schemes",
        multiple=True,
        help="paths, etype2, type1 or FILE.py:Class; may be repeated. If none of the three is "
        "named, all are scored.",
    ),
    several(
        "--bits",
        kind=COUNT,
        help="Budgets for paths and your schemes.  [default: 32 to 384; 64 to 1024 for a channel]",
    ),
    several("--combination", "combinations", kind=COUNT, help="Of eType II.  [default: all]"),
    option("--rank", type=click.Choice(["1", "2", "3", "4", "auto"]), help="[default: 2]"),
    option(
        "--objective",
        "objectives",
        multiple=True,
        type=click.Choice(["rate", "sgcs", "channel"]),
        help="May be repeated. The standard's schemes get the better of rate and sgcs.  "
        "[default: rate]",
    ),
    options.report_config(without=(*options.SOURCE_FIELDS, *OWN_OPTIONS)),
)
impairments = options.together(
    option("--snr", "snr_db", type=Number(-80, 80), default=0, help="For one user, in dB."),
    option("--group", type=click.IntRange(2, 32), default=4, help="Users served at once."),
    option(
        "--group-snr", "group_snr_db", type=Number(-80, 80), default=10, help="For them, in dB."
    ),
    option("--estimate-snr", "estimate_snr_db", type=SNR, default="inf", help="Of the UE, in dB."),
    option("--interferers", type=click.IntRange(0, 16), default=0, help="Other cells heard."),
    option(
        "--inr",
        "inr_db",
        type=Number(-40, 40),
        help="Their summed power over the noise, in dB.  [default: 10]",
    ),
    option("--interferer-rank", type=click.IntRange(1, 4), help="Layers of each.  [default: 2]"),
    option(
        "--delay-ms",
        type=Number(0, 1e3),
        help="From the last estimate to the report's first use.  [default: 4 with a speed]",
    ),
    option("--period-ms", type=Number(0, 1e3), help="For how long each report stays in use."),
    option("--loss", type=Number(0, 0.5), help="Share of reports lost; the gNB keeps the last."),
    option(
        "--history",
        type=click.IntRange(1, 32),
        help="Also score every scheme with prediction from this many estimates.",
    ),
    option("--estimate-ms", type=Number(0.01, 1e3), default=5, help="From estimate to estimate."),
    option(
        "--ahead",
        type=Number(0, 16),
        help="How many estimates ahead to predict.  [default: to the middle of the report's use]",
    ),
)


@click.command()
@what_to_compare
@options.mimo_source
@options.eigenvectors
@option("--keep-layout", is_flag=True, help="Go on even if another port order fits a file better.")
@impairments
@options.urls
@options.workers
@options.results("runs/comparison")
def compare(
    schemes: Sequence[str],
    bits: Sequence[int],
    combinations: Sequence[int],
    objectives: Sequence[str],
    keep_layout: bool,
    ue_url: str | None,
    gnb_url: str | None,
    workers: int | None,
    out: Path,
    plot: bool,
    as_json: bool,
    **settings: Any,
) -> None:
    """Score schemes of NR reports beside eType II and the ideal precoder."""
    from semcsi.evaluation.schemes.compare import SHARED_FIELDS, compare
    from semcsi.reports.scheme import load_scheme
    from semcsi_console.local import client_at
    from semcsi_console.output.results import publish
    from semcsi_console.output.tables import progress_bar

    fields = options.pop_config(settings)
    # A comparison has many schemes and budgets, so it takes neither from a --config file.
    for name in ("scheme", "bits", "receivers"):
        fields.pop(name, None)
    combination, objective = fields.pop("combination", None), fields.pop("objective", None)
    source = options.pop_source(settings, fields)
    conditions = _conditions(settings, fields, moving=bool(source.speed_kmh))
    shared = {name: fields.pop(name) for name in SHARED_FIELDS if name in fields}
    if source.is_file and conditions.timeline.history > 1 and not source.samples:
        raise InputError(
            "with --history, give --samples: the length of the file's time axis, or 1 for users "
            "who stand still"
        )
    channels = source.load_mimo((conditions.timeline.times_ms / 1e3).tolist())
    if source.is_file and source.layout and not keep_layout:
        _check_port_order(channels, source.layout)
    out.mkdir(parents=True, exist_ok=True)
    with client_at(ue_url, gnb_url) as client, progress_bar("Scoring", len(channels)) as advance:
        result = compare(
            # A service knows a user's scheme by the name of its class.
            [name.rpartition(":")[2] if client else load_scheme(name) for name in schemes],
            channels,
            bits=bits,
            combinations=combinations or (combination and [combination]),
            objectives=objectives or (objective and [objective]),
            options=fields,
            conditions=conditions,
            seed=source.seed,
            services=client,
            workers=workers,
            advance=advance,
            **shared,
        )
    notes = [f"Left out: {name}. {reason}" for name, reason in result.about["left_out"].items()]
    publish(result, notes, out, plot, as_json)


def _check_port_order(channels: MimoChannels, layout: PortOrder) -> None:
    """A wrong order lowers the scores of schemes that rely on the array, with no other sign."""
    import numpy as np

    from semcsi.radio.array_fit import better_layout

    users = channels.first(PORT_ORDER_USERS).batches(1)
    newest = np.concatenate([user[:, -1] if channels.samples > 1 else user for user in users])
    panel = channels.panel
    if better := better_layout(panel.to_layout(newest, layout, 2), panel, layout):
        named = layout if isinstance(layout, str) else "the listed one"
        raise InputError(
            f"the ports of {channels.name} fit the order {better} far better than {named}; give "
            f"--layout {better}, run `semcsi calibrate`, or go on with --keep-layout"
        )


def _conditions(settings: dict[str, Any], fields: dict[str, Any], moving: bool) -> Conditions:
    """From the options, and from the prediction that is taken out of a configuration's `fields`."""
    from semcsi.evaluation.schemes.conditions import Conditions
    from semcsi.evaluation.schemes.timeline import Timeline
    from semcsi.reports.config import ReportConfig

    given = {name: value for name, value in settings.items() if value is not None}
    prediction = {name: fields.pop(name) for name in ("history", "ahead") if name in fields}
    # A file's values have passed no option's type, so a configuration checks them.
    checked = ReportConfig(columns=1, rows=1, layout="3gpp", tones=1, **prediction)
    given |= {name: getattr(checked, name) for name in prediction}
    if moving:
        given.setdefault("delay_ms", MOVING_DELAY_MS)
    if not given["interferers"] and given.keys() & {"inr_db", "interferer_rank"}:
        raise InputError("--inr and --interferer-rank need --interferers")
    timing = {f.name: given.pop(f.name) for f in dataclasses.fields(Timeline) if f.name in given}
    return Conditions(**given, timeline=Timeline(**timing))
