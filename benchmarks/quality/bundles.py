"""Scores the shipped models everywhere, beside `paths` and the baselines.

    python -m benchmarks.quality.bundles SCENARIOS_FOLDER [PART ...]

It uses the scoring of `semcsi evaluate`, and gives all the same users and noise. A PART is a model,
`paths` or `baselines`; by default all are measured. Each replaces its own rows of
docs/results/quality.json as it ends.
"""

import math
import sys
from functools import cache, partial
from pathlib import Path

import numpy as np

from benchmarks.quality.reports import write_rows
from benchmarks.results import RESULTS, load
from semcsi import Decoder, Encoder
from semcsi.data.sources import Source
from semcsi.data.splits import Split
from semcsi.evaluation.bundles.evaluate import evaluate
from semcsi.evaluation.intervals import Bootstrap, estimate, independent_units
from semcsi.evaluation.published import PAPER_SNRS_DB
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
MODELS = ("untrained", "paper", "default")


def sources(scenarios):
    def read(scenario, **options):
        return Source(name=str(scenario), seed=SEED, **options).load(GRID)

    # The built-in sample is in view at every change, so its users are left out.
    held_out = Split("blocks").take(read(scenarios / "asu_campus_3p5_retrace"), "test")
    yield "campus", held_out.take(~np.isin(held_out.ids, read("sample").ids))
    yield "San Diego", read(scenarios / "sandiego_3p5")
    yield "Denver", read(scenarios / "denver_3p5")
    for name in ("CDL-A", "CDL-C", "CDL-D", "UMa"):
        yield name, read(name, users=DRAWN)
    for khz in (15, 30, 60):
        yield f"clusters, {khz} kHz", read("clusters", users=DRAWN, spacing_khz=khz)


@cache
def opened(model):
    if model != "untrained":
        return Bundle.open(model)
    # The default's structure before training, run by PyTorch.
    example = as_pairs(Source(name="clusters", users=2).load(GRID).pilots(GRID))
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
        yield method | {"snr_db": snr, "top1": estimate(bootstrap.means(100.0 * (found == best)))}


def part_of(row):
    return row["method"] if row["method"] in (*MODELS, "paths") else "baselines"


def rows_of(part, name, channels):
    model = part if part in MODELS else "default"
    ue, gnb = Encoder(opened(model)), Decoder(opened(model))
    is_site, baselines = "clusters" not in name, part == "baselines"
    sized = is_site and part in MODELS and (part == "default" or name == "campus")
    score = partial(evaluate, {model: (ue, gnb)}, channels, seed=SEED)
    if part == "paths":
        return score(SNR_DB, reports=True) if is_site else []
    rows = score(SNR_DB, payloads=sized, codebooks=is_site and baselines)
    if name == "campus":
        rows += score(-5.0)
    if is_site:
        first = next(row for row in rows if row["method"] == ("sweep" if baselines else model))
        labels = {key: first[key] for key in ("method", "feedback", "bits", "series")}

        def find(pilots):
            return beam_powers(pilots, GRID).argmax(1) if baselines else gnb.beam(ue.encode(pilots))

        known = {row["snr_db"] for row in rows}
        rows += [row for row in beams_found(labels, find, channels) if row["snr_db"] not in known]
    return rows


def main(scenarios, parts):
    sites = load("quality")
    for name, channels in sources(scenarios):
        site = sites.setdefault(name, {"models": {}, "rows": []})
        site |= {"data": channels.name, "site": channels.site, "users": len(channels), "seed": SEED}
        for part in parts:
            print(f"Scoring {part} on {name}", flush=True)
            rows = [row for row in rows_of(part, name, channels) if part_of(row) == part]
            site["rows"] = [row for row in site["rows"] if part_of(row) != part] + rows
            if part in MODELS:
                ids = opened(part).manifest.model_dump(include={"model_id", "decoder_id"})
                site["models"][part] = ids
            write_rows(RESULTS / "quality.json", sites)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or (*MODELS, "paths", "baselines"))
