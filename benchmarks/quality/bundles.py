"""Scores the shipped models everywhere.

    python -m benchmarks.quality.bundles SCENARIOS_FOLDER [MODEL ...]

It uses the scoring of `semcsi evaluate`, and gives all the same users and noise. Each model's
rows for each source are kept in runs/quality, so an interrupted run goes on; delete that folder to
measure again.
"""

import json
import math
import sys
from functools import cache, partial
from pathlib import Path

import numpy as np

from benchmarks.results import RESULTS, ROOT
from semcsi import Decoder, Encoder
from semcsi.data.atomic import write_bytes
from semcsi.data.sources import Source
from semcsi.data.splits import Split
from semcsi.evaluation.intervals import Bootstrap, independent_units
from semcsi.evaluation.scoring import PAPER_SNRS_DB, evaluate
from semcsi.evaluation.truth import ground_truth
from semcsi.feedback.bundle import Bundle
from semcsi.radio.codebook import beam_powers
from semcsi.radio.grid import Grid
from semcsi.radio.noise import add_noise
from semcsi.radio.power import normalize
from semcsi.radio.types import as_pairs
from semcsi_training import export
from semcsi_training.catalogue import build_recipe

GRID, SNR_DB, DRAWN = Grid(), 10.0, 2000
SEED = 1  # of the users and the noise; the tests and `semcsi train` score with 0
MODELS = ("untrained", "paper", "default-0.1.0", "default")


def sources(scenarios):
    def load(scenario, **options):
        return Source(scenario=str(scenario), seed=SEED, **options).load(GRID)

    # The built-in sample is in view at every change, so its users are left out.
    held_out = Split("blocks").take(load(scenarios / "asu_campus_3p5_retrace"), "test")
    yield "campus", held_out.take(~np.isin(held_out.ids, load("sample").ids))
    yield "San Diego", load(scenarios / "sandiego_3p5")
    yield "Denver", load(scenarios / "denver_3p5")
    for name in ("CDL-A", "CDL-C", "CDL-D", "UMa"):
        yield name, load(name, users=DRAWN)
    for khz in (15, 30, 60):
        yield f"clusters, {khz} kHz", load("clusters", users=DRAWN, spacing_khz=khz)


@cache
def opened(model):
    if model != "untrained":
        return Bundle.open(model)
    # The default's structure before training, run by PyTorch.
    example = as_pairs(Source(scenario="clusters", users=2).load(GRID).pilots(GRID))
    recipe = build_recipe("paths", GRID, 8)
    fields = {bits: list(link.fields.items()) for bits, link in recipe.links.items() if bits}
    changes = {"model_id": model, "decoder_id": model, "payload_fields": fields, "tasks": []}
    manifest = Bundle.open("default").manifest.model_copy(update=changes)
    return Bundle(manifest, Path(), export.graphs(recipe, example, rank=False))


def beams_found(method, find, channels):
    """Top-1 at the other SNRs. The other measures would take ten times as long."""
    best = ground_truth(channels, GRID)[0].argmax(axis=1)
    clean = [normalize(users.pilots(GRID)) for users in channels.batches()]
    bootstrap = Bootstrap(independent_units(len(channels), channels.positions), SEED)
    for snr_db in (snr_db for snr_db in PAPER_SNRS_DB if snr_db != SNR_DB):
        rng = np.random.default_rng([SEED, 8])
        found = np.concatenate([find(add_noise(pilots, snr_db, rng)) for pilots in clean])
        snr = snr_db if math.isfinite(snr_db) else "inf"
        yield method | {"snr_db": snr, "top1": bootstrap.mean(100.0 * (found == best))}


def rows_of(model, name, channels):
    """The untrained model's rows bring the baselines with them."""
    ue, gnb = Encoder(opened(model)), Decoder(opened(model))
    is_site, baselines = "clusters" not in name, model == "untrained"
    sized = is_site and (model.startswith("default") or name == "campus")
    score = partial(evaluate, {model: (ue, gnb)}, channels, seed=SEED)
    rows = score(SNR_DB, payloads=sized, codebooks=is_site and baselines)
    if name == "campus":
        rows += score(-5.0)
    if is_site and model != "default-0.1.0":
        first = next(row for row in rows if row["method"] == ("sweep" if baselines else model))
        labels = {key: first[key] for key in ("method", "feedback", "bits", "series")}

        def find(pilots):
            return beam_powers(pilots, GRID).argmax(1) if baselines else gnb.beam(ue.encode(pilots))

        known = {row["snr_db"] for row in rows}
        rows += [row for row in beams_found(labels, find, channels) if row["snr_db"] not in known]
    return [row for row in rows if baselines or row["method"] == model]


def main(scenarios, models):
    reports = {}
    for name, channels in sources(scenarios):
        rows, about = [], {}
        for model in models:
            about[model] = opened(model).manifest.model_dump(include={"model_id", "decoder_id"})
            kept = ROOT / "runs/quality" / f"{name} {' '.join(about[model].values())}.json"
            if not kept.exists():
                print(f"Scoring {model} on {name}", flush=True)
                write_bytes(kept, json.dumps(rows_of(model, name, channels)).encode())
            rows = json.loads(kept.read_bytes()) + rows
        reports[name] = {"data": channels.name, "site": channels.site, "users": len(channels)}
        reports[name] |= {"seed": SEED, "models": about, "rows": rows}
    if models == MODELS:
        # One row on each line keeps the file small and its diffs readable.
        text = json.dumps(reports, separators=(",", ":")).replace('{"method"', '\n{"method"')
        write_bytes(RESULTS / "quality.json", text.encode() + b"\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]), tuple(sys.argv[2:]) or MODELS)
