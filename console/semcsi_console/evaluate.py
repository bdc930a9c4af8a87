"""`semcsi evaluate`."""

import csv
import json
from collections.abc import Sequence
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from semcsi.api.client import Client
from semcsi.data.atomic import replacing, write_bytes
from semcsi.data.splits import Split, SplitKind
from semcsi.evaluation import scoring
from semcsi.evaluation.methods import Gnb, Ue
from semcsi.feedback.decoder import Decoder
from semcsi.feedback.encoder import Encoder
from semcsi.feedback.manifest import unseen
from semcsi_console.local import services
from semcsi_console.sources import Source
from semcsi_console.tables import (
    MEASURES,
    progress,
    score_table,
    show,
    show_json,
    snr_label,
    status,
)


def evaluate(
    models: Sequence[str],
    ue_url: str | None,
    gnb_url: str | None,
    snrs: list[float],
    split: SplitKind | None,
    payloads: bool,
    out: Path,
    as_json: bool,
    **settings: Any,
) -> None:
    source = Source(**settings)
    out.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        halves: dict[str, tuple[Ue, Gnb]] = {}
        if ue_url or gnb_url:
            client = stack.enter_context(
                Client(*stack.enter_context(services("", ue_url, gnb_url)))
            )
            halves["services"] = client, client
        for model in models or ([] if halves else ["default"]):
            name = Path(model).resolve().name
            # A folder may be called anything, also what a baseline or another model is called.
            taken = name in halves or name in ("sweep", "commonest", "ideal beam")
            halves[f"{model} (bundle)" if taken else name] = Encoder(model), Decoder(model)
        manifests = {name: gnb.manifest for name, (_, gnb) in halves.items()}

        given = source.load(next(iter(manifests.values())).grid)
        channels = unseen(given, [run for m in manifests.values() for run in m.training])
        if left_out := len(given) - len(channels):
            status.print(f"Leaving out {left_out} users that are not a model's test users")
        if split:
            channels = Split(split, source.seed).take(channels, "test")
        channels = channels.subset(source.users, source.seed)
        rows = [
            row
            for snr in progress(dict.fromkeys(snrs), "Scoring", len(set(snrs)))
            for row in scoring.evaluate(
                halves, channels, snr, seed=source.seed, payloads=payloads, codebooks=payloads
            )
        ]

    about = {"model_id", "decoder_id", "recipe", "site_specific"}
    report = {
        "data": channels.name,
        "site": channels.site,
        "users": len(channels),
        "seed": source.seed,
    }
    report |= {"split": split, "spacing_khz": source.spacing_khz}
    report |= {
        "models": {n: m.model_dump(include=about) for n, m in manifests.items()},
        "rows": rows,
    }
    write_bytes(out / "results.json", json.dumps(report, allow_nan=False).encode() + b"\n")
    write_csv(out / "results.csv", rows)
    if find_spec("matplotlib"):
        from semcsi_console import plots

        plots.evaluation(report, out, payloads)
    else:
        status.print('No plots: they need the extra, pip install ".[plot]"')
    if as_json:
        return show_json(report)
    for snr in dict.fromkeys(row["snr_db"] for row in rows):
        title = f"{len(channels)} users of {channels.name}, {snr_label(snr)}"
        show(score_table(title, [row for row in rows if row["snr_db"] == snr]))
    for name, manifest in manifests.items():
        if manifest.site_specific and all(run.site != channels.site for run in manifest.training):
            show(f"{name} is specific to another site.")
    show(f"The files in {out} add 95% confidence intervals.")


def write_csv(path: Path, rows: Sequence[scoring.Row]) -> None:
    ends = {"value": "", "low": "_low", "high": "_high"}
    with replacing(path) as scratch, scratch.open("w", newline="", encoding="utf-8") as stream:
        writer = csv.writer(stream)
        measures = [name + suffix for name in MEASURES for suffix in ends.values()]
        writer.writerow(["method", "feedback", "bits", "snr_db", *measures])
        for row in rows:
            # A spreadsheet would run a folder's name as a formula.
            name = "'" * row["method"].startswith(tuple("=+-@\t\r")) + row["method"]
            values = [row.get(measure, {}).get(end) for measure in MEASURES for end in ends]
            writer.writerow([name, row["feedback"], row["bits"], row["snr_db"], *values])
