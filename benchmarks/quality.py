"""Scores the shipped models everywhere: python benchmarks/quality.py SCENARIOS_FOLDER

The default model is called through its services. Bundles for comparison are trained into runs/,
and kept there.
"""

import json
import subprocess
import sys
from functools import partial
from pathlib import Path

from semcsi.data.atomic import write_bytes
from semcsi_console.local import services

RESULTS, RUNS = Path(__file__).parents[1] / "docs" / "results", Path("runs")


def semcsi(*arguments):
    command = [sys.executable, "-m", "semcsi_console", *map(str, arguments), "--json"]
    return json.loads(subprocess.check_output(command))


def trained(name, *options):
    if not (RUNS / name / "manifest.json").exists():
        semcsi("train", *options, "--out", RUNS / name)
    return "--model", RUNS / name


def main(scenarios):
    campus = "--scenario", scenarios / "asu_campus_3p5_retrace"
    untrained = trained(
        "untrained", "--scenario", "clusters", "--users", 500, "--seed", 1, "--epochs", 0
    )
    tuned = trained("fine-tuned", *campus, "--from", "default", "--epochs", 2)
    at_random = trained(
        "paper-random", *campus, "--recipe", "paper", "--split", "random", "--epochs", 10
    )
    drawn = "--users", 2000
    sources = {
        "campus": ("sample",),
        "San Diego": (scenarios / "sandiego_3p5",),
        "Denver": (scenarios / "denver_3p5",),
        **{name: (name, *drawn) for name in ("CDL-A", "CDL-C", "CDL-D", "UMa")},
        **{f"clusters, {n} kHz": ("clusters", *drawn, "--spacing-khz", n) for n in (15, 30, 60)},
    }
    evaluate = "evaluate", "--out", RUNS / "evaluation"
    reports = {
        "campus, random split": semcsi(
            *evaluate, *campus, *at_random, "--users", 6000, "--no-payloads"
        )
    }
    with services("default") as (ue, gnb):
        default, paper = ("--ue-url", ue, "--gnb-url", gnb), ("--model", "paper")
        for name, source in sources.items():
            score = partial(semcsi, *evaluate, "--scenario", *source)
            # The campus gets every model at every SNR and size; elsewhere that would take long.
            others = *untrained, *tuned
            more = others if name == "campus" else ()
            report = score(*default, *paper, *others, "--snr", 10, "--no-payloads")
            if "clusters" not in name:
                sized = score(*default, *(paper if more else ()), *more, "--snr", 10)
                report["rows"] += [row for row in sized["rows"] if row not in report["rows"]]
                rest = score(*default, *paper, *more, "--snr", "-5,5,15,30,inf", "--no-payloads")
                report["rows"] += rest["rows"]
            reports[name] = report
    # One row on each line keeps the file small and its diffs readable.
    text = json.dumps(reports, separators=(",", ":")).replace('{"method"', '\n{"method"')
    write_bytes(RESULTS / "quality.json", text.replace('"services"', '"default"').encode() + b"\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
