"""Scores the transformer beside paths and eType II.

    python -m benchmarks.quality.neural SCENARIOS_FOLDER

Train it first, at 64 and 128 bits, with examples/transformer/train.py.
"""

import json
import os
import shlex
import sys
from pathlib import Path

from benchmarks.quality.reports import compare
from benchmarks.results import ROOT, save

FOLDER = Path(os.environ.get("TRANSFORMER_FOLDER", "runs/transformer"))
BITS = 64, 128
SEED = 7500


def main(scenarios):
    scheme = shlex.quote(f"{ROOT}/examples/transformer/scheme.py:Transformer")
    common = f"--scheme {scheme} --scheme paths --scheme etype2 --objective sgcs --seed {SEED}"
    one_layer = "--rank 1 --bits 64,128 --combination 1,3"
    cases = {
        "UMa, as in its training": f"--channels uma --users 1000 {one_layer}",
        "UMa, two layers in twice the bits": "--channels uma --users 200 --rank 2 "
        "--bits 128,256 --combination 1,3",
        "UMi": f"--channels umi --users 200 {one_layer}",
        "CDL-A": f"--channels cdl-a --users 200 {one_layer}",
        "CDL-C": f"--channels cdl-c --users 200 {one_layer}",
        "San Diego, ray-traced": f"--channels {shlex.quote(str(scenarios / 'sandiego_3p5'))} "
        f"--users 200 {one_layer}",
    }
    results = {}
    for name, options in cases.items():
        report = compare(f"{common} {options}")
        rows = [{key: row.get(key) for key in ("method", "bits", "sgcs")} for row in report["rows"]]
        results[name] = {key: report[key] for key in ("command", "versions", "costs")}
        results[name]["rows"] = rows
    training = [json.loads((FOLDER / f"{bits}/curve.json").read_text("utf-8")) for bits in BITS]
    save("neural", {"training": training, "cases": results})


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
