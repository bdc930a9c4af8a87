"""`semcsi evaluate`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from semcsi_console import options
from semcsi_console.options import SNR, Number, option, several

if TYPE_CHECKING:
    from semcsi.api.client import Client
    from semcsi.data.splits import SplitKind
    from semcsi.evaluation.bundles.evaluate import Models
    from semcsi.evaluation.results import Scores


@click.command()
@options.source
@option("--model", "models", multiple=True, help="A bundle; may be repeated.  [default: default]")
@options.urls
@several("--snr", "snrs", kind=SNR, default=["-5,5,10,15,30,inf"], help="In dB; inf for no noise.")
@several(
    "--feedback-snr",
    "feedback_snrs",
    kind=Number(-10, 200),
    help="Also score the floats as analog feedback, at these SNRs in dB.",
)
@options.split("Score only this split's test users. A model's training users are always left out.")
@option("--payloads/--no-payloads", default=True, help="Score the bit payloads and the codebooks.")
@option(
    "--reports/--no-reports", default=None, help="Score paths reports.  [default: with payloads]"
)
@options.results("runs/evaluation")
def evaluate(
    models: Sequence[str],
    ue_url: str | None,
    gnb_url: str | None,
    snrs: list[float],
    feedback_snrs: list[float],
    split: SplitKind | None,
    payloads: bool,
    reports: bool | None,
    out: Path,
    plot: bool,
    as_json: bool,
    **settings: Any,
) -> None:
    """Score bundles beside paths reports and the baselines."""
    from semcsi.data.splits import Split
    from semcsi.evaluation.bundles.evaluate import evaluate_snrs
    from semcsi.feedback.manifest import unseen
    from semcsi_console.local import client_at
    from semcsi_console.output.results import publish
    from semcsi_console.output.tables import progress_bar, status

    source, snrs = options.pop_source(settings), list(dict.fromkeys(snrs))
    out.mkdir(parents=True, exist_ok=True)
    with client_at(ue_url, gnb_url) as client:
        halves = _open(models, client)
        manifests = {name: gnb.manifest for name, (_, gnb) in halves.items()}
        given = source.load(next(iter(manifests.values())).grid)
        channels = unseen(given, [run for m in manifests.values() for run in m.training])
        if left_out := len(given) - len(channels):
            status.print(f"Leaving out {left_out} users that are not a model's test users")
        if split:
            channels = Split(split, source.seed).take(channels, "test")
        channels = channels.subset(source.users, source.seed)
        with progress_bar("Scoring", len(snrs) * len(channels)) as advance:
            result = evaluate_snrs(
                halves,
                channels,
                snrs,
                seed=source.seed,
                payloads=payloads,
                reports=payloads if reports is None else reports,
                codebooks=payloads,
                full_band=True,
                feedback_snrs_db=list(dict.fromkeys(feedback_snrs)),
                advance=advance,
            )
    _add_sizes(result.scores, halves)
    result.about.update(split=split, spacing_khz=source.spacing_khz)
    notes = [
        f"{name} is specific to another site."
        for name, manifest in manifests.items()
        if manifest.site_specific and all(run.site != channels.site for run in manifest.training)
    ]
    publish(result, notes, out, plot, as_json)


def _open(models: Sequence[str], client: Client | None) -> Models:
    """The services' model if there is one, and the bundles, each under a name of its own."""
    from semcsi.evaluation.bundles.methods import BASELINES
    from semcsi.feedback.bundle import Bundle
    from semcsi.feedback.decoder import Decoder
    from semcsi.feedback.encoder import Encoder
    from semcsi.feedback.interface import Gnb, Ue

    halves: dict[str, tuple[Ue, Gnb]] = {"services": (client, client)} if client else {}
    for model in models or ([] if client else ["default"]):
        name = Path(model).resolve().name
        # A folder may be called anything, also what a baseline or another model is called.
        name = f"{model} (bundle)" if name in (*halves, *BASELINES) else name
        bundle = Bundle.open(model)
        halves[name] = Encoder(bundle), Decoder(bundle)
    return halves


def _add_sizes(results: Sequence[Scores], halves: Models) -> None:
    """Of a bundle's ONNX graphs that take one kind of feedback from pilots to a beam and CSI."""
    from semcsi.feedback.decoder import Decoder
    from semcsi.feedback.manifest import graph_file

    bundles = {name: gnb.bundle for name, (_, gnb) in halves.items() if isinstance(gnb, Decoder)}
    for scores in results:
        if bundle := bundles.get(scores.labels["method"]):
            bits = scores.labels["bits"] if scores.labels["feedback"] == "payload" else None
            files = (graph_file(role, bits) for role in ("encoder", "beam", "csi"))
            scores.size_bytes = sum(len(bundle.read(file)) for file in files)
